"""Calls on local files."""

from __future__ import annotations

import errno
import itertools
import os
import shutil
from collections.abc import Callable
from typing import Any

from invaract_launch.fence import overlay
from invaract_launch.fence.calls import HARMLESS, LOOK_INSIDE, Call, Change, Finding, callers, is_standard


def path_of(given: Any, folder: int | None = None) -> str | None:
    """None for an open file or a descriptor."""
    if not isinstance(given, (str, bytes, os.PathLike)) or not (path := os.fsdecode(given)):
        return None
    if "://" in path:
        return path
    try:
        return os.path.abspath(path if folder is None else os.path.join(os.readlink(f"/proc/self/fd/{folder}"), path))
    except OSError:  # the working folder is gone, or the descriptor is closed
        return None


def is_free(call: Call, path: str, follows_link: bool = True) -> bool:
    """Whether a change to it needs no looking at."""
    folder, name = os.path.split(path)
    real = os.path.realpath(path) if follows_link else os.path.join(os.path.realpath(folder), name)
    is_stream = path.startswith(("/dev/std", "/dev/fd/", "/proc/", "/dev/null", "/dev/tty"))
    return is_stream or bool(call.limits and call.limits.permits(real))


def _is_log(path: str) -> bool:
    modules = (frame.f_globals.get("__name__", "") for frame in itertools.takewhile(is_standard, callers()))
    return path.endswith(".log") or any(name.partition(".")[0] == "logging" for name in modules)


def change(call: Call, instead: Callable[[], Any], *paths: str) -> Change:
    """When the job really runs, only what is there already is at stake."""
    at_stake = [path for path in paths if call.limits or "://" in path or os.path.lexists(path)]
    real = [os.path.realpath(path) for path in at_stake if "://" not in path]
    return Change(instead, paths[0], [*dict.fromkeys(at_stake + real)], is_quiet=not at_stake or _is_log(paths[0]))


def written(call: Call, position: int, name: str, path: str | None, keeps_content: bool = False) -> Finding:
    """A call that writes to the file that its argument names."""
    if not path or is_free(call, path):
        return HARMLESS

    def instead() -> Any:
        local = "/" + path.lstrip("/")  # it may be a URL
        copy = overlay.place(local, overlay.find(local) if keeps_content else None)
        return call.replacing(position, name, copy).proceed()

    return change(call, instead, path)


def read(call: Call, name: str = "path") -> Finding:
    path = path_of(call.get(0, name), call.kwargs.get("dir_fd"))
    if not path or "://" in path or (found := overlay.find(path)) == path:
        return HARMLESS
    return Change(call.replacing(0, name, found).proceed, is_quiet=True)


def open_file(call: Call) -> Finding:
    if call.kwargs.get("opener"):  # it goes on to os.open
        return LOOK_INSIDE
    mode = call.get(1, "mode") or "r"
    if not isinstance(mode, str) or set(mode).isdisjoint("wax+"):
        return read(call, "file")
    return written(call, 0, "file", path_of(call.get(0, "file")), keeps_content="w" not in mode)


def open_descriptor(call: Call) -> Finding:
    flags = call.get(1, "flags")
    if not isinstance(flags, int) or not flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
        return read(call)
    path = path_of(call.get(0, "path"), call.kwargs.get("dir_fd"))
    return written(call, 0, "path", path, keeps_content=not (flags & os.O_TRUNC and flags & os.O_CREAT))


def database(call: Call) -> Finding:
    """A check opens a copy, because even reading SQLite or DuckDB may need to write."""
    given = call.get(0, "database")
    name, mark, options = os.fsdecode(given or "").removeprefix("file:").partition("?")
    path = path_of(name)
    if not (call.limits and path) or name.startswith((":", "md:")) or "mode=memory" in options or is_free(call, path):
        return HARMLESS
    if os.path.isfile(path) and os.path.getsize(path) > overlay.MAX_COPIED_BYTES:
        return HARMLESS
    for ending in ("-wal", ".wal", ""):
        copy = overlay.place(path + ending, overlay.find(path + ending))
    return Change(call.replacing(0, "database", f"file:{copy}?{options}" if mark else copy).proceed, is_quiet=True)


def delete(call: Call) -> Finding:
    path = path_of(call.get(0, "path"), call.kwargs.get("dir_fd"))
    if not path or is_free(call, path, follows_link=False) or not os.path.lexists(overlay.find(path)):
        return read(call)  # it works or fails as it would have

    def instead() -> None:
        if call.name == "os.rmdir" and overlay.entries(path, path):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), call.get(0, "path"))
        overlay.remove(path)

    return change(call, instead, path)


def link(call: Call) -> Finding:
    """An empty file stands for it, since a write through a real one would leave the mirror."""
    path = path_of(call.get(1, "dst"), call.kwargs.get("dir_fd", call.kwargs.get("dst_dir_fd")))
    if not path or is_free(call, path, follows_link=False):
        return HARMLESS
    return change(call, lambda: open(overlay.place(path), "w").close(), path)


def rename(call: Call) -> Finding:
    source = path_of(call.get(0, "src"), call.kwargs.get("src_dir_fd"))
    target = path_of(call.get(1, "dst"), call.kwargs.get("dst_dir_fd"))
    if not source or not target or not os.path.lexists(content := overlay.find(source)):
        return read(call, "src")
    is_source_free, is_target_free = is_free(call, source, False), is_free(call, target, False)
    if is_source_free and is_target_free:
        return HARMLESS

    def instead() -> None:
        copy = overlay.place(target, content)
        if os.path.isdir(content):
            os.makedirs(copy, exist_ok=True)
        if is_target_free:
            shutil.move(copy, target)
        overlay.remove(source)

    return change(call, instead, *([target] if is_source_free else [source, target]))


def make_folder(call: Call) -> Finding:
    path = path_of(call.get(0, "path"), call.kwargs.get("dir_fd"))
    if not path or is_free(call, path) or os.path.lexists(overlay.find(path)):
        return read(call)
    return Change(lambda: os.mkdir(overlay.place(path)), is_quiet=True)


def change_metadata(call: Call) -> Finding:
    given = call.get(0, "path", "fd")
    path = path_of(".", given) if isinstance(given, int) else path_of(given, call.kwargs.get("dir_fd"))
    if path and not os.path.lexists(found := overlay.find(path)):  # `Path.touch` needs the error, which seccomp hides
        return Change(lambda: os.lstat(found), is_quiet=True)
    return HARMLESS if not path or is_free(call, path) else Change(lambda: None, is_quiet=True)


class _Entries(itertools.chain):  # type: ignore[type-arg]
    """What `os.scandir` gives."""

    __enter__, __exit__, close = lambda self: self, lambda *_: None, lambda _: None


def listing(call: Call) -> Finding:
    given = call.get(0, "path") or "."
    folder = path_of(given)
    if not folder or isinstance(os.fspath(given), bytes) or is_free(call, folder) or not os.listdir(overlay.root):
        return HARMLESS
    if call.name == "os.listdir":
        return Change(lambda: [each.name for each in overlay.entries(folder, given)], is_quiet=True)
    return Change(lambda: _Entries(overlay.entries(folder, given)), is_quiet=True)
