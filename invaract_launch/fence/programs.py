"""Programs whose command line shows that they change data."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable
from typing import Any

from invaract_launch.fence import command_lines, files, overlay, web
from invaract_launch.fence.calls import HARMLESS, Call, Change, Finding

_IN_A_STORE = r"(gs|s3\w?|hdfs|(abf|wasb)s*|https?)://"  # another URL may be a value, such as a secret being stored


def change_by(call: Call, words: list[str], folder: Any, instead: Callable[[], Any]) -> Finding:
    """A shell command with a change anywhere in it is skipped whole."""
    commands = [[os.path.basename(each[0]), *each[1:]] for each in command_lines.commands(words)]
    changes = [change for command in commands if (change := _simple_change(call, command, os.fsdecode(folder or ".")))]
    if not changes:
        return HARMLESS

    def skip() -> Any:
        for each in changes:
            each.instead()
        return instead()

    first = min(changes, key=lambda each: each.is_quiet)._replace(instead=skip)
    if call.limits and 1 < len(commands) > sum(each.name in ("rm", "mkdir") for each in changes):
        return first._replace(paths=(), names=())  # the look-ahead must not take the rest for a change to an output
    paths, names = ([each for change in changes for each in getattr(change, part)] for part in ("paths", "names"))
    return first._replace(paths=paths, names=names)


def _simple_change(call: Call, words: list[str], folder: str) -> Change | None:
    program, is_cloud = words[0], words[0] in command_lines.CLOUD_TOOLS
    if program == "curl":
        url = next((word for word in words if re.match(r"\w+://", word)), None)
        if isinstance(request := web.request(command_lines.curl_method(words), url or f"//{words[-1]}", list), Change):
            return request if url else request._replace(target=None)  # the last word may be a header or a password
    changed = command_lines.changed_by(words, folder)
    if changed is None:
        return None
    if program in command_lines.SQL_CLIENTS:
        return Change(list, names=changed, name=program)
    remote = [each for each in changed if re.match(_IN_A_STORE if is_cloud else r"[\w@.-]+:", each)]
    is_copy = program != "bq" and not command_lines.CHANGES_ITS_LAST.isdisjoint(words)
    if remote or not changed or (is_cloud and not is_copy):
        return Change(list, remote[0] if remote else None, remote, () if remote else changed, program)
    paths = [path for path in _paths(changed, folder) if not files.is_free(call, path, follows_link=program != "rm")]
    if not paths:
        return None

    def mirror() -> None:
        moved = _paths(words[1:-1], folder) if program == "mv" else ()
        for path in paths:
            if program == "rm" or path in moved:
                overlay.remove(path)
            elif program == "mkdir":
                overlay.place(path + "/")
            elif is_copy or program == "mv":
                overlay.removed.discard(path)  # the old content is the best guess at the new

    change = files.change(call, mirror, *paths)
    return change._replace(name=program, is_quiet=change.is_quiet or program in ("mkdir", "chmod", "chown"))


def _paths(words: list[str], folder: str) -> list[str]:
    patterns = (files.path_of(os.path.join(folder, os.path.expanduser(each))) for each in words)
    return [path for each in patterns if each for path in glob.glob(each) or [each]]


def system(call: Call) -> Finding:
    return change_by(call, ["sh", "-c", os.fsdecode(call.get(0, "command"))], None, lambda: 0)


def popen(call: Call) -> Finding:
    command, is_shell = call.get(1, "args"), call.kwargs.get("shell")
    if not isinstance(command, (str, bytes, os.PathLike, list, tuple)):  # an iterator can be read only once
        return HARMLESS
    words = list(map(os.fsdecode, command if isinstance(command, (list, tuple)) else [command]))

    def instead() -> None:
        call.replacing(1, "args", ":" if is_shell else ["/bin/sh", "-c", ":"]).proceed()
        call.args[0].args = command  # the job may log it

    return change_by(call, ["sh", "-c", *words] if is_shell else words, call.kwargs.get("cwd"), instead)
