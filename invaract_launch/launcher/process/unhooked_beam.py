"""Finds descendants that have loaded Beam without the hook. It is a race with their start-up, so best effort."""

from __future__ import annotations

import contextlib
import os
import re
import threading
import time
from collections.abc import Callable

import psutil

from invaract_launch.contract import stores

INTERVAL_SECONDS = 0.1
SETTLED_INTERVAL_SECONDS = 1.0
SETTLED_SHARE_OF_A_CORE = 0.002

_BEAM = re.compile(rb"/apache_beam/[\w/]+\.[\w.-]*so\b")
_HOOK = b"/sitecustomize.py"  # the bootstrap maps itself; a fork keeps the mapping, and an exec drops it
_WORKER = re.compile(r"multiprocessing|loky|dask|distributed|apache_beam\.(runners|utils)\.|sdk_worker")


def _still_maps_hook(pid: int, addresses: str) -> bool:
    """Reading all of a Beam process's maps takes a millisecond, and holds up its imports."""
    try:
        return os.readlink(f"/proc/{pid}/map_files/{addresses}".encode()).endswith(_HOOK)
    except OSError:
        return False


class Watcher(threading.Thread):
    def __init__(self, has_verdict: Callable[[], bool], report: Callable[[str], object], may_kill: bool) -> None:
        super().__init__(daemon=True)
        self.has_verdict, self.report, self.may_kill = has_verdict, report, may_kill
        self.stopped = threading.Event()
        self.hooked: dict[psutil.Process, str] = {}  # with the addresses at which each maps the hook
        self._judged: set[psutil.Process] = set()

    def run(self) -> None:
        due = 0.0
        while not self.stopped.wait(INTERVAL_SECONDS * (2.5 if due else 1)):
            # While a checked job runs, look seldom; when it ends, another may be about to start.
            if time.monotonic() < due and all(psutil.pid_exists(each.pid) for each in self.hooked):
                continue
            started = time.thread_time()
            with contextlib.suppress(psutil.Error, OSError):
                self.look()
            pause = max(SETTLED_INTERVAL_SECONDS, (time.thread_time() - started) / SETTLED_SHARE_OF_A_CORE)
            due = time.monotonic() + pause if self.hooked and self.has_verdict() else 0.0

    def look(self) -> None:
        hooked, unhooked = {}, []
        for process in psutil.Process().children(recursive=True):
            if process in self.hooked and _still_maps_hook(process.pid, self.hooked[process]):
                hooked[process] = self.hooked[process]
                continue
            with contextlib.suppress(OSError), open(f"/proc/{process.pid}/maps", "rb") as file:
                maps = file.read()
                if _HOOK in maps:
                    hooked[process] = maps.partition(_HOOK)[0].rpartition(b"\n")[2].split()[0].decode()
                elif process not in self._judged and _BEAM.search(maps):
                    unhooked.append(process)
        self.hooked = hooked
        for process in unhooked:
            with contextlib.suppress(psutil.Error, OSError):
                self._judge(process)

    def _judge(self, process: psutil.Process) -> None:
        # The maps of a process that is running are not read in one piece, so look once more.
        with open(f"/proc/{process.pid}/maps", "rb") as file:
            if _HOOK in (maps := file.read()) or not _BEAM.search(maps):
                return
        self._judged.add(process)
        if stores.SCRIPT in process.cmdline():  # the launcher's own
            return
        family = [process, *process.parents()]
        parent = next((index for index, each in enumerate(family) if each in self.hooked), None)
        if parent and any(_WORKER.search(" ".join(each.cmdline())) for each in family[:parent]):
            return
        program, is_killed = process.exe(), self.may_kill and not parent
        self.report(
            f"process {process.pid} ({program}) loaded Beam without the "
            f"hook{', and was stopped' if is_killed else ''}. Something on the "
            f"way to it replaced PYTHONPATH, cleared the environment or passed -I, -E or -S. Keep PYTHONPATH (as in "
            f'PYTHONPATH="$PYTHONPATH:src"), or run once: invaract-launch install-hook --python {process.cmdline()[0]}'
        )
        if is_killed:
            process.kill()
