"""Answers the socket, one message at a time, so that the gate sees them in order."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import threading
from collections.abc import Callable
from typing import Any

from invaract_launch.launcher.process.channel import Channel
from invaract_launch.shared import wire
from invaract_launch.shared.messages import CheckFailed

READ_TIMEOUT_SECONDS = 30


class Server(threading.Thread):
    def __init__(self, channel: Channel, answer: Callable[[Any], Any]) -> None:
        super().__init__(daemon=True)
        self.listener = channel.socket
        self.listener.setblocking(False)
        self.answer = answer
        self._woken, self._wake = os.pipe()

    def run(self) -> None:
        poll = select.poll()
        for source in (self.listener, self._woken):
            poll.register(source, select.POLLIN)
        # What was sent before the stop is still served.
        while self.listener.fileno() in dict(poll.poll()):
            with contextlib.suppress(OSError), self.listener.accept()[0] as connection:
                self._serve(connection)
        self.listener.close()

    def _serve(self, connection: socket.socket) -> None:
        connection.settimeout(READ_TIMEOUT_SECONDS)
        if not connection.recv(1, socket.MSG_PEEK):
            return
        try:
            with connection.makefile("rb") as stream:
                message = wire.read(stream)
        except ValueError as error:
            message = CheckFailed(f"the job's hook sent something that could not be read: {error}")
        reply = self.answer(message)
        if reply is not None:
            connection.sendall(wire.encode(reply))

    def stop(self) -> None:
        os.write(self._wake, b".")
        self.join()
