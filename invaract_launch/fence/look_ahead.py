"""Learns whether a job will be refused before it clears its output, from a fenced fork that runs ahead."""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import tempfile
import threading
import time
from typing import NoReturn

from invaract_launch.fence import forks

SECONDS = 20


def _would_act_as_the_job() -> bool:
    """A fork lacks the job's threads and children, and its own end must not reach a handler of the job's."""
    with contextlib.suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return False
    return threading.active_count() == 1 and signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL


def run(gates: list[str]) -> forks.Fork | None:
    """The child returns its `Fork`, and carries on as a check. The job returns None once that has ended."""
    try:
        if not (forks.is_possible() and _would_act_as_the_job()):
            return None
        folder = tempfile.mkdtemp(dir=os.path.dirname(gates[-1]))
        child = forks.start(folder, gates)
    except OSError:
        return None
    if isinstance(child, forks.Fork):
        atexit.register(end)  # it runs first, so none of the job's own handlers do
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(SECONDS)
        return child
    deadline = time.monotonic() + SECONDS
    with forks.ending(child, folder):
        while time.monotonic() < deadline and not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            time.sleep(0.005)
    return None


def end() -> NoReturn:
    os._exit(0)
