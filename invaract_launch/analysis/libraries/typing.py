"""The `typing` module."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import NO_DEPS, Row, Slot, Value
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.libraries.registry import model


@model("typing.get_type_hints")
def _hints(m: Machine, call: Call) -> Value | None:
    cls = getattr(call.args[0], "target", None)
    if not isinstance(cls, type):
        return None
    hints = {name: hint for base in cls.__mro__[::-1] for name, hint in vars(base).get("__annotations__", {}).items()}
    unknown = m.freeze(m.unknown("a type hint", NO_DEPS))
    return m.new(
        Row({name: Slot(m.world.lift(hint) if type(hint) is type else unknown) for name, hint in hints.items()})
    )


@model("typing.cast")
def _cast(m: Machine, call: Call) -> Value:
    return call.args[1]  # type: ignore[no-any-return]
