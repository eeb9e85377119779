"""The socket that the job's hook talks to, in a folder that only this user can enter."""

from __future__ import annotations

import _socket  # `socket` itself takes several milliseconds to import, and the job is waiting to start
import contextlib
import os

_LONGEST_PATH = 103  # on macOS; Linux allows 107


class Channel:
    def __init__(self, kind: str) -> None:
        """`kind` names the socket, which tells the hook how to behave before it has asked anything."""
        name = f"invaract-launch-{os.getpid()}-{os.urandom(4).hex()}"
        for parent in (os.environ.get("TMPDIR") or "/tmp", "/tmp", "/dev/shm", "/var/tmp"):
            self.folder = os.path.join(os.path.abspath(parent), name)
            self.address = os.path.join(self.folder, kind)
            if len(os.fsencode(self.address)) <= _LONGEST_PATH and "\n" not in self.address:
                with contextlib.suppress(OSError):
                    self._listen()
                    return
                self.remove()
        raise OSError("there is no writable folder for its socket; set TMPDIR to a short, writable path")

    def _listen(self) -> None:
        os.mkdir(self.folder, 0o700)
        self.socket = _socket.socket(_socket.AF_UNIX)
        self.socket.bind(self.address)
        self.socket.listen(512)

    @property
    def is_lost(self) -> bool:
        return not os.path.exists(self.address)

    def remove(self) -> None:
        for remove, path in ((os.remove, self.address), (os.rmdir, self.folder)):
            with contextlib.suppress(OSError):
                remove(path)
