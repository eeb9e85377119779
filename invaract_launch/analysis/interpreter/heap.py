"""The mutable objects on the current path: making, copying and changing them."""

from __future__ import annotations

from typing import Any

from invaract_launch.analysis.budget import GiveUp, spend
from invaract_launch.analysis.domain.aliases import Change, Edit, forgetting, is_handle, same_objects, weakened
from invaract_launch.analysis.domain.joins import slot_of
from invaract_launch.analysis.domain.lazy import DISTURBED, Lazy, changed_keys
from invaract_launch.analysis.domain.rows import with_slot
from invaract_launch.analysis.domain.states import (
    State,
    serials,
)
from invaract_launch.analysis.domain.traversal import LEAVES, children, deps_of, families_in, remapped
from invaract_launch.analysis.domain.values import (
    NO_DEPS,
    AnyValue,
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
    family_of,
    is_cell,
    picked_by,
    tainted,
    through,
)
from invaract_launch.analysis.interpreter.frame import Frame
from invaract_launch.analysis.interpreter.observations import Observations
from invaract_launch.analysis.loading.live import World
from invaract_launch.plan import Gap, Site
from invaract_launch.records import NamedTuple

MAX_NESTING = 16
_FROZEN = LEAVES | {Data, Opaque}  # they never hold a reference


class StepContext(NamedTuple):
    """What the rest of the pipeline means for one step. It is fixed while the step is read."""

    site: Site | None
    unstable: frozenset[Any]  # captured state that other steps change
    downstream: list[Change]  # what later steps do to the objects that this one emits
    merged_tags: frozenset[Any]  # output tags that are to be read as one


class Heap:
    def __init__(self, world: World, step: StepContext) -> None:
        self.world = world
        self.step = step
        self.state = State({}, {}, ())
        self.frame = Frame()
        self.seen = Observations(step.site)
        self.is_naming_table = False  # what the code gives must be a string
        self.first_serial = next(serials)  # anything older was made by an earlier step
        self.parents: dict[int, tuple[int, Any]] = {}  # for an object that was read from another: that one, and the key
        self._copied: set[tuple[Any, ...]] = set()  # the objects that may have a second cell

    @property
    def site(self) -> Site | None:
        if self.frame.scope is None or self.frame.scope.file is None:
            return self.step.site
        return Site(self.frame.scope.file, self.frame.node.lineno)

    def gap(self, reason: str) -> Gap:
        return Gap(reason, self.site)

    def new(self, cell: Row | Items | Opaque) -> Ref:
        address = next(serials)
        self.state.heap[address] = cell._replace(family=frozenset([(address, id(self.frame.node))]))
        return Ref(address)

    def place(self, value: AnyValue, parent: Value | None = None, key: Any = None) -> Value:
        """Gives frozen cells an address, so that they can be changed. `parent` holds the value under `key`."""
        if is_cell(value):
            address = next(serials)
            self.state.heap[address] = value
            self._copied.update(family_of(value))
            if type(parent) is Ref:
                self.parents[address] = parent.address, key
            return Ref(address)
        return remapped(value, self.place) if type(value) in (Tuple, OneOf, Tagged, Partial) else value

    def open(self, value: Value | None) -> AnyValue:
        """The cell that a reference points to; any other value as it is. Only the caller knows its class."""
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
        self.seen.captured.add(address)
        return self.unsettled() if address in self.step.unstable else self.world.cell(address)

    def unsettled(self) -> Opaque:
        return Opaque(self.gap("state that another step changes"), unread=True)

    def freeze(self, value: AnyValue, state: State | None = None, since: int | None = None) -> AnyValue:
        """The value with its objects copied in: all of them, or those made `since` a serial."""
        if type(value) in _FROZEN:
            return value
        source = state or self.state
        visiting: list[int | None] = []

        def visit(each: Value) -> Value:
            address = None
            if type(each) in _FROZEN or (type(each) is OneOf and _FROZEN.issuperset(map(type, each.alternatives))):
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
            each = remapped(each, visit, _FROZEN)
            visiting.pop()
            return each

        return visit(value)

    def deps(self, *values: Value | None) -> Deps:
        return NO_DEPS.union(*[deps_of(self.freeze(each)) for each in values])

    def write(self, ref: Ref, edit: Edit, argument: Value | None = None, deep: bool = False) -> None:
        """Changes one object for sure, and allows for the change in every object that may be the same one."""
        heap, cell = self.state.heap, self._cell(ref.address, self.state)
        family = families_in(self.freeze(ref)) if deep else family_of(cell)
        self.seen.written.append((serials.last, family))
        if self.frame.making or self.frame.waiting:
            self._tell_generators(cell, Change(family, edit, argument and self.freeze(argument), deep))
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
            self.seen.captured_changes.add(address)
            heap[address] = self._cell(address, self.state)
        if any(each[0] for each in older):
            self.seen.changes.append(change)
        changed = edit(cell, argument)
        self._allow_for(change, ref.address)
        heap[ref.address] = remapped(changed, lambda inner: weakened(inner, change))

    def _tell_generators(self, cell: Value, change: Change) -> None:
        for lazy in self.frame.making:
            if any(abs(each[0]) < lazy.since for each in change.family):
                lazy.changes.append(change)
        if self.frame.waiting and getattr(cell, "kind", "") != "iterator":
            keys = (
                None if change.deep or type(cell) is Items else changed_keys(cell, change.edit(cell, change.argument))
            )
            self.disturb(
                [each for each in self.frame.waiting if each.is_disturbed_by(change.family, keys, change.deep)]
            )

    def disturb(self, generators: list[Lazy]) -> None:
        """They may yet run, on data that is no longer as they were read with."""

        def unknown() -> Opaque:
            gap = self.gap(DISTURBED)
            return Opaque(gap, unread=True, deps=through(gap, self.deps(*self.state.variables.values())))

        for lazy in generators:
            for store in (self.state.heap, self.state.variables):
                store.update({key: lazy.replaced(each, unknown) for key, each in store.items()})

    def _allow_for(self, change: Change, spared: int) -> None:
        for store in (self.state.heap, self.state.variables):
            spend(len(store) // 8)
            store.update({key: weakened(each, change) for key, each in store.items() if key != spared})

    def hand_over(self, value: Value, output: Ref) -> None:
        """Later steps run while a generator waits at a `yield`, and may change the frozen value's objects."""
        self.seen.resumes = True
        held = families_in(value) if self.step.downstream else ()
        control = self.seen.steered_by | self.state.control
        for change in self.step.downstream:
            spend(len(held))
            family = frozenset(same_objects(change.family, held, self.first_serial))
            if family:
                self.disturb([each for each in self.frame.waiting if each.is_disturbed_by(family, None, change.deep)])
                self._allow_for(change._replace(family=family, control=change.control | control), output.address)

    def refine(self, ref: Ref, cell: Value) -> None:
        """Records that more is known about an object, which itself is unchanged."""
        self._attach(ref.address, self._cell(ref.address, self.state))
        self.state.heap[ref.address] = cell

    def _attach(self, address: int, cell: Value | None) -> None:
        """Makes the container that an object was read from refer to it, so that a change shows there for sure."""
        parent, key = self.parents.get(address, (0, None))
        holder = self.state.heap.get(parent)
        if type(holder) is Items and isinstance(key, int) and holder.items[key : key + 1] == (cell,):
            updated: Value = holder._replace(items=(*holder.items[:key], Ref(address), *holder.items[key + 1 :]))
        elif type(holder) in (Row, Data) and (slot := slot_of(as_row(holder), key)) and slot.value == cell:
            updated = with_slot(as_row(holder), key, slot._replace(value=Ref(address)))
        else:
            return
        self._attach(parent, holder)
        self.state.heap[parent] = updated

    def forget(self, value: Value, gap: Gap, deps: Deps) -> None:
        """Code that was not read may have changed everything that it could reach from the value."""
        if type(value) in (Tuple, OneOf, Tagged, Partial):
            for inner in children(value):
                self.forget(inner, gap, deps)
        elif type(value) is Ref and not is_handle(self.open(value)):
            self.write(value, forgetting(gap, deps), deep=True)
