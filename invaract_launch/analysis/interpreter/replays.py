"""Keeps apart the paths on which a call flags what it lacks, as in `{"total": parse(text, errors)}`.

An expression has one state at a time. So its statement is run once for each way in which such calls can succeed and
fail. That is about once for each call, because one whose flag is already set has nothing to keep apart.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from invaract_launch.analysis import budget
from invaract_launch.analysis.domain.joins import differences, is_flagged
from invaract_launch.analysis.domain.states import deciding
from invaract_launch.analysis.domain.values import Row, Tuple
from invaract_launch.analysis.interpreter.machine import Exit, Machine, State, serials

MAX_RUNS = 100


class Replay:
    """One run of a statement."""

    def __init__(self, looping: int, script: tuple[bool, ...] = (), spare: int = MAX_RUNS) -> None:
        self.looping, self.script, self.spare = looping, script, spare
        self.choices: list[bool] = []  # whether each call fails: as the script says, and after that none does
        self.flags: set[Any] = set()  # the variables and objects that the failures have changed


def chosen(m: Machine, returns: list[Exit]) -> list[Exit]:
    """Those of a call's returns that this run of the caller's statement follows."""
    scope = m.scope
    while scope.is_comprehension:
        scope = scope.parent
    replay = Replay(scope.replay) if type(scope.replay) is int else scope.replay
    if not replay or replay.looping != m.looping or m.is_probing or m.making or m.waiting:
        return returns
    extra = len(replay.choices) - len(replay.script)
    for whole in returns if extra < 0 or (extra < replay.spare and budget.is_ample()) else ():
        flagged = [_is_flagged(m, each, whole) for each in returns]
        if any(flagged):
            fails = extra < 0 and replay.script[extra]
            kept = [each for each, is_one in zip(returns, flagged) if is_one == fails]
            replay.choices.append(fails)
            replay.flags.update(_changed(kept[0].state, whole.state) if fails else ())
            scope.replay = replay
            return kept
    return returns


def _changed(a: State, b: State) -> list[Any]:
    stores: Any = (a.variables, b.variables), (a.heap, b.heap)
    return [key for mine, theirs in stores for key, each in mine.items() if theirs.get(key, each) is not each]


def _is_flagged(m: Machine, lacking: Exit, whole: Exit) -> bool:
    """Whether the first return lacks a value and has left a flag behind, outside that value."""
    left = list(m.unlike(lacking.state, whole.state)) if lacking is not whole else []
    if not left:
        return False
    a, b = (m.freeze(each.value, each.state) for each in (lacking, whole))
    are_alike = type(a) is type(b) and type(a) in (Row, Tuple)
    return is_flagged([*left, *(differences(a, b) if are_alike else [(a, b)])])


def all_paths(m: Machine, before: State, ends: list[Exit], run: Callable[[], list[Exit]]) -> list[Exit]:
    """Given the ends of the first run: those of all runs, as one path for each set of flags."""
    scope, spare = m.scope, MAX_RUNS
    scripts: list[tuple[bool, ...]] = []
    by_flags: dict[frozenset[Any], list[Exit]] = {}
    while True:
        done = scope.replay
        by_flags.setdefault(frozenset(done.flags), []).extend(ends)
        scripts += ((*done.choices[:at], True) for at in range(len(done.script), len(done.choices)))
        spare -= len(done.choices) - len(done.script)
        if not scripts:
            break
        m.state, scope.replay = before.fork(), Replay(done.looping, scripts.pop(), spare)
        ends = run()
    groups, depth = list(filter(None, by_flags.values())), len(before.conditions)
    deps = deciding([(each.state.conditions[depth:], at) for at, group in enumerate(groups) for each in group])
    paths = list(map(m.merge, groups))
    others = before.conditions
    for each in paths[:-1]:  # two at a time, as a join of two sides of one test forgets that test
        test = next(serials)
        each.state.conditions, others = (*others, (test, 0, deps)), (*others, (test, 1, deps))
        paths[-1].state.conditions = others
    return paths
