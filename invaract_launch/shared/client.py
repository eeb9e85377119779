"""Talks to a launcher. Each message has its own connection, so threads and forks share nothing."""

from __future__ import annotations

import contextlib
import os
import socket
from typing import Any, NamedTuple, TypeVar

from invaract_launch.errors import CheckNotRun
from invaract_launch.shared import socket_names, wire
from invaract_launch.shared.messages import Action, Answer, CheckFailed

TIMEOUT_SECONDS = 60
Reply = TypeVar("Reply")


def _is_trusted(connection: socket.socket) -> bool:
    """Once a launcher is gone, anyone can make a socket of the same name."""
    if not hasattr(socket, "SO_PEERCRED"):
        return True
    user = memoryview(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)).cast("I")[1]
    return user in (0, os.geteuid(), os.getuid()) or str(user) == os.environ.get("SUDO_UID")


class Launcher(NamedTuple):
    address: str

    @property
    def is_advisory(self) -> bool:
        """Whether it would never stop the job. This is in the socket's name, so it is known even with no answer."""
        return self.address.endswith(socket_names.ADVISORY)

    def _send(self, message: object, wait: bool) -> Any:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(TIMEOUT_SECONDS)
            connection.connect(self.address)
            if not _is_trusted(connection):
                raise PermissionError("another user is listening on it")
            connection.sendall(wire.encode(message), getattr(socket, "MSG_NOSIGNAL", 0))
            with connection.makefile("rb") as stream:
                return wire.read(stream) if wait else None

    def tell(self, message: object) -> None:
        with contextlib.suppress(OSError):
            self._send(message, wait=False)

    def ask(self, expected: type[Reply], message: object) -> Reply:
        try:
            answer = self._send(message, wait=True)
        except (OSError, ValueError) as error:
            raise CheckNotRun(f"invaract-launch did not answer on its socket ({error})") from None
        if not isinstance(answer, expected):
            raise CheckNotRun(
                answer.message if isinstance(answer, Answer) else "invaract-launch gave a malformed answer"
            )
        return answer

    def give_up(self, reason: str) -> Answer:
        """Reports that a check could not be made."""
        with contextlib.suppress(CheckNotRun):
            self.ask(Answer, CheckFailed(reason))
        return Answer(Action.RUN if self.is_advisory else Action.FAIL, reason)
