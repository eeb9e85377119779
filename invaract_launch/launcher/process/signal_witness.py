"""An idle process beside the job. If it got a signal too, so did the job, and forwarding it would double it."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from invaract_launch.launcher.process import linux

PATIENCE_SECONDS = 0.02


class Witness:
    """Must be created with the forwarded signals blocked, which is how it holds on to them."""

    def __init__(self, on_launcher_gone: Callable[[], None]) -> None:
        questions, self._ask = os.pipe()
        self._answers, answer = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                _serve(questions, answer)
                on_launcher_gone()
            finally:
                os._exit(0)
        os.close(questions)
        os.close(answer)

    def saw(self, number: int) -> bool:
        try:
            os.write(self._ask, bytes([number]))
            return os.read(self._answers, 1) == b"y"
        except OSError:
            return False

    def dismiss(self, waits: bool = True) -> None:
        with suppress(OSError):
            if os.waitpid(self.pid, os.WNOHANG) == (0, 0):  # once it is reaped, its number may be another's
                os.kill(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0 if waits else os.WNOHANG)


def _serve(questions: int, answer: int) -> None:
    # It must not keep the job's pipes open, nor the launcher's socket.
    first, second = sorted([questions, answer])
    for low, high in ((0, first), (first + 1, second), (second + 1, 1024)):
        os.closerange(low, high)
    linux.rename_process(b"signal-witness")
    while question := os.read(questions, 1):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while question[0] not in signal.sigpending() and time.monotonic() < deadline:
            time.sleep(0.001)
        seen = question[0] in signal.sigpending() and signal.sigwait(question)
        os.write(answer, b"y" if seen else b"n")
