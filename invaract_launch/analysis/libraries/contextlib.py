"""The `contextlib` module."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import NONE, Items, Opaque, Value
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.libraries.registry import model


@model("contextlib.closing contextlib.nullcontext")
def _closing(m: Machine, call: Call) -> Value | None:
    value = call.get(0) or NONE
    return value if value == NONE or type(m.open(value)) in (Opaque, Items) else None
