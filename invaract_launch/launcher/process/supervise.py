"""Stays with the job until it ends."""

from __future__ import annotations

import resource
import time
from typing import Any, Protocol

from invaract_launch.launcher.process.job import Job, signals_held
from invaract_launch.launcher.process.linux import IS_LINUX
from invaract_launch.launcher.process.server import Server
from invaract_launch.launcher.process.unhooked_beam import Watcher
from invaract_launch.records import NamedTuple

# After an exit 0 with no verdict, how long to wait for processes left in the background.
LINGER_SECONDS = 10
LINGER_WITH_BEAM_SECONDS = 60
BRIEF_LINGER_SECONDS = 2


class Ending(NamedTuple):
    code: int  # minus the signal, for a job that one ended
    reason: str | None = None  # why it never started
    fenced: tuple[str, ...] = ()  # what the kernel enforced
    is_script: bool = False


class Judge(Protocol):
    beam_loads: int

    @property
    def has_verdict(self) -> bool: ...
    @property
    def is_stopping(self) -> bool: ...
    def answer(self, message: Any) -> Any: ...
    def not_checked(self, reason: str) -> object: ...


def supervise(job: Job, judge: Judge, advisory: bool, may_run_nothing: bool) -> Ending:
    channel = job.channel
    server, watcher = Server(channel, judge.answer), Watcher(lambda: judge.has_verdict, judge.not_checked, not advisory)
    with signals_held():  # they must interrupt the main thread
        server.start()
        if IS_LINUX:
            watcher.start()
    try:
        channel.remove_stale_neighbours()
        code = job.wait()
        is_unsettled = code == 0 and not judge.has_verdict
        job.witness.dismiss(waits=is_unsettled)
        if is_unsettled:
            _linger(job, judge, watcher, BRIEF_LINGER_SECONDS if may_run_nothing else LINGER_SECONDS)
        watcher.stopped.set()
        if channel.is_lost and (code != 0 or not judge.has_verdict):
            judge.not_checked(f"the launcher's socket was removed while the job ran ({channel.address})")
    finally:
        channel.remove()
        server.stop()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ending by the job's signal must not overwrite its core file
    return Ending(code, job.failure, job.fenced, job.is_script)


def _linger(job: Job, judge: Judge, watcher: Watcher, seconds: float) -> None:
    started, stopping_since = time.monotonic(), None
    while job.has_descendants() and not job.signal:
        now = time.monotonic()
        stopping_since = stopping_since or (now if judge.is_stopping else None)
        is_building = (watcher.hooked or judge.beam_loads) and not judge.has_verdict
        if (
            now - started > (LINGER_WITH_BEAM_SECONDS if is_building else seconds)
            or now - (stopping_since or now) > BRIEF_LINGER_SECONDS
        ):
            return
        time.sleep(0.02)
