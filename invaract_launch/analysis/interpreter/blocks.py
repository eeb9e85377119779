"""Runs a block of statements along each of its paths, and finds the states in which it ends or raises."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from invaract_launch.analysis.budget import GiveUp, spend
from invaract_launch.analysis.domain.states import Quotes
from invaract_launch.analysis.domain.terms import UNREAD, Assumption, Term
from invaract_launch.analysis.interpreter import replays
from invaract_launch.analysis.interpreter.machine import Attempt, DeadEnd, Exit, Machine, State, serials

MAX_OPEN_PATHS = 4
_SIMPLE = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Return)


def execute(m: Machine, statements: list[Any]) -> None:
    m.resume(paths_through(m, statements))


def paths_through(m: Machine, statements: list[Any]) -> list[Exit]:
    """The states in which a block ends. After an `if` that some paths leave early, the others are kept apart."""
    paths, scope = [Exit(m.state)], m.frame.scope
    for node in statements:
        handler = m.semantics.statements.get(type(node).__name__)
        m.frame.node, entering, paths = node, paths, []
        if handler is None:
            raise GiveUp(f"{type(node).__name__} is syntax that is not read")
        for path in entering:
            m.state, m.frame.node = path.state, node
            spend()
            before, since = m.state.fork(), serials.last
            scope.replay = m.frame.looping if type(node) in _SIMPLE else None
            ends = _paths(m, handler, node)
            if hasattr(scope.replay, "choices"):
                ends = replays.all_paths(m, node, before, ends, partial(_paths, m, handler, node))
            scope.replay = None
            for each in ends:  # or every later write and join would pay for the statement's temporaries
                each.state.collect(before, since, m.parents)
            paths += ends
        if not paths:
            break
        if len(paths) > MAX_OPEN_PATHS:
            paths = m.by_flag(paths)
    return paths


def _paths(m: Machine, handler: Callable[[Machine, Any], Any], node: Any) -> list[Exit]:
    """A handler gives a list if its statement can end in several states."""
    try:
        ends = handler(m, node)
    except DeadEnd:
        return []
    return ends if type(ends) is list else [Exit(m.state)]


def ends_of(m: Machine, run: Callable[[], object]) -> list[Exit]:
    """The state that a run ends in, if it ends."""
    try:
        run()
    except DeadEnd:
        return []
    return [Exit(m.state)]


def continued(m: Machine, exits: list[Exit], block: list[Any]) -> list[Exit]:
    """The state that a block ends in, when it follows on from any of the exits."""
    if not exits:
        return []
    m.resume(exits)
    return ends_of(m, lambda: execute(m, block))


def attempted(
    m: Machine, run: Callable[[], object], quotes: Quotes, catches: bool = True
) -> tuple[list[Exit], list[Exit]]:
    """The state that a run ends in, and the states from which it can raise, each with its exception."""
    attempt, test = Attempt(m.state, catches, quotes), next(serials)
    m.frame.attempts.append(attempt)
    try:
        ends = ends_of(m, run)
    finally:
        m.frame.attempts.pop()
    failures = [
        Exit(State(each.variables, each.heap, (*attempt.conditions, (test, index, attempt.deps)), attempt.assumed))
        for index, each in enumerate(attempt.failed)
    ]
    if not any(quotes.values()):  # only a conversion of the data is shown to fail on some of it
        for failure in failures:
            failure.state.add(Assumption(Term(UNREAD, (test,))))
    failures += [Exit(each.state.fork(), each.value) for each in attempt.raised]
    if m.frame.looping:  # or each round would add the variables of the calls that failed
        for state, _ in failures:
            state.variables = {key: each for key, each in state.variables.items() if key[0] < test}
    return ends, failures
