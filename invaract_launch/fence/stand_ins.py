"""Stand-ins for the programs that change data. Under a check they are first on PATH, so that a script goes on."""

from __future__ import annotations

import os
import shlex
import sys

from invaract_launch.fence import command_lines, limits, programs
from invaract_launch.fence.calls import Call, Change
from invaract_launch.shared.client import Launcher
from invaract_launch.shared.messages import CallSkipped
from invaract_launch.starts.rewrite import find

_RUN, _SKIP, _SKIP_AND_READ = 0, 3, 4
_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_DECIDE = f"import sys; sys.path.append({_ROOT!a}); from {__name__} import decide; decide()"
# A version manager's shim looks along PATH, and must not find its stand-in again.
_SCRIPT = """#!/bin/sh
{decide} "$@" </dev/null
case $? in {run}) ;; {skip}) {instead};; {skip_and_read}) exec cat >/dev/null;; *) exit 1;; esac
case $PATH in *{folder}:*) PATH=${{PATH%%{folder}:*}}${{PATH#*{folder}:}};; esac
exec {real} "$@"
"""


def first_on(path: str, gate: str) -> str:
    """Makes them beside the launcher's socket, and gives the new PATH."""
    folder = f"{os.path.dirname(gate)}/bin"
    os.mkdir(folder)
    for name in command_lines.KNOWN:
        if real := find(name, path.split(os.pathsep)):
            script = _SCRIPT.format(
                decide=shlex.join([sys.executable, "-I", "-S", "-c", _DECIDE, gate, name]),
                run=_RUN,
                skip=_SKIP,
                skip_and_read=_SKIP_AND_READ,
                instead="exec cat" if name == "tee" else "exit 0",
                folder=shlex.quote(folder),
                real=shlex.quote(os.path.abspath(real)),
            )
            with open(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
                file.write(os.fsencode(script))
    return f"{folder}{os.pathsep}{path}"


def decide() -> None:
    """The whole of the process that a stand-in starts, with the gate and its own command line as arguments."""
    gate, *words = sys.argv[1:]
    change = programs.change_by(Call(words[0], None, (), {}, limits.load(gate)), words, ".", lambda: None)
    if not isinstance(change, Change):
        sys.exit(_RUN)
    if not change.is_quiet:
        Launcher(gate).tell(CallSkipped(change.name or words[0], change.shown_target, None))
    sys.exit(_SKIP_AND_READ if command_lines.reads_input(words) else _SKIP)
