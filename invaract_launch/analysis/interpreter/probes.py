"""Finds what a test rules out, whatever its form, by trying it with each doubtful value None or absent.

If the test then has only one outcome, the value is there on the other. That covers `all(k in row for k in KEYS)`,
`None not in row.values()` and a helper that loops over the required keys.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

from invaract_launch.analysis import budget
from invaract_launch.analysis.domain.joins import join_all
from invaract_launch.analysis.domain.rows import with_slot
from invaract_launch.analysis.domain.values import (
    NONE,
    AnyValue,
    Items,
    OneOf,
    Opaque,
    Ref,
    Row,
    Scalar,
    Slot,
    Tuple,
    Value,
    alternatives,
    const,
    is_literal,
    listed,
    may_be_none,
    tainted,
    type_of,
)
from invaract_launch.analysis.interpreter import scopes
from invaract_launch.analysis.interpreter.machine import DeadEnd, Exit, Machine, State, serials
from invaract_launch.analysis.interpreter.narrowing import member
from invaract_launch.analysis.interpreter.operators import test_deps, truth
from invaract_launch.plan import ALWAYS, SOMETIMES
from invaract_launch.records import NamedTuple

MAX_DEPTH = 3
Start = tuple[State, int]  # the state before a test, and the time
Sides = tuple[list[Exit], list[Exit]]  # where a test holds, and where it fails


class _Doubt(NamedTuple):
    name: str
    root: Value  # what the variable holds
    path: tuple[Any, ...]  # the keys and positions that lead from the variable to it
    slot: Slot
    is_absent: bool  # or else None

    @property
    def lacking(self) -> Slot | None:
        return None if self.is_absent else self.slot._replace(value=NONE, presence=ALWAYS)


def _slots(m: Machine, value: Value) -> dict[Any, Slot | None]:
    cell = m.open(value)
    if type(cell) is Tuple:
        return dict(enumerate(map(Slot, cell.items)))
    return cell.fields if type(cell) is Row else {}


def _inside(m: Machine, name: str, path: tuple[Any, ...], slot: Slot | None) -> Iterator[_Doubt]:
    if slot is None:
        return
    if slot.presence == SOMETIMES:
        yield _Doubt(name, scopes.peek(m, name), path, slot, True)
    if type(slot.value) is OneOf and any(is_literal(each, None) for each in slot.value.alternatives):
        yield _Doubt(name, scopes.peek(m, name), path, slot, False)
    for key, inner in _slots(m, slot.value).items() if len(path) < MAX_DEPTH else ():
        yield from _inside(m, name, (*path, key), inner)


def _doubts(m: Machine, test: Any) -> list[_Doubt]:
    """In the variables that a test uses whole, and in the members that it names."""
    found: dict[tuple[Any, ...], _Doubt] = {}
    pending = [test]
    while pending:
        node = pending.pop()
        name, key = member(node, m) or (getattr(node, "id", ""), None)
        value = scopes.peek(m, name)
        slots, names = _slots(m, value), getattr(value, "names", ())
        key = names.index(key) if key in names else key
        if key in slots or (key is not None and type(node) is not ast.Attribute):
            doubts = _inside(m, name, (key,), slots.get(key))
        else:
            doubts = _inside(m, name, (), value and Slot(value))
            pending += ast.iter_child_nodes(node)
        found.update({(name, each.path, each.is_absent): each for each in doubts})
    return list(found.values())


def _at(m: Machine, doubt: _Doubt) -> Slot | None:
    slot: Slot | None = Slot(scopes.peek(m, doubt.name))
    for key in doubt.path:
        slot = slot and _slots(m, slot.value).get(key)
    return slot


def _is_same(a: Value, b: Value) -> bool:
    return a is b or (type(a) is type(b) is Ref and a.address == b.address)


def _put(m: Machine, doubt: _Doubt, new: Slot | None) -> None:
    def edited(value: AnyValue, path: tuple[Any, ...]) -> Value:
        cell, key, slot = m.open(Ref(value.address) if type(value) is Ref else value), path[0], new
        if path[1:] and (old := _slots(m, cell)[key]):
            slot = old._replace(value=edited(old.value, path[1:]))
        if type(cell) is Tuple:
            return cell._replace(items=(*cell.items[:key], slot and slot.value, *cell.items[key + 1 :]))  # type: ignore[arg-type]
        if type(value) is not Ref:
            return with_slot(cell, key, slot)
        m.refine(value, with_slot(m.open(Ref(value.address)), key, slot))
        return value

    value = scopes.peek(m, doubt.name)
    scopes.narrow(m, doubt.name, edited(value, doubt.path) if doubt.path else new and new.value)


def has_changed(m: Machine, since: int) -> bool:
    """Whether an object from before that time has been changed."""
    later = takewhile(lambda each: each[0] >= since, reversed(m.seen.written))
    return any(abs(member[0]) < since for _, family in later for member in family)


def _tried(m: Machine, start: State, doubt: _Doubt, run: Callable[[], Sides]) -> Sides:
    with m.speculate(start), suppress(DeadEnd):
        _put(m, doubt, doubt.lacking)
        return run()
    return [], []


def _ruled_out(m: Machine, start: Start, test: Any, run: Callable[[], Sides]) -> tuple[list[_Doubt], list[_Doubt]]:
    """Where the test holds, and where it fails. Probing only sharpens a result, so it must not use up the budget."""
    m.state = start[0]
    found: tuple[list[_Doubt], list[_Doubt]] = [], []
    for doubt in _doubts(m, test):
        for side, exits in zip(found, _tried(m, start[0], doubt, run) if budget.is_ample() else ()):
            side += [] if exits else [doubt]
    return found


def _settle(m: Machine, start: Start, doubts: list[_Doubt]) -> None:
    """A test that changes an object, or a variable, says nothing of what that holds now."""
    if has_changed(m, start[1]):
        return
    for doubt in [each for each in doubts if _is_same(scopes.peek(m, each.name), each.root)]:
        slot = _at(m, doubt)
        if slot is None:
            continue
        present = join_all(each for each in alternatives(slot.value) if type_of(each) != "null")
        if doubt.is_absent:
            _put(m, doubt, slot._replace(presence=ALWAYS))
        elif present:
            _put(m, doubt, slot._replace(value=tainted(present, slot.value.deps)))


def sharpen(m: Machine, start: Start, test: Any, run: Callable[[], Sides], sides: Sides) -> None:
    """`sides` is what `run` gave from the state `start`."""
    for exits, doubts in zip(sides, _ruled_out(m, start, test, run)):
        for m.state, _ in exits:
            _settle(m, start, doubts)


def passing(m: Machine, start: Start, element: Value, run: Callable[[Value], Sides]) -> Value:
    """A step's element, given that the test which `run` made of it from `start` has held."""
    after, outer, name = m.state, m.frame.scope, ast.Name("element")
    m.frame.scope = scopes.Scope(passing, None)  # type: ignore[arg-type]
    try:
        for m.state in (after, start[0]):
            scopes.store(m, name.id, element)
        doubts, _ = _ruled_out(m, start, name, lambda: run(scopes.peek(m, name.id)))
        m.state = after
        _settle(m, start, doubts)
        return scopes.peek(m, name.id)  # type: ignore[no-any-return]
    finally:
        m.frame.scope.close(after)
        m.state, m.frame.scope = after, outer


def _is_present(m: Machine, value: Value) -> bool | None:
    cell = m.open(value)
    return None if type(cell) is Opaque or may_be_none(cell) else type_of(cell) != "null"


def _either_way(m: Machine, value: Value) -> tuple[Value, Value] | None:
    """A flag's true form and its false one; or a value that may be None, without it and as it."""
    cell, choices = m.open(value), alternatives(value)
    if type(value) is Scalar and value.type == "boolean":
        return const(True, value.deps), const(False, value.deps)
    if type(cell) is Items and truth(m, cell) is None and cell.tallies.keys() == {None}:
        filled = cell._replace(tallies={None: cell.tallies[None]._replace(sure=True)})
        return filled, listed((), cell.kind)._replace(family=cell.family)
    sides = [truth(m, each) for each in choices]
    if None in sides:
        sides = [type_of(each) != "null" for each in choices]
    if len(set(sides)) < 2 or any(type(each) is Ref for each in choices):
        return None
    true, false = (join_all(each for each, side in zip(choices, sides) if side is wanted) for wanted in (True, False))
    return tainted(true, value.deps), tainted(false, value.deps)


def after_assignment(m: Machine, start: Start, node: Any, target: Any, run: Callable[[], object]) -> list[Exit]:
    """Two paths, if a variable now tells what another lacks, as after `missing = [k for k in KEYS if k not in row]`."""
    after = m.state
    for name in (each.id for each in getattr(target, "elts", [target]) if type(each) is ast.Name):
        value = scopes.peek(m, name)
        if not value or not (forms := _either_way(m, value)):
            continue
        is_by_none = type(value) is OneOf and any(truth(m, each) is None for each in value.alternatives)

        def sides(name: str = name, is_by_none: bool = is_by_none) -> Sides:
            run()
            found = alternatives(scopes.peek(m, name))
            known = {(_is_present if is_by_none else truth)(m, each) for each in found}
            return [Exit(m.state)] * (known != {False}), [Exit(m.state)] * (known != {True})

        ruled_out = _ruled_out(m, start, node, sides)
        m.state = after
        if any(ruled_out):
            test, deps, ends = next(serials), test_deps(m, value), []
            for outcome, (form, doubts) in enumerate(zip(forms, ruled_out)):
                m.state = after.fork(test, outcome, deps)
                m.refine(value, form) if type(value) is Ref else scopes.narrow(m, name, form)
                _settle(m, start, doubts)
                ends.append(Exit(m.state))
            return ends
    return [Exit(after)]
