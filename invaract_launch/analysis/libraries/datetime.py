"""Methods of dates and times, which are looked up as a string's are."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import Const, Scalar, Tuple, Value, tainted
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.strings import time_format
from invaract_launch.analysis.libraries.registry import model


@model("str.strftime")
def _time_format(m: Machine, call: Call) -> Value | None:
    template = call.get(1, "format")
    if type(template) is not Const or template.type != "string":
        return None
    m.may_raise(call.args[0])
    return tainted(time_format(m, call.args[0], template.value), template.deps)


@model("str.isocalendar")
def _week(m: Machine, call: Call) -> Value:
    return Tuple((Scalar("long", m.deps(call.args[0])),) * 3, ("year", "week", "weekday"))
