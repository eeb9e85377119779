"""Fetches a file that a setting names, from disk or from a store."""

from __future__ import annotations

import os
from collections.abc import Sequence

from invaract_launch.errors import ConfigurationError

MAX_FILE_BYTES = 16 << 20
STORE_SECONDS = 30


def fetch(name: str, beam_flags: Sequence[str] = ()) -> bytes:
    """The file's content. The job's Beam flags may hold the credentials for a store."""
    if "://" in name and not name.startswith(("gs://", "s3://", "file://")):  # not quoted: it may hold a password
        raise ConfigurationError("a file cannot be read from a web address; give a path, gs:// or s3://")
    try:
        if name.startswith(("gs://", "s3://")):
            from invaract_launch.contract import stores

            content = stores.read(name, MAX_FILE_BYTES + 1, STORE_SECONDS, beam_flags)
        else:
            with open(name.removeprefix("file://"), "rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"{name}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > MAX_FILE_BYTES:
        raise ConfigurationError(f"{name}: larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    return content


def beside(file: str, path: str) -> str:
    """A path that is written in a file, and so is relative to it."""
    if "://" in path or os.path.isabs(path):
        return path
    scheme, separator, rest = file.rpartition("://")
    return scheme + separator + os.path.normpath(os.path.join(os.path.dirname(rest), path))


def read_properties(name: str, beam_flags: Sequence[str] = ()) -> dict[str, str]:
    """A Java `.properties` file, saved as UTF-8; `\\uXXXX` escapes work as in Java."""
    import jproperties

    properties, content = jproperties.Properties(), fetch(name, beam_flags)
    try:
        properties.load(content.decode("utf-8-sig").encode(), "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigurationError(
            f"{name}:{line}: not UTF-8 text; save it as UTF-8, or write accents as \\uXXXX"
        ) from None
    except (jproperties.PropertyError, ValueError, EOFError) as error:
        problem = getattr(error, "message", "not a .properties file")
        if "base 16" in problem:  # as in C:\users
            problem = "\\u must be followed by four hex digits; write a backslash as \\\\"
        raise ConfigurationError(f"{name}:{getattr(error, 'line_number', 1)}: {problem}") from None
    return dict(properties.properties)
