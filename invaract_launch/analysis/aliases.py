"""Objects that may be one and the same: a change to one may show in the others."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from invaract_launch.analysis.joins import Joiner
from invaract_launch.analysis.rows import with_slot
from invaract_launch.analysis.values import (
    Data,
    Deps,
    Family,
    Opaque,
    Row,
    Value,
    as_items,
    as_row,
    children,
    family_of,
    is_cell,
    member_of,
    remapped,
)
from invaract_launch.plan import OTHERS, Gap

Edit = Callable[[Value, Value], Value]


class Change(NamedTuple):
    """An edit, with its frozen argument, that was made to one object of a family."""

    family: Family
    edit: Edit
    argument: Value
    deep: bool = False  # it reaches the objects inside too

    def applies_to(self, cell: Value) -> bool:
        family = family_of(cell)
        if self.deep:
            return any(each[: len(prefix)] == prefix for each in family for prefix in self.family)
        return not family.isdisjoint(self.family)


def is_handle(cell: Value) -> bool:
    return type(cell) is Opaque and bool(cell.name)


def forgetting(gap: Gap, deps: Deps) -> Edit:
    """The edit that code which was not read may make. `deps` covers all that the code was given."""

    def edit(cell: Value, _: Value) -> Value:
        return cell if is_handle(cell) else Opaque(gap, unread=True, family=family_of(cell), deps=deps)

    return edit


_WEAK = Joiner(weak=True)


def weakened(value: Value, change: Change) -> Value:
    """The value, allowing for the change to have been made to any object in it that may be the changed one."""
    value = remapped(value, lambda inner: weakened(inner, change))
    if not is_cell(value):
        return value
    if change.applies_to(value):
        return _WEAK.cells(value, change.edit(value, change.argument))
    for base in (value,) if type(value) is Data else getattr(value, "bases", ()):
        depth = len(base.identity)
        for key in {each[depth] for each in change.family if len(each) > depth and each[:depth] == base.identity}:
            value = _with_changed_member(value, base, key, change)
    return value


def _with_changed_member(cell: Value, base: Data, key: str, change: Change) -> Value:
    slot = member_of(base, key)
    if slot is None or key in getattr(cell, "fields", ()) or type(cell) not in (Data, Row):
        return cell
    member = weakened(slot.value, change)
    if key != OTHERS:
        return with_slot(as_row(cell), key, slot._replace(value=member))
    if type(cell) is Data and cell.column.type in ("array", None):
        return as_items(cell)._replace(rest=member)
    row = as_row(cell)
    return row._replace(rest=_WEAK.join(row.rest, member))


def families_in(value: Value) -> Iterator[tuple[Any, ...]]:
    if is_cell(value):
        yield from family_of(value)
    for child in (*children(value), *getattr(value, "bases", ())):
        yield from families_in(child)


def renamed(value: Value, rename: Callable[[tuple[Any, ...]], tuple[Any, ...]]) -> Value:
    """The value with every family's members renamed."""
    value = remapped(value, lambda inner: renamed(inner, rename))
    if not is_cell(value):
        return value
    if type(value) is Data:
        return value._replace(identity=rename(value.identity))
    if type(value) is Row:
        value = value._replace(bases=tuple(renamed(base, rename) for base in value.bases))
    return value._replace(family=frozenset(map(rename, value.family)))


def unshared(value: Value, serials: Iterator[int]) -> Value:
    """The value as a copy that no earlier object is part of, as after encoding."""
    value = remapped(value, lambda inner: unshared(inner, serials))
    if not is_cell(value):
        return value
    if type(value) is Data:
        return value._replace(identity=(next(serials),))
    if type(value) is Row:
        value = value._replace(bases=tuple(unshared(base, serials) for base in value.bases))
    return value._replace(family=frozenset([(next(serials),)]))
