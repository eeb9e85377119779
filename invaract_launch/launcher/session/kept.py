"""Keeps files that are about to be destroyed, so that the destroying can be undone.

Each gets a second name in a hidden folder, and the real command then runs, with its own errors and output.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import psutil

from invaract_launch.births import is_born_since
from invaract_launch.launcher.process import leftovers
from invaract_launch.shared.socket_names import beside
from invaract_launch.starts.stand_ins import KEPT

PATIENCE_SECONDS = 30


def is_under(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(each.rstrip("/") + "/") for each in folders)


def shelves(path: str, avoided: list[str]) -> list[str]:
    """Where to keep it, best first: on its own file system, and high up, out of the wrapper's way."""
    above = [each for each in Path(path).parents if each.is_dir()]
    near = [str(each) for each in reversed(above[:-1]) if each.stat().st_dev == above[0].stat().st_dev]
    places = [*near, "/var/tmp", os.environ.get("TMPDIR") or "/tmp"]
    found = (f"{each}/.invaract-kept-{os.getuid()}" for each in dict.fromkeys(places))
    return [each for each in found if not is_under(each, avoided)]


def _is_private(shelf: str) -> bool:
    found = os.lstat(shelf)
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid()


def _new_folder(choices: list[str]) -> str:
    failure = OSError("there is no folder to keep it in")
    for shelf in (each for each in choices for _ in range(2)):  # another launch may remove an empty one
        try:
            os.makedirs(shelf, 0o700, exist_ok=True)
            if _is_private(shelf):
                return tempfile.mkdtemp(prefix="launch-", dir=shelf)
        except OSError as error:
            failure = error
    raise failure


def _copy_attributes(source: str, target: str) -> None:
    found = os.lstat(source)
    with contextlib.suppress(OSError):
        os.lchown(target, found.st_uid, found.st_gid)
    with contextlib.suppress(OSError):
        shutil.copystat(source, target, follow_symlinks=False)


def _copy(source: str, target: str, through: str) -> None:
    """Whole or not at all."""
    try:
        shutil.copyfile(source, through, follow_symlinks=False)
        _copy_attributes(source, through)
        os.replace(through, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(through)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _files(path: str) -> Iterator[str]:
    if _is_folder(path):
        yield from (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    elif os.path.lexists(path):
        yield path


def _identity(path: str) -> tuple[int, int]:
    found = os.lstat(path)
    return found.st_dev, found.st_ino


def _is_unchanged(kept: str, path: str) -> bool:
    first, second = os.lstat(kept), os.lstat(path)
    return (first.st_mode, first.st_size, first.st_mtime_ns) == (second.st_mode, second.st_size, second.st_mtime_ns)


class Kept:
    """A folder with `files`, which mirrors their absolute paths, and a `journal`, locked while a launcher has it."""

    def __init__(self, folder: str) -> None:
        self._open(folder)
        lines = [os.fsdecode(each) for each in self._journal.read().split(b"\0")[:-1]]
        self.roots = {each for each in lines if each.startswith("/")}
        self._destroyers = {int(each) for each in lines if each.isdigit()}
        self._moves = [(one[1:], other[1:]) for one, other in zip(lines, lines[1:]) if one.startswith("<")]
        self._link = self._address = ""
        self._launched = 0.0

    def _open(self, folder: str) -> None:
        self.folder, self.files = folder, f"{folder}/files"
        self._journal = open(f"{folder}/journal", "a+b", buffering=0)  # noqa: SIM115
        self._journal.seek(0)
        try:
            fcntl.flock(self._journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.is_taken = False
        except OSError as error:  # not every file system has locks
            self.is_taken = isinstance(error, BlockingIOError)

    @classmethod
    def new(cls, choices: list[str]) -> Kept:
        return cls(_new_folder(choices))

    @classmethod
    def abandoned(cls, choices: list[str]) -> Iterator[Kept]:
        """Those of launchers that were killed together with their witnesses."""
        for shelf in choices:
            with contextlib.suppress(OSError):
                for name in os.listdir(shelf) if _is_private(shelf) else ():
                    if os.path.getsize(f"{shelf}/{name}/journal") and not (kept := cls(f"{shelf}/{name}")).is_taken:
                        kept._destroyers.clear()
                        yield kept

    def register(self, address: str) -> None:
        """Beside the launcher's socket, so that the witness finds it if the launcher is killed."""
        self._link, self._address = beside(address, f"{KEPT}{os.urandom(4).hex()}"), address
        self._launched = os.stat(address).st_mtime
        os.symlink(self.folder, self._link)

    @property
    def is_superseded(self) -> bool:
        """Whether anything has been written where these files were."""
        return any(
            not (os.path.lexists(self.files + each) and _is_unchanged(self.files + each, each))
            for root in self.roots
            for each in _files(root)
        )

    @property
    def has_newcomers(self) -> bool:
        return any(not os.path.lexists(self.files + each) for root in self.roots for each in _files(root))

    def keep(self, path: str, is_overwritten: bool, destroyer: int) -> None:
        """The first version stays. A file that is changed in place needs a copy; any other, only a link."""
        is_known = not self.roots.isdisjoint([path, *map(str, Path(path).parents)])
        self._journal.write(os.fsencode(f"{destroyer}\0" + ("" if is_known else f"{path}\0")))
        self._destroyers.add(destroyer)
        if not is_known:
            for parent in map(str, reversed(Path(path).parents)):
                self._keep_folder(parent)
            self._keep(path)
            self.roots.add(path)
        for each in _files(path) if is_overwritten else ():
            if os.path.isfile(each) and os.path.isfile(self.files + each) and os.path.samefile(each, self.files + each):
                _copy(each, self.files + each, f"{self.folder}/partial")

    def unlink_from(self, paths: Iterable[str]) -> list[tuple[str, str]]:
        """Copies the kept files that have been moved to these paths. Each one's first place, and its present one."""
        linked = {_identity(each): each for path in paths for each in _files(path) if os.lstat(each).st_nlink > 1}
        found = (
            [(each, linked[key]) for each in _files(self.files) if (key := _identity(each)) in linked] if linked else []
        )
        for kept, _ in found:
            _copy(kept, kept, f"{self.folder}/partial")
        return [(kept[len(self.files) :], path) for kept, path in found]

    def expect(self, moves: Iterable[tuple[str, str]]) -> None:
        """Where files are about to be moved or compressed to. The wrapper's next try must not find them there."""
        for source, destination in (each for each in moves if not os.path.lexists(each[1])):
            self._journal.write(os.fsencode(f"<{source}\0>{destination}\0"))
            self._moves.append((source, destination))

    def _keep_folder(self, path: str) -> None:
        if not os.path.lexists(self.files + path):
            os.mkdir(self.files + path)
            _copy_attributes(path, self.files + path)
            os.chmod(self.files + path, os.stat(path).st_mode | 0o700)

    def _keep(self, path: str) -> None:
        """Not what the wrapper has made itself, such as a lock, which must not come back."""
        with contextlib.suppress(FileNotFoundError):  # something else has just removed it
            is_new = is_born_since(path, self._launched)
            if _is_folder(path):
                self._keep_folder(path)
                for name in os.listdir(path) if os.access(path, os.R_OK | os.X_OK) else ():
                    self._keep(f"{path}/{name}")
                if is_new and not os.listdir(self.files + path):
                    os.rmdir(self.files + path)
            elif not (is_new or os.path.lexists(self.files + path)):
                try:
                    os.link(path, self.files + path, follow_symlinks=False)
                except OSError:
                    if os.path.isfile(path) or os.path.islink(path):
                        _copy(path, self.files + path, f"{self.folder}/partial")

    def move(self, choices: list[str]) -> None:
        old, folder = self.folder, _new_folder(choices)
        for name in ("files", "journal"):
            shutil.move(f"{old}/{name}", folder)
        self._remove()
        self._open(folder)
        self.register(self._address)

    def forget(self, paths: Iterable[str]) -> None:
        for path in (self.files + each for each in paths):
            if os.path.lexists(path):
                leftovers.remove(path) if _is_folder(path) else os.remove(path)

    def put_back(self) -> bool:
        """Whether anything had changed. What was made meanwhile stays, unless it is in the way."""
        self._wait_for_destroyers()
        self._take_back()
        was_changed = os.path.isdir(self.files) and self._put_back("")
        self.drop()
        return was_changed

    def _wait_for_destroyers(self) -> None:
        """An `rm` can outlive its wrapper, and would remove what had just been put back."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        for pid in self._destroyers:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                is_ours = process.create_time() <= os.fstat(self._journal.fileno()).st_mtime + 2
                while is_ours and process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(0.02)

    def _take_back(self) -> None:
        """Only what is plainly one of the kept files. Moving and compressing both preserve a file's time."""
        for source, destination in self._moves:
            for path in list(_files(destination)):
                kept = self.files + source + path[len(destination) :]
                with contextlib.suppress(OSError):
                    if os.lstat(kept).st_mtime_ns == os.lstat(path).st_mtime_ns:
                        os.remove(path)
            for folder, _, _ in os.walk(destination, topdown=False) if _is_folder(destination) else ():
                with contextlib.suppress(OSError):
                    if os.path.isdir(self.files + source + folder[len(destination) :]):
                        os.rmdir(folder)

    def _put_back(self, path: str) -> bool:
        kept = self.files + path
        if _is_folder(kept):
            if is_gone := not os.path.isdir(path or "/"):
                if os.path.lexists(path):
                    os.remove(path)
                os.mkdir(path)
                _copy_attributes(kept, path)
            return any([is_gone, *(self._put_back(f"{path}/{name}") for name in os.listdir(kept))])
        if os.path.lexists(path) and _is_unchanged(kept, path):
            return False
        if _is_folder(path):
            leftovers.remove(path)
        ways = [partial(os.replace, kept, path), partial(_copy, kept, path, f"{path}.{os.getpid()}.tmp")]
        # After `mv`, the file has another name, and a write to one must not change the other.
        first, second = reversed(ways) if os.lstat(kept).st_nlink > 1 else ways
        try:
            first()
        except OSError:
            second()
        return True

    def drop(self) -> None:
        with contextlib.suppress(FileNotFoundError):  # in one step, so that a crash cannot bring back a part
            os.rename(self.files, f"{self.folder}/dropped")
        self._remove()

    def _remove(self) -> None:
        self._journal.close()
        with contextlib.suppress(OSError):
            leftovers.remove(self.folder)
            os.rmdir(os.path.dirname(self.folder))
        self.disown()

    def disown(self) -> None:
        with contextlib.suppress(OSError):
            os.remove(self._link)


def put_back_after_crash(link: str) -> None:
    with contextlib.suppress(OSError):
        Kept(os.readlink(link)).put_back()
