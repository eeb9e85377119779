"""A generator is read to its end where it is made, though it runs only as it is consumed.

So what it changes may or may not have happened, what it raises is raised again where it is consumed, and a change to
what it uses makes it unknown from then on.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, Optional, TypeVar

from invaract_launch.analysis.budget import GiveUp
from invaract_launch.analysis.domain.aliases import weakened
from invaract_launch.analysis.domain.joins import Joiner, slot_of
from invaract_launch.analysis.domain.lazy import DISTURBED, WHOLE, Lazy, is_within
from invaract_launch.analysis.domain.traversal import LEAVES, families_in
from invaract_launch.analysis.domain.values import (
    NO_FAMILY,
    AnyValue,
    Data,
    Items,
    Opaque,
    Ref,
    Row,
    Scalar,
    Value,
    alternatives,
    as_row,
    family_of,
    incidental,
    is_cell,
)
from invaract_launch.analysis.interpreter.machine import Attempt, DeadEnd, Machine, State
from invaract_launch.plan import OTHERS

# Calls that consume all of an argument at once.
DRAINS = frozenset(["list", "tuple", "set", "dict", "sorted", "sum", "min", "max", ".join", ".extend", ".update"])
_Result = TypeVar("_Result", bound=Optional[Value])


def deferred(m: Machine, run: Callable[[], _Result], *sources: Value) -> _Result:
    """Makes an iterator by `run`, from the sources and from whatever variables it loads."""
    if m.is_drained(m.frame.node):
        return run()
    start, lazy = m.state.fork(), Lazy(Attempt(m.state, False, {}))
    lazy.reads.update((each, WHOLE) for source in sources for each in families_in(m.freeze(source)))
    m.frame.making.append(lazy)
    m.frame.attempts.append(lazy.attempt)
    try:
        result: AnyValue = run()
    except DeadEnd:
        raise GiveUp("a generator that always raises an error is not read") from None
    finally:
        m.frame.making.pop()
        m.frame.attempts.pop()
    if type(result) is Ref and type(items := m.open(result)) is Items:
        if any(not _marks(each.state.heap.get(result.address)) <= _marks(items) for each in lazy.attempt.raised):
            raise GiveUp("a generator that yields on its way to an error is not read")
        lazy.family = items.family
        m.frame.waiting.append(lazy)
        if lazy.changes or lazy.stores or lazy.attempt.raised:  # what its errors rule out holds only once it has run
            _leave_undecided(m, start, lazy)
    return result  # type: ignore[no-any-return]


def _marks(items: Value | None) -> set[int]:
    return {mark for each in items.tallies.values() for mark in each.marks} if type(items) is Items else set()


def _leave_undecided(m: Machine, start: State, lazy: Lazy) -> None:
    """How far it has run at any later point is up to its consumer, and so to anything in sight."""
    earlier = (m.freeze(each, start) for each in start.variables.values())  # it may have removed what decided
    control = incidental(m.deps(*m.state.variables.values(), *earlier))
    changes = [each._replace(control=each.control | control) for each in lazy.changes]
    stored: set[Any] = set()
    cells = {**{at: m.world.cell(at) for at in m.state.heap if at < 0}, **start.heap}
    for store, before in ((m.state.heap, cells), (m.state.variables, start.variables)):
        store.update({key: reduce(weakened, changes, each) for key, each in before.items()})
    for key, value in lazy.stores:
        held = m.state.variables.get(key) if key in start.variables or key in stored else m.initial.get(key)
        stored.add(key)
        m.state.variables[key] = Joiner(control, weak=True).join(held and m.freeze(held), value)


def note_load(m: Machine, variable: Any, value: Value) -> None:
    """A generator that is being read uses a variable."""
    reads = _reads(m, value)
    for lazy in m.frame.making:
        lazy.variables.add(variable)
        lazy.reads |= reads
        was_yielded = type(value) is Ref and value.address in lazy.yielded_at
        lazy.rereads |= was_yielded or any(is_within(member, lazy.yielded) for member, _ in reads)


def _reads(m: Machine, value: Value) -> set[tuple[Any, Any]]:
    """The objects that this use of a value can see, each with the one key that is taken from it, or WHOLE."""
    reads: set[tuple[Any, Any]] = set()
    if type(value) in LEAVES:
        return reads
    for used in alternatives(value):
        cell, key = m.open(used), WHOLE
        if type(cell) is Row or (type(cell) is Data and cell.members):
            taken = m.function.keys_taken if cell.kind == "dict" else m.function.attributes_taken
            key = taken.get(m.frame.node, WHOLE)
        if key is not WHOLE and not str(key).startswith(("__", "_asdict", "_replace", "as_dict")):
            reads.update((member, key) for member in family_of(cell))
            slot = slot_of(as_row(cell), key)
            if slot is None:
                continue
            used = slot.value
        reads.update((member, WHOLE) for member in families_in(m.freeze(used)))
    return reads


def note_store(m: Machine, variable: Any, value: Value) -> None:
    for lazy in (each for each in m.frame.making if variable[0] < each.since):
        lazy.variables.add(variable)
        lazy.stores.append((variable, m.freeze(value)))


def note_yield(m: Machine, value: Value) -> None:
    """Each item of an array is its own object, so only its address shows that it is the one that was yielded."""
    for lazy in m.frame.making:
        lazy.yielded.update(each for each in _own_objects(m.freeze(value)) if OTHERS not in each)
        lazy.yielded_at.update([value.address] if type(value) is Ref else ())


def _own_objects(value: AnyValue) -> set[Any]:
    """Without the record that a row was copied from, though with what the two share."""
    bases = getattr(value, "bases", ())
    shared = {(*base.identity, key) for base in bases for key in base.members}
    return shared.union(families_in(value._replace(bases=()) if bases else value))


def consume(m: Machine, cell: Value) -> list[Lazy]:
    """Notes that the generators that a cell may be now run."""
    if type(cell) is Opaque and cell.gap.reason == DISTURBED:
        line = f" (at line {cell.gap.site.line})" if cell.gap.site else ""
        raise GiveUp(f"{DISTURBED}{line}, where a list would be read")
    running = [each for each in m.frame.waiting if each.is_in(cell)] if type(cell) is Items else []
    for lazy in running:
        for outer in m.frame.making:
            outer.variables |= lazy.variables
            outer.reads |= lazy.reads
            outer.rereads |= lazy.rereads
            outer.owns_since = min(outer.owns_since, lazy.owns_since)
        attempt = lazy.attempt
        if m.frame.attempts and (attempt.failed or attempt.raised):
            m.may_raise(Scalar("boolean", attempt.deps.union(*(each.state.control for each in attempt.raised))))
            m.pass_on(attempt.quotes)
    return running


def in_turns(m: Machine, iterator: Value, body: Callable[[Value], object]) -> Callable[[Value], object]:
    """A loop's body, taking turns with the generator that gives it its items."""

    def turn(item: Value) -> None:
        running = consume(m, m.open(iterator))
        frozen = m.freeze(item) if running else None
        for lazy in running:
            # Where the item may be one of several objects, an older one may still be to come.
            is_one = is_cell(frozen) and len(family_of(frozen)) == 1
            lazy.current = frozenset(
                each
                for each in _own_objects(frozen)
                if OTHERS in each or abs(each[0]) > lazy.owns_since or (is_one and each in family_of(frozen))
            )
        try:
            body(item)
        finally:
            for lazy in running:
                lazy.current = NO_FAMILY
        consume(m, m.open(iterator))

    return turn
