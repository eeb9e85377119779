"""What a command line shows that it changes."""

from __future__ import annotations

import itertools
import os
import pathlib
import re
import shlex
from collections.abc import Iterator

from invaract_launch.fence import stores
from invaract_launch.plan import READ
from invaract_launch.shared.library_calls import sql_kind

_CHANGES_ITS_ARGUMENTS = frozenset("rm rmdir unlink shred truncate touch tee mkdir chmod chown".split())
CHANGES_ITS_LAST = frozenset("cp rsync sync ln install scp".split())
_COMPRESSORS = frozenset("gzip bzip2 xz".split())  # they remove what they are given
CLOUD_TOOLS = frozenset("gsutil gcloud bq aws hdfs hadoop az".split())
_CLOUD_READS = frozenset(
    "ls list cat stat du hash show head describe read version info help get access download assume-role "
    "-ls -cat -test -du -get".split()
)
_CLOUD_SET_UP = ("auth", "config", "configure", "login")  # they change no data, and reads depend on them
# Each one's options that take a statement.
SQL_CLIENTS = {"psql": "-[AqtX]*c|--command", "mysql": "-[BNs]*e|--execute", "snowsql": "-q|--query"}
_PREFIXES = frozenset("sudo env xargs nice nohup time timeout exec command then do else".split())
_SHELLS = frozenset("sh bash dash zsh".split())
KNOWN = {*_CHANGES_ITS_ARGUMENTS, *CHANGES_ITS_LAST, *_COMPRESSORS, *CLOUD_TOOLS, *SQL_CLIENTS, "mv", "curl", "find"}


def commands(words: list[str]) -> Iterator[list[str]]:
    """The simple commands in a command line; a redirection counts as a `tee`."""
    while words and (os.path.basename(words[0]) in _PREFIXES or re.match(r"\w+=|-|\d", words[0])):
        words = words[1:]
    script = next(iter(_values(words, r"-\w*c")), None)
    if not (words and os.path.basename(words[0]) in _SHELLS and script):
        yield from [words] * bool(words)
        return
    lexer = shlex.shlex(script.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    tokens = iter([*lexer, ";"])
    simple: list[str] = []
    for token in tokens:
        if token in (">", ">>", "&>"):
            yield ["tee", next(tokens)]
        elif token.strip(";&|()"):
            simple.append(os.path.expandvars(token))
        else:
            yield from commands(simple)
            simple = []


def _values(words: list[str], option: str) -> list[str]:
    apart = [after for word, after in zip(words, words[1:]) if re.fullmatch(option, word)]
    return apart + [word.partition("=")[2] for word in words if re.match(f"(?:{option})=", word)]


def statements(words: list[str], folder: str) -> list[str] | None:
    """What a database's client would change; None if it only reads. Unseen input may name any table, as `$` does."""
    found = _values(words, SQL_CLIENTS[words[0]])
    for path in (os.path.join(folder, each) for each in _values(words, "-f|--file|--filename|<")):
        is_readable = os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) < 2**20
        found.append(pathlib.Path(path).read_text(errors="replace") if is_readable else "$")
    if not found:
        return None if {"--version", "-V", "--help", "--list", "-l"}.intersection(words) else ["$"]
    return [each for each in found if not (re.fullmatch(r"\\[dl].*", each) or stores.is_read(each))] or None


def _copied_to(operands: list[str], words: list[str], folder: str) -> list[str]:
    """A copy into a folder changes only the entries that it names."""
    is_merge = any(re.fullmatch(r"-\w*[tT]\w*|--(no-)?target.*|--recursive|--parents|r?sync", word) for word in words)
    if operands and not is_merge and os.path.isdir(os.path.join(folder, operands[-1])):
        return [os.path.join(operands[-1], os.path.basename(each.rstrip("/"))) for each in operands[:-1]]
    named = _values(words, r"-\w*t|--target-directory") if words[0] in ("cp", "mv", "ln", "install") else []
    return named or operands[-1:]


def _changed_in_cloud(words: list[str], operands: list[str], folder: str) -> list[str] | None:
    verbs = [word for word in words[1:] if re.fullmatch(r"-?[a-z][a-z-]+", word)][:3]
    if "query" in verbs:
        has_destination = any(word.startswith("--destination_table") for word in words)
        return words[1:] if has_destination or sql_kind(words[-1]) != READ else None
    is_read = any(
        verb in _CLOUD_READS or verb.startswith(("print-", "get-", "list-", "describe-", "head-")) for verb in verbs
    )
    if not verbs or is_read or verbs[0] in _CLOUD_SET_UP:
        return None
    copy = next((verb for verb in verbs if verb in CHANGES_ITS_LAST), None)
    if not copy or words[0] == "bq":
        return operands
    paths = [word for word in words[words.index(copy) + 1 :] if not word.startswith("-")]
    is_upload = any("://" in each for each in paths[1:])  # options may follow the paths, and have values
    return [each for each in paths[1:] if "://" in each] if is_upload else _copied_to(paths, words, folder)


def curl_method(words: list[str]) -> str:
    line = " ".join(words[1:])
    if stated := re.search(r"(?:^| )(?:-[sSfLkvi]*X ?|--request[ =])(\w+)", line):
        return stated[1]
    if re.search(r"(^| )(-[sSfLkvi]*T|--upload-file)", line):
        return "PUT"
    has_body = re.search(r"(^| )(-[sSfLkvi]*[dF]|--(data|form|json))", line)
    return "POST" if has_body and not re.search(r"(^| )(-[sSfLkvi]*G|--get)", line) else "GET"


def changed_by(words: list[str], folder: str) -> list[str] | None:
    """The arguments that name what a simple command changes; None if it is not known to change anything."""
    program, operands = words[0], [word for word in words[1:] if not word.startswith("-")]
    if program in SQL_CLIENTS:
        return statements(words, folder)
    if program in CLOUD_TOOLS:
        return _changed_in_cloud(words, operands, folder)
    if program == "curl":
        return [each for each in _values(words, r"-[sSfLkvi]*o|--output") if each != "-"] or None
    if program == "mv":
        return [*operands[:-1], *_copied_to(operands, words, folder), *operands[-1:] * ("-t" in words)]
    if program == "find" and {"-delete", "rm", "mv"}.intersection(map(os.path.basename, words)):
        rest = itertools.dropwhile(lambda word: word in ("-H", "-L", "-P"), words[1:])
        return list(itertools.takewhile(lambda word: word[:1] not in "-(!", rest)) or ["."]
    if program in _COMPRESSORS and not any(re.match(r"-\w*[cdklt]|--(std|de|keep|list|test)", word) for word in words):
        return operands or None
    if program in CHANGES_ITS_LAST:
        return _copied_to(operands, words, folder)
    if program in ("chmod", "chown"):
        return operands[1:]
    return operands if operands and program in _CHANGES_ITS_ARGUMENTS else None
