"""Conversions, type tests, and Beam's wrappers around an element."""

from __future__ import annotations

import ast
import collections.abc
import datetime
import decimal
import functools
import sys
from collections.abc import Callable
from typing import Any

from invaract_launch.analysis.budget import GiveUp
from invaract_launch.analysis.domain.values import (
    ANY_TAG,
    EXCEPTION,
    FALSE,
    NONE,
    TRUE,
    Const,
    Data,
    Items,
    Named,
    Row,
    Scalar,
    Tuple,
    Value,
    alternatives,
    const,
    indirect,
    is_cell,
    may_be_none,
    tainted,
    type_of,
)
from invaract_launch.analysis.interpreter import operators, records
from invaract_launch.analysis.interpreter.attributes import class_of_unknown, typed
from invaract_launch.analysis.interpreter.datetimes import OBJECT, TEXT, held_as, is_uuid
from invaract_launch.analysis.interpreter.facts import as_filled, as_none
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.libraries import model
from invaract_launch.analysis.loading.live import public_name
from invaract_launch.plan import Column

_CONVERSIONS = {
    **dict.fromkeys(["int", "ord", "hash", "id"], "long"),
    **dict.fromkeys(["chr", "hex", "bin", "ascii"], "string"),
    **dict.fromkeys(["bisect.bisect_left", "bisect.bisect_right"], "long"),
    "float": "double",
    "callable": "boolean",
    "bytearray": "binary",
}
_OPERATORS: dict[str, type] = {
    "add": ast.Add, "sub": ast.Sub, "mul": ast.Mult, "truediv": ast.Div, "floordiv": ast.FloorDiv, "mod": ast.Mod,
    "eq": ast.Eq, "ne": ast.NotEq, "lt": ast.Lt, "le": ast.LtE, "gt": ast.Gt, "ge": ast.GtE,
}  # fmt: skip
_MISSING_TESTS = ("isna", "isnull", "notna", "notnull")
CLASSES: dict[str | None, type] = {
    **dict.fromkeys(operators.INTEGERS, int),
    **dict.fromkeys(operators.FLOATS, float),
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
def _convert(m: Machine, call: Call) -> Value:
    if "key" in call.kwargs:
        return None
    if not call.args and call.name in ("int", "float"):
        return const(0 if call.name == "int" else 0.0)
    m.may_raise(*call.values)
    value, kind = call.get(0), _CONVERSIONS[call.name]
    if call.name in ("int", "float") and m.attempts:
        m.may_quote(ValueError, *(each for each in alternatives(value) if type_of(each) in ("string", "binary", None)))
    if call.name == "float" and type(value) is Const and str(value.value).lstrip("+-").lower() in ("inf", "infinity"):
        return const(float(value.value), value.deps)
    is_whole = all(type(each) is Const and each.type in ("boolean", "long") for each in alternatives(value))
    if call.name == "int" and len(call.values) == 1 and is_whole:
        return m.spread(value, lambda each: const(int(each.value), each.deps))
    if call.name in ("int", "float") and len(call.values) == 1 and type(value) is Data:
        column = value.parsed or value.column
        if column.type in (operators.INTEGERS[1:] if kind == "long" else operators.FLOATS):  # still the column itself
            return value._replace(
                column=Column(column.name, kind, False, any_width=True), parsed=None, facts=frozenset()
            )
    return Scalar(kind, m.deps(*call.values))


@model("bool")
def _bool(m: Machine, call: Call) -> Value:
    return m.spread(call.get(0) or NONE, lambda each: operators.negated(m, operators.negated(m, each)))


@model("abs round")
def _number(m: Machine, call: Call) -> Value:
    if call.name == "round" and len(call.values) == 1:
        return _convert(m, call._replace(name="int"))
    return tainted(operators.binary(m, ast.Mult, call.args[0], Scalar("long")), m.deps(*call.values[1:]))


@model("pow")
def _power(m: Machine, call: Call) -> Value:
    return tainted(operators.binary(m, ast.Pow, call.get(0, "base"), call.get(1, "exp")), m.deps(*call.values[2:]))


@model("divmod")
def _divmod(m: Machine, call: Call) -> Value:
    return Tuple(tuple(operators.binary(m, op, *call.args) for op in (ast.FloorDiv, ast.Mod)))


@model(" ".join(f"operator.{each}" for each in _OPERATORS))
def _operator(m: Machine, call: Call) -> Value:
    op = _OPERATORS[call.name.removeprefix("operator.")]
    return (operators.compare if issubclass(op, ast.cmpop) else operators.binary)(m, op, *call.args)


def _class_of(cell: Value) -> Any:
    kind = type(cell)
    if kind is Row:
        return cell.cls if isinstance(cell.cls, type) else dict if cell.kind == "dict" else None
    if kind is Tuple:
        return cell.cls if isinstance(cell.cls, type) else None if cell.names else tuple
    if kind is Data:
        is_record = cell.column.type == "struct" and cell.kind == "dict"
        is_unsure = cell.column.nullable is not False and cell.column.type != "null"
        return None if is_unsure else dict if is_record else CLASSES.get(cell.column.type)
    return type(cell.value) if kind is Const else CLASSES.get(type_of(cell))


def by_column_type(m: Machine, cell: Value, test: Callable[[Any], bool]) -> Value:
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
def _isinstance(m: Machine, call: Call) -> Value:
    wanted: list[Any] = [getattr(each, "target", None) for each in getattr(call.args[1], "items", [call.args[1]])]
    # An abstract class of the job's own could run its code to answer.
    plain = all(type(each) is type or each in (collections.abc.Mapping, collections.abc.Sequence) for each in wanted)

    def test(value: Value) -> Value:
        cell = m.open(value)
        found = _class_of(cell)
        if plain and found:
            return const(issubclass(found, tuple(wanted)))
        if plain and (answer := by_column_type(m, cell, lambda each: issubclass(each, tuple(wanted)))):
            return answer
        if plain and type(cell) is Items and cell.is_set:
            return const(not {set, object}.isdisjoint(wanted))
        if plain and is_uuid(cell):
            return const(any(public_name(each) in ("uuid.UUID", "object") for each in wanted))
        is_row = records.is_record(cell, "object") or (type(cell) is Tuple and cell.names)
        if plain and is_row and set(wanted) <= {dict, list, collections.abc.Mapping, *CLASSES.values()}:
            return FALSE
        if plain and type(cell) is Items and not {list, tuple, set, frozenset, collections.abc.Sequence} & set(wanted):
            return const(object in wanted)
        return Scalar("boolean", operators.test_deps(m, cell))

    return m.spread(call.args[0], test)


@model("pandas.to_datetime pandas.core.tools.datetimes.to_datetime")
def _to_datetime(m: Machine, call: Call) -> Value:
    """Of one value, not of a series."""
    kinds = {type_of(each) for each in alternatives(call.get(0, "arg"))}
    errors = getattr(call.get(1, "errors") or const("raise"), "value", None)
    if not kinds <= {"string", "long", "integer", "double"} or errors not in ("raise", "coerce"):
        return None
    m.may_raise(*call.values)
    m.may_quote(ValueError, call.get(0, "arg"))
    is_nullable = any(map(may_be_none, alternatives(call.get(0, "arg"))))
    return typed(m, "timestamp|null" if is_nullable else "timestamp", m.deps(*call.values))


@model(" ".join(f"pandas.{module}{verb}" for module in ("", "core.dtypes.missing.") for verb in _MISSING_TESTS))
def _is_missing(m: Machine, call: Call) -> Value:
    """Of one value, not of a series."""
    cells = [m.open(each) for each in alternatives(call.get(0, "obj"))]
    if not all(type_of(each) != "array" if type(each) is Data else type_of(each) for each in cells):
        return None
    if all(type_of(each) == "null" for each in cells):
        return const(".is" in call.name, m.deps(*cells))
    return Scalar("boolean", m.deps(*call.values))


@model("numpy.round numpy.around numpy.clip numpy.abs numpy.absolute")
def _of_double(m: Machine, call: Call) -> Value:
    is_plain = all(type_of(each) in ("double", "long", "null") for each in call.values)
    return Scalar("double", m.deps(*call.values)) if is_plain and type_of(call.get(0)) == "double" else None


@model("type")
def _type(m: Machine, call: Call) -> Value:
    found = _class_of(m.open(call.args[0]))
    return m.world.lift(found) if found else class_of_unknown(m, call.args[0])


@model("sys.exc_info sys.exception")
def _handled_error(m: Machine, call: Call) -> Value:
    error = m.unknown(EXCEPTION, m.state.control.union(*m.handling.values()))
    kind = class_of_unknown(m, error)
    return Tuple((kind, error, kind)) if call.name == "sys.exc_info" else error


@model("\0nothing")
def _nothing(m: Machine, call: Call) -> Value:
    return NONE


@model("eval exec locals globals __import__")
def _dynamic(m: Machine, call: Call) -> Value:
    raise GiveUp(f"{call.name}() can reach any variable")


@model("importlib.import_module")
def _import(m: Machine, call: Call) -> Value:
    name = call.args[0]
    if type(name) is not Const or len(call.values) > 1:
        return None
    return m.world.lift(sys.modules[name.value]) if sys.modules.get(name.value) else Named(name.value)


@model("str.maketrans")
def _translation(m: Machine, call: Call) -> Value:
    return m.unknown("a translation table", m.deps(*call.values))


@model("typing.cast")
def _cast(m: Machine, call: Call) -> Value:
    return call.args[1]


@model("functools.wraps")
def _wraps(m: Machine, call: Call) -> Value:
    return Named("\0identity")


@model(
    "\0identity apache_beam.transforms.core.identity apache_beam.transforms.window.TimestampedValue "
    "apache_beam.utils.windowed_value.WindowedValue apache_beam.transforms.window.GlobalWindows.windowed_value "
    "apache_beam.transforms.window.GlobalWindows.windowed_value_at_end_of_window"
)
def _element(m: Machine, call: Call) -> Value:
    return call.get(0, "value")


@model("apache_beam.pvalue.TaggedOutput")
def _tagged(m: Machine, call: Call) -> Value:
    def tagged(tag: Value) -> Value:
        return m.tagged(tag.value if type(tag) is Const else ANY_TAG, call.get(1, "value"), indirect(m.deps(tag)))

    return m.spread(call.get(0, "tag"), tagged)


@model("apache_beam.io.gcp.pubsub.PubsubMessage")
def _message(m: Machine, call: Call) -> Value:
    return m.apply(
        Named("apache_beam.pvalue.Row"),
        Call((), {"data": call.get(0, "data") or NONE, "attributes": call.get(1, "attributes") or NONE}),
    )


@model("functools.singledispatch() functools.singledispatchmethod()")
def _dispatch(m: Machine, call: Call) -> Value:
    """As a chain of `isinstance` tests, the narrowest class first."""
    dispatcher, *args = call.args
    registry, at = vars(dispatcher.target)["registry"], int("method" in call.name)
    classes = sorted(registry, key=lambda each: (type(each) is not type, -len(each.__mro__)))
    classes.sort(key=lambda each: each is object)

    def tried(value: Value, left: list[type]) -> Value:
        def run() -> Value:
            return m.apply(m.world.lift(registry[left[0]]), Call((*args[:at], value, *args[at + 1 :]), call.kwargs))

        test = TRUE if left[0] is object else _isinstance(m, Call((value, m.world.lift(left[0]))))
        known = operators.truth(m, test)
        if known is None:
            return m.paths([run, lambda: tried(value, left[1:])], operators.test_deps(m, test))
        return run() if known else tried(value, left[1:])

    def each_case(value: Value) -> Value:
        if not may_be_none(value) or is_cell(value):
            return tried(value, classes)
        cases = (as_filled(value), as_none(value))
        return m.paths([functools.partial(tried, each, classes) for each in cases], indirect(m.deps(value)))

    return m.split(args[at], each_case) if len(args) > at else None
