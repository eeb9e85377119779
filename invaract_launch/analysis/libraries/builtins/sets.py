"""Sets of constants against a row's keys, or against another collection."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import Const, Items, Scalar, Tally, Value, const, indirect
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.operators import is_among
from invaract_launch.analysis.interpreter.sequences import blurred, concatenated, items_of
from invaract_launch.analysis.libraries.registry import model
from invaract_launch.plan import ALWAYS, UNSURE


def _are_constants(items: Items) -> bool:
    return not items.rest and not items.presences and all(type(each) is Const for each in items.items)


@model("list.issubset list.issuperset")
def _is_subset(m: Machine, call: Call) -> Value:
    part, whole = (items_of(m, each) for each in call.args[:: 1 if call.name == "list.issubset" else -1])
    m.may_raise(*call.args)
    answers = {is_among(whole, each) for each in part.items} if _are_constants(part) else {None}
    if False in answers or None not in answers:
        return const(False not in answers, part.deps)
    return Scalar("boolean", m.deps(*call.args))


@model("list.difference list.intersection")
def _some(m: Machine, call: Call) -> Value:
    operands = list(call.args)
    if call.spread:
        operands.append(m.place(call.spread))
    sides = [items_of(m, operand) for operand in operands]
    if len(call.args) == len(sides) == 2 and (kept := _exactly(m, call.name == "list.intersection", *sides)):
        return m.new(kept)
    everything = sides[0]
    for each in sides[1:]:
        everything = concatenated(m, everything, each)
    return m.new(blurred(m, everything, False, indirect(m.deps(*call.values))))


def _exactly(m: Machine, is_intersection: bool, left: Items, right: Items) -> Items | None:
    """A row's keys without, or within, a set of constants; or the constants that a row lacks."""
    if is_intersection and not _are_constants(right):
        left, right = right, left
    if not _is_decidable(is_intersection, left, right):
        return None
    kept, presences = [], []
    for item, presence in zip(left.items, left.presences or (ALWAYS,) * len(left.items)):
        is_in_right = is_among(right, item)
        if is_in_right in (None, is_intersection):
            kept.append(item)
            presences.append(UNSURE if is_in_right is None else presence)
    rest = None
    if type(left.rest) is Scalar and not is_intersection:
        rest = left.rest._replace(excludes=left.rest.excludes | _constants_in(right))
    tallies: dict[str | None, Tally] = {}
    if kept or rest:
        tallies[None] = Tally(ALWAYS in presences)
    if set(presences) == {ALWAYS}:
        presences = []
    is_set = left.is_set or left.kind == "view"
    deps = left.deps | indirect(m.deps(right))
    return Items(tuple(kept), rest, tallies, "set", tuple(presences), is_set=is_set, deps=deps)


def _is_decidable(is_intersection: bool, left: Items, right: Items) -> bool:
    """Whether the result can be worked out item by item."""
    if not all(type(item) is Const for item in left.items):
        return False
    if not _are_constants(left) and not _are_constants(right):
        return False
    if not left.rest:
        return True
    if type(left.rest) is not Scalar:
        return False
    return not is_intersection or _constants_in(right) <= _constants_in(left)


def _constants_in(items: Items) -> set[object]:
    return {item.value for item in items.items if type(item) is Const}
