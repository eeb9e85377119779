"""The kernel's fence around this process and all that it starts: Landlock for files, and seccomp for the network."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import struct
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

FILES, NETWORK, SIGNALS, SOCKETS = "files", "network", "signals", "sockets"

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_WRITE_FILE, _REFER, _TRUNCATE, _RESOLVE_UNIX = 1 << 1, 1 << 13, 1 << 14, 1 << 16
_MAKE_AND_REMOVE = 0x1FF0
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2
_GET_SECCOMP, _SET_SECCOMP, _SET_NO_NEW_PRIVS = 21, 22, 38
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_IO_URING_SETUP, _X32, _AF_UNIX = 425, 0x40000000, 1


class _Architecture(NamedTuple):
    tag: int
    socket: int
    truncate: int
    metadata: tuple[int, ...]  # the calls that change a file's times, owner or attributes, which Landlock allows


_ARCHITECTURES = {
    "x86_64": _Architecture(0xC000003E, 41, 76, (92, 93, 94, 260, 132, 235, 261, 280, 188, 189, 190, 197, 198, 199)),
    "aarch64": _Architecture(0xC00000B7, 198, 45, (54, 55, 88, 5, 6, 7, 14, 15, 16)),
}


def _call(function: str, *arguments: Any) -> int:
    given = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*given)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _architecture() -> _Architecture | None:
    """None if no seccomp filter can be set."""
    if sys.platform == "linux" and sys.maxsize > 2**32:
        with contextlib.suppress(OSError):
            _call("prctl", _GET_SECCOMP, 0, 0, 0, 0)
            return _ARCHITECTURES.get(os.uname().machine)
    return None


def _landlock_version() -> int:
    with contextlib.suppress(OSError):
        return _call("syscall", _CREATE_RULESET, None, 0, 1) if _architecture() else 0
    return 0


def enforceable(has_network: bool) -> tuple[str, ...]:
    """What `enter` would fence on this kernel."""
    version = _landlock_version()
    possible = {
        FILES: version >= 1,
        NETWORK: not has_network and bool(_architecture()),
        SIGNALS: version >= 6,
        SOCKETS: not has_network and version >= 9,
    }
    return tuple(name for name, is_possible in possible.items() if is_possible)


def enter(writable: Iterable[str], sockets: Iterable[str], has_network: bool) -> None:
    """There is no way back. `sockets` are folders whose Unix sockets stay in reach. Older threads stay outside."""
    architecture, version = _architecture(), _landlock_version()
    if architecture:
        _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        if version:
            _restrict_files(version, writable, sockets, has_network)
        _filter_calls(architecture, version, has_network)


def _restrict_files(version: int, writable: Iterable[str], sockets: Iterable[str], has_network: bool) -> None:
    rights, scopes = _WRITE_FILE | _MAKE_AND_REMOVE, 0
    if version >= 2:
        rights |= _REFER
    if version >= 3:
        rights |= _TRUNCATE
    if version >= 6:
        scopes = _SCOPE_SIGNALS if has_network else _SCOPE_SIGNALS | _SCOPE_ABSTRACT_SOCKETS
    if version >= 9 and not has_network:
        rights |= _RESOLVE_UNIX
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("=QQQ", rights, 0, scopes), 24, 0)
    for path in writable:
        _allow(ruleset, path, rights if os.path.isdir(path) else rights & (_WRITE_FILE | _TRUNCATE | _RESOLVE_UNIX))
    for path in sockets:
        _allow(ruleset, path, rights & _RESOLVE_UNIX)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    with contextlib.suppress(OSError):  # a device may be missing, and a pipe needs no rule
        descriptor = os.open(path, os.O_PATH)
        try:
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        finally:
            os.close(descriptor)


def _filter_calls(architecture: _Architecture, landlock_version: int, has_network: bool) -> None:
    # A change of metadata reports success, because copying a file into scratch makes one.
    errors = {_IO_URING_SETUP: errno.ENOSYS, **dict.fromkeys(architecture.metadata, 0)}
    if landlock_version < 3:
        errors[architecture.truncate] = errno.EACCES
    denied = (_RETURN, 0, 0, _FAIL_WITH | errno.EACCES)
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture.tag), denied]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32), denied]
    for number, error in errors.items():
        program += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _FAIL_WITH | error)]
    if not has_network:
        program += [(_IF_EQUAL, 0, 3, architecture.socket), (_LOAD, 0, 0, 16), (_IF_EQUAL, 1, 0, _AF_UNIX), denied]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *each) for each in program))
    _call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)
