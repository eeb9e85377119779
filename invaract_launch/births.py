"""Tells the files that a launch has made from those that were there before it."""

from __future__ import annotations

import os


def is_born_since(path: str, moment: float) -> bool:
    """False if there is no such file, or its file system does not say."""
    return os.path.lexists(path) and os.lstat(path).st_ctime >= moment and _birth(path) >= moment


def _birth(path: str) -> float:
    """Python has no `statx`."""
    import ctypes
    import struct

    answer, statx = ctypes.create_string_buffer(256), getattr(ctypes.CDLL(None), "statx", None)
    no_follow, birth_time = 0x100, 0x800
    if not statx or statx(0, os.fsencode(path), no_follow, birth_time, answer):
        return float(getattr(os.lstat(path), "st_birthtime", 0))
    filled, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer)
    return float(seconds + nanoseconds / 1e9) if filled & birth_time else 0
