"""The `dataclasses` module, and the functions of attrs that mirror it."""

from __future__ import annotations

import dataclasses
from typing import Any

from invaract_launch.analysis.domain.aliases import unshared
from invaract_launch.analysis.domain.traversal import remapped
from invaract_launch.analysis.domain.values import Named, Row, Tuple, Value, const
from invaract_launch.analysis.interpreter.attributes import attribute
from invaract_launch.analysis.interpreter.machine import Call, Machine, serials
from invaract_launch.analysis.libraries.registry import model
from invaract_launch.analysis.loading.live import class_attribute

_ATTRS = ("attr", "attrs", "attr._funcs", "attr._make", "attr._next_gen")


@model("dataclasses.fields")
def _fields(m: Machine, call: Call) -> Value | None:
    cell = m.open(call.args[0])
    cls = cell.target if type(cell) is Named else getattr(cell, "cls", None)
    if not (isinstance(cls, type) and dataclasses.is_dataclass(cls)):
        return None
    fields = ((const(each.name), m.world.lift(each.type)) for each in dataclasses.fields(cls))
    return Tuple(tuple(Tuple(each, ("name", "type"), "dataclasses.Field()") for each in fields))


def _field_names(cls: Any) -> list[str]:
    """Of a dataclass, or of an attrs class."""
    if not isinstance(cls, type):
        return []
    return [
        *class_attribute(cls, "__dataclass_fields__", ()),
        *(each.name for each in class_attribute(cls, "__attrs_attrs__", ())),
    ]


@model(" ".join(f"{module}.{verb}" for module in ("dataclasses", *_ATTRS) for verb in ("asdict", "astuple")))
def _unpacked_object(m: Machine, call: Call) -> Value | None:
    def plain(value: Value) -> Value:
        value = remapped(value, plain)
        if type(value) is not Row or not (names := _field_names(value.cls)):
            return value
        fields: Any = {name: slot for name in names if (slot := value.fields.get(name))}
        if call.name.endswith("astuple"):
            return Tuple(tuple(slot.value for slot in fields.values()), deps=value.deps)
        return value._replace(kind="dict", cls=None, fields=fields)

    if len(call.values) > 1 and call.name != "dataclasses.asdict":
        return None
    return m.place(unshared(plain(m.freeze(call.values[0])), serials))


@model(" ".join(f"{module}.evolve" for module in _ATTRS))
def _evolve(m: Machine, call: Call) -> Value | None:
    cls = getattr(m.open(call.get(0)), "cls", None)
    fields = class_attribute(cls, "__attrs_attrs__", ()) if isinstance(cls, type) else ()
    if not fields or "**" in call.kwargs:
        return None
    kept = {each.alias: attribute(m, call.args[0], each.name) for each in fields if each.init}
    return m.apply(m.world.lift(cls), Call((), {**kept, **call.kwargs}))
