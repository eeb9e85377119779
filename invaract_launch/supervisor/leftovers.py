"""Clears a launcher's folder of what the guard on start-up code put there, however the launch ended."""

from __future__ import annotations

import os

from invaract_launch.socket_names import SETTLED
from invaract_launch.starts.stand_ins import FOLDER

KEPT = "kept-"  # a link to files that were set aside

_OUTLIVE = 'for pid; do while kill -0 "$pid"; do sleep 2; done; done; rm -rf "$0"'


def clear(folder: str, is_in_use: bool = False) -> None:
    """`is_in_use` says that processes of a job that succeeded are still running."""
    try:
        names = os.listdir(folder)
        for name in (each for each in names if each.startswith(KEPT)):
            from invaract_launch.gate.kept import put_back_after_crash

            put_back_after_crash(os.path.join(folder, name))
        if is_in_use and any(each.startswith(FOLDER) for each in names):
            _leave_to_survivors(folder)
        else:
            remove(folder)
    except OSError:
        pass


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


def _leave_to_survivors(folder: str) -> None:
    """bash remembers where it found a program, and fails if that stand-in is gone."""
    import subprocess

    import psutil

    open(os.path.join(folder, SETTLED), "a").close()
    pids, nowhere = [str(each.pid) for each in psutil.Process().children(recursive=True)], subprocess.DEVNULL
    subprocess.Popen(["/bin/sh", "-c", _OUTLIVE, folder, *pids], cwd="/", stdin=nowhere, stdout=nowhere, stderr=nowhere)
