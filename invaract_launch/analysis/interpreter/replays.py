"""Keeps apart the paths on which a call flags what it lacks, as in `{"total": parse(text, errors)}`.

An expression has one state at a time. So its statement is run once for each way in which such calls can succeed and
fail. That is about once for each call, because one whose flag is already set has nothing to keep apart.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from invaract_launch.analysis import budget
from invaract_launch.analysis.domain.flags import differences, is_flagged
from invaract_launch.analysis.domain.states import deciding
from invaract_launch.analysis.domain.values import AnyValue, Items, Row, Tuple, indirect
from invaract_launch.analysis.interpreter.machine import Exit, Machine, State, serials
from invaract_launch.analysis.interpreter.sequences import is_filled, length_deps

MAX_RUNS, FEW = 40, 4


class Replay:
    """One run of a statement."""

    def __init__(self, looping: int, script: tuple[bool, ...] = (), spare: int = MAX_RUNS) -> None:
        self.looping, self.script, self.spare = looping, script, spare
        self.choices: list[bool] = []  # whether each call fails: as the script says, and after that none does
        self.returned = 0  # how many returns the function had before
        self.filled: list[set[int]] = []  # for each call, the lists that are sure to have an item if it fails
        self.flags: set[Any] = set()  # the variables and objects that the failures have changed


def chosen(m: Machine, returns: list[Exit]) -> list[Exit]:
    """Those of a call's returns that this run of the caller's statement follows."""
    scope = m.frame.scope
    while scope.is_comprehension:
        scope = scope.parent
    replay = Replay(scope.replay) if type(scope.replay) is int else scope.replay
    if not replay or replay.looping != m.frame.looping or m.frame.is_speculating or m.frame.making or m.frame.waiting:
        return returns
    extra = len(replay.choices) - len(replay.script)
    for whole in returns if extra < 0 or (replay.spare > 0 and budget.is_ample()) else ():
        flagged = [_is_flagged(m, each, whole) for each in returns]
        if any(flagged):
            fails = extra < 0 and replay.script[extra]
            kept = [each for each, is_one in zip(returns, flagged) if is_one == fails]
            replay.choices.append(fails)
            failures = [each.state for each, is_one in zip(returns, flagged) if is_one]
            replay.filled.append(set.intersection(*(_filled(each, whole.state) for each in failures)))
            replay.flags.update(_changed(kept[0].state, whole.state) if fails else ())
            scope.replay, replay.returned = replay, len(scope.returns)
            return kept
    return returns


def _changed(a: State, b: State) -> list[Any]:
    stores: Any = (a.variables, b.variables), (a.heap, b.heap)
    return [key for mine, theirs in stores for key, each in mine.items() if theirs.get(key, each) is not each]


def _filled(state: State, other: State) -> set[int]:
    cells = ((at, cell) for at, cell in state.heap.items() if other.heap.get(at, cell) is not cell)
    return {at for at, cell in cells if type(cell) is Items and is_filled(cell)}


def _is_flagged(m: Machine, lacking: Exit, whole: Exit) -> bool:
    """Whether the first return lacks a value and has left a flag behind, outside that value."""
    left = list(m.unlike(lacking.state, whole.state)) if lacking is not whole else []
    if not left:
        return False
    a, b = (m.freeze(each.value, each.state) for each in (lacking, whole))
    are_alike = type(a) is type(b) and isinstance(a, (Row, Tuple))
    return is_flagged([*left, *(differences(a, b) if are_alike else [(a, b)])])


def all_paths(m: Machine, node: Any, before: State, ends: list[Exit], run: Callable[[], list[Exit]]) -> list[Exit]:
    """The ends of a statement, given those of its first run. A `return` leaves its ends with the scope."""
    if type(node) is not ast.Return:
        return _all_runs(m, before, ends, run)
    returns, earlier = m.frame.scope.returns, m.frame.scope.replay.returned

    def taken(_: object = None) -> list[Exit]:
        found: list[Exit] = returns[earlier:]
        del returns[earlier:]
        return found

    returns += _all_runs(m, before, taken(), lambda: taken(run()))
    return []


def _all_runs(m: Machine, before: State, ends: list[Exit], run: Callable[[], list[Exit]]) -> list[Exit]:
    """Given the ends of the first run: those of all runs, as one path for each set of flags."""
    scope, spare = m.frame.scope, MAX_RUNS
    scripts: list[tuple[bool, ...]] = []
    by_flags: dict[frozenset[Any], list[Exit]] = {}
    first = scope.replay

    def again(script: tuple[bool, ...], spare: int) -> list[Exit]:
        m.state, scope.replay = before.fork(), Replay(first.looping, script, spare)
        return run()

    if len(first.choices) > FEW and (errors := min(set.intersection(*first.filled), default=0)):
        # All of them flag one list, so a run that tells none apart covers every failure, given an item in that list.
        if errors in before.heap and all(errors in _filled(each.state, before) for each in again((True,), 0)):
            return _apart(m, before, [ends, [_with_item(each, errors) for each in again((), 0)]], errors)
        scope.replay = first
    if len(first.choices) > MAX_RUNS:
        return again((), 0)
    while True:
        done = scope.replay
        by_flags.setdefault(frozenset(done.flags), []).extend(ends)
        scripts += ((*done.choices[:at], True) for at in range(len(done.script), len(done.choices)))
        spare -= len(done.choices) - len(done.script)
        if not scripts:
            break
        ends = again(scripts.pop(), spare)
    return _apart(m, before, list(by_flags.values()))


def _with_item(end: Exit, address: int) -> Exit:
    items: AnyValue = end.state.heap[address]
    tallies = {tag: each._replace(sure=True) for tag, each in items.tallies.items()}
    end.state.heap[address] = items._replace(tallies=tallies)
    return end


def _apart(m: Machine, before: State, groups: list[list[Exit]], errors: int = 0) -> list[Exit]:
    groups, depth = list(filter(None, groups)), len(before.conditions)
    deps = deciding([(each.state.conditions[depth:], at) for at, group in enumerate(groups) for each in group])
    paths = list(map(m.merge, groups))
    deps = deps.union(*(indirect(length_deps(each.state.heap[errors])) for each in paths if errors))  # type: ignore[arg-type]
    others = before.conditions
    for each in paths[:-1]:  # two at a time, as a join of two sides of one test forgets that test
        test = next(serials)
        each.state.conditions, others = (*others, (test, 0, deps)), (*others, (test, 1, deps))
        paths[-1].state.conditions = others
    return paths
