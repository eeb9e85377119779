"""The files as the job believes them to be. Skipped writes are kept in a mirror of the file system, in scratch."""

from __future__ import annotations

import contextlib
import os
import shutil

from invaract_launch.fence.limits import Limits

MAX_COPIED_BYTES = 256 << 20
removed: set[str] = set()


def is_in_use(limits: Limits) -> bool:
    return bool(removed or os.listdir(limits.overlay))


def _is_removed(path: str) -> bool:
    while path not in removed and path != "/":
        path = os.path.dirname(path)
    return path in removed


def find(limits: Limits, path: str) -> str:
    """Where the content that the job expects at a path is. If it expects none, nothing is there."""
    mirrored = limits.overlay + path
    if _is_removed(path) or os.path.isfile(mirrored):
        return mirrored
    return mirrored if os.path.lexists(mirrored) and not os.path.lexists(path) else path


def entries(limits: Limits, folder: str, given: str) -> list[os.DirEntry[str]]:
    """`given` is the folder as the job spelt it."""
    found = {}
    if find(limits, folder) == folder:
        found = {each.name: each for each in os.scandir(given) if os.path.join(folder, each.name) not in removed}
    elif not os.path.isdir(limits.overlay + folder):
        raise FileNotFoundError(2, os.strerror(2), given)
    with contextlib.suppress(FileNotFoundError):
        for entry in os.scandir(limits.overlay + folder):
            if entry.name not in found or entry.is_file():
                found[entry.name] = entry
    return list(found.values())


def place(limits: Limits, path: str, content: str | None = None) -> str:
    """The file to write in place of that one. It starts as a copy of `content`, unless that is very large."""
    mirrored = limits.overlay + path
    os.makedirs(os.path.dirname(mirrored), exist_ok=True)
    if content and content != mirrored and os.path.isfile(content):
        shutil.copyfile(content if os.path.getsize(content) <= MAX_COPIED_BYTES else os.devnull, mirrored)
    return mirrored


def remove(limits: Limits, path: str) -> None:
    removed.add(path)
    mirrored = limits.overlay + path
    if os.path.isdir(mirrored):
        shutil.rmtree(mirrored)
    elif os.path.lexists(mirrored):
        os.remove(mirrored)
