"""Dates, times and decimals, which a row holds as objects, or as text if it was parsed from JSON."""

from __future__ import annotations

from invaract_launch.analysis.domain.marks import AS_TEXT, MADE, is_mark
from invaract_launch.analysis.domain.traversal import deps_of
from invaract_launch.analysis.domain.values import AnyValue, Data, Opaque, Scalar, Value, type_of
from invaract_launch.analysis.interpreter.machine import Machine

OBJECT, TEXT, EITHER = "object", "text", "either"
NOT_IN_JSON = ("date", "time", "decimal", "interval", "binary")  # how the names of such types start


def held_as(m: Machine, value: AnyValue) -> str | None:
    """None for a value of any other type."""
    kind = str(type_of(value))
    if not kind.startswith(NOT_IN_JSON):
        return None
    if type(value) is Scalar and value.excludes >= MADE:
        return OBJECT
    if value.deps >= AS_TEXT:
        return TEXT
    is_copy = type(value) is Data and not value.parsed and not (kind == "decimal" and value.column.any_width)
    if not is_copy and (type(value) is Data or kind in ("binary", "interval")):
        return OBJECT
    sources = value.origins if is_copy else (each for each in deps_of(value) if each.direct)
    inputs = {each.dataset for each in sources if not is_mark(each)}
    if is_copy and not inputs:  # a query computes it
        return EITHER
    return OBJECT if inputs <= m.world.typed else TEXT if inputs <= m.world.parsed else EITHER


def is_uuid(value: Value) -> bool:
    return type(value) is Opaque and value.name.startswith(("uuid.uuid", "uuid.UUID")) and value.name.count(".") == 1


def as_object(value: Value) -> Value:
    """A column, where it is known to be neither None nor text."""
    is_plain = type(value) in (Data, Scalar)
    return Scalar(str(type_of(value)), deps_of(value), MADE) if is_plain else value
