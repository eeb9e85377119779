"""A None where it does harm: printed in a line of text, or given to a step that needs a row."""

from __future__ import annotations

import ast
from collections.abc import Callable

from invaract_launch.analysis.domain.joins import excused
from invaract_launch.analysis.domain.marks import BREACH
from invaract_launch.analysis.domain.shapes import record_of
from invaract_launch.analysis.domain.states import DeadEnd
from invaract_launch.analysis.domain.values import (
    Const,
    Data,
    Deps,
    OneOf,
    Scalar,
    Text,
    Value,
    alternatives,
    const,
    is_literal,
    type_of,
)
from invaract_launch.analysis.interpreter.machine import Machine
from invaract_launch.plan import NONE_CELL, NONE_LINE, NONE_ROW, Fault

_PRINTED, _MAY_BE_PRINTED = "a None", "a null"  # types that stand in for a None while a line's cells are found


def left_empty(cell: Value) -> Value:
    """A value as `csv.writer` writes it."""
    found = []
    for each in alternatives(cell):
        empty = const("", each.deps)
        if type_of(each) == "null":
            found.append(empty if type(each) is Const else excused(empty))
        elif type(each) is Data and each.column.nullable:
            found += each._replace(column=each.column._replace(nullable=False)), excused(empty)
        else:
            found.append(each)
    return cell if tuple(found) == alternatives(cell) else OneOf(tuple(found), cell.deps)


def _marked(value: Value) -> Value:
    if type(value) is Text:
        return value._replace(parts=tuple(each if type(each) is str else _marked(each) for each in value.parts))
    if type(value) is OneOf:
        return value._replace(alternatives=tuple(map(_marked, value.alternatives)))
    if is_literal(value, None):
        return Scalar(_PRINTED)
    is_nullable = value.column.nullable if type(value) is Data else type_of(value) == "null"
    return Scalar(_MAY_BE_PRINTED) if is_nullable and BREACH not in value.deps else value


def note_printed(m: Machine, lines: Value, header: str | None) -> None:
    """Where a text sink is given None, or a line that has the word None in a cell."""
    choices = alternatives(lines)
    for line in choices:
        if len(choices) > 1 and type_of(line) == "null":
            m.seen.faults[NONE_LINE, type(line)] = Fault(NONE_LINE, m.site, type(line) is Const)
        marked = _marked(line) if type(line) is Text else line
        if marked == line:
            continue
        record = record_of(marked, True, header)
        if record.encoding != "csv":
            continue
        for cell in record.shape.members or ():
            for kind in {_PRINTED, _MAY_BE_PRINTED}.intersection(str(cell.type).split("|")):
                m.seen.faults[NONE_CELL, cell.name, kind] = Fault(NONE_CELL, m.site, kind == _PRINTED, cell.name)


def given_none(m: Machine, none: Value, step: Callable[[Value], Value]) -> Value:
    """Runs a step on the None that an earlier one emits. If it raises its own error for that, it is meant to."""
    try:
        return step(none)
    except DeadEnd:
        node, site = m.seen.thrown_at
        if not isinstance(node, (ast.Raise, ast.Assert)) and (type(none) is Const or BREACH in none.deps):
            m.seen.faults[NONE_ROW, type(none)] = Fault(NONE_ROW, site, type(none) is Const)
        raise


def _tested_columns(deps: Deps) -> set[tuple[str, tuple[str, ...], str]]:
    return {(origin.dataset, origin.path, origin.mark) for origin in deps if not origin.incidental}


def unless_filtered(element: OneOf, tested: Deps) -> Value:
    """A None is not proved to be emitted if an earlier step has filtered on every column that decides that."""
    deciding, earlier = _tested_columns(element.deps), _tested_columns(tested)
    if not deciding or not deciding <= earlier:
        return element
    return element._replace(
        alternatives=tuple(excused(each) if is_literal(each, None) else each for each in element.alternatives)
    )
