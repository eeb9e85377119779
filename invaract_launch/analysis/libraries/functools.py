"""The `functools` module."""

from __future__ import annotations

import functools

from invaract_launch.analysis.domain.joins import join
from invaract_launch.analysis.domain.values import (
    NONE,
    TRUE,
    Named,
    Partial,
    Value,
    indirect,
    is_cell,
    listed,
    may_be_none,
)
from invaract_launch.analysis.interpreter import operators
from invaract_launch.analysis.interpreter.facts import as_filled, as_none
from invaract_launch.analysis.interpreter.loops import for_each
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.sequences import any_item, blurred, items_of
from invaract_launch.analysis.libraries.builtins.scalars import is_instance
from invaract_launch.analysis.libraries.registry import model


@model("functools.reduce")
def _reduce(m: Machine, call: Call) -> Value:
    items = items_of(m, call.args[1])
    box = m.new(listed([call.get(2) or any_item(m, items) or NONE]))

    def step(item: Value) -> None:
        value = m.call(call.args[0], m.place(m.open(box).items[0]), item)
        m.state.heap[box.address] = m.open(box)._replace(items=(value,))

    for_each(m, m.new(items if call.get(2) else blurred(m, items)), step)
    return m.place(join(m.freeze(m.open(box).items[0]), None if call.get(2) else any_item(m, items)))


@model("functools.partial")
def _partial(m: Machine, call: Call) -> Value | None:
    return None if call.spread else Partial(call.args[0], call.args[1:], tuple(call.kwargs.items()))


@model("functools.wraps")
def _wraps(m: Machine, call: Call) -> Value:
    return Named("\0identity")


@model("functools.singledispatch() functools.singledispatchmethod()")
def _dispatch(m: Machine, call: Call) -> Value | None:
    """As a chain of `isinstance` tests, the narrowest class first."""
    dispatcher, *args = call.args
    registry, at = vars(dispatcher.target)["registry"], int("method" in call.name)
    classes = sorted(registry, key=lambda each: (type(each) is not type, -len(each.__mro__)))
    classes.sort(key=lambda each: each is object)

    def tried(value: Value, left: list[type]) -> Value:
        def run() -> Value:
            return m.apply(m.world.lift(registry[left[0]]), Call((*args[:at], value, *args[at + 1 :]), call.kwargs))

        test = TRUE if left[0] is object else is_instance(m, Call((value, m.world.lift(left[0]))))
        known = operators.truth(m, test)  # type: ignore[arg-type]
        if known is None:
            return m.paths([run, lambda: tried(value, left[1:])], operators.test_deps(m, test))  # type: ignore[arg-type]
        return run() if known else tried(value, left[1:])

    def each_case(value: Value) -> Value:
        if not may_be_none(value) or is_cell(value):
            return tried(value, classes)
        cases = (as_filled(value), as_none(value))
        return m.paths([functools.partial(tried, each, classes) for each in cases], indirect(m.deps(value)))

    return m.split(args[at], each_case) if len(args) > at else None
