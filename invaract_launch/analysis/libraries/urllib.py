"""The `urllib.parse` module."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import Row, Scalar, Tuple, Value, incidental, many, type_of
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.libraries.registry import model


@model("urllib.parse.parse_qs urllib.parse.parse_qsl")
def _query(m: Machine, call: Call) -> Value:
    deps = m.deps(*call.values)
    part = Scalar("binary" if type_of(call.get(0, "qs")) == "binary" else "string", deps)
    m.may_raise(*call.values)
    if call.name.endswith("qsl"):
        return m.new(many(Tuple((part, part)), incidental(deps)))
    values = m.freeze(m.new(many(part, incidental(deps), sure=True)))
    return m.new(Row({}, rest=values, keys=part, gap=m.gap("the keys of a query string")))
