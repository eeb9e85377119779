"""The `itertools` module. `chain` and `islice` share their models with lists."""

from __future__ import annotations

from invaract_launch.analysis.domain.joins import join
from invaract_launch.analysis.domain.self_joins import pool_depth, pooled
from invaract_launch.analysis.domain.traversal import deps_of
from invaract_launch.analysis.domain.values import NONE, Const, Scalar, Tuple, Value, const, incidental, listed, many
from invaract_launch.analysis.interpreter.loops import for_each
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.sequences import any_item, extend, is_filled, items_of, length_deps
from invaract_launch.analysis.libraries.registry import model


@model("itertools.chain.from_iterable")
def _flattened(m: Machine, call: Call) -> Value:
    result = m.new(listed(()))
    for_each(m, call.args[0], lambda each: extend(m, result, each))
    return result


@model("itertools.product itertools.combinations itertools.permutations itertools.pairwise itertools.zip_longest")
def _tuples(m: Machine, call: Call) -> Value | None:
    sources: tuple[Value, ...] = call.args
    if call.name.endswith(("tions", "pairwise")):
        size = call.get(1, "r") or (const(2) if call.name.endswith("pairwise") else None)
        if type(size) is not Const or size.value not in range(1, 9):
            return None
        sources = call.args[:1] * size.value
    filler = call.kwargs.get("fillvalue", Scalar("null")) if call.name.endswith("longest") else None
    if "repeat" in call.kwargs:
        return None
    sides = [items_of(m, each) for each in sources]
    m.seen.loops_over_side |= call.name == "itertools.product" and any(each.kind == "side" for each in sides)
    members = [join(any_item(m, each), filler and m.freeze(filler)) for each in sides]
    deps = incidental(frozenset().union(*map(length_deps, sides)))
    depth = 0 if call.name.endswith(("pairwise", "longest")) else sum(map(pool_depth, sides))
    return m.new(pooled(many(Tuple(tuple(members)) if all(members) else None, deps), depth))


@model("itertools.groupby")
def _runs(m: Machine, call: Call) -> Value:
    items, function = items_of(m, call.args[0]), call.get(1, "key") or NONE
    item = any_item(m, items)
    if item is None:
        return m.new(listed(()))
    key = item if function == NONE else m.freeze(m.call(function, m.place(item)))
    deps = incidental(deps_of(key) | length_deps(items))
    return m.new(many(Tuple((key, many(item, deps, sure=True))), deps, is_filled(items)))
