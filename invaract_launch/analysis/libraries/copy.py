"""The `copy` module, and the `copy` method of a dict or a list."""

from __future__ import annotations

from invaract_launch.analysis.domain.aliases import unshared
from invaract_launch.analysis.domain.values import Data, Value, as_row, type_of
from invaract_launch.analysis.interpreter.machine import Call, Machine, serials
from invaract_launch.analysis.interpreter.sequences import items_of
from invaract_launch.analysis.libraries.registry import model


@model("dict.copy list.copy copy.copy")
def _copy(m: Machine, call: Call) -> Value:
    def copy(value: Value) -> Value:
        cell = m.open(value)
        if type(cell) is Data and type_of(cell) in ("struct", "map", None):
            return m.new(as_row(cell))
        return m.new(items_of(m, value)) if type_of(cell) == "array" else m.new(cell) if cell is not value else value

    return m.split(call.args[0], copy)


@model("copy.deepcopy")
def _deep_copy(m: Machine, call: Call) -> Value:
    return m.place(unshared(m.freeze(call.args[0]), serials))
