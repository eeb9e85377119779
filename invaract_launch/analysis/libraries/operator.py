"""The `operator` module."""

from __future__ import annotations

import ast

from invaract_launch.analysis.domain.values import Const, Named, Partial, Tuple, Value, type_of
from invaract_launch.analysis.interpreter import operators
from invaract_launch.analysis.interpreter.attributes import attribute
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.operators import subscript
from invaract_launch.analysis.libraries.registry import model

_OPERATORS: dict[str, type] = {
    "add": ast.Add, "sub": ast.Sub, "mul": ast.Mult, "truediv": ast.Div, "floordiv": ast.FloorDiv, "mod": ast.Mod,
    "eq": ast.Eq, "ne": ast.NotEq, "lt": ast.Lt, "le": ast.LtE, "gt": ast.Gt, "ge": ast.GtE,
}  # fmt: skip


@model("operator.itemgetter operator.attrgetter")
def _getter(m: Machine, call: Call) -> Value | None:
    return Partial(Named(f"{call.name}()"), (Tuple(call.args),)) if call.spread is None else None


@model("operator.itemgetter() operator.attrgetter()")
def _got(m: Machine, call: Call) -> Value | None:
    keys, holder = call.args
    if "item" in call.name:
        values = [subscript(m, holder, key) for key in keys.items]
    elif all(type(key) is Const and key.value.isidentifier() for key in keys.items):
        values = [attribute(m, holder, key.value) for key in keys.items]
    else:
        return None
    return values[0] if len(values) == 1 else Tuple(tuple(values))


@model("operator.methodcaller")
def _method_caller(m: Machine, call: Call) -> Value:
    return Partial(Named("operator.methodcaller()"), (Tuple(call.args),), tuple(call.kwargs.items()))


@model("operator.methodcaller()")
def _method_called(m: Machine, call: Call) -> Value | None:
    (name, *args), holder = call.args[0].items, call.args[1]
    if type(name) is not Const or type_of(m.open(holder)) not in ("string", "binary", "struct"):
        return None
    return m.apply(Named(f".{name.value}"), Call((holder, *args), call.kwargs))


@model(" ".join(f"operator.{each}" for each in _OPERATORS))
def _operator(m: Machine, call: Call) -> Value:
    op = _OPERATORS[call.name.removeprefix("operator.")]
    return (operators.compare if issubclass(op, ast.cmpop) else operators.binary)(m, op, *call.args)
