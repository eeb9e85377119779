"""One path's variables, heap and conditions, and how the conditions of several paths relate."""

from __future__ import annotations

import operator
import threading
from typing import Any

from invaract_launch.analysis.budget import spend
from invaract_launch.analysis.domain.terms import NOTHING, Assumed, Assumption
from invaract_launch.analysis.domain.traversal import LEAVES, children
from invaract_launch.analysis.domain.values import NO_DEPS, AnyValue, Closure, Deps, Ref, Value, incidental
from invaract_launch.records import NamedTuple


class _Serials(threading.local):
    """Numbers objects and tests. Each step has its own range, so that a repeated walk numbers them alike."""

    last = 0

    def restart(self, step: int) -> None:
        self.last = (step + 1) << 24

    def __iter__(self) -> _Serials:
        return self

    def __next__(self) -> int:
        self.last += 1
        return self.last


serials = _Serials()


class DeadEnd(Exception):
    """No execution gets past this point."""


class State:
    """A variable may hold a frozen cell, which is given an address when it is next loaded."""

    __slots__ = ("assumed", "conditions", "heap", "variables")

    def __init__(
        self,
        variables: dict[Any, Value],
        heap: dict[int, Value],
        conditions: tuple[Any, ...],
        assumed: Assumed = NOTHING,
    ) -> None:
        self.variables, self.heap = variables, heap
        self.conditions = conditions  # which tests it has been through, for lineage
        self.assumed = assumed  # what they have found

    def add(self, assumption: Assumption) -> None:
        """For an assumption about a new term, which no route can contradict."""
        self.assumed = frozenset([route | {assumption} for route in self.assumed])

    @property
    def control(self) -> Deps:
        """What decides that this path is taken."""
        return NO_DEPS.union(*[each[2] for each in self.conditions])

    def fork(self, *condition: Any) -> State:
        """A copy; with a condition (test, outcome, deps), one on which that test had that outcome."""
        spend((len(self.variables) + len(self.heap)) // 256)
        conditions = (*self.conditions, condition) if condition else self.conditions
        return State(dict(self.variables), dict(self.heap), conditions, self.assumed)

    def collect(self, before: State, since: int, parents: dict[int, tuple[int, Any]]) -> None:
        """Drops the objects made `since` a serial that nothing stored since the state `before` refers to."""
        dead = {address for address in self.heap.keys() - before.heap.keys() if address > since}
        if not dead:
            return
        spend((len(self.variables) + len(self.heap)) // 32)
        pending = [each for key, each in self.variables.items() if each is not before.variables.get(key)]
        pending += [each for at, each in self.heap.items() if each is not before.heap.get(at) and at not in dead]
        while pending and dead:
            value = pending.pop()
            if type(value) is Ref:
                if value.address in dead:
                    dead.remove(value.address)
                    pending += self.heap[value.address], Ref(parents.get(value.address, (0,))[0])
            elif type(value) is Closure:
                pending += [*(each for _, each in value.defaults), value.scope.receiver]
            elif type(value) not in LEAVES:
                pending += children(value)
        for address in dead:
            del self.heap[address]

    def is_same(self, other: State) -> bool:
        """Whether it holds the very same values; equal ones may stand for different data."""
        spend((len(self.variables) + len(self.heap)) // 64)
        return all(
            len(mine) == len(theirs) and all(map(operator.is_, mine.values(), map(theirs.get, mine)))
            for mine, theirs in ((self.variables, other.variables), (self.heap, other.heap))
        )


class Exit(NamedTuple):
    state: State
    value: AnyValue = None  # a statement gives none


# What errors' messages may repeat, by their class and the package, if any, that has its own subclass for them.
Quotes = dict[tuple[type, str], Deps]


class Attempt:
    """The states from which an exception can leave a `try` body."""

    def __init__(self, state: State, catches: bool, quotes: Quotes) -> None:
        self.quotes = quotes
        self.conditions, self.assumed = state.conditions, state.assumed
        self.catches = catches  # the job's own code does, as opposed to a dead-letter wrapper around it
        self.raised: list[Exit] = []
        self.failed: list[State] = []
        self.deps = NO_DEPS


def shared_conditions(left: Exit, right: Exit) -> int:
    pairs = enumerate(zip(left.state.conditions, right.state.conditions))
    return next((i for i, (x, y) in pairs if x is not y), min(len(left.state.conditions), len(right.state.conditions)))


def joined_conditions(a: State, b: State, shared: int, control: Deps) -> tuple[Any, ...]:
    """Unless the two are the sides of one test, a third path parted from them, and the tests for it still count."""
    unmet = NO_DEPS.union(*[each[2] for side in (a, b) for each in side.conditions[shared + 1 :]])
    if not unmet and len({each[0] for side in (a, b) for each in side.conditions[shared : shared + 1]}) < 2:
        return a.conditions[:shared]
    return (*a.conditions[:shared], (next(serials), 0, unmet | incidental(control)))


def closeness(left: Exit, right: Exit) -> tuple[int, bool]:
    shared = shared_conditions(left, right)
    parting = [each[0] for side in (left, right) for each in side.state.conditions[shared : shared + 1]]
    return shared, len(parting) == 2 and parting[0] == parting[1]


def deciding(paths: list[tuple[tuple[Any, ...], int]]) -> Deps:
    """What the tests depend on, of those under which paths with different labels part."""
    if len({label for _, label in paths}) < 2:
        return NO_DEPS
    below: dict[Any, list[tuple[tuple[Any, ...], int]]] = {}
    for conditions, label in paths:
        if conditions:
            below.setdefault(conditions[0], []).append((conditions[1:], label))
    return NO_DEPS.union(*(condition[2] | deciding(rest) for condition, rest in below.items()))
