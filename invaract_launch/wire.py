"""The socket's messages: one line of JSON each way, holding the records of `plan`."""

from __future__ import annotations

import json
from typing import IO, Any

from invaract_launch import plan

MAX_MESSAGE_BYTES = 256 << 20

_RECORDS = {name: kind for name, kind in vars(plan).items() if hasattr(kind, "_fields")}


def encode(message: object) -> bytes:
    return json.dumps(_plain(message), separators=(",", ":")).encode() + b"\n"


def read(stream: IO[bytes]) -> Any:
    """The next message. Anything else, including silence, is a ValueError."""
    line = stream.readline(MAX_MESSAGE_BYTES)
    if not line.endswith(b"\n"):
        raise ValueError("the message is over the size limit" if len(line) == MAX_MESSAGE_BYTES else "no whole message")
    try:
        return _frozen(json.loads(line, object_hook=_record))
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError("a malformed message; do the job and the launcher use the same release?") from error


def _plain(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    members = [_plain(member) if member and isinstance(member, tuple) else member for member in value]
    return members if type(value) is tuple else {type(value).__name__: members}


def _record(tagged: dict[str, list[Any]]) -> Any:
    ((name, members),) = tagged.items()
    return _RECORDS[name]._make([_frozen(member) if type(member) is list else member for member in members])


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if type(value) is list else value
