"""Walks over the values inside a value."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any

from invaract_launch.analysis.budget import spend
from invaract_launch.analysis.domain.rows import changed_in
from invaract_launch.analysis.domain.values import (
    CELL_TYPES,
    Const,
    Data,
    Deps,
    Family,
    Items,
    Json,
    Named,
    OneOf,
    Opaque,
    Partial,
    Row,
    Scalar,
    Slot,
    Tagged,
    Text,
    Tuple,
    Value,
    alternatives,
    is_cell,
    member_of,
)
from invaract_launch.plan import OTHERS, Origin

LEAVES = frozenset([Const, Scalar, Text, Json, Named])
WIDE = 16


class _Objects:
    """Finds the fields that may hold an object. A wide row is much like the last, so only what differs is examined."""

    last: tuple[dict[Any, Any], set[Any]] = ({}, set())

    def among(self, fields: dict[Any, Slot | None]) -> Iterable[tuple[Any, Slot | None]]:
        if len(fields) < WIDE:
            return fields.items()
        before, keys = self.last
        keys = {
            key
            for key in (*keys, *changed_in(fields, before))
            if (slot := fields.get(key)) and not all(map(_is_plain, alternatives(slot.value)))
        }
        self.last = dict(fields), keys
        return compress(fields.items(), map(keys.__contains__, fields)) if keys else ()


_objects = _Objects()


def _is_plain(value: Value) -> bool:
    return type(value) in LEAVES or (type(value) is Data and not is_cell(value))


def remapped(value: Value, change: Callable[[Value], Value], skipped: frozenset[type] = LEAVES) -> Value:
    """The value with `change` applied to each value directly in it; itself, if none changes."""
    if type(value) is Row:
        return _remapped_row(value, change, skipped)
    if type(value) is Tagged:
        inner = change(value.value)
        return value if inner is value.value else value._replace(value=inner)
    name = _SEQUENCES.get(type(value))
    if name is None:
        return value
    old = getattr(value, name)
    spend(1 + len(old) // 64)
    new = None
    for index, each in enumerate(old):
        if type(each) not in skipped and (inner := change(each)) is not each:
            new = new or list(old)
            new[index] = inner
    if new:
        value = value._replace(**{name: tuple(new)})  # type: ignore[arg-type]
    if type(value) is Items and value.rest and (rest := change(value.rest)) is not value.rest:
        return value._replace(rest=rest)
    if type(value) is Partial and value.kwargs:
        return value._replace(kwargs=tuple((key, change(each)) for key, each in value.kwargs))
    return value


def _remapped_row(row: Row, change: Callable[[Value], Value], skipped: frozenset[type]) -> Row:
    spend(1 + len(row.fields) // 64)
    fields = None
    for key, slot in _objects.among(row.fields) if Data in skipped else row.fields.items():
        if slot and type(slot.value) not in skipped and (new := change(slot.value)) is not slot.value:
            fields = fields or dict(row.fields)
            fields[key] = Slot(new, slot.presence, slot.site, slot.absent)
    rest = row.rest and change(row.rest)
    return row._replace(fields=fields or row.fields, rest=rest) if fields or rest is not row.rest else row


_SEQUENCES = {Items: "items", Tuple: "items", OneOf: "alternatives", Partial: "args"}


def children(value: Value) -> list[Value]:
    if type(value) is Row:
        inside = [*(slot.value for slot in value.fields.values() if slot), value.rest, value.keys]
    elif type(value) is Text:
        inside = [part for part in value.parts if type(part) is not str]
    elif type(value) is Json or type(value) is Tagged:
        inside = [value.value]
    elif type(value) is Partial:
        inside = [value.callee, *value.args, *(each for _, each in value.kwargs)]
    else:
        inside = (
            [*getattr(value, _SEQUENCES[type(value)]), getattr(value, "rest", None)]
            if type(value) in _SEQUENCES
            else []
        )
    return [each for each in inside if each is not None]


def families_in(value: Value) -> Family:
    """Every object that a frozen value may be or hold."""
    found: set[tuple[Any, ...]] = set()
    pending = [value]
    while pending:
        each = pending.pop()
        if type(each) is Data:
            if each.column.type in CELL_TYPES:
                found.add(each.identity)
        elif type(each) is OneOf:
            pending += each.alternatives
        elif type(each) is Opaque:
            found |= each.family
        elif type(each) is Row:
            found |= each.family
            pending += (slot.value for _, slot in _objects.among(each.fields) if slot)
            pending += (*filter(None, [each.rest, each.keys]), *each.bases)
        elif type(each) not in LEAVES:
            found.update(getattr(each, "family", ()))
            pending += children(each)
    return frozenset(found)


def deps_of(value: Value) -> Deps:
    """Everything that a frozen value's content may depend on."""
    if type(value) is Data:
        return value.origins | value.deps if value.deps else value.origins
    if type(value) is Const or type(value) is Scalar or type(value) is Opaque:
        return value.deps
    spend()
    found: set[Origin] = set(value.deps)
    for child in children(value):
        found |= deps_of(child)
    if type(value) is not Row:
        return frozenset(found)
    for base in value.bases:
        if value.fields.keys().isdisjoint(base.members):
            found |= deps_of(base)
        else:
            slots = (member_of(base, key) for key in (*base.members, OTHERS) if key not in value.fields)
            found.update(*(deps_of(slot.value) for slot in slots if slot))
    return frozenset(found)
