"""Conversions, arithmetic and type tests."""

from __future__ import annotations

import ast
import collections.abc
import datetime
import decimal
from collections.abc import Callable
from typing import Any

from invaract_launch.analysis.budget import GiveUp
from invaract_launch.analysis.domain.values import (
    FALSE,
    FLOATS,
    INTEGERS,
    NONE,
    TRUE,
    AnyValue,
    Closure,
    Const,
    Data,
    Items,
    Named,
    Partial,
    Row,
    Scalar,
    Tuple,
    Value,
    alternatives,
    const,
    may_be_none,
    tainted,
    type_of,
)
from invaract_launch.analysis.interpreter import operators, records
from invaract_launch.analysis.interpreter.attributes import class_of_unknown
from invaract_launch.analysis.interpreter.datetimes import OBJECT, TEXT, held_as, is_uuid
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.libraries.registry import model
from invaract_launch.analysis.loading.live import public_name
from invaract_launch.plan import Column

_CONVERSIONS = {
    **dict.fromkeys(["int", "ord", "hash", "id"], "long"),
    **dict.fromkeys(["chr", "hex", "bin", "ascii"], "string"),
    **dict.fromkeys(["bisect.bisect_left", "bisect.bisect_right"], "long"),
    "float": "double",
    "bytearray": "binary",
}
CLASSES: dict[str | None, type] = {
    **dict.fromkeys(INTEGERS, int),
    **dict.fromkeys(FLOATS, float),
    "boolean": bool,
    "string": str,
    "binary": bytes,
    "null": type(None),
}
# JSON gives these as strings.
_HOLDERS: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "date": (datetime.date, str),
    "decimal": (decimal.Decimal, str, float),
    "time": (datetime.time, str),
    "interval": (datetime.timedelta, str),
    **dict.fromkeys(["timestamp", "timestamp_ntz"], (datetime.datetime, str)),
}


@model(" ".join(_CONVERSIONS))
def _convert(m: Machine, call: Call) -> Value | None:
    """A built-in whose result has a fixed type."""
    if "key" in call.kwargs:
        return None
    if call.name in ("int", "float"):
        return _to_number(m, call)
    m.may_raise(*call.values)
    return Scalar(_CONVERSIONS[call.name], m.deps(*call.values))


def _to_number(m: Machine, call: Call) -> Value:
    """`int` and `float`, which keep some constants, and a column that is such a number already."""
    kind = _CONVERSIONS[call.name]
    if not call.args:
        return const(0 if kind == "long" else 0.0)
    m.may_raise(*call.values)
    value, is_alone = call.get(0), len(call.values) == 1
    options = alternatives(value)
    if m.frame.attempts:
        m.may_quote(ValueError, *(option for option in options if type_of(option) in ("string", "binary", None)))
    if kind == "double" and type(value) is Const and str(value.value).lstrip("+-").lower() in ("inf", "infinity"):
        return const(float(value.value), value.deps)
    if kind == "long" and is_alone and all(map(_is_whole_constant, options)):
        return m.spread(value, lambda option: const(int(option.value), option.deps))
    if is_alone and type(value) is Data:
        column = value.parsed or value.column
        if column.type in (INTEGERS[1:] if kind == "long" else FLOATS):
            converted = Column(column.name, kind, False, any_width=True)
            return value._replace(column=converted, parsed=None, facts=frozenset())
    return Scalar(kind, m.deps(*call.values))


def _is_whole_constant(value: Value) -> bool:
    return type(value) is Const and value.type in ("boolean", "long")


@model("callable")
def _callable(m: Machine, call: Call) -> Value:
    def answer(value: Value) -> Value:
        if type(value) in (Closure, Partial) or (type(value) is Named and callable(value.target)):
            return const(True, value.deps)
        return const(False, value.deps) if type_of(value) in CLASSES else Scalar("boolean", m.deps(value))

    return m.spread(call.args[0], answer)


@model("bool")
def _bool(m: Machine, call: Call) -> Value:
    return m.spread(call.get(0) or NONE, lambda each: operators.negated(m, operators.negated(m, each)))


@model("abs round")
def _number(m: Machine, call: Call) -> Value | None:
    if call.name == "round" and len(call.values) == 1:
        return _convert(m, call._replace(name="int"))
    return tainted(operators.binary(m, ast.Mult, call.args[0], Scalar("long")), m.deps(*call.values[1:]))


@model("pow")
def _power(m: Machine, call: Call) -> Value:
    return tainted(operators.binary(m, ast.Pow, call.get(0, "base"), call.get(1, "exp")), m.deps(*call.values[2:]))


@model("divmod")
def _divmod(m: Machine, call: Call) -> Value:
    return Tuple(tuple(operators.binary(m, op, *call.args) for op in (ast.FloorDiv, ast.Mod)))


def _class_of(cell: Value) -> Any:
    """The Python class that a value is sure to have, or None."""
    if isinstance(cell, (Row, Tuple)) and isinstance(cell.cls, type):
        return cell.cls
    if type(cell) is Row:
        return dict if cell.kind == "dict" else None
    if type(cell) is Tuple:
        return None if cell.names else tuple
    if type(cell) is Const:
        return type(cell.value)
    if type(cell) is Data:
        if may_be_none(cell) and cell.column.type != "null":
            return None
        if cell.column.type == "struct" and cell.kind == "dict":
            return dict
    return CLASSES.get(type_of(cell))


def by_column_type(m: Machine, cell: AnyValue, test: Callable[[Any], bool]) -> Value | None:
    """A test of the class of a value that may be None, or that more than one class can hold."""
    kind = str(type_of(cell)).partition("(")[0]
    classes = (dict,) if kind == "struct" and cell.kind == "dict" else _HOLDERS.get(kind) or (CLASSES.get(kind),)
    if kind in _HOLDERS:
        classes = {OBJECT: classes[:1], TEXT: classes[1:]}.get(str(held_as(m, cell)), classes)
    if None in classes:
        return None
    answers = set(map(test, classes))
    if test(type(None)) and may_be_none(cell) and len(answers) == 1:
        return TRUE if True in answers else operators.is_none(m, cell)
    if answers == {True}:
        return operators.negated(m, operators.is_none(m, cell)) if may_be_none(cell) else TRUE
    return FALSE if answers == {False} else None


@model("isinstance")
def is_instance(m: Machine, call: Call) -> Value:
    wanted: list[Any] = [getattr(cls, "target", None) for cls in getattr(call.args[1], "items", [call.args[1]])]
    # An abstract class of the job's own could run its code to answer.
    are_plain = all(type(cls) is type or cls in (collections.abc.Mapping, collections.abc.Sequence) for cls in wanted)

    def test(value: Value) -> Value:
        cell = m.open(value)
        if are_plain and (answer := _instance_test(m, cell, tuple(wanted))):
            return answer
        return Scalar("boolean", operators.test_deps(m, cell))

    return m.spread(call.args[0], test)


def _instance_test(m: Machine, cell: Value, wanted: tuple[Any, ...]) -> Value | None:
    """What `isinstance` gives for one alternative of a value. None if that is not known."""
    if found := _class_of(cell):
        return const(issubclass(found, wanted))
    if answer := by_column_type(m, cell, lambda cls: issubclass(cls, wanted)):
        return answer
    if type(cell) is Items and cell.is_set:
        return const(set in wanted or object in wanted)
    if is_uuid(cell):
        return const(any(public_name(cls) in ("uuid.UUID", "object") for cls in wanted))
    is_row = records.is_record(cell, "object") or (type(cell) is Tuple and cell.names)
    if is_row and set(wanted) <= {dict, list, collections.abc.Mapping, *CLASSES.values()}:
        return FALSE
    if type(cell) is Items and {list, tuple, set, frozenset, collections.abc.Sequence}.isdisjoint(wanted):
        return const(object in wanted)
    return None


@model("type")
def _type(m: Machine, call: Call) -> Value:
    found = _class_of(m.open(call.args[0]))
    return m.world.lift(found) if found else class_of_unknown(m, call.args[0])


@model("\0nothing")
def _nothing(m: Machine, call: Call) -> Value:
    return NONE


@model("eval exec locals globals __import__")
def _dynamic(m: Machine, call: Call) -> Value:
    raise GiveUp(f"{call.name}() can reach any variable")


@model("str.maketrans")
def _translation(m: Machine, call: Call) -> Value:
    return m.unknown("a translation table", m.deps(*call.values))
