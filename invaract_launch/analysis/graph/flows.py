"""What is known about a collection's elements, and how collections combine."""

from __future__ import annotations

from functools import reduce

from invaract_launch.analysis.domain.joins import join_all
from invaract_launch.analysis.domain.shapes import origins, record_of
from invaract_launch.analysis.domain.terms import NOTHING, Assumed, either
from invaract_launch.analysis.domain.traversal import deps_of, families_in
from invaract_launch.analysis.domain.values import NO_DEPS, NO_FAMILY, AnyValue, Deps, Family, Opaque, Value, through
from invaract_launch.analysis.interpreter.machine import serials
from invaract_launch.plan import Gap, Record
from invaract_launch.records import NamedTuple


class Flow(NamedTuple):
    value: AnyValue  # frozen; None if the flow is empty
    reads: frozenset[str] = frozenset()
    filtered: Deps = NO_DEPS
    steering: Deps = NO_DEPS
    doubt: Gap | None = None
    is_data: bool = True  # False for what a write reports
    is_empty: bool = False
    repeated: Family = NO_FAMILY  # objects that may be emitted more than once
    pool_depth: int = 0  # how many loops over a constant key's group it took to emit each element
    tested: Deps = NO_DEPS  # the part of `filtered` that the step which it leaves has tested
    is_mixed: bool = False  # an element may hold one column of two different input rows
    assumed: Assumed = NOTHING  # what the tests on the way have found of every element

    def record(self, as_text: bool = False, header: str | None = None) -> Record:
        return record_of(self.value, as_text, header)._replace(
            reads=tuple(sorted(self.reads)),
            filtered=origins(self.filtered),
            steering=origins(self.steering),
            doubt=self.doubt,
        )

    def gated(self, gate: Deps) -> Flow:
        """After tests, on these columns, that can drop an element."""
        if not gate:
            return self
        tested = {
            each._replace(direct=False, masks=()) for each in gate if each.path and not each.incidental and not each.gap
        }
        doubt = self.doubt or next((each.gap for each in gate if each.gap), None)
        return self._replace(
            filtered=self.filtered | tested, steering=self.steering | gate, doubt=doubt, tested=self.tested | tested
        )

    def obscured(self, gap: Gap, deps: Deps = NO_DEPS) -> Flow:
        """After code that was not read."""
        family = families_in(self.value) | {(next(serials),)}
        value = Opaque(gap, unread=True, family=family, deps=through(gap, deps | deps_of(self.value)))
        return self._replace(value=value, doubt=self.doubt or gap, is_empty=False, repeated=NO_FAMILY)

    def emptied(self) -> Flow:
        return self._replace(value=Opaque(Gap("no element is ever produced for it")), is_empty=True)


def _together(flows: list[Flow], value: Value | None, filtered: Deps) -> Flow:
    return Flow(
        value,
        frozenset().union(*(flow.reads for flow in flows)),
        filtered,
        NO_DEPS.union(*(flow.steering for flow in flows)),
        next((flow.doubt for flow in flows if flow.doubt), None),
        any(flow.is_data for flow in flows),
        is_mixed=any(flow.is_mixed for flow in flows),
    )


def flattened(flows: list[Flow]) -> Flow:
    """Elements of any of the flows: a filter counts only if every one of them went through it."""
    filled = [flow for flow in flows if not flow.is_empty]
    if not filled:
        return _together(flows, None, NO_DEPS).emptied()
    everywhere = set.intersection(*({each.path for each in flow.filtered} for flow in filled))
    tested = [(flow.reads, {each[:2] for each in flow.filtered}) for flow in filled]
    filtered = frozenset(
        each
        for each in NO_DEPS.union(*(flow.filtered for flow in filled))
        if each.path in everywhere and all(each[:2] in columns for reads, columns in tested if each.dataset in reads)
    )
    together = _together(flows, join_all(flow.value for flow in filled), filtered)
    repeated = NO_FAMILY.union(*(flow.repeated for flow in filled))
    return together._replace(repeated=repeated, assumed=reduce(either, (flow.assumed for flow in filled)))


def paired(flows: list[Flow], value: Value) -> Flow:
    """Elements made from all of the flows: an input's filter counts if each flow that carries that input has it."""
    facts = (each for flow in flows for each in flow.filtered)
    kept = (each for each in facts if all(each in flow.filtered for flow in flows if each.dataset in flow.reads))
    return _together(flows, value, frozenset(kept))


def with_sides(main: Flow, sides: list[Flow]) -> Flow:
    if not sides:
        return main
    borrowed = (each for flow in sides for each in flow.filtered if each.dataset not in main.reads)
    together = _together([main, *sides], main.value, main.filtered.union(borrowed))
    is_read_twice = sum(len(flow.reads) for flow in (main, *sides)) > len(together.reads)
    return together._replace(is_empty=main.is_empty, is_mixed=together.is_mixed or is_read_twice, assumed=main.assumed)
