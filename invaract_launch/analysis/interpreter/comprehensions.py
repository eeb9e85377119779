"""Comprehensions and generator expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, Optional

from invaract_launch.analysis.budget import GiveUp
from invaract_launch.analysis.domain.values import Row, Value, listed
from invaract_launch.analysis.interpreter import records
from invaract_launch.analysis.interpreter.assignments import assign
from invaract_launch.analysis.interpreter.generators import deferred, note_yield
from invaract_launch.analysis.interpreter.loops import for_each
from invaract_launch.analysis.interpreter.machine import Machine
from invaract_launch.analysis.interpreter.scopes import Scope
from invaract_launch.analysis.interpreter.sequences import append

OnEither = Callable[[Machine, Any, Callable[[], Optional[Value]], Callable[[], Optional[Value]]], Value]
_KINDS: dict[type, str] = {ast.ListComp: "list", ast.SetComp: "set", ast.GeneratorExp: "iterator"}


def comprehension(m: Machine, node: Any, on_either: OnEither) -> Value:
    outermost = m.evaluate(node.generators[0].iter)
    if type(node) is not ast.GeneratorExp or m.is_drained(node):
        return _built(m, node, outermost, on_either)
    return deferred(m, lambda: _built(m, node, outermost, on_either, is_lazy=True), outermost)


def _built(m: Machine, node: Any, outermost: Value, on_either: OnEither, is_lazy: bool = False) -> Value:
    is_dict = type(node) is ast.DictComp
    result = m.new(Row({}, site=m.site) if is_dict else listed((), _KINDS[type(node)]))

    def produce() -> None:
        m.frame.node = node
        if is_dict:
            records.put(m, result, m.evaluate(node.key), m.evaluate(node.value))
            return
        item = m.evaluate(node.elt)
        append(m, result, item)
        if is_lazy:
            note_yield(m, item)
            m.hand_over(m.freeze(item), result)

    def level(depth: int, iterable: Value) -> None:
        clause = node.generators[depth]
        if clause.is_async:
            raise GiveUp("an async comprehension is syntax that is not read")

        def passing(tests: list[Any]) -> None:
            if tests:
                on_either(m, tests[0], lambda: passing(tests[1:]), lambda: None)
            elif depth + 1 < len(node.generators):
                level(depth + 1, m.evaluate(node.generators[depth + 1].iter))
            else:
                produce()

        def body(item: Value) -> None:
            assign(m, clause.target, item)
            passing(clause.ifs)

        for_each(m, iterable, body)

    outer = m.frame.scope
    m.frame.scope = Scope(outer.function, outer.file, outer)
    m.frame.scope.is_comprehension, m.frame.scope.receiver = True, outer.receiver
    inner = m.frame.scope
    try:
        level(0, outermost)
    finally:
        m.frame.scope = outer
    if not inner.has_closure or m.frame.looping:
        inner.close(m.state)
    return result
