"""Holds a wrapper's remote delete until there is a verdict, and keeps later commands from overtaking it."""

from __future__ import annotations

import os
from typing import Any

from invaract_launch.held import Held
from invaract_launch.hooks.driver import command_lines as lines
from invaract_launch.hooks.driver import custody, cwd, state
from invaract_launch.hooks.driver.guard import ANY_DATABASE, ANYTHING, Call
from invaract_launch.hooks.driver.look_ahead import Sight
from invaract_launch.hooks.driver.processes import parent_of
from invaract_launch.shared.socket_names import STARTER
from invaract_launch.starts import stand_ins


def _named_by(words: list[str]) -> tuple[list[str], list[str]]:
    """The objects, and the tables or statements."""
    operands = [each.partition("=")[2] if each.startswith("--") else each for each in words[1:]]
    paths = [each for each in operands if "://" in each and " " not in each]
    return paths, [each for each in operands if each and each not in paths and not each.startswith("-")]


def is_held(given: list[str], folder: str, environment: Any) -> bool:
    """A Beam job's script is not held back, because that job can be rehearsed."""
    words = [os.path.basename(given[0]), *given[1:]]
    deletes, creates = lines.is_plain_delete(words), words[0] == "bq" and "mk" in words[1:4]
    if not (deletes or creates) or STARTER in os.environ:
        return False
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    launcher = int(os.path.basename(os.path.dirname(state.gates[0])).split("-")[2])
    try:
        caller = os.getppid() if state.pid else parent_of(os.getppid())  # not the stand-in's own shell
        schemas = (each.rpartition("=")[2] for each in words if each.endswith(".json") and "://" not in each)
        files = {each: _content(os.path.join(folder, each)) for each in schemas}
    except OSError:
        return False
    if not Sight(variables).covers_ancestors(caller, launcher, words[0]):
        return False
    variables.pop("INVARACT_GATES", None)  # these tools are Python too, and have been judged
    variables["PATH"] = stand_ins.without_waiting(variables.get("PATH", os.defpath))
    paths, names = _named_by(words)
    names = [] if paths else names[-1:] if deletes else [each for each in names[1:] if each not in files]
    target = next((each.partition("?")[0] for each in (*paths, *names[::-1]) if " " not in each), None)
    if words[0] in lines.SQL_CLIENTS:  # its address may have a password in it
        paths, names, target = [], [*(lines.statements(words, folder) or ()), ANY_DATABASE], None
    shown = f"{words[0]}{'' if deletes else ' mk'} on {target}" if target else f"{words[0]}'s statement"
    held = Held(given, os.path.normpath(os.path.join(cwd(), folder)), variables, files, shown, _is_silenced())
    return custody.hold(held.encode(), paths, names, deletes)


def _is_silenced() -> bool:
    try:
        return os.path.samestat(os.fstat(2), os.stat(os.devnull))
    except OSError:
        return True


def _content(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def make_way(call: Call, given: list[str], folder: str, environment: Any) -> None:
    words = [call.name, *given[1:]]
    if lines.changes_account(words) or (words[0] == "bq" and "ls" in words[1:4]):
        custody.make_way(call, [], [ANYTHING])
    elif words[0] in lines.CLOUD_TOOLS:
        paths, names = _named_by(words)
        is_piped_to = "-I" in words or (words[0] == "bq" and names[-1:] == ["query"])
        tables = [" ".join(names)] if words[0] == "bq" or not paths else []
        custody.make_way(call, paths, [ANYTHING] if is_piped_to else tables)
    elif words[0] in lines.SQL_CLIENTS:
        custody.make_way(call, [], [ANY_DATABASE])
    elif words[0] not in lines.KNOWN and not Sight(environment).covers(given[0], "".join(given[1:2]), folder):
        custody.make_way(call, [], [ANYTHING])
