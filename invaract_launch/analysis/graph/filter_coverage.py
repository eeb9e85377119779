"""Which tests the rows pass on each route. A test drops nothing if the rows that it parts are merged again."""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import FunctionType
from typing import Any

from invaract_launch.analysis.domain.feasibility import can_all_hold
from invaract_launch.analysis.domain.values import NO_DEPS, Deps, is_constant_type
from invaract_launch.analysis.graph.flows import Flow
from invaract_launch.analysis.loading.live import MISSING, World
from invaract_launch.analysis.loading.source import NoSource
from invaract_launch.plan import Port
from invaract_launch.records import NamedTuple

# What a filter tests, and the outcome that keeps a row; or BY_TERMS, and what is known of the rows that it drops.
Predicate = tuple[Any, Any]
BY_TERMS = "by terms"
MAX_ROUTES = 256
_OPPOSITES: dict[type, type] = {
    ast.NotEq: ast.Eq,
    ast.IsNot: ast.Is,
    ast.NotIn: ast.In,
    ast.GtE: ast.Lt,
    ast.LtE: ast.Gt,
}


class Turn(NamedTuple):
    fork: Any  # a step's index, or a collection and what is tested of it
    ways: frozenset[Any]  # the step's output tags, or the test's outcomes
    tested: Deps


Route = frozenset[Turn]


class Routes:
    """`tested_by` gives what decides whether a step emits under any of several tags."""

    def __init__(self, tested_by: Callable[[int, frozenset[Any]], Deps]) -> None:
        self.tested_by = tested_by
        self.entering: list[set[Route]] = []
        self.filters: dict[int, Predicate] = {}

    def enter(self, feeds: list[tuple[Port, Flow]], predicate: Predicate | None) -> Deps:
        """Notes the next step, and gives the tested columns that no longer drop a row once its inputs meet."""
        routes = {route for port, flow in feeds for route in self._leaving(port, flow)}
        lost = NO_DEPS
        while len(feeds) > 1 and (meeting := _meeting(routes)):
            rest, turns = meeting
            fork, ways = turns[0].fork, frozenset().union(*(each.ways for each in turns))
            tested = self.tested_by(fork, ways) if type(fork) is int else NO_DEPS
            if fork == BY_TERMS and can_all_hold(ways):  # some row is dropped by them all
                tested = _tested(turns)
            merged = rest | {Turn(fork, ways, tested)} if tested else rest
            routes = routes - {rest | {each} for each in turns} | {merged}
            lost |= _tested(turns) - _tested(merged)
        if predicate and predicate[0] == BY_TERMS:  # a term is the same in every step, so it needs no port
            self.filters[len(self.entering)] = predicate
        elif predicate:
            self.filters[len(self.entering)] = (feeds[0][0], predicate[0]), predicate[1]
        self.entering.append(routes if 0 < len(routes) <= MAX_ROUTES else {frozenset()})
        return lost

    def _leaving(self, port: Port, flow: Flow) -> set[Route]:
        routes = self.entering[port[0]]
        if not flow.tested:
            return routes
        fork, way = self.filters.get(port[0], port)
        return {route | {Turn(fork, frozenset([way]), flow.tested)} for route in routes}


def _tested(turns: Any) -> Deps:
    return NO_DEPS.union(*(each.tested for each in turns))


def _meeting(routes: set[Route]) -> tuple[Route, list[Turn]] | None:
    """Routes that differ only in the way that they take at one fork: what they share, and those turns."""
    shared = frozenset.intersection(*routes)
    found: dict[tuple[Route, Any], list[Turn]] = {}
    for route in routes:
        for turn in route - shared:
            found.setdefault((route - {turn}, turn.fork), []).append(turn)
    parted = ((rest, turns) for (rest, _), turns in found.items() if len({each.ways for each in turns}) > 1)
    return max(parted, key=lambda each: len(each[0]), default=None)


def predicate_of(world: World, function: Any, depth: int = 0) -> Predicate:
    """A filter's test, spelt alike for two filters of which one plainly negates the other.

    It stands in where the test has no term, as when it calls a library.
    """
    try:
        node: Any = world.sources.definition(function) if type(function) is FunctionType and depth < 4 else None
    except NoSource:
        node = None
    test = node and _returned(node)
    if not test or len(node.args.args) != 1:
        return id(function), True
    row, keeps = node.args.args[0].arg, True
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))

    def named(name: str) -> Any:
        return cells[name].cell_contents if name in cells else function.__globals__.get(name, MISSING)

    def spelt(part: Any) -> Any:
        if type(part) is ast.Name and part.id != row:
            value = named(part.id)
            return [part.id] if value is MISSING else value if is_constant_type(value) else [id(value)]
        if isinstance(part, ast.AST):
            return [type(part), *(spelt(each) for name, each in ast.iter_fields(part) if name != "id")]
        return list(map(spelt, part)) if type(part) is list else part

    while type(test) is ast.UnaryOp and type(test.op) is ast.Not:
        test, keeps = test.operand, not keeps
    if type(test) is ast.Compare and len(test.ops) == 1 and type(test.ops[0]) in _OPPOSITES:
        test, keeps = ast.Compare(test.left, [_OPPOSITES[type(test.ops[0])]()], test.comparators), not keeps
    is_passed_on = type(test) is ast.Call and [getattr(each, "id", "") for each in test.args + test.keywords] == [row]
    if is_passed_on and type(test.func) is ast.Name and type(helper := named(test.func.id)) is FunctionType:
        inner, holds = predicate_of(world, helper, depth + 1)
        return inner, holds == keeps
    return repr(spelt(test)), keeps


def _returned(function: Any) -> Any:
    """The one expression that a function consists of, if it does."""
    if type(function) is ast.Lambda:
        return function.body
    body = function.body[ast.get_docstring(function) is not None :]
    return body[0].value if len(body) == 1 and type(body[0]) is ast.Return else None
