"""Reading and editing a row cell. These functions change no state: each edit returns a new cell."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress, filterfalse, repeat
from operator import is_not
from typing import Any

from invaract_launch.analysis.budget import spend
from invaract_launch.analysis.domain.values import Data, Row, Slot, Value, is_open, member_of
from invaract_launch.plan import ASSUMED, OTHERS, UNSURE


def candidates(row: Row, key: Any) -> list[Slot]:
    """What the row may hold under a constant key; nothing if it surely lacks the key."""
    if key in row.fields:
        slot = row.fields[key]
        return [slot] if slot else []
    found = [slot for base in row.bases if (slot := member_of(base, key))]
    if row.rest is not None and key not in getattr(row.keys, "excludes", ()):
        found.append(Slot(row.rest, UNSURE))
    return found


def known_slots(row: Row) -> dict[Any, Slot]:
    """Every key that is known by name, in the row's order."""
    slots: dict[Any, Slot | None] = {}
    for base in row.bases:
        slots.update((key, None if key in row.fields else member_of(base, key)) for key in base.members)
    slots.update(row.fields)
    return {key: slot for key, slot in slots.items() if slot}


def changed_in(fields: dict[Any, Slot | None], before: dict[Any, Slot | None]) -> Iterator[Any]:
    """The keys that are new, or do not hold the very same slot."""
    return compress(fields, map(is_not, fields.values(), map(before.get, fields, repeat(before))))


def differing_keys(a: Row, b: Row) -> list[Any]:
    if a.fields is b.fields:
        return []
    return [*changed_in(a.fields, b.fields), *filterfalse(a.fields.__contains__, b.fields)]


def unnamed_values(row: Row) -> list[Value]:
    """The values under keys that are not known by name."""
    found = [slot.value for base in row.bases if (slot := member_of(base, OTHERS))]
    return found if row.rest is None else [*found, row.rest]


def is_promised(value: Value) -> bool:
    """Whether it is a column that only the input's contract says is never null."""
    column = type(value) is Data and value.column
    return bool(column and column.type and column.presence == ASSUMED and column.nullable is None)


def is_closed(row: Row) -> bool:
    return row.rest is None and not any(map(is_open, row.bases))


def spelt_out(row: Row) -> Row:
    """The same row with its bases' known members as its own fields."""
    if not row.bases:
        return row
    hidden = {key: None for key, slot in row.fields.items() if slot is None}
    return row._replace(fields={**known_slots(row), **hidden}, bases=tuple(filter(is_open, row.bases)))


def with_slot(row: Row, key: Any, slot: Slot | None) -> Row:
    spend(len(row.fields) // 256)
    fields = dict(row.fields)
    if key in fields and fields[key] is None:
        del fields[key]
    fields[key] = slot
    return row._replace(fields=fields)
