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
    sides = [items_of(m, each) for each in (*call.args, *([m.place(call.spread)] if call.spread else []))]
    if len(call.args) == len(sides) == 2 and (kept := _exactly(m, call.name == "list.intersection", *sides)):
        return m.new(kept)
    everything = sides[0]
    for each in sides[1:]:
        everything = concatenated(m, everything, each)
    return m.new(blurred(m, everything, False, indirect(m.deps(*call.values))))


def _exactly(m: Machine, is_within: bool, left: Items, right: Items) -> Items | None:
    """A row's keys without, or within, a set of constants; or the constants that a row lacks."""
    if is_within and not _are_constants(right):
        left, right = right, left
    if not all(type(each) is Const for each in left.items) or not (_are_constants(left) or _are_constants(right)):
        return None
    names = {each.value for each in right.items if type(each) is Const}
    if left.rest and (
        type(left.rest) is not Scalar or (is_within and not names <= {each.value for each in left.items})  # type: ignore[union-attr]
    ):
        return None
    kept = [
        (each, UNSURE if found is None else presence)
        for each, presence in zip(left.items, left.presences or (ALWAYS,) * len(left.items))
        if (found := is_among(right, each)) in (None, is_within)
    ]
    presences = tuple(presence for _, presence in kept)
    rest = left.rest._replace(excludes=left.rest.excludes | names) if left.rest and not is_within else None
    tallies: dict[str | None, Tally] = {None: Tally(ALWAYS in presences)} if kept or rest else {}
    deps = left.deps | indirect(m.deps(right))
    presences = presences if {*presences} - {ALWAYS} else ()
    is_set = left.is_set or left.kind == "view"
    return Items(tuple(each for each, _ in kept), rest, tallies, "set", presences, is_set=is_set, deps=deps)
