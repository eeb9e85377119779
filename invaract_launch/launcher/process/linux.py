"""What only Linux offers. Elsewhere each of these does nothing."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
from contextlib import suppress

IS_LINUX = sys.platform == "linux"
_SET_PDEATHSIG, _SET_NAME, _SET_CHILD_SUBREAPER = 1, 15, 36


def _prctl(option: int, value: int | bytes) -> None:
    if IS_LINUX:
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def adopt_orphans() -> None:
    _prctl(_SET_CHILD_SUBREAPER, 1)


def die_with(parent: int) -> None:
    _prctl(_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def rename_process(name: bytes) -> None:
    """So that `pkill invaract-launch`, with or without -f, does not take this process for the launcher."""
    _prctl(_SET_NAME, name)
    with suppress(OSError, ValueError), open("/proc/self/stat", "rb") as stat:
        start, end = map(int, stat.read().rpartition(b")")[2].split()[45:47])  # where the arguments are
        with open("/proc/self/mem", "wb") as memory:
            os.pwrite(memory.fileno(), name.ljust(end - start, b"\0")[: end - start - 1] + b"\0", start)


def original_environment() -> dict[str, str]:
    """Without the LC_CTYPE that Python sets for itself under the C locale."""
    environment = dict(os.environ)
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = [each[9:] for each in file.read().split(b"\0") if each.startswith(b"LC_CTYPE=")]
        environment.pop("LC_CTYPE", None)
        environment.update(("LC_CTYPE", os.fsdecode(each)) for each in given)
    return environment
