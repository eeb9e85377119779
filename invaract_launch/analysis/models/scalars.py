"""Conversions, type tests, and Beam's wrappers around an element."""

from __future__ import annotations

import ast
import collections.abc
from typing import Any

from invaract_launch.analysis import operators
from invaract_launch.analysis.budget import GiveUp
from invaract_launch.analysis.machine import Call, Machine
from invaract_launch.analysis.models import model
from invaract_launch.analysis.values import (
    ANY_TAG,
    NONE,
    Const,
    Data,
    Items,
    Named,
    Row,
    Scalar,
    Tagged,
    Tuple,
    Value,
    const,
    indirect,
    tainted,
    type_of,
)

_CONVERSIONS = {
    **dict.fromkeys(["int", "ord", "hash", "id"], "long"),
    **dict.fromkeys(["chr", "hex", "bin", "ascii"], "string"),
    "float": "double",
    "callable": "boolean",
    "bytearray": "binary",
}
_CLASSES: dict[str | None, type] = {
    **dict.fromkeys(operators.INTEGERS, int),
    **dict.fromkeys(operators.FLOATS, float),
    "boolean": bool,
    "string": str,
    "binary": bytes,
    "null": type(None),
}


@model(" ".join(_CONVERSIONS))
def _convert(m: Machine, call: Call) -> Value:
    if not call.args and call.name in ("int", "float"):
        return const(0 if call.name == "int" else 0.0)
    m.may_raise(*call.values)
    return Scalar(_CONVERSIONS[call.name], m.deps(*call.values))


@model("bool")
def _bool(m: Machine, call: Call) -> Value:
    return m.spread(call.get(0) or NONE, lambda each: operators.negated(m, operators.negated(m, each)))


@model("abs round pow")
def _number(m: Machine, call: Call) -> Value:
    if call.name == "round" and len(call.values) == 1:
        return _convert(m, call._replace(name="int"))
    return tainted(operators.binary(m, ast.Mult, call.args[0], Scalar("long")), m.deps(*call.values[1:]))


@model("divmod")
def _divmod(m: Machine, call: Call) -> Value:
    return Tuple(
        (operators.binary(m, ast.FloorDiv, Scalar("long", m.deps(call.args[1])), _number(m, Call(call.args[:1]))),) * 2
    )


@model("operator.add operator.sub operator.mul operator.truediv")
def _operator(m: Machine, call: Call) -> Value:
    op = {"add": ast.Add, "sub": ast.Sub, "mul": ast.Mult, "truediv": ast.Div}[call.name[9:]]
    return operators.binary(m, op, *call.args)


def _class_of(cell: Value) -> Any:
    kind = type(cell)
    if kind is Row:
        return cell.cls if isinstance(cell.cls, type) else dict if cell.kind == "dict" else None
    if kind is Tuple:
        return cell.cls or (None if cell.names else tuple)
    if kind is Data:
        is_record = cell.column.type == "struct" and cell.kind == "dict"
        return None if cell.column.nullable is not False else dict if is_record else _CLASSES.get(cell.column.type)
    return type(cell.value) if kind is Const else _CLASSES.get(type_of(cell))


@model("isinstance")
def _isinstance(m: Machine, call: Call) -> Value:
    wanted = [getattr(each, "target", None) for each in getattr(call.args[1], "items", [call.args[1]])]
    # An abstract class of the job's own could run its code to answer.
    plain = all(type(each) is type or each in (collections.abc.Mapping, collections.abc.Sequence) for each in wanted)

    def test(value: Value) -> Value:
        cell = m.open(value)
        found = _class_of(cell)
        if plain and found:
            return const(issubclass(found, tuple(wanted)))  # type: ignore[arg-type]
        if plain and type(cell) is Items and not {list, tuple, set, frozenset, collections.abc.Sequence} & set(wanted):
            return const(object in wanted)
        return Scalar("boolean", operators.test_deps(m, cell))

    return m.spread(call.args[0], test)


@model("type")
def _type(m: Machine, call: Call) -> Value:
    found = _class_of(m.open(call.args[0]))
    return m.world.lift(found) if found else m.unknown("a value's class", indirect(m.deps(*call.args)))


@model("\0nothing")
def _nothing(m: Machine, call: Call) -> Value:
    return NONE


@model("eval exec locals globals __import__ importlib.import_module")
def _dynamic(m: Machine, call: Call) -> Value:
    raise GiveUp(f"{call.name}() can reach any variable")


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
        return Tagged(tag.value if type(tag) is Const else ANY_TAG, call.get(1, "value"), indirect(m.deps(tag)))

    return m.spread(call.get(0, "tag"), tagged)


@model("apache_beam.io.gcp.pubsub.PubsubMessage")
def _message(m: Machine, call: Call) -> Value:
    return m.apply(
        Named("apache_beam.pvalue.Row"),
        Call((), {"data": call.get(0, "data") or NONE, "attributes": call.get(1, "attributes") or NONE}),
    )
