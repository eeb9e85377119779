"""Stand-ins for the programs that change data. Under a check they are first on PATH, so that a script goes on."""

from __future__ import annotations

import os
import shlex
import sys

from invaract_launch.fence import command_lines, limits, overlay, programs
from invaract_launch.fence.calls import Call, Change
from invaract_launch.shared.client import Launcher
from invaract_launch.shared.messages import CallSkipped
from invaract_launch.starts.rewrite import find

_RUN, _SKIP, _SKIP_AND_READ = 0, 3, 4
_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_DECIDE = f"import sys; sys.path.append({_ROOT!a}); from {__name__} import decide; decide()"


def first_on(path: str, gate: str) -> str:
    """Makes them beside the launcher's socket, and gives the new PATH."""
    folder = f"{os.path.dirname(gate)}/bin"
    quoted = shlex.quote(folder)
    os.mkdir(folder)
    for name in command_lines.KNOWN - {"sync"}:
        if real := find(name, path.split(os.pathsep)):
            instead = "exec cat" if name == "tee" else "exit 0"
            # A version manager's shim looks along PATH, and must not find its stand-in again.
            script = f"""#!/bin/sh
{shlex.join([sys.executable, "-I", "-S", "-c", _DECIDE, gate, name])} "$@" </dev/null
case $? in {_RUN}) ;; {_SKIP}) {instead};; {_SKIP_AND_READ}) exec cat >/dev/null;; *) exit 1;; esac
case $PATH in *{quoted}:*) PATH=${{PATH%%{quoted}:*}}${{PATH#*{quoted}:}};; esac
exec {shlex.quote(os.path.abspath(real))} "$@"
"""
            with open(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
                file.write(os.fsencode(script))
    return f"{folder}{os.pathsep}{path}"


def decide() -> None:
    """The whole of the process that a stand-in starts, with the gate and its own command line as arguments."""
    gate, *words = sys.argv[1:]
    own_limits = limits.load(gate)
    overlay.root = own_limits.overlay
    change = programs.change_by(Call(words[0], None, (), {}, own_limits), words, ".", lambda: None)
    if not isinstance(change, Change):
        sys.exit(_RUN)
    change.instead()
    if not change.is_quiet:
        Launcher(gate).tell(CallSkipped(change.name or words[0], change.target, None))
    sys.exit(_SKIP_AND_READ if "-" in words or list(change.names) == ["$"] else _SKIP)
