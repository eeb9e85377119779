"""Fetches the bytes of a file that a setting names."""

from __future__ import annotations

from invaract_launch.errors import ConfigurationError

MAX_FILE_BYTES = 16 << 20


def fetch(name: str) -> bytes:
    try:
        with open(name, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"{name}: cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(content) > MAX_FILE_BYTES:
        raise ConfigurationError(f"{name}: larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    return content
