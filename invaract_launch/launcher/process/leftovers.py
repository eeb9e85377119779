"""Clears a launcher's folder of what the guard on start-up code put there, however the launch ended."""

from __future__ import annotations

import contextlib
import os

from invaract_launch.shared.socket_names import SETTLED
from invaract_launch.starts.stand_ins import FOLDER, KEPT

# A zombie has no `cwd`.
_OUTLIVE = 'for pid in $0; do while test -e "/proc/$pid/cwd"; do sleep 1; done; done; rm -rf "$@"'


def clear(folder: str, has_succeeded: bool, may_have_survivors: bool) -> None:
    with contextlib.suppress(OSError):
        paths = {name: os.path.join(folder, name) for name in os.listdir(folder)}
        for name in (each for each in paths if each.startswith(KEPT)):
            from invaract_launch.launcher.session.kept import put_back_after_crash

            put_back_after_crash(paths[name])
        stand_ins = [path for name, path in paths.items() if name.startswith(FOLDER)]
        folders = [*(os.readlink(each) for each in stand_ins if os.path.islink(each)), folder]
        if stand_ins and may_have_survivors and (pids := _users(folder)):
            if has_succeeded:
                open(os.path.join(folder, SETTLED), "a").close()
            _leave_to(pids, folders)
        else:
            for each in folders:
                remove(each)


def remove(folder: str) -> None:
    """`shutil` would take longer to import than this takes to run."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry, 0o700)
                remove(entry.path)
            else:
                os.remove(entry)
    os.rmdir(folder)


def _users(folder: str) -> list[str]:
    """The processes that have its stand-ins on their PATH."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
            found += [pid] * (os.fsencode(f"{folder}/{FOLDER}") in file.read())
    return found


def _leave_to(pids: list[str], folders: list[str]) -> None:
    """bash fails if a program that it has found is gone, and another user could put anything in its place."""
    import subprocess

    nowhere = subprocess.DEVNULL
    command = ["/bin/sh", "-c", _OUTLIVE, " ".join(pids), *folders]
    subprocess.Popen(command, cwd="/", stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
