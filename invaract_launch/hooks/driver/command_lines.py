"""What a command line shows that it changes."""

from __future__ import annotations

import itertools
import os
import re
import shlex
from collections.abc import Iterator

from invaract_launch.plan import READ

_CHANGES_ITS_ARGUMENTS = frozenset("rm rmdir unlink shred truncate touch tee".split())
CHANGES_ITS_LAST = frozenset("cp rsync sync ln install scp".split())
_COMPRESSORS = frozenset("gzip bzip2 xz".split())  # they remove what they are given
COPY_TO_HOSTS = ("rsync", "scp")
CLOUD_TOOLS = frozenset("gsutil gcloud bq aws hdfs hadoop az".split())
_CLOUD_READS = frozenset(
    "ls list cat stat du hash show head describe read version info help get access download assume-role "
    "-ls -cat -test -du -get".split()
)
_CLOUD_SET_UP = ("auth", "config", "configure", "login")  # they change no data, and reads depend on them
# Each one's options that take a statement.
SQL_CLIENTS = {
    "psql": "-[AqtX]*c|--command",
    "mysql": "-[BNs]*e|--execute",
    "mariadb": "-[BNs]*e|--execute",
    "snowsql": "-q|--query",
}
_PREFIXES = frozenset("sudo env xargs nice nohup time timeout exec command then do else".split())
SHELLS = frozenset("sh bash dash zsh".split())
KNOWN = frozenset([*_CHANGES_ITS_ARGUMENTS, *CHANGES_ITS_LAST, *CLOUD_TOOLS, *SQL_CLIENTS, "mv", "curl", "redis-cli"])
_REDIS_OPTIONS = re.compile(r"-[hpsaurindDXt]|--(user|pass|sni|cacert(dir)?|cert|key|tls-\w+|pattern|pipe-timeout)")


def script_of(words: list[str]) -> str | None:
    return next((after for word, after in zip(words, words[1:]) if re.fullmatch(r"-\w*c", word)), None)


def commands(words: list[str]) -> Iterator[list[str]]:
    """The simple commands in a command line; a redirection counts as a `tee`."""
    while words and (os.path.basename(words[0]) in _PREFIXES or re.match(r"\w+=|-|\d", words[0])):
        words = words[1:]
    script = script_of(words)
    if not (words and os.path.basename(words[0]) in SHELLS and script):
        yield from [words] * bool(words)
        return
    lexer = shlex.shlex(script.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = iter([*lexer, ";"])
    except ValueError:
        tokens = iter([*script.split(), ";"])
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
    import pathlib

    from invaract_launch.hooks.driver import databases

    found = _values(words, SQL_CLIENTS[words[0]])
    for path in (os.path.join(folder, each) for each in _values(words, "-f|--file|--filename|<")):
        is_readable = os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) < 2**20
        found.append(pathlib.Path(path).read_text(errors="replace") if is_readable else "$")
    if not found:
        return None if {"--version", "-V", "--help", "--list", "-l"}.intersection(words) else ["$"]
    return [each for each in found if not (re.fullmatch(r"\\[dl].*", each) or databases.is_read(each))] or None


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
        from invaract_launch.shared.library_calls import sql_kind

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
    after = words[words.index(copy) + 1 :]  # options may follow the paths, and have values
    pairs = (at for at in range(2, len(after)) if [word[:2] == "--" for word in after[at - 2 : at + 1]] == [0, 0, 1])
    paths = [word for word in after[: max(pairs, default=None)] if not word.startswith("-")]
    later_remote = [word for word in paths[1:-1] if "://" in word and "://" not in paths[0]]
    return later_remote[-1:] if later_remote and "://" not in paths[-1] else _copied_to(paths, words, folder)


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
    if program == "redis-cli":
        return _changed_in_redis(words)
    if program == "curl":
        return [each for each in _values(words, r"-[sSfLkvi]*o|--output") if each != "-"] or None
    if program == "mv":
        return [*operands[:-1], *_copied_to(operands, words, folder), *operands[-1:] * ("-t" in words)]
    if program == "sed" and any(re.match(r"-[Enr]*i|--in-place", word) for word in words):
        return operands[1:]
    if program == "find" and {"-delete", "rm", "mv"}.intersection(map(os.path.basename, words)):
        rest = itertools.dropwhile(lambda word: word in ("-H", "-L", "-P"), words[1:])
        return list(itertools.takewhile(lambda word: word[:1] not in "-(!", rest)) or ["."]
    if program in _COMPRESSORS and not any(re.match(r"-\w*[cdklt]|--(std|de|keep|list|test)", word) for word in words):
        return operands or None
    if program in CHANGES_ITS_LAST:
        return _copied_to(operands, words, folder)
    return operands if program in _CHANGES_ITS_ARGUMENTS else None


def decompressed_by(words: list[str]) -> list[str]:
    """The files that it replaces with their content."""
    if words[0] not in _COMPRESSORS or any(re.match(r"-\w*[clt]|--(std|list|test)", word) for word in words):
        return []
    unpacks = any(re.match(r"-\w*d|--(de|un)", word) for word in words)
    return [word for word in words[1:] if unpacks and not word.startswith("-")]


def redis_command(words: list[str]) -> list[str]:
    """What follows redis-cli's own options. With none, it reads commands from stdin."""
    rest = words[1:]
    while rest and rest[0].startswith("-"):
        if rest[0] == "--eval":
            return ["EVAL", "$"]
        rest = rest[2 if _REDIS_OPTIONS.fullmatch(rest[0]) else 1 :]
    return rest


def _changed_in_redis(words: list[str]) -> list[str] | None:
    from invaract_launch.hooks.driver.protocols import REDIS_SCHEMES, redis_keys

    command = redis_command(words)
    if not command and any(
        re.fullmatch(r"-v|--(version|help|scan|stat|\w+keys|latency.*|rdb)", each) for each in words
    ):
        return None
    keys = redis_keys([command]) if command else ["$"]
    return None if keys is None else [*keys, *REDIS_SCHEMES]


def _deletes(statements: str, verbs: str) -> bool:
    """With no look at another table, which may change meanwhile, and no answer."""
    each_is_one = all(re.match(rf"(?i)\s*(({verbs})\s|$)", each) for each in statements.split(";"))
    return each_is_one and not re.search(r"(?i)\b(SELECT|USING|JOIN|RETURNING)\b", statements)


def is_plain_delete(words: list[str]) -> bool:
    """Whether it only deletes from a store, with no input, so that it does the same whenever it is run."""
    program, operands = words[0], [word for word in words[1:] if not word.startswith("-")]
    if program in SQL_CLIENTS:
        inline = _values(words, SQL_CLIENTS[program])
        is_all_inline = bool(inline) and not _values(words, "-f|--file|--filename")
        return is_all_inline and all(_deletes(each, "DELETE|TRUNCATE") for each in inline)
    if program != "bq":
        verbs = itertools.takewhile(lambda word: "://" not in word and word not in CHANGES_ITS_LAST, words)
        is_delete = not {"rm", "-rm", "-rmr"}.isdisjoint(verbs)
        has_input = any(re.fullmatch(r"-[a-zA-Z]*I\w*|--read-paths-from-stdin", word) for word in words)
        return program in CLOUD_TOOLS and is_delete and not has_input and any("://" in each for each in operands)
    if "query" in operands[:3]:
        return _deletes(words[-1], "DELETE|TRUNCATE|DROP")
    return "rm" in operands[:3] and any(re.fullmatch(r"-r?fr?|--force(=true)?", word) for word in words)


def reads_input(words: list[str]) -> bool:
    if words[0] == "redis-cli":
        return "-x" in words or not redis_command(words)
    return "-" in words or (words[0] in SQL_CLIENTS and statements(words, ".") == ["$"])


def changes_account(words: list[str]) -> bool:
    """Whether later commands may act as someone else, or on another project."""
    verbs = [word for word in words[1:] if not word.startswith("-")][:3]
    is_read = any(verb in _CLOUD_READS or verb.startswith(("print-", "get-")) for verb in verbs)
    return words[0] in CLOUD_TOOLS and not is_read and any(verb in _CLOUD_SET_UP for verb in verbs[:1])


def found_by(words: list[str], folder: str) -> list[str] | None:
    """What `find -delete` would remove, which is often none of an output in its folder. None if unknown."""
    import subprocess

    if any(re.match(r"-(exec|ok|f?print|f?ls|empty|files0)", word) for word in words):
        return None
    listing = [each for word in words for each in (["-depth", "-print0"] if word == "-delete" else [word])]
    try:
        done = subprocess.run(listing, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return None if done.returncode else list(map(os.fsdecode, done.stdout.split(b"\0")[:-1]))
