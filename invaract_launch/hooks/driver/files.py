"""Local files. What this process made is its own business; what was there before is data."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
from typing import Any

from invaract_launch.births import is_born_since
from invaract_launch.hooks import driver
from invaract_launch.hooks.driver import guard, state
from invaract_launch.hooks.driver.guard import Call

_made: set[str] = set()
_temporary: set[str] = set()
_rehearsed: set[str] = set()  # really made, since native code may read them; the job itself must not find them
_unclaimed: dict[str, str] = {}  # new files, and the calls that made them; a pipeline may yet write there
_deleted: set[str] = set()  # as the job believes
changes: dict[str, str | None] = {}  # what skipped deletes and renames would have put at each path


def path_of(given: Any, folder: int | None = None) -> str | None:
    """None for an open file or a descriptor."""
    if not isinstance(given, (str, bytes, os.PathLike)):
        return None
    path = os.fsdecode(given)
    if folder is not None and not os.path.isabs(path):
        with contextlib.suppress(OSError):
            path = os.path.join(os.readlink(f"/proc/self/fd/{folder}"), path)
    return path if "://" in path else os.path.abspath(path)


def _is_under(path: str, folders: set[str]) -> bool:
    while path not in folders and (parent := os.path.dirname(path)) != path:
        path = parent
    return path in folders


def _entry(path: str) -> str:
    """The folder's entry that a path names, which may itself be a link."""
    return path if "://" in path else os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def is_own(path: str) -> bool:
    return _is_under(_entry(path), _made)


def disown_all() -> None:
    _made.clear()
    _temporary.clear()
    scratch.cache_clear()


def _is_log(path: str) -> bool:
    return (path.endswith(".log") or guard.is_called_by("logging")) and not (
        state.is_rehearsal or guard.is_governed(path)
    )


def _is_rotated(path: str) -> bool:
    return guard.is_called_by("logging") and _is_log(path)


def adopt_if_new(path: str) -> None:
    """For a shell script, whose files are made by many processes: what was born after the launch is its own."""
    if is_born_since(path, os.stat(state.gates[-1]).st_mtime) and not guard.is_governed(path):
        _made.add(_entry(path))


def _start_view() -> None:
    if not state.has_skipped:  # until then, look-ups cost nothing
        driver.load(f"{driver.__name__}.view").start()


def actual(path: str) -> str | None:
    """Where the content that the job expects at a path really is; None if it believes that it removed it."""
    if path in state.shadows:
        return state.shadows[path]
    folder = path
    while folder not in changes and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    found = changes.get(folder, folder)
    return None if found is None else found + path[len(folder) :]


def is_moved(path: str) -> bool:
    return path not in state.shadows and actual(path) not in (None, path)


def _put(path: str, content: str | None) -> None:
    _start_view()
    for table in (changes, state.shadows) if not os.path.isfile(path) else ():
        for each in [each for each in table if each.startswith(path + "/")]:
            del table[each]
    changes[path] = content


def restore(folder: str) -> None:
    """The job has made again, empty, a folder that it believes it removed."""
    if actual(folder) is None and os.path.isdir(folder):
        restore(os.path.dirname(folder))
        changes.update({os.path.join(folder, name): None for name in os.listdir(folder)})
        changes[folder] = folder


def reveal() -> None:
    """For when something that is not seen here, such as a pipeline, would have made what was removed."""
    for path in [path for path, content in changes.items() if content is None]:
        del changes[path]


def _note_made(path: str) -> None:
    path = os.path.realpath(path)
    _made.add(path)
    if guard.is_called_by("tempfile"):
        _temporary.add(path)


def may_write(call: Call, path: str) -> bool:
    """Whether the job may create or overwrite the file."""
    real = path if "://" in path else os.path.realpath(path)
    if "://" in path or (os.path.exists(real) and not is_own(real)):
        is_special = "://" not in path and (
            not (os.path.isfile(real) or os.path.isdir(real)) or path.startswith(("/dev/std", "/dev/fd/", "/proc/"))
        )
        if is_special or _is_log(path):
            return True
        return guard.may_change(call, path.partition("?")[0], [path, real])
    is_scratch = _is_under(real, _temporary) or guard.is_called_by("tempfile")
    if state.mode == driver.SKIP and not is_scratch:
        is_fork = state.is_rehearsal and os.getpid() != state.pid  # it would not clean up
        if is_fork or is_moved(path) or guard.is_governed(path):
            guard.skip(call, path)
            return False
        if state.is_rehearsal:
            _rehearsed.add(real)
        elif not guard.is_called_by("logging"):
            _unclaimed[real] = call.name
    changes.pop(path, None)
    _note_made(real)
    return True


def launchers_folder() -> str:
    """The launcher clears it, however this process ends."""
    folder = os.path.dirname(state.gates[-1])
    return folder if os.access(folder, os.W_OK) else tempfile.gettempdir()


@functools.cache
def scratch() -> str:
    folder = tempfile.mkdtemp(prefix="invaract-skipped-", dir=launchers_folder())
    _made.add(os.path.realpath(folder))
    _temporary.add(os.path.realpath(folder))
    atexit.register(clean_up)
    return folder


def clean_up() -> None:
    for folder in _temporary if state.is_rehearsal else [scratch()]:
        shutil.rmtree(folder, ignore_errors=True)


def shadow(path: str, keep_content: bool = False, is_new: bool = False) -> str:
    """A scratch file that takes a skipped write, so that the job can read back what it wrote."""
    if path not in state.shadows:
        _start_view()
        restore(os.path.dirname(path))
        content = actual(path)
        state.shadows[path] = os.path.join(scratch(), f"{os.urandom(4).hex()}-{os.path.basename(path)[-100:]}")
        if content and os.path.isfile(content) and not is_new:
            shutil.copyfile(content if keep_content else os.devnull, state.shadows[path])
    return state.shadows[path]


def _opened(call: Call, name: str, writes: bool, keeps_content: bool, is_new: bool) -> Any:
    path = path_of(call.get(0, name), call.kwargs.get("dir_fd"))
    if path and (path in state.shadows or (writes and not may_write(call, path))):
        call = call.replacing(0, name, shadow(path, keeps_content, is_new and state.is_rehearsal))
    elif path and not writes and is_moved(path):
        call = call.replacing(0, name, actual(path))
    return call.proceed()


def open_file(call: Call) -> Any:
    if call.kwargs.get("opener"):  # it goes on to os.open
        return call.proceed_watched()
    mode = call.get(1, "mode") or "r"
    return _opened(
        call,
        "file" if call.name in ("open", "io.FileIO") else "path",
        not set(mode).isdisjoint("wax+"),
        "+" in mode and "w" not in mode,
        "x" in mode,
    )


def open_descriptor(call: Call) -> Any:
    flags = call.get(1, "flags")
    is_unnamed = flags & getattr(os, "O_TMPFILE", 0) == getattr(os, "O_TMPFILE", -1)
    writes = bool(flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)) and not is_unnamed
    return _opened(call, "path", writes, not flags & os.O_TRUNC, bool(flags & os.O_EXCL))


def note_removed(path: str) -> None:
    state.shadows.pop(path, None)
    _deleted.add(path)
    _put(path, None)


def may_delete(call: Call, path: str) -> bool:
    if path not in state.shadows and not is_moved(path):
        if "://" not in path and not os.path.lexists(path):
            return not state.is_rehearsal
        is_free = "://" not in path and (is_own(path) or _is_rotated(path))
        if is_free or guard.may_change(call, path, [path, _entry(path)]):
            return True
    note_removed(path)
    return False


def delete(call: Call) -> Any:
    path = path_of(call.get(0, "path"), call.kwargs.get("dir_fd"))
    return call.proceed() if not path or may_delete(call, path) else None


def rename(call: Call) -> Any:
    source, target = (
        path_of(call.get(at, name), call.kwargs.get(f"{name}_dir_fd")) for at, name in enumerate(("src", "dst"))
    )
    if not source or not target:
        return call.proceed()
    if _is_rotated(source) and _is_rotated(target):
        return call.proceed()
    if source in state.shadows:
        if may_write(call, target):
            shutil.move(state.shadows[source], target)
            return note_removed(source)
    elif not is_moved(source) and (os.path.lexists(source) or not state.is_rehearsal):
        is_free, touched = is_own(source) or not os.path.lexists(source), [source, target]
        if may_write(call, target) if is_free else guard.may_change(call, source, [*touched, *map(_entry, touched)]):
            return call.proceed()
    content = actual(source)
    if content and os.path.isfile(content) and is_own(content):
        shutil.move(content, shadow(target))
        if content == source:  # it is really gone
            return None
    elif content and os.path.lexists(content):
        state.shadows.pop(target, None)
        _put(target, content)
    return note_removed(source)


def link(call: Call) -> Any:
    path = str(path_of(call.get(1, "dst")))
    if os.path.lexists(path):
        return None if path in _deleted or state.is_rehearsal else call.proceed()
    allowed = may_write(call, path)
    if "symlink" not in call.name:  # writing to it would change the file that it shares
        _made.discard(os.path.realpath(path))
    return call.proceed() if allowed else None


def make_folder(call: Call) -> Any:
    path = str(path_of(call.get(0, "path"), call.kwargs.get("dir_fd")))
    if os.path.isdir(path) and (state.is_rehearsal or _is_under(path, _deleted)):
        return restore(path)
    if is_moved(os.path.dirname(path)):
        return _put(path, tempfile.mkdtemp(dir=scratch()))
    call.proceed()
    restore(path)
    _note_made(path)
    if state.mode == driver.SKIP and not guard.is_called_by("tempfile"):
        _folders.append(path)
    return None


_folders: list[str] = []


@atexit.register
def remove_leftovers() -> None:
    """Folders are made, since later code may need them, but a check leaves nothing behind at an output."""
    for path in _rehearsed if os.getpid() == state.pid else ():
        with contextlib.suppress(OSError):
            shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.remove(path)
    with contextlib.suppress(Exception):
        for path in _unclaimed if os.getpid() == state.pid and _unclaimed and guard.is_governed(*_unclaimed) else ():
            if os.path.isfile(path) and guard.is_governed(path):
                os.remove(path)
                guard.skip(Call(_unclaimed[path], None, (), {}), path)
    for folder in reversed(_folders):
        with contextlib.suppress(Exception):
            if state.is_rehearsal or guard.is_governed(folder):
                os.rmdir(folder)


def change_metadata(call: Call) -> Any:
    path = path_of(call.get(0, "path"))
    is_data = path and (actual(path) != path or (os.path.exists(path) and not is_own(path)))
    return None if is_data and state.mode == driver.SKIP else call.proceed()


def copy_metadata(call: Call) -> Any:
    return None if path_of(call.get(1, "dst")) in state.shadows else call.proceed_watched()
