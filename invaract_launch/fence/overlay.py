"""The files as the job believes them to be. Skipped changes are kept in scratch, where all its processes see them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil

MAX_COPIED_BYTES = 256 << 20
root = ""  # of a mirror of the file system, in a check


class _Removed:
    """A marker for each path that was removed. It hides all that is really there, and nothing in the mirror."""

    def markers(self, path: str) -> list[str]:
        """Its own, then those of the folders above it."""
        own = f"{root}/.removed/{hashlib.sha256(os.fsencode(path)).hexdigest()}"
        return [] if path == os.path.dirname(path) else [own, *self.markers(os.path.dirname(path))]

    def __contains__(self, path: str) -> bool:
        return os.path.isdir(f"{root}/.removed") and any(map(os.path.exists, self.markers(path)))

    def discard(self, path: str) -> None:
        for marker in filter(os.path.exists, self.markers(path)):
            os.rmdir(marker)

    def clear(self) -> None:
        if root:
            shutil.rmtree(f"{root}/.removed", ignore_errors=True)


removed = _Removed()


def find(path: str) -> str:
    """Where the content that the job expects at a path is. If it expects none, nothing is there."""
    mirrored = root + path
    is_new = os.path.isfile(mirrored) or (os.path.lexists(mirrored) and not os.path.lexists(path))
    return mirrored if is_new or path in removed else path


def entries(folder: str, given: str) -> list[os.DirEntry[str]]:
    """`given` is the folder as the job spelt it."""
    listed = os.scandir(given if find(folder) == folder else root + folder)
    found = {each.name: each for each in listed if os.path.join(folder, each.name) not in removed}
    with contextlib.suppress(FileNotFoundError):
        found |= {each.name: each for each in os.scandir(root + folder) if each.name not in found or each.is_file()}
    return list(found.values())


def place(path: str, content: str | None = None) -> str:
    """The file to write in place of that one. It starts as a copy of `content`, unless that is very large."""
    mirrored = root + path
    os.makedirs(os.path.dirname(mirrored), exist_ok=True)
    if content and content != mirrored and os.path.isfile(content):
        shutil.copyfile(content if os.path.getsize(content) <= MAX_COPIED_BYTES else os.devnull, mirrored)
    return mirrored


def remove(path: str) -> None:
    os.makedirs(removed.markers(path)[0], exist_ok=True)
    if os.path.lexists(mirrored := root + path):
        (shutil.rmtree if os.path.isdir(mirrored) else os.remove)(mirrored)
