"""Slices of text and of lists."""

from __future__ import annotations

from invaract_launch.analysis.domain.joins import NOT_EMPTY
from invaract_launch.analysis.domain.marks import TEMPORARY
from invaract_launch.analysis.domain.values import (
    AnyValue,
    Const,
    Deps,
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
    """`holder[start:stop:step]`. All three bounds are given, with a constant None for one that is left out."""
    if type(holder) is OneOf:
        return m.spread(holder, lambda each: sliced(m, each, bounds))
    cell, deps, part = m.open(holder), m.deps(*bounds), _constant_slice(bounds)
    if type(cell) in (Text, Scalar, Opaque) and TEMPORARY in m.deps(cell):
        return file_paths.sliced(m, cell, part, deps)
    if type_of(cell) in ("string", "binary"):
        return _of_text(m, cell, part, deps)
    if str(type_of(cell)).startswith(("date", "time")):  # it can only be one that is held as text
        return Scalar("string", m.deps(cell) | deps)
    if type(cell) in (Items, Tuple) or type_of(cell) == "array":
        return _of_sequence(m, cell, positional(m, holder), part, deps)
    if type(cell) is Opaque:
        return m.place(tainted(cell, deps))
    return m.unknown("a slice", m.deps(cell) | deps)


def _constant_slice(bounds: list[AnyValue]) -> slice | None:
    if not all(type(bound) is Const and bound.type in ("long", "null") for bound in bounds):
        return None
    start, stop, step = (bound.value for bound in bounds)
    return None if step == 0 else slice(start, stop, step)


def _of_text(m: Machine, cell: Value, part: slice | None, deps: Deps) -> Value:
    if type(cell) is Const and part:
        return const(cell.value[part], cell.deps | deps)
    has_first_character = part and not part.start and (part.stop or 0) > 0 and not part.step and truth(m, cell)
    return Scalar(str(type_of(cell)), m.deps(cell) | deps, NOT_EMPTY if has_first_character else frozenset())


def _of_sequence(m: Machine, cell: Value, items: Items, part: slice | None, deps: Deps) -> Value:
    """The very items, if the slice is known to fall among the known ones; otherwise any of them."""
    if part is None:
        return m.new(blurred(m, items, False, indirect(deps)))
    counts_from_end = min(part.start or 0, part.stop or 0) < 0
    if counts_from_end:
        items = as_declared(items)
    is_plain = not counts_from_end and part.step is None
    if items.rest is None or (is_plain and part.stop is not None and part.stop <= len(items.items)):
        if type(cell) is Tuple:
            return Tuple(items.items[part], deps=cell.deps | deps)
        return m.new(listed(items.items[part], deps=items.deps | deps))
    if is_plain and part.stop is None and items.padded:
        return m.new(items._replace(items=items.items[part]))
    return m.new(blurred(m, items, False, indirect(deps)))
