"""The `sys` module."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import EXCEPTION, Tuple, Value
from invaract_launch.analysis.interpreter.attributes import class_of_unknown
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.libraries.registry import model


@model("sys.exc_info sys.exception")
def _handled_error(m: Machine, call: Call) -> Value:
    error = m.unknown(EXCEPTION, m.state.control.union(*m.frame.handling.values()))
    kind = class_of_unknown(m, error)
    return Tuple((kind, error, kind)) if call.name == "sys.exc_info" else error
