"""Walks a graph of steps in order, giving each the flows that enter it."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, NamedTuple

from invaract_launch.analysis import budget, calls
from invaract_launch.analysis.aliases import Change, forgetting, weakened
from invaract_launch.analysis.budget import GiveUp
from invaract_launch.analysis.flows import Flow, paired
from invaract_launch.analysis.live import World
from invaract_launch.analysis.machine import DeadEnd, Machine, serials
from invaract_launch.analysis.operations import Inputs, Operation, Outputs
from invaract_launch.analysis.shapes import column_of
from invaract_launch.analysis.values import ANY_TAG, NO_DEPS, NONE, Deps, Opaque, deps_of, families_in, through
from invaract_launch.plan import POST, UNKNOWN, WRITE, Briefing, Column, Effect, Gap, Site

Port = tuple[int, Any]  # a step's index, and one of its output tags
MAX_PASSES = 4


class Node(NamedTuple):
    operation: Operation
    inputs: tuple[Port, ...]
    sides: tuple[Port, ...]
    site: Site | None


class Visit(NamedTuple):
    machine: Machine
    inputs: Inputs
    outputs: Outputs


def propagate(nodes: list[Node], briefing: Briefing, world: World) -> list[Visit]:
    """A step may change an object that another also holds. If one does, the walk is repeated allowing for that."""
    shared = _Sharing(nodes)
    for _ in range(MAX_PASSES):
        visits = _walk(nodes, briefing, world, shared)
        if not shared.learn(visits):
            return visits
    shared.give_up = True
    return _walk(nodes, briefing, world, shared)


def _walk(nodes: list[Node], briefing: Briefing, world: World, shared: _Sharing) -> list[Visit]:
    visits: list[Visit] = []

    def flow_at(port: Port) -> Flow:
        outputs = visits[port[0]].outputs
        return outputs.get(port[1]) or outputs.get(ANY_TAG) or outputs[None]

    for index, node in enumerate(nodes):
        serials.restart(index)
        budget.renew()
        main = [shared.allowing_for_changes(index, port, flow_at(port)) for port in node.inputs]
        inputs = Inputs(main, [flow_at(port) for port in node.sides])
        machine = Machine(world, briefing, node.site, calls.apply)
        machine.unstable = shared.unstable_for(index)
        machine.downstream = shared.downstream.get(index, [])
        visits.append(Visit(machine, inputs, shared.after_resuming(index, _run(machine, node.operation, inputs))))
    return visits


def _run(m: Machine, operation: Operation, inputs: Inputs) -> Outputs:
    try:
        return operation(m, inputs)
    except GiveUp as error:
        gap = m.gap(str(error))
    except (DeadEnd, RecursionError):
        gap = m.gap("code that always raises an error, or nests too deeply")
    except Exception as error:  # a fault of ours makes the step unknown; it must not stop the job
        gap = m.gap(f"code that the analysis failed on ({type(error).__name__})")
    budget.renew()
    m.misreads.clear()
    m.groupings.clear()
    m.joins.clear()
    m.effects = {key: each._replace(kind=WRITE) if each.kind == POST else each for key, each in m.effects.items()}
    return unknown_step(m, inputs, gap)


def unknown_step(m: Machine, inputs: Inputs, gap: Gap, may_act: bool = True) -> Outputs:
    flows = [*inputs.main, *inputs.sides]
    deps = through(gap, NO_DEPS.union(*(deps_of(flow.value) for flow in flows)))
    if may_act:
        m.observe(Effect(UNKNOWN, gap.reason, gap.site), deps)
        for flow in inputs.main:
            m.changes.append(Change(families_in(flow.value), forgetting(gap, deps), None, deep=True))
    together = (
        inputs.flow
        if len(inputs.main) == 1
        else paired(flows, Opaque(gap))._replace(is_data=not flows or any(flow.is_data for flow in flows))
    )
    return {ANY_TAG: together.obscured(gap, deps)}


class _Sharing:
    """Which changes to elements, and to captured state, each step may see from the others."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self.give_up = False
        self.seen: dict[tuple[int, Port], list[Change]] = {}
        self.downstream: dict[int, list[Change]] = {}
        self.changed_by: dict[Any, set[int]] = {}
        self.state: Any = {}, {}
        self.consumers: dict[Port, list[int]] = {}
        for index, node in enumerate(nodes):
            for port in node.inputs:
                self.consumers.setdefault(port, []).append(index)

    def allowing_for_changes(self, index: int, port: Port, flow: Flow) -> Flow:
        changes = self.seen.get((index, port), ())
        if not changes:
            return flow
        if not self.give_up:
            with contextlib.suppress(GiveUp):
                return flow._replace(value=functools.reduce(weakened, changes, flow.value))
        return flow.obscured(self._gap(index), _carried(changes))

    def after_resuming(self, index: int, outputs: Outputs) -> Outputs:
        """A step's outputs, when there is no telling what later steps do to the objects that it keeps using."""
        if not self.give_up or index not in self.downstream:
            return outputs
        return {tag: flow.obscured(self._gap(index), _carried(self.downstream[index])) for tag, flow in outputs.items()}

    def _gap(self, index: int) -> Gap:
        return Gap("rows that several steps keep changing", self.nodes[index].site)

    def unstable_for(self, index: int) -> frozenset[Any]:
        return frozenset(key for key, steps in self.changed_by.items() if steps != {index})

    def learn(self, visits: list[Visit]) -> bool:
        """Whether the walk showed anything that it had not allowed for."""
        budget.renew()
        readers: dict[Any, int] = {}
        for visit in visits:
            for key in visit.machine.captured:
                readers[key] = readers.get(key, 0) + 1
        for index, visit in enumerate(visits):
            for key in visit.machine.captured_changes:
                if readers.get(key, 0) > (key in visit.machine.captured):
                    self.changed_by.setdefault(key, set()).add(index)
        self.seen, self.downstream = {}, {}
        if any(visit.machine.changes for visit in visits):
            self._follow_changes(visits)
        summary = {place: set(map(_gist, changes)) for place, changes in (*self.seen.items(), *self.downstream.items())}
        before, self.state = self.state, (summary, {key: set(steps) for key, steps in self.changed_by.items()})
        return bool(before != self.state)

    def _follow_changes(self, visits: list[Visit]) -> None:
        """Changes travel upstream for as long as the changed object does."""
        below: dict[int, list[Change]] = {}
        for index in reversed(range(len(visits))):
            budget.renew()
            m, inputs, _ = visits[index]
            changes = below.pop(index, [])
            if changes and m.resumes:
                self.downstream[index] = changes
            control = m.steered_by.union(*(flow.steering for flow in inputs.main))
            changes = [*changes, *(each._replace(control=each.control | control) for each in m.changes)]
            for port, flow in zip(self.nodes[index].inputs, inputs.main) if changes else ():
                held = {each[0] for each in families_in(flow.value)}
                reaching = [each for each in changes if any(one[0] in held for one in each.family)]
                known = {id(each): each for each in (*below.get(port[0], ()), *reaching)}
                below[port[0]] = list(known.values())
                self._show(index, port, [each for each in reaching if each.reaches(flow.repeated)])
                siblings = list(self.consumers[port])
                siblings.remove(index)
                for sibling in siblings:
                    self._show(sibling, port, reaching)

    def _show(self, index: int, port: Port, changes: list[Change]) -> None:
        if changes:
            self.seen.setdefault((index, port), []).extend(changes)


def _carried(changes: list[Change]) -> Deps:
    return NO_DEPS.union(*(each.control | deps_of(each.argument or NONE) for each in changes))


def _gist(change: Change) -> tuple[Any, ...]:
    """Enough of a change to tell whether another walk found more of it."""
    argument = change.argument and column_of("", change.argument)
    return change.family, change.deep, change.control, argument and _outline(argument)


def _outline(column: Column) -> tuple[Any, ...]:
    members = frozenset(map(_outline, column.members or ()))
    return column.name, column.type, column.nullable, column.presence, frozenset(column.sources), members
