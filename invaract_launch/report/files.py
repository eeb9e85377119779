"""Writes a file whole or not at all."""

from __future__ import annotations

import contextlib
import os


def write_atomically(path: str, text: str) -> None:
    content = text.encode(errors="replace")
    if os.path.exists(path) and (not os.path.isfile(path) or os.path.ismount(path) or path.startswith("/dev/")):
        with open(path, "wb") as special:  # a pipe, a device or a mounted file cannot be replaced
            special.write(content)
        return
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    temporary = f"{path}.{os.getpid()}.tmp"
    try:
        with open(temporary, "wb") as file:
            file.write(content)
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)
