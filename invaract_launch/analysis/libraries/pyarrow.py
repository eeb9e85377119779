"""Arrow's types, which a job tests to convert each column as its schema says."""

from __future__ import annotations

import sys

from invaract_launch.analysis.domain.values import Const, Value, const
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.libraries.registry import model
from invaract_launch.analysis.loading.live import ARROW_TYPE

_MAKERS = "int8 int16 int32 int64 float32 float64 bool_ string utf8 large_string binary date32 timestamp decimal128"
_TESTS = (
    "integer signed_integer int32 int64 floating float32 float64 boolean string large_string binary date date32 time "
    "timestamp temporal decimal list struct map nested"
)


@model(" ".join(f"pyarrow.{module}{name}" for module in ("", "lib.") for name in _MAKERS.split()))
def _type(m: Machine, call: Call) -> Value | None:
    if "pyarrow" not in sys.modules or any(type(each) is not Const or each.deps for each in call.values):
        return None
    make = getattr(sys.modules["pyarrow"], call.name.rpartition(".")[2])
    return Const(ARROW_TYPE, make(*(each.value for each in call.args), **{k: v.value for k, v in call.kwargs.items()}))


@model(" ".join(f"pyarrow.types.is_{name}" for name in _TESTS.split()))
def _is_a(m: Machine, call: Call) -> Value | None:
    kind = call.values[0]
    if type(kind) is not Const or kind.type != ARROW_TYPE:
        return None
    return const(getattr(sys.modules["pyarrow.types"], call.name.rpartition(".")[2])(kind.value), kind.deps)
