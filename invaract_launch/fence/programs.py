"""Programs whose command line shows that they change data."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable
from typing import Any

from invaract_launch.fence import command_lines, files, overlay, web
from invaract_launch.fence.calls import HARMLESS, Call, Change, Finding

_NOTHING = ["/bin/sh", "-c", ":"]
_HOLD_NO_DATA = ("mkdir", "chmod", "chown")


def change_by(call: Call, words: list[str], folder: Any, instead: Callable[[], Any]) -> Finding:
    """A shell command with a change anywhere in it is skipped whole."""
    folder = os.fsdecode(folder or ".")
    commands = [[os.path.basename(each[0]), *each[1:]] for each in command_lines.commands(words)]
    changes = [change for command in commands if (change := _simple_change(call, command, folder, instead))]
    if not changes:
        return HARMLESS
    first = min(changes, key=lambda each: each.is_quiet)
    if call.limits and len(commands) > 1:  # the look-ahead must not take the rest of it for a change to an output
        return first._replace(paths=(), names=())
    paths, names = ([each for change in changes for each in getattr(change, part)] for part in ("paths", "names"))
    return first._replace(paths=paths, names=names)


def _simple_change(call: Call, words: list[str], folder: str, instead: Callable[[], Any]) -> Change | None:
    program = words[0]
    if program == "curl":
        url = next((word for word in words if re.match(r"\w+://", word)), f"//{words[-1]}")
        if isinstance(request := web.request(command_lines.curl_method(words), url, instead), Change):
            return request
    changed = command_lines.changed_by(words, folder)
    if changed is None:
        return None
    if program in command_lines.SQL_CLIENTS:
        return Change(instead, names=changed, name=program)
    remote = [
        each for each in changed if re.match(r"\w+://" if program in command_lines.CLOUD_TOOLS else r"[\w@.-]+:", each)
    ]
    is_download = program != "bq" and not command_lines.CHANGES_ITS_LAST.isdisjoint(words)
    if remote or not changed or (program in command_lines.CLOUD_TOOLS and not is_download):
        return Change(instead, remote[0] if remote else None, remote, () if remote else changed, program)
    patterns = (files.path_of(os.path.join(folder, os.path.expanduser(each))) for each in changed)
    paths = [path for each in patterns if each for path in glob.glob(each) or [each]]
    paths = [path for path in paths if not files.is_free(call, path, follows_link=program != "rm")]
    if not paths:
        return None

    def skip() -> Any:
        if call.limits and program == "rm":
            for path in paths:
                overlay.remove(call.limits, path)
        return instead()

    change = files.change(call, skip, *paths)
    return change._replace(name=program, is_quiet=change.is_quiet or program in _HOLD_NO_DATA)


def system(call: Call) -> Finding:
    return change_by(call, ["sh", "-c", os.fsdecode(call.get(0, "command"))], None, lambda: 0)


def popen(call: Call) -> Finding:
    command, is_shell = call.get(1, "args"), call.kwargs.get("shell")
    if not isinstance(command, (str, bytes, os.PathLike, list, tuple)):  # an iterator can be read only once
        return HARMLESS
    words = list(map(os.fsdecode, command if isinstance(command, (list, tuple)) else [command]))

    def instead() -> None:
        call.replacing(1, "args", ":" if is_shell else _NOTHING).proceed()
        call.args[0].args = command  # the job may log it

    return change_by(call, ["sh", "-c", *words] if is_shell else words, call.kwargs.get("cwd"), instead)
