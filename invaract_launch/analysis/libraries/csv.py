"""The `csv` module."""

from __future__ import annotations

from typing import Any

from invaract_launch.analysis.domain.traversal import remapped
from invaract_launch.analysis.domain.values import (
    NONE,
    AnyValue,
    Items,
    Named,
    Row,
    Scalar,
    Slot,
    Tuple,
    Value,
    const,
    data,
    listed,
)
from invaract_launch.analysis.interpreter import records
from invaract_launch.analysis.interpreter.loops import for_each
from invaract_launch.analysis.interpreter.machine import Call, Machine, serials
from invaract_launch.analysis.interpreter.none_values import left_empty
from invaract_launch.analysis.interpreter.sequences import append, is_exact, items_of
from invaract_launch.analysis.interpreter.strings import joined, text
from invaract_launch.analysis.libraries.builtins.texts import cells_of, is_raw
from invaract_launch.analysis.libraries.registry import MODELS, model
from invaract_launch.plan import Column


def _delimiter(call: Call, position: int) -> Value:
    dialect = call.get(position, "dialect")
    return call.kwargs.get("delimiter") or (Scalar("string") if dialect and dialect != const("excel") else const(","))


def _under_header(m: Machine, line: AnyValue) -> Value:
    """A row whose keys come from the file's first line, which is taken to name the input's columns."""
    if not is_raw(line) or line.parsed.type != "struct":
        gap, deps = m.gap("CSV whose header names the keys"), m.deps(line)
        return m.new(Row({}, rest=Scalar("string", deps), keys=Scalar("string"), gap=gap))
    cell = Column("", "string", False)
    members = tuple(cell._replace(name=each.name, presence=each.presence) for each in line.parsed.members or ())
    record = (
        line.parsed._replace(members=members)
        if members
        else Column("", "map", False, (cell, cell), rest=line.parsed.rest)
    )
    return m.place(data(record, line.origins, (next(serials),), deps=line.deps))


@model("csv.reader csv.DictReader")
def _csv_reader(m: Machine, call: Call) -> Value:
    by_name = call.name == "csv.DictReader"
    names, rows = call.get(1, "fieldnames") if by_name else None, m.new(listed((), "iterator"))

    def parse(line: Value) -> None:
        cells: AnyValue = m.new(cells_of(m, line, _delimiter(call, 4 if by_name else 1)))
        if names:
            cells = MODELS["dict"](m, Call((MODELS["zip"](m, Call((names, cells))),), name="dict"))
        elif by_name:
            cells = _under_header(m, line)
        append(m, rows, cells)

    m.may_raise(call.args[0])
    for_each(m, call.args[0], lambda line: m.split(line, parse))
    return rows


@model("csv.writer csv.DictWriter")
def _csv_writer(m: Machine, call: Call) -> Value:
    by_name = call.name == "csv.DictWriter"
    settings = {
        "target": call.args[0],
        "delimiter": _delimiter(call, 4 if by_name else 1),
        "names": call.get(1, "fieldnames") if by_name else NONE,
    }
    return m.new(Row({key: Slot(value) for key, value in settings.items()}, kind="object", cls="csv.writer()"))


@model("csv.writer().writerow csv.writer().writerows csv.writer().writeheader")
def _csv_row(m: Machine, call: Call) -> Value:
    target, delimiter, names = (records.get(m, call.args[0], const(key)) for key in ("target", "delimiter", "names"))

    def write(row: Any) -> None:
        if names != NONE and row is not names and is_exact(keys := items_of(m, names)):
            row = (
                Tuple(tuple(MODELS["dict.get"](m, Call((row, key, const("")), name="dict.get")) for key in keys.items))  # type: ignore[misc]
                if records.is_record(m.open(row))
                else row
            )
        line: Value = Scalar("string", m.deps(row))
        if type(m.open(row)) in (Items, Tuple):
            line = joined(m, delimiter, remapped(m.freeze(row), left_empty, frozenset()))
        m.call(Named(".write"), target, text(m, [line, "\r\n"]))

    if call.name.endswith("rows"):
        for_each(m, call.args[1], write)
    else:
        write(call.get(1) or names)
    return NONE
