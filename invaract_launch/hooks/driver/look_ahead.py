"""Whether all that runs between a wrapper's delete and its job is in the guard's sight.

Only then may the delete be held: it would otherwise remove what some other program wrote in the meantime.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping

from invaract_launch.hooks.driver.command_lines import SHELLS, script_of
from invaract_launch.hooks.driver.processes import of_process, parent_of
from invaract_launch.starts import stand_ins
from invaract_launch.starts.rewrite import WRAPPERS, interpreter, is_python

_HARMLESS = frozenset(
    "[ awk basename cat chmod chown cut date df diff dirname du echo envsubst expr false file getconf git grep gunzip "
    "head hostname id jq ldconfig ln logger ls lsb_release md5sum mkdir mktemp nproc printenv printf ps pwd "
    "readlink realpath sed seq sha256sum sleep sort stat sync tail tar tee test touch tr true uname uniq "
    "unzip wc which whoami yq zip".split()
)
_BEFORE = "|".join(sorted({*"if then elif else while until do exec command xargs ! run [{]".split(), *WRAPPERS}))
_WORD = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s;&|()<>`"'])+"""
_COMMAND = re.compile(
    rf"(?m)(?:^|[;&|(`)])[ \t]*(?:(?:{_BEFORE}|-\S*|\d+[smh]?|\w+=(?:{_WORD})?)[ \t]+)*"
    r"""(?!\w+=)([^\s;&|()<>`]+)(?=(?:[ \t]+-\w+)*[ \t]*([^\s;&|()<>`]*))"""
)
_SUBSTITUTION = re.compile(r"(?<![^;&|\n])([^;&|\n]*?)\$\(([^()\n]*)\)")
_NOT_CODE = re.compile(r"(?m)(?:^|\s)#.*|\\\n|\$\(\([^\n]*?\)\)|\[\[.*?\]\]|\d?[<>]&\S*")
_REORDERS = re.compile(r"\(\)|\b(function|done|trap)\b")
_MAX_DEPTH = 5


def _text(path: str) -> str | None:
    try:
        with open(path, errors="replace") as file:
            return file.read(1 << 20) if os.path.isfile(path) else None
    except OSError:
        return None


def _commands(text: str) -> list[tuple[str, str]]:
    """Each one's program and first operand, roughly. Too many is safe, so quoted text counts too."""
    text = _NOT_CODE.sub(" ", text)
    while _SUBSTITUTION.search(text):  # it runs before the command that it is in
        text = _SUBSTITUTION.sub(r"\2;\1$_", text)
    found = _COMMAND.findall(text)
    return [(program.strip("\"'"), operand.strip("\"'")) for program, operand in found]


class Sight:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._path = stand_ins.without_waiting(environment.get("PATH", os.defpath))

    def _is_python(self, program: str, folder: str) -> bool:
        if is_python(program) or re.fullmatch(r"(?i)\$\{?\w*(python\w*|py)(:-\S*)?\}?|.*\.py", program):
            return True
        return any(map(is_python, interpreter(self._find(program, folder) or "")))

    def _find(self, program: str, folder: str) -> str | None:
        return os.path.join(folder, program) if "/" in program else shutil.which(program, path=self._path)

    def _script(self, program: str, operand: str, folder: str) -> str | None:
        """The file of shell commands that it runs."""
        if program in ("source", ".") or os.path.basename(program) in SHELLS:
            return os.path.join(folder, operand)
        path = self._find(program, folder)
        return path if path and not SHELLS.isdisjoint(map(os.path.basename, interpreter(path))) else None

    def _may_start_more(self, program: str, operand: str, folder: str) -> bool:
        is_tool = program in (*stand_ins.FOR_FILES, *stand_ins.FOR_SERVICES) or operand.endswith("bin/activate")
        return not is_tool and bool(self._is_python(program, folder) or self._script(program, operand, folder))

    def covers(self, program: str, operand: str, folder: str, depth: int = 0) -> bool:
        if program in (*stand_ins.FOR_FILES, *stand_ins.FOR_SERVICES) or os.path.basename(program) in _HARMLESS:
            return True
        if self._is_python(program, folder) or operand.endswith("bin/activate"):
            return True
        if script := self._script(program, operand, folder):
            text = _text(script) if depth < _MAX_DEPTH else None
            return text is not None and all(self.covers(*each, folder, depth + 1) for each in _commands(text))
        # What is no program is the shell's own: a keyword, a built-in or a function. `kill` may end a tunnel.
        return not (program in ("eval", "kill") or "$" in program or self._find(program, folder))

    def covers_shell(self, words: list[str], folder: str, since: str | None = None) -> bool:
        """`since` is the delete's program: what comes before it, or after the last job, does not count."""
        operands = (word for before, word in zip(words, words[1:]) if word[:1] not in "-+" and before[-1:] != "o")
        text = script_of(words) or _text(os.path.join(folder, next(operands, "")))
        commands = _commands(text or "")
        if text and since and not _REORDERS.search(_NOT_CODE.sub(" ", text)):
            first = next((at for at, each in enumerate(commands) if each[0] == since), 0)
            starts = [at for at, each in enumerate(commands) if self._may_start_more(*each, folder)]
            is_nested = bool(starts) and starts[0] < first  # the delete may be in one of those
            commands = commands[0 if is_nested else first : starts[-1] + 1 if starts and starts[-1] > first else None]
        return text is not None and all(self.covers(*each, folder) for each in commands)

    def covers_ancestors(self, pid: int, launcher: int, since: str) -> bool:
        """A Python among them reports its own programs as it starts them."""
        try:
            while pid != launcher:
                words, folder = of_process(pid, "cmdline"), os.readlink(f"/proc/{pid}/cwd")
                name = os.path.basename(words[0])
                if name in SHELLS:
                    homes = [folder, os.readlink(f"/proc/{launcher}/cwd")]  # it may have moved since it started
                    if not any(self.covers_shell(words, each, since) for each in homes):
                        return False
                elif not (is_python(name) or name in WRAPPERS or name == "xargs"):
                    return False
                pid = parent_of(pid)
        except (OSError, IndexError):
            return False
        return True
