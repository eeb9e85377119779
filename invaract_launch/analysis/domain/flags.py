"""A flag is a value that shows on which path another is missing. Joining the two paths would lose that."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from invaract_launch.analysis.domain.rows import candidates, differing_keys
from invaract_launch.analysis.domain.values import (
    NONE,
    Const,
    Items,
    OneOf,
    Row,
    Scalar,
    Text,
    Tuple,
    Value,
    alternatives,
    type_of,
)
from invaract_launch.plan import SOMETIMES


def differences(a: Row | Tuple, b: Row | Tuple) -> list[tuple[Value | None, Value | None]]:
    """What each holds in the same place, where that differs. None stands for an absent key."""
    if isinstance(a, Tuple) or isinstance(b, Tuple):
        return list(zip(a.items, b.items))  # type: ignore[union-attr]
    return [(_held(a, key), _held(b, key)) for key in differing_keys(a, b)]


def _held(row: Row, key: Any) -> Value | None:
    slots = candidates(row, key)
    if len(slots) > 1:
        return OneOf(tuple(each for slot in slots for each in alternatives(slot.value)))
    return next((OneOf((each.value, NONE)) if each.presence == SOMETIMES else each.value for each in slots), None)


def flag_of(value: Value | None) -> Any:
    """A constant, or else its truth; None if a test cannot be sure of either."""
    if value is None or type(value) is Const:
        return value is not None and (value.value or False)
    if type(value) is OneOf:
        return all(map(flag_of, value.alternatives)) or None
    if type(value) is Items:
        return any(each.sure for each in value.tallies.values()) or (None if value.items or value.rest else False)
    is_text = type(value) is Text and str in map(type, value.parts)
    return is_text or (type(value) is Scalar and "" in value.excludes) or None


def _lacks(a: Value | None, b: Value | None) -> bool:
    if type(a) is type(b) is Row:
        return not a.fields.keys() >= b.fields.keys()
    return _may_be_missing(a) and not _may_be_missing(b)


def _may_be_missing(value: Value | None) -> bool:
    return not value or "null" in map(type_of, alternatives(value))


def _shows(a: Value | None, b: Value | None) -> bool:
    x, y = flag_of(a), flag_of(b)
    return (None not in (x, y) and x != y) or (type(a) is not Row and _lacks(b, a))


def is_flagged(pairs: Iterable[tuple[Value | None, Value | None]]) -> bool:
    """Whether the first side lacks a value and shows it elsewhere, as `(None, "bad")` does beside `(1.5, None)`."""
    unlike = [(a, b) for a, b in pairs if a is not b]
    others = [(a, b) for a, b in unlike if not _lacks(a, b)]
    return len(others) < len(unlike) and any(_shows(a, b) for a, b in others)


def are_flagged(a: Row | Tuple, b: Row | Tuple) -> bool:
    pairs = differences(a, b)
    return is_flagged(pairs) or is_flagged((y, x) for x, y in pairs)
