"""A fenced fork of a live job, which can do its parent no harm."""

from __future__ import annotations

import contextlib
import fcntl
import os
import random
import select
import shutil
import signal
import socket
import stat
import tempfile
import warnings
from collections.abc import Iterator, Sequence

from invaract_launch.fence import kernel, limits
from invaract_launch.fence.limits import Limits


class Fork:
    """What the child has in place of its parent's descriptors, which shows whether it has tried to use one."""

    def __init__(self, own_limits: Limits) -> None:
        self.limits = own_limits
        self._for_files, self._files_peer = _bait()
        self._for_streams, self._streams_peer = _bait()

    def replace_descriptors(self, kept: Sequence[int]) -> None:
        """A fork shares offsets, locks and connections with its parent, which must find them as it left them."""
        nowhere = os.open(os.devnull, os.O_RDWR)
        own = [each.fileno() for each in (self._for_files, self._files_peer, self._for_streams, self._streams_peer)]
        for number in set(map(int, os.listdir("/proc/self/fd"))).difference(own, kept, [nowhere]):
            try:
                found, flags = os.fstat(number), fcntl.fcntl(number, fcntl.F_GETFL)
            except OSError:  # the listing's own
                continue
            is_file = stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)
            if number in (1, 2) or flags & os.O_APPEND or os.path.samestat(found, os.fstat(nowhere)):
                os.dup2(nowhere, number)
            elif is_file and flags & os.O_ACCMODE == os.O_RDONLY:
                again = os.open(f"/proc/self/fd/{number}", os.O_RDONLY)
                os.lseek(again, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
                os.dup2(again, number)
                os.close(again)
            else:
                os.dup2((self._for_files if is_file else self._for_streams).fileno(), number)

    @property
    def was_misled(self) -> bool:
        """Whether it has read from a connection or from stdin, or used a file that its parent is writing."""
        readable = select.select([self._for_files, self._for_streams, self._files_peer], [], [], 0)[0]
        if self._files_peer in readable:
            return True
        return not all(each.recv(1, socket.MSG_PEEK) for each in (self._for_files, self._for_streams))


def _bait() -> tuple[socket.socket, socket.socket]:
    """A socket with one byte to read, and its other end."""
    near, far = socket.socketpair()
    near.setblocking(False)
    far.send(b"\n")
    far.shutdown(socket.SHUT_WR)
    return near, far


def is_possible() -> bool:
    """A child could change memory that it shares with its parent, such as a multiprocessing lock."""
    if kernel.FILES not in kernel.enforceable(has_network=False):
        return False
    with open("/proc/self/maps", "rb") as maps:
        return b" rw-s " not in maps.read()


def start(folder: str, gates: Sequence[str], kept: Sequence[int] = ()) -> Fork | int:
    """The parent gets the child's number. The child, which must end by `os._exit`, gets its `Fork`."""
    seeded = random.getstate()  # a fork would draw other numbers than the job will
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # native threads make Python warn
        pid = os.fork()
    if pid:
        return pid
    try:
        os.setsid()  # away from the terminal
        random.setstate(seeded)
        fork = Fork(limits.create(folder))
        fork.replace_descriptors(kept)
        os.environ.update(fork.limits.variables)
        tempfile.tempdir = fork.limits.scratch
        fork.limits.enter(gates)
    except BaseException:
        os._exit(1)
    return fork


@contextlib.contextmanager
def ending(pid: int, folder: str) -> Iterator[None]:
    """However the parent leaves, neither the child nor its folder outlasts it."""
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        shutil.rmtree(folder, ignore_errors=True)
