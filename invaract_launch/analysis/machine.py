"""The state of one step's analysis: variables, heap, path conditions, and what was observed on the way."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from invaract_launch.analysis.aliases import Change, Edit, forgetting, is_handle, renamed, same_objects, weakened
from invaract_launch.analysis.budget import GiveUp, spend
from invaract_launch.analysis.joins import Joiner, join_all, slot_of
from invaract_launch.analysis.live import World
from invaract_launch.analysis.rows import with_slot
from invaract_launch.analysis.states import (
    Attempt,
    DeadEnd,
    Exit,
    State,
    closeness,
    deciding,
    serials,
    shared_conditions,
)
from invaract_launch.analysis.values import (
    LEAVES,
    NO_DEPS,
    Data,
    Deps,
    Items,
    OneOf,
    Opaque,
    Partial,
    Ref,
    Row,
    Tagged,
    Tuple,
    Value,
    as_row,
    children,
    deps_of,
    families_in,
    family_of,
    incidental,
    indirect,
    is_cell,
    may_be_none,
    picked_by,
    remapped,
    tainted,
    through,
)
from invaract_launch.plan import ALWAYS, Briefing, Effect, Gap, Join, Key, Misread, Site

__all__ = ["Attempt", "Call", "DeadEnd", "Exit", "Machine", "State", "serials"]

MAX_NESTING = 16
MAX_LOOP_ROUNDS = 10


class Call(NamedTuple):
    args: tuple[Value, ...]
    kwargs: dict[str, Value] = {}
    spread: Value = None  # stands for any number of further arguments
    name: str = ""
    as_test: bool = False  # the caller wants `Machine.outcomes`: the states where the result is true and false

    def get(self, position: int, *names: str) -> Value:
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), None)

    @property
    def values(self) -> tuple[Value, ...]:
        return (*self.args, *self.kwargs.values(), *([self.spread] if self.spread else []))


class Machine:
    def __init__(
        self, world: World, briefing: Briefing, site: Site | None, apply: Callable[[Machine, Value, Call], Value]
    ) -> None:
        self.world, self.briefing, self._apply = world, briefing, apply
        self.outcomes: list[Exit] | None = None
        self.looping = 0
        self.state = State({}, {}, ())
        self.scope: Any = None
        self.node: Any = None
        self.step_site = site
        self.first_serial = next(serials)
        self.presence = ALWAYS  # of the keys being stored
        self.calling: list[Any] = []
        self.attempts: list[Attempt] = []
        self.unstable: frozenset[Any] = frozenset()  # captured state that other steps change
        self.initial: dict[Any, Value] = {}  # captured variables, as they were before the step stored to them
        self.downstream: list[Change] = []  # what later steps do to the objects that this one emits
        self.parents: dict[int, tuple[int, Any]] = {}
        self._copied: set[tuple[Any, ...]] = set()
        # What was observed:
        self.effects: dict[tuple[Any, ...], Effect] = {}
        self.misreads: dict[Any, Misread | None] = {}
        self.joins: dict[Join, None] = {}
        self.groupings: list[tuple[Key, ...]] = []
        self.changes: list[Change] = []
        self.steered_by = NO_DEPS  # whatever chose between two paths
        self.stored_twice: set[tuple[Any, ...]] = set()  # objects that a loop put in one list more than once
        self.captured: set[Any] = set()
        self.captured_changes: set[Any] = set()
        self.tests: set[Deps] = set()
        self.has_sides = self.loops_over_side = False
        self.resumes = False  # it runs on after it has emitted an element
        self.mixes_yield_and_return: Site | None = None

    @property
    def site(self) -> Site | None:
        if self.scope is None or self.scope.file is None:
            return self.step_site
        return Site(self.scope.file, self.node.lineno)

    @property
    def is_caught(self) -> bool:
        return any(attempt.catches for attempt in self.attempts)

    def gap(self, reason: str) -> Gap:
        return Gap(reason, self.site)

    def apply(self, callee: Value, call: Call) -> Value:
        return self._apply(self, callee, call)

    def call(self, callee: Value, *args: Value) -> Value:
        return self._apply(self, callee, Call(args))

    def unknown(self, reason: str, deps: Deps) -> Value:
        """A harmless value of a type that is not known."""
        return self.new(Opaque(self.gap(reason), deps=deps))

    # The heap

    def new(self, cell: Value) -> Ref:
        address = next(serials)
        self.state.heap[address] = cell._replace(family=frozenset([(address, id(self.node))]))
        return Ref(address)

    def place(self, value: Value, parent: Value = None, key: Any = None) -> Value:
        """Gives frozen cells an address, so that they can be changed. `parent` holds the value under `key`."""
        if is_cell(value):
            address = next(serials)
            self.state.heap[address] = value
            self._copied.update(family_of(value))
            if type(parent) is Ref:
                self.parents[address] = parent.address, key
            return Ref(address)
        return remapped(value, self.place) if type(value) in (Tuple, OneOf, Tagged, Partial) else value

    def open(self, value: Value) -> Value:
        """The cell that a reference points to; any other value as it is."""
        if type(value) is not Ref:
            return value
        cell = self._cell(value.address, self.state)
        return tainted(cell, value.deps) if value.deps else cell

    def _cell(self, address: int, state: State) -> Value:
        cell = state.heap.get(address)
        if cell is not None:
            return cell
        if address > 0:
            raise GiveUp("an object outlived the code that made it")
        self.captured.add(address)
        return self.unsettled() if address in self.unstable else self.world.cell(address)

    def unsettled(self) -> Opaque:
        return Opaque(self.gap("state that another step changes"), unread=True)

    def freeze(self, value: Value, state: State | None = None, since: int | None = None) -> Value:
        """The value with its objects copied in: all of them, or those made `since` a serial."""
        if type(value) in LEAVES or type(value) is Data:
            return value
        source = state or self.state
        visiting: list[int | None] = []

        def visit(each: Value) -> Value:
            address = None
            if type(each) is Data or type(each) is Opaque:
                return each
            if type(each) is Ref:
                if since is not None and each.address < since:
                    return each
                address, each = each.address, tainted(self._cell(each.address, source), each.deps)
                self._copied.update(family_of(each))
                if address in visiting:
                    return Opaque(
                        Gap("an object that holds itself"), unread=True, family=families_in(each), deps=deps_of(each)
                    )
            if len(visiting) > MAX_NESTING:
                raise GiveUp(f"data nested more than {MAX_NESTING} levels deep")
            visiting.append(address)
            each = remapped(each, visit)
            visiting.pop()
            return each

        return visit(value)

    def deps(self, *values: Value) -> Deps:
        return NO_DEPS.union(*[deps_of(self.freeze(each)) for each in values])

    def write(self, ref: Ref, edit: Edit, argument: Value = None, deep: bool = False) -> None:
        """Changes one object for sure, and allows for the change in every object that may be the same one."""
        heap, cell = self.state.heap, self._cell(ref.address, self.state)
        family = families_in(self.freeze(ref)) if deep else family_of(cell)
        self._attach(ref.address, cell)
        older = [each for each in family if abs(each[0]) < self.first_serial]
        if not older and not deep and self._copied.isdisjoint(family):
            heap[ref.address] = edit(cell, argument)
            return
        control = ref.deps | picked_by(cell) | self.state.control
        change = Change(family, edit, argument and self.freeze(argument), deep, control)
        if type(cell) is Opaque and cell.unread and not deep:  # it may be any part of what it was made from
            deps = self.deps(edit(cell._replace(deps=NO_DEPS), argument))
            change = change._replace(edit=forgetting(cell.gap, through(cell.gap, deps | cell.deps)), deep=True)
        for _, address in (each for each in older if each[0] == 0):
            self.captured_changes.add(address)
            heap[address] = self._cell(address, self.state)
        if any(each[0] for each in older):
            self.changes.append(change)
        changed = edit(cell, argument)
        self._allow_for(change, ref.address)
        heap[ref.address] = remapped(changed, lambda inner: weakened(inner, change))

    def _allow_for(self, change: Change, spared: int) -> None:
        for store in (self.state.heap, self.state.variables):
            spend(len(store) // 8)
            store.update({key: weakened(each, change) for key, each in store.items() if key != spared})

    def hand_over(self, value: Value, output: Ref) -> None:
        """Later steps run while a generator waits at a `yield`, and may change the frozen value's objects."""
        self.resumes = True
        held = families_in(value) if self.downstream else ()
        control = self.steered_by | self.state.control
        for change in self.downstream:
            spend(len(held))
            family = frozenset(same_objects(change.family, held, self.first_serial))
            if family:
                self._allow_for(change._replace(family=family, control=change.control | control), output.address)

    def refine(self, ref: Ref, cell: Value) -> None:
        """Records that more is known about an object, which itself is unchanged."""
        self._attach(ref.address, self._cell(ref.address, self.state))
        self.state.heap[ref.address] = cell

    def _attach(self, address: int, cell: Value) -> None:
        """Makes the container that an object was read from refer to it, so that a change shows there for sure."""
        parent, key = self.parents.get(address, (0, None))
        holder = self.state.heap.get(parent)
        if type(holder) is Items and isinstance(key, int) and holder.items[key : key + 1] == (cell,):
            updated: Value = holder._replace(items=(*holder.items[:key], Ref(address), *holder.items[key + 1 :]))
        elif type(holder) in (Row, Data) and (slot := slot_of(as_row(holder), key)) and slot.value == cell:  # type: ignore[arg-type]
            updated = with_slot(as_row(holder), key, slot._replace(value=Ref(address)))  # type: ignore[arg-type]
        else:
            return
        self._attach(parent, holder)
        self.state.heap[parent] = updated

    def forget(self, value: Value, gap: Gap, deps: Deps) -> None:
        """Code that was not read may have changed everything that it could reach from the value."""

        if type(value) is not Ref:
            for inner in children(value) if type(value) in (Tuple, OneOf, Tagged, Partial) else ():
                self.forget(inner, gap, deps)
        elif not is_handle(self.open(value)):
            self.write(value, forgetting(gap, deps), deep=True)

    # Paths

    def merge(self, exits: list[Exit], weak: bool = False) -> Exit:
        """One state and value for several paths. Paths that parted last are joined first."""
        if not exits:
            raise DeadEnd
        exits = sorted(exits, key=lambda each: [condition[:2] for condition in each.state.conditions])
        done = [exits[0]]
        for following in exits[1:]:
            while len(done) > 1 and closeness(done[-2], done[-1]) >= closeness(done[-1], following):
                done[-2:] = [self._join(done[-2], done[-1], weak)]
            done.append(following)
        while len(done) > 1:
            done[-2:] = [self._join(done[-2], done[-1], weak)]
        return done[0]

    def two_ways(self, before: tuple[Any, ...], holds: list[Exit], fails: list[Exit]) -> tuple[list[Exit], list[Exit]]:
        """Many paths through a test as one on each side, under one condition: what tells the sides apart."""
        if (
            len(holds) < 2
            and len(fails) < 2
            and all(len(each.state.conditions) <= len(before) + 1 for each in holds + fails)
        ):
            return holds, fails
        labelled = [
            (each.state.conditions[len(before) :], side) for side, exits in enumerate((holds, fails)) for each in exits
        ]
        test, deps = next(serials), deciding(labelled)
        sides = [[self.merge(exits)] if exits else [] for exits in (holds, fails)]
        for side, exits in enumerate(sides):
            for each in exits if holds and fails else ():
                each.state.conditions = (*before, (test, side, deps))
        return sides[0], sides[1]

    def resume(self, exits: list[Exit], weak: bool = False) -> Value:
        self.state, value = self.merge(exits, weak)
        return value and self.place(value)

    def _join(self, left: Exit, right: Exit, weak: bool, widen: bool = False) -> Exit:
        a, b, shared = left.state, right.state, shared_conditions(left, right)
        control = NO_DEPS.union(*[each[2] for each in (*a.conditions[shared:], *b.conditions[shared:])])
        self.steered_by |= control
        joiner = Joiner(control, weak, widen, lambda v: self.freeze(v, a), lambda v: self.freeze(v, b))
        spend((len(a.variables) + len(a.heap)) // 8)
        variables, heap = {**a.variables, **b.variables}, {**a.heap, **b.heap}
        for key in variables:
            x, y = a.variables.get(key), b.variables.get(key)
            if x is not y:
                variables[key] = joiner.join(x or self.initial.get(key), y or self.initial.get(key))
        for address in heap:
            x, y = a.heap.get(address), b.heap.get(address)
            if x is not y and (address < 0 or (x and y)):
                heap[address] = joiner.cells(self._cell(address, a), self._cell(address, b))
        return Exit(State(variables, heap, a.conditions[:shared]), joiner.join(left.value, right.value))

    def paths(self, runs: Iterable[Callable[[], Value]], deps: Deps, weak: bool = False) -> Value:
        """Runs each on its own copy of the state, as chosen by `deps`, and carries on from all that return."""
        start, test, exits = self.state, next(serials), []
        for outcome, run in enumerate(runs):
            self.state = start.fork(test, outcome, deps)
            try:
                value = run()
                exits.append(Exit(self.state, value))
            except DeadEnd:
                pass
        return self.resume(exits, weak)

    def split(self, value: Value, run: Callable[[Value], Value]) -> Value:
        """Applies an operation that may change the state to each alternative of a value."""
        if type(value) is not OneOf:
            return run(value)
        return self.paths([lambda each=each: run(each) for each in value.alternatives], indirect(value.deps))

    def spread(self, value: Value, run: Callable[[Value], Value]) -> Value:
        """Applies an operation that changes nothing to each alternative of a value."""
        if type(value) is not OneOf:
            return run(value)
        results = []
        for each in value.alternatives:
            with contextlib.suppress(DeadEnd):
                results.append(run(each))
        return self.either(results, value.deps)

    def either(self, values: Iterable[Value], control: Deps = NO_DEPS) -> Value:
        found = [each for each in values if each is not None]
        if not found:
            raise DeadEnd
        return self.place(found[0] if len(found) == 1 else join_all(map(self.freeze, found), control))

    def repeat(self, body: Callable[[], object], deps: Deps = NO_DEPS) -> None:
        """Runs a body any number of times, as decided by `deps`."""
        since = next(serials)
        for rounds in range(MAX_LOOP_ROUNDS):
            head, test = self.state, next(serials)
            self.state = head.fork(test, 0, deps)
            self.looping += 1
            try:
                body()
            except DeadEnd:
                self.state = head
                return
            finally:
                self.looping -= 1
            after = self._settled(self.state, head, since)
            self.state = self._join(Exit(head.fork(test, 1, deps)), Exit(after), False, widen=rounds > 0).state
            if self.state.variables == head.variables and self.state.heap == head.heap:
                return
        raise GiveUp("a loop that builds ever deeper data")

    def _settled(self, state: State, head: State, since: int) -> State:
        """Folds the objects made in a loop into older ones, so that the next round's are told apart from them."""

        def age(member: tuple[Any, ...]) -> tuple[Any, ...]:
            return (-since, *member[1:]) if abs(member[0]) > since else member

        def settle(value: Value, before: Value) -> Value:
            return value if value is before else renamed(self.freeze(value, state, since), age)

        spend((len(state.variables) + len(state.heap)) // 8)
        variables = {key: settle(each, head.variables.get(key)) for key, each in state.variables.items()}
        heap = {at: settle(cell, head.heap.get(at)) for at, cell in state.heap.items() if at < since}
        return State(variables, heap, state.conditions)

    def may_raise(self, *values: Value) -> None:
        """Notes that an exception may come here, depending on the values."""
        if self.attempts:
            deps = incidental(self.deps(*values) | self.state.control)
            for attempt in self.attempts:
                attempt.deps |= deps
                last = attempt.failed[-1] if attempt.failed else None
                if not last or not last.is_same(self.state):
                    attempt.failed.append(self.state.fork())

    def dereference(self, value: Value) -> None:
        """Notes that looking inside a column fails where the column is null."""
        if self.attempts and may_be_none(cell := self.open(value)) and any(each.path for each in cell.origins):
            self.may_raise(cell)

    def throw(self, exception: Value = None) -> DeadEnd:
        for attempt in self.attempts:
            attempt.raised.append(Exit(self.state.fork(), exception))
        return DeadEnd()

    def observe(self, effect: Effect, deps: Deps) -> None:
        key = effect.kind, effect.call, effect.site
        old = self.effects.get(key, effect)
        sends_data = old.sends_data or effect.sends_data
        self.effects[key] = old._replace(sources=tuple(deps.union(old.sources)), sends_data=sends_data)
