"""Learns whether a job will be refused before it clears its output, from a fenced fork that runs ahead."""

from __future__ import annotations

import atexit
import contextlib
import glob
import os
import signal
import tempfile
import threading
import time
from pathlib import Path

from invaract_launch.fence import forks

SECONDS = 20
IDLE_SECONDS = 2  # a fork that waits for longer is waiting for the world, perhaps for the very call that is held
_TICK = 0.02
_HAS_ENDED = os.WEXITED | os.WNOHANG | os.WNOWAIT


def _would_act_as_the_job() -> bool:
    """A fork lacks the job's threads and children, and its own end must not reach a handler of the job's."""
    with contextlib.suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, _HAS_ENDED)
        return False
    return threading.active_count() == 1 and signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL


def _is_idle(pid: int, gates: list[str]) -> bool:
    """Whether all its threads sleep, and not for a launcher's answer."""
    with contextlib.suppress(OSError):  # a thread may have just ended
        if all(b") S " in Path(each).read_bytes() for each in glob.glob(f"/proc/{pid}/task/*/stat")):
            sockets = Path("/proc/net/unix").read_bytes()  # each connection repeats its listener's path
            return all(sockets.count(os.fsencode(gate)) < 2 for gate in gates)
    return False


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
        atexit.register(os._exit, 0)  # it runs first, so none of the job's own handlers do
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(SECONDS)
        return child
    deadline, patience = time.monotonic() + SECONDS, IDLE_SECONDS / _TICK
    with forks.ending(child, folder):
        while patience > 0 and time.monotonic() < deadline and not os.waitid(os.P_PID, child, _HAS_ENDED):
            time.sleep(_TICK)
            patience -= _is_idle(child, gates)
    return None
