"""Raising and catching errors, and what their messages repeat."""

from __future__ import annotations

import ast
from typing import Any

from invaract_launch.analysis.domain.marks import SILENT
from invaract_launch.analysis.domain.states import Quotes
from invaract_launch.analysis.domain.values import (
    EXCEPTION,
    Deps,
    Named,
    Opaque,
    incidental,
)
from invaract_launch.analysis.interpreter import scopes
from invaract_launch.analysis.interpreter.blocks import attempted, continued, ends_of, execute, paths_through
from invaract_launch.analysis.interpreter.expressions import branch, evaluate
from invaract_launch.analysis.interpreter.machine import Exit, Machine, serials
from invaract_launch.plan import NOT_JSON

_ANY_ERROR = (BaseException, "")  # one whose class is not known, so that any handler may catch it


def try_statement(m: Machine, node: Any) -> list[Exit]:
    if not node.finalbody:
        return _handled(m, node)
    scope = m.frame.scope
    pending = [(exits, len(exits)) for exits in (scope.returns, scope.breaks, scope.continues)]
    ends, failures = attempted(
        m, lambda: m.resume(_handled(m, node)), m.frame.attempts[-1].quotes if m.frame.attempts else {}, False
    )
    leaving = [exits[count:] for exits, count in pending]
    for exits, count in pending:
        del exits[count:]
    for (exits, _), left in zip(pending, leaving):
        for m.state, value in left:
            exits += [Exit(each.state, value) for each in ends_of(m, lambda: execute(m, node.finalbody))]
    if failures:
        for m.state, _ in continued(m, [Exit(each.state) for each in failures], node.finalbody):  # noqa: B020
            m.throw()
    m.resume(ends)
    return paths_through(m, node.finalbody)


def _handled(m: Machine, node: Any) -> list[Exit]:
    """A `try` statement up to its `finally`."""
    quotes: Quotes = {}
    known = set(m.seen.faults)
    ends, failures = attempted(m, lambda: execute(m, node.body), quotes, bool(node.handlers))
    faults = {key: each for key, each in m.seen.faults.items() if each and each.kind == NOT_JSON and key not in known}
    ends = continued(m, ends, node.orelse)
    if failures:
        deps = frozenset().union(*(each[2] for failure in failures for each in failure.state.conditions[-1:]))
        quoted = m.deps(*(each.value for each in failures if each.value))
        start, test = m.merge([Exit(each.state) for each in failures]).state, next(serials)
        chosen_by = frozenset(each for each in deps if each.incidental)
        for index, handler in enumerate(node.handlers):
            m.state, m.frame.node = start.fork(test, index, chosen_by), handler
            outer, m.frame.handling = (
                m.frame.handling,
                {key: each for key, each in quotes.items() if _catches(m, handler, *key)},
            )
            quotes = {key: each for key, each in quotes.items() if key not in m.frame.handling or key == _ANY_ERROR}
            for key in m.frame.handling.keys() & {(UnicodeEncodeError, ""), (UnicodeDecodeError, "")}:
                kept = (each._replace(computed=True) for each in m.frame.handling[key] if each.direct)
                m.frame.handling[key] = incidental(frozenset(kept))  # for `in_full`
            if handler.name:
                scopes.store(m, handler.name, m.unknown(EXCEPTION, deps.union(quoted, *m.frame.handling.values())))
            takes_over, tags = faults and _catches(m, handler, TypeError, ""), m.seen.tags_made
            try:
                handled = ends_of(m, lambda handler=handler: execute(m, handler.body))  # type: ignore[misc]
            finally:
                m.frame.handling = outer
            ends += handled
            m.seen.guesses |= _falls_back(handler)
            if (
                takes_over and m.seen.tags_made == tags and type(handler.body[-1]) is not ast.Raise
            ):  # it may be a fallback
                m.seen.faults.update({key: each._replace(proved=False) for key, each in faults.items()})
    m.pass_on(quotes)
    return m.by_flag(ends)


def _falls_back(handler: Any) -> bool:
    """Whether it leaves a value as it was, as code does that tries one type after another."""
    first = handler.body[0]
    return type(first) in (ast.Pass, ast.Continue, ast.Try) or type(getattr(first, "value", None)) is ast.Name


def _catches(m: Machine, handler: Any, error: type, package: str) -> bool:
    caught = evaluate(m, handler.type) if handler.type else None
    return (error, package) == _ANY_ERROR or any(
        type(each) is not Named
        or each.name.partition(".")[0] == package
        or (isinstance(each.target, type) and each.target in error.__mro__)
        for each in getattr(caught, "items", [caught])
    )


def raise_statement(m: Machine, node: Any) -> None:
    exception = m.freeze(evaluate(m, node.exc)) if node.exc else None
    if exception is None or (type(exception) is Opaque and exception.gap.reason == EXCEPTION):
        m.pass_on(m.frame.handling)
    elif m.frame.attempts:
        maker: Any = getattr(node.exc, "func", None)
        said = m.deps(exception) | ({SILENT} if type(exception) is Named or (maker and not node.exc.args) else set())
        is_named = type(getattr(maker, "value", maker)) is ast.Name
        error = getattr(evaluate(m, maker), "target", None) if is_named else None
        m.pass_on({(error, "") if isinstance(error, type) else _ANY_ERROR: said})
    raise m.throw(exception)


def assert_statement(m: Machine, node: Any) -> None:
    def said() -> Deps:
        return m.deps(evaluate(m, node.msg)) if node.msg else frozenset([SILENT])

    holds, fails = branch(m, node.test)
    for m.state, _ in fails:
        m.frame.node = node
        ends_of(m, lambda: m.pass_on({(AssertionError, ""): said()}))
        m.throw()
    m.resume(holds)
