"""The `importlib` module."""

from __future__ import annotations

import sys

from invaract_launch.analysis.domain.values import Const, Named, Value
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.libraries.registry import model


@model("importlib.import_module")
def _import(m: Machine, call: Call) -> Value | None:
    name = call.args[0]
    if type(name) is not Const or len(call.values) > 1:
        return None
    return m.world.lift(sys.modules[name.value]) if sys.modules.get(name.value) else Named(name.value)
