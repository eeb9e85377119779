"""One step's analysis: splits and joins its paths, and keeps what was observed on the way."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from invaract_launch.analysis.budget import GiveUp, spend
from invaract_launch.analysis.domain import terms
from invaract_launch.analysis.domain.aliases import renamed
from invaract_launch.analysis.domain.doubts import on_path, unshown
from invaract_launch.analysis.domain.flags import are_flagged, differences, is_flagged
from invaract_launch.analysis.domain.joins import Joiner, excused, join_all
from invaract_launch.analysis.domain.marks import is_mark
from invaract_launch.analysis.domain.states import (
    Attempt,
    DeadEnd,
    Exit,
    Quotes,
    State,
    closeness,
    deciding,
    joined_conditions,
    serials,
    shared_conditions,
)
from invaract_launch.analysis.domain.values import (
    NO_DEPS,
    AnyValue,
    Deps,
    OneOf,
    Opaque,
    Ref,
    Row,
    Tagged,
    Value,
    incidental,
    indirect,
    may_be_none,
    tainted,
)
from invaract_launch.analysis.interpreter.heap import Heap, StepContext
from invaract_launch.analysis.loading.function_info import FunctionInfo
from invaract_launch.analysis.loading.live import World
from invaract_launch.plan import Briefing, Effect
from invaract_launch.records import NamedTuple

__all__ = ["IN_BREACH", "Attempt", "Call", "DeadEnd", "Exit", "Machine", "State", "serials"]

MAX_LOOP_ROUNDS = 10
IN_BREACH = (0, "")  # a variable that is set on a path which only an input that breaks its contract takes


class Call(NamedTuple):
    """A call's arguments. A model knows their classes from its own name."""

    args: tuple[AnyValue, ...]
    kwargs: dict[str, AnyValue] = {}
    spread: AnyValue = None  # stands for any number of further arguments
    name: str = ""
    is_written: bool = False  # the job's code makes it, and no library's on its behalf
    as_test: bool = False  # the caller wants `Machine.outcomes`: the states where the result is true and false

    def get(self, position: int, *names: str) -> AnyValue:
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), None)

    @property
    def values(self) -> tuple[Value, ...]:
        return (*self.args, *self.kwargs.values(), *([self.spread] if self.spread else []))


class Semantics(NamedTuple):
    """The three places where the interpreter recurses. Modules below them reach them through the machine."""

    apply: Callable[[Machine, Value, Call], Value]
    evaluate: Callable[[Machine, Any], Value]
    statements: Mapping[str, Callable[[Machine, Any], object]]  # by the name of the node's class


class Machine(Heap):
    """It is on one path at a time, whose `state` it holds. `frame` says where it is, and `seen` what it has found."""

    def __init__(self, world: World, briefing: Briefing, step: StepContext, semantics: Semantics) -> None:
        super().__init__(world, step)
        self.briefing = briefing
        self.semantics = semantics
        self.outcomes: list[Exit] | None = None  # of the latest call that was made `as_test`
        self.initial: dict[Any, AnyValue] = {}  # captured variables, as they were before the step stored to them
        self.has_sides = False  # the step has side inputs

    @property
    def function(self) -> FunctionInfo:
        """The function being read."""
        return self.frame.calling[-1]

    def is_drained(self, node: Any) -> bool:
        """Whether the expression's value is consumed whole and at once, so that it need not be lazy."""
        return bool(self.frame.calling) and self.function.drained.get(node, False)

    @contextlib.contextmanager
    def speculate(self, start: State) -> Iterator[None]:
        """Runs code again from a state, to ask what it would do. The caller then chooses the state to go on from.

        The real run has seen all that this one can, so its errors, misreads and changes are dropped.
        """
        frame, seen = self.frame, self.seen
        place = frame.scope, frame.node, frame.calling
        modes = frame.attempts, frame.waiting, frame.is_speculating
        found = seen.misreads, seen.changes
        self.state = start.fork()
        frame.calling = list(frame.calling)
        frame.attempts, frame.waiting, frame.is_speculating = [], list(frame.waiting), True
        seen.misreads, seen.changes = {}, []
        try:
            yield
        finally:
            frame.scope, frame.node, frame.calling = place
            frame.attempts, frame.waiting, frame.is_speculating = modes
            seen.misreads, seen.changes = found

    @property
    def is_caught(self) -> bool:
        return any(attempt.catches for attempt in self.frame.attempts)

    def evaluate(self, node: Any) -> Value:
        return self.semantics.evaluate(self, node)

    def apply(self, callee: Value, call: Call) -> Value:
        return self.semantics.apply(self, callee, call)

    def call(self, callee: Value, *args: Value) -> Value:
        return self.semantics.apply(self, callee, Call(args))

    def tagged(self, tag: str, value: Value, deps: Deps = NO_DEPS) -> Value:
        self.seen.tags_made += 1
        if tag not in self.step.merged_tags:
            return Tagged(tag, value, deps)
        return value if None in self.step.merged_tags else Tagged(min(self.step.merged_tags), value, deps)

    def unknown(self, reason: str, deps: Deps) -> Value:
        """A harmless value of a type that is not known."""
        return self.new(Opaque(self.gap(reason), deps=deps))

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
        if holds and fails:
            for side, (merged,) in enumerate(sides):
                merged.state.conditions = (*before, (test, side, deps))
        return sides[0], sides[1]

    def by_flag(self, exits: list[Exit]) -> list[Exit]:
        """As one path; or as two, if some lack a value and hold a flag that says so."""
        if len(exits) < 2:
            return [self.merge(exits)] if exits else []
        for whole in exits:
            flagged = [each for each in exits if is_flagged(self.unlike(each.state, whole.state))]
            if flagged:
                before = whole.state.conditions[: min(shared_conditions(whole, each) for each in exits)]
                others = [each for each in exits if all(each is not one for one in flagged)]
                return [each for side in self.two_ways(before, others, flagged) for each in side]
        return [self.merge(exits)]

    def unlike(self, a: State, b: State) -> Iterator[tuple[Value | None, Value | None]]:
        spend((len(a.variables) + len(a.heap)) // 64)
        for mine, theirs in ((a.variables, b.variables), (a.heap, b.heap)):
            for key, x in mine.items():
                y = theirs.get(key)
                if y is not None and x is not y:
                    x, y = (state.heap.get(v.address, v) if type(v) is Ref else v for state, v in ((a, x), (b, y)))
                    yield from differences(x, y) if mine is a.heap and type(x) is type(y) is Row else [(x, y)]

    def resume(self, exits: list[Exit], weak: bool = False) -> Value:
        self.state, value = self.merge(exits, weak)
        placed: Value = value and self.place(value)  # only the exits of statements have no value
        return placed

    def _join(self, left: Exit, right: Exit, weak: bool, widen: bool = False, is_assumed: bool = False) -> Exit:
        """One path for two. If only a breach of an input's contract leads to one of them, it goes on the left."""
        a, b, shared = left.state, right.state, shared_conditions(left, right)
        control = NO_DEPS.union(*[each[2] for each in (*a.conditions[shared:], *b.conditions[shared:])])
        self.seen.steered_by |= control
        is_breach = (IN_BREACH in a.variables) != (IN_BREACH in b.variables)
        if is_breach and IN_BREACH in b.variables and not is_assumed:
            return self._join(right, left, weak, widen)

        paths, shown = (a.assumed, b.assumed), terms.are_shown(a.assumed, b.assumed)

        def frozen(side: int, value: Value) -> Value:
            state = (a, b)[side]
            value = self.freeze(value, state)
            if is_breach and side == 0 and IN_BREACH in a.variables:
                return excused(value)
            if a.assumed is not b.assumed:
                value = on_path(value, state.assumed)
            return value if shown[side] else unshown(value)

        sides = partial(frozen, 0), partial(frozen, 1)
        joiner = Joiner(control, weak, widen, *sides, is_assumed or is_breach, paths, shown)
        spend((len(a.variables) + len(a.heap)) // 8)
        variables, heap = self._join_variables(a, b, joiner, is_breach), self._join_heaps(a, b, joiner)
        x, y = left.value, right.value
        if type(x) is type(y) is Ref and x.address == y.address:  # one object, which a path may have flagged
            cells: Any = a.heap.get(x.address), b.heap.get(x.address)
            x = self.freeze(x, a) if {*map(type, cells)} == {Row} and are_flagged(*cells) else x
        conditions, assumed = joined_conditions(a, b, shared, control), terms.either(a.assumed, b.assumed)
        return Exit(State(variables, heap, conditions, assumed), joiner.join(x, y))

    def _join_variables(self, a: State, b: State, joiner: Joiner, is_breach: bool) -> dict[Any, AnyValue]:
        """A variable that one path has not set still has its initial value there."""
        variables: dict[Any, AnyValue] = {**a.variables, **b.variables}
        if is_breach:
            del variables[IN_BREACH]
        for key in variables:
            x, y = a.variables.get(key), b.variables.get(key)
            if x is not y:
                variables[key] = joiner.join(x or self.initial.get(key), y or self.initial.get(key))
        return variables

    def _join_heaps(self, a: State, b: State, joiner: Joiner) -> dict[int, AnyValue]:
        """An object that only one path made is kept as it is. A live one, at a negative address, is on both."""
        heap = {**a.heap, **b.heap}
        for address in heap:
            x, y = a.heap.get(address), b.heap.get(address)
            if x is not y and (address < 0 or (x and y)):
                heap[address] = joiner.cells(self._cell(address, a), self._cell(address, b))
        return heap

    def paths(self, runs: Iterable[Callable[[], Value | None]], deps: Deps, weak: bool = False) -> Value:
        """Runs each on its own copy of the state, as chosen by `deps`, and carries on from all that return."""
        start, test, exits = self.state, next(serials), []
        self.seen.guesses |= not deps
        for outcome, run in enumerate(runs):
            self.state = start.fork(test, outcome, deps)
            try:
                value = run()
                exits.append(Exit(self.state, value))
            except DeadEnd:
                pass
        return self.resume(exits, weak)

    def split(self, value: Value, run: Callable[[AnyValue], AnyValue]) -> Value:
        """Applies an operation that may change the state to each alternative of a value."""
        if type(value) is not OneOf:
            return run(value)  # type: ignore[no-any-return]
        objects = {each.address: self.state.heap.get(each.address) for each in value.alternatives if type(each) is Ref}
        names = [key for key, each in self.state.variables.items() if each is value] if objects else []
        rebound: set[Any] = set()

        def run_on(each: Value) -> AnyValue:
            # A variable holds just this object here, so a change to it is not one that the others lack.
            self.state.variables.update(dict.fromkeys(names, each))
            if getattr(self.open(each), "made", None) is terms.NOT_SHOWN:  # nor is whatever is made from it
                self.state.add(terms.Assumption(terms.Term(terms.UNREAD, (next(serials),))))
            result = run(each)
            rebound.update(key for key in names if self.state.variables.get(key) is not each)
            return result

        result = self.paths([partial(run_on, each) for each in value.alternatives], indirect(value.deps))
        if names and not rebound:
            if any(self.state.heap.get(address) is not cell for address, cell in objects.items()):
                shown = frozenset(each for each in value.deps if each.direct)  # the join has kept the others
                value = self.place(tainted(self.state.variables[names[0]], shown))
            self.state.variables.update(dict.fromkeys(names, value))
        return result

    def spread(self, value: Value, run: Callable[[AnyValue], AnyValue]) -> Value:
        """Applies an operation that changes nothing to each alternative of a value."""
        if type(value) is not OneOf:
            return run(value)  # type: ignore[no-any-return]
        results = []
        for each in value.alternatives:
            with contextlib.suppress(DeadEnd):
                results.append(run(each))
        return self.either(results, value.deps)

    def either(self, values: Iterable[Value | None], control: Deps = NO_DEPS) -> Value:
        found = [each for each in values if each is not None]
        if not found:
            raise DeadEnd
        return self.place(found[0] if len(found) == 1 else join_all(map(self.freeze, found), control))

    def repeat(self, body: Callable[[], object], deps: Deps = NO_DEPS, is_assumed: bool = False) -> None:
        """Runs a body any number of times, as decided by `deps`; with `is_assumed`, as often as it has a key to set."""
        since = next(serials)
        for rounds in range(MAX_LOOP_ROUNDS):
            head, test = self.state, next(serials)
            self.state = head.fork(test, 0, deps)
            self.frame.looping += 1
            try:
                body()
            except DeadEnd:
                self.state = head
                return
            finally:
                self.frame.looping -= 1
            after = self._settled(self.state, head, since)
            self.state = self._join(Exit(head.fork(test, 1, deps)), Exit(after), False, rounds > 0, is_assumed).state
            if self.state.variables == head.variables and self.state.heap == head.heap:
                return
        raise GiveUp("a loop that builds ever deeper data")

    def _settled(self, state: State, head: State, since: int) -> State:
        """Folds the objects made in a loop into older ones, so that the next round's are told apart from them."""

        def age(member: tuple[Any, ...]) -> tuple[Any, ...]:
            return (-since, *member[1:]) if abs(member[0]) > since else member

        def settle(value: Value, before: Value | None) -> Value:
            return value if value is before else renamed(self.freeze(value, state, since), age)

        spend((len(state.variables) + len(state.heap)) // 8)
        variables = {key: settle(each, head.variables.get(key)) for key, each in state.variables.items()}
        heap = {at: settle(cell, head.heap.get(at)) for at, cell in state.heap.items() if at < since}
        return State(variables, heap, state.conditions, state.assumed)

    def may_raise(self, *values: Value) -> None:
        """Notes that an exception may come here, depending on the values."""
        if self.frame.attempts:
            deps = incidental(self.deps(*values) | self.state.control)
            for attempt in self.frame.attempts:
                attempt.deps |= deps
                last = attempt.failed[-1] if attempt.failed else None
                if not last or not last.is_same(self.state):
                    attempt.failed.append(self.state.fork())

    def may_quote(self, error: type, *values: Value, package: str = "") -> None:
        """Notes that the error's message repeats the values. A test on the way may have ruled the error out."""
        if self.frame.attempts:
            tested = {each[:2] for each in self.state.control if not each.incidental}
            shown = (each for each in self.deps(*values) if each.direct and not is_mark(each))
            quoted = frozenset(each._replace(quoted=self.site, direct=each[:2] not in tested) for each in shown)
            self.pass_on({(error, package): quoted})

    def pass_on(self, quotes: Quotes) -> None:
        for attempt in self.frame.attempts[-1:]:
            attempt.quotes.update({error: deps | attempt.quotes.get(error, NO_DEPS) for error, deps in quotes.items()})

    def dereference(self, value: Value) -> None:
        """Notes that looking inside a column fails where the column is null."""
        if self.frame.attempts and may_be_none(cell := self.open(value)) and any(each.path for each in cell.origins):
            self.may_raise(cell)

    def throw(self, exception: Value | None = None) -> DeadEnd:
        self.seen.thrown_at = self.frame.node, self.site
        for attempt in self.frame.attempts:
            attempt.raised.append(Exit(self.state.fork(), exception))
        return DeadEnd()

    def observe(self, effect: Effect, deps: Deps) -> None:
        key = effect.kind, effect.call, effect.site
        old = self.seen.effects.get(key, effect)
        sends_data = old.sends_data or effect.sends_data
        self.seen.effects[key] = old._replace(sources=tuple(deps.union(old.sources)), sends_data=sends_data)
