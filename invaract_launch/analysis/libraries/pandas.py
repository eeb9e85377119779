"""The functions of pandas that a job calls on one value."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import Data, Scalar, Value, alternatives, const, may_be_none, type_of
from invaract_launch.analysis.interpreter.attributes import typed
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.libraries.registry import model

_MISSING_TESTS = ("isna", "isnull", "notna", "notnull")


@model("pandas.to_datetime pandas.core.tools.datetimes.to_datetime")
def _to_datetime(m: Machine, call: Call) -> Value | None:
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
def _is_missing(m: Machine, call: Call) -> Value | None:
    """Of one value, not of a series."""
    cells = [m.open(each) for each in alternatives(call.get(0, "obj"))]
    if not all(type_of(each) != "array" if type(each) is Data else type_of(each) for each in cells):
        return None
    if all(type_of(each) == "null" for each in cells):
        return const(".is" in call.name, m.deps(*cells))
    return Scalar("boolean", m.deps(*call.values))
