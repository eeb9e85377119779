"""Slices of text and of lists."""

from __future__ import annotations

from invaract_launch.analysis.domain.joins import NOT_EMPTY
from invaract_launch.analysis.domain.marks import TEMPORARY
from invaract_launch.analysis.domain.values import (
    AnyValue,
    Const,
    Items,
    OneOf,
    Opaque,
    Scalar,
    Text,
    Tuple,
    Value,
    const,
    indirect,
    listed,
    tainted,
    type_of,
)
from invaract_launch.analysis.interpreter import file_paths
from invaract_launch.analysis.interpreter.machine import Machine
from invaract_launch.analysis.interpreter.operators import truth
from invaract_launch.analysis.interpreter.sequences import as_declared, blurred, positional


def sliced(m: Machine, holder: Value, bounds: list[AnyValue]) -> Value:
    if type(holder) is OneOf:
        return m.spread(holder, lambda each: sliced(m, each, bounds))
    cell, deps = m.open(holder), m.deps(*bounds)
    known = all(type(each) is Const and each.type in ("long", "null") for each in bounds) and bounds[2].value != 0
    part = slice(*(each.value for each in bounds)) if known else None
    if TEMPORARY in (m.deps(cell) if type(cell) in (Text, Scalar, Opaque) else ()):
        return file_paths.sliced(m, cell, part, deps)
    if type_of(cell) in ("string", "binary"):
        if type(cell) is Const and part:
            return const(cell.value[part], cell.deps | deps)
        is_start = part and not part.start and (part.stop or 0) > 0 and not part.step and truth(m, cell)
        return Scalar(str(type_of(cell)), m.deps(cell) | deps, NOT_EMPTY if is_start else frozenset())
    if str(type_of(cell)).startswith(("date", "time")):  # it can only be one that is held as text
        return Scalar("string", m.deps(cell) | deps)
    if type(cell) not in (Items, Tuple) and type_of(cell) != "array":
        return m.place(tainted(cell, deps)) if type(cell) is Opaque else m.unknown("a slice", m.deps(cell) | deps)
    items = positional(m, holder)
    if part and min(part.start or 0, part.stop or 0) < 0:
        items = as_declared(items)
    from_start = part and all((each or 0) >= 0 for each in (part.start, part.stop)) and part.step is None
    if part and (items.rest is None or (from_start and part.stop is not None and part.stop <= len(items.items))):
        taken = items.items[part]
        return (
            Tuple(taken, deps=cell.deps | deps) if type(cell) is Tuple else m.new(listed(taken, deps=items.deps | deps))
        )
    if part and from_start and part.stop is None and items.padded:
        return m.new(items._replace(items=items.items[part]))
    return m.new(blurred(m, items, False, indirect(deps)))
