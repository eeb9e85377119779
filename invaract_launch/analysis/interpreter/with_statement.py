"""The `with` statement."""

from __future__ import annotations

from typing import Any

from invaract_launch.analysis.budget import GiveUp
from invaract_launch.analysis.domain.values import EXCEPTION, NO_DEPS, AnyValue, Opaque, Row
from invaract_launch.analysis.interpreter import operators
from invaract_launch.analysis.interpreter.assignments import assign
from invaract_launch.analysis.interpreter.attributes import attribute
from invaract_launch.analysis.interpreter.blocks import attempted, execute
from invaract_launch.analysis.interpreter.expressions import evaluate
from invaract_launch.analysis.interpreter.machine import Exit, Machine


def enter(m: Machine, node: Any, first: int = 0) -> None:
    if first == len(node.items):
        return execute(m, node.body)
    item = node.items[first]
    manager: AnyValue = evaluate(m, item.context_expr)
    entered = manager
    cell = m.open(manager)
    is_own = type(cell) is Row and isinstance(cell.cls, type)
    if is_own:
        entered = m.call(attribute(m, manager, "__enter__"))
    if item.optional_vars:
        assign(m, item.optional_vars, entered)
    if is_own:
        # Leaving first is enough to see its effects, and whether it swallows errors.
        entering, m.state = m.state, m.state.fork()
        error = m.unknown(EXCEPTION, NO_DEPS)
        swallows = operators.truth(m, m.call(attribute(m, manager, "__exit__"), error, error, error)) is not False
        if swallows or any(m.state.heap[at] != each for at, each in entering.heap.items() if at != manager.address):
            raise GiveUp("a context manager that swallows errors or changes other objects is not read")
        m.state = entering
    if type(cell) is Opaque and (cell.unread or cell.name.startswith("contextlib.suppress")):
        ends, failures = attempted(m, lambda: enter(m, node, first + 1), {})
        m.resume([*ends, *(Exit(each.state) for each in failures)], weak=cell.unread)
        return None
    return enter(m, node, first + 1)
