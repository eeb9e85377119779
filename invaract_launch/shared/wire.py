"""The socket's messages: one line of JSON each way, holding the records of `messages` and `plan`.

Records travel field by field, so that thousands of columns take a few calls, and a value that all share is sent once.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import chain, islice, repeat
from typing import IO, Any

from invaract_launch import plan
from invaract_launch.shared import messages

MAX_MESSAGE_BYTES = 256 << 20
MAX_VALUES_IN_A_FIELD = 20_000_000

_RECORDS = {name: kind for name, kind in {**vars(plan), **vars(messages)}.items() if hasattr(kind, "_fields")}
_ARRAYS = (tuple, list)
_SAME, _MIXED, _TUPLES, _ACTIONS = "same", "mixed", "tuples", "actions"


def encode(message: object) -> bytes:
    return json.dumps(_encoded(message), separators=(",", ":"), check_circular=False).encode() + b"\n"


def read(stream: IO[bytes]) -> Any:
    """The next message. Anything else, including silence, is a ValueError."""
    line = stream.readline(MAX_MESSAGE_BYTES)
    if not line.endswith(b"\n"):
        raise ValueError("the message is over the size limit" if len(line) == MAX_MESSAGE_BYTES else "no whole message")
    try:
        return _decoded(json.loads(line))
    except (LookupError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError("a malformed message; do the job and the launcher use the same release?") from error


def _encoded(value: Any) -> Any:
    return list(map(_encoded, value)) if type(value) is tuple else _packed([value])


def _decoded(value: Any) -> Any:
    return tuple(map(_decoded, value)) if type(value) is list else _unpacked(value, 1)[0]


def _packed(values: Sequence[Any]) -> Any:
    """The values that one field has in many records."""
    if values and type(values[0]) is messages.Action:
        return {_ACTIONS: [each.value for each in values]}
    if values and values.count(first := values[0]) == len(values):
        if not isinstance(first, _ARRAYS):
            return first
        if len(values) > 1:
            return {_SAME: _packed([first])}
    kinds = set(map(type, values))
    if not any(map(issubclass, kinds, repeat(_ARRAYS))):
        return values
    if len(kinds) > 1:
        places = {kind: place for place, kind in enumerate(kinds)}
        groups = (_packed([each for each in values if type(each) is kind]) for kind in places)
        return {_MIXED: [[places[type(each)] for each in values], *groups]}
    if type(first) in _ARRAYS:
        return {_TUPLES: [_packed(list(map(len, values))), _packed(list(chain.from_iterable(values)))]}
    return {type(first).__name__: list(map(_packed, zip(*values)))}


def _unpacked(packed: Any, count: int) -> list[Any]:
    if count > MAX_VALUES_IN_A_FIELD:
        raise ValueError("the message is over the size limit")
    if type(packed) is list:
        if len(packed) != count:
            raise TypeError("a field has too few values, or too many")
        return packed
    if type(packed) is not dict:
        return [packed] * count
    ((kind, parts),) = packed.items()
    if kind == _ACTIONS:
        return list(map(messages.Action, _unpacked(parts, count)))
    if kind == _SAME:
        return _unpacked(parts, 1) * count
    if kind == _MIXED:
        places = _unpacked(parts[0], count)
        groups = {place: iter(_unpacked(each, places.count(place))) for place, each in enumerate(parts[1:])}
        return [next(groups[place]) for place in places]
    if kind == _TUPLES:
        sizes = _unpacked(parts[0], count)
        return list(map(tuple, map(islice, repeat(iter(_unpacked(parts[1], sum(sizes)))), sizes)))
    if len(parts) != len(_RECORDS[kind]._fields):
        raise TypeError(f"{kind} has other fields")
    return list(map(tuple.__new__, repeat(_RECORDS[kind]), zip(*map(_unpacked, parts, repeat(count)))))
