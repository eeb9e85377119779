"""Steps that group or combine their elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from apache_beam.transforms import core

from invaract_launch.analysis.budget import GiveUp
from invaract_launch.analysis.domain.self_joins import pooled
from invaract_launch.analysis.domain.traversal import deps_of
from invaract_launch.analysis.domain.values import (
    Items,
    Named,
    Opaque,
    Scalar,
    Tuple,
    Value,
    incidental,
    indirect,
    many,
)
from invaract_launch.analysis.graph import operations
from invaract_launch.analysis.graph.flows import Flow
from invaract_launch.analysis.graph.groupings import (
    cogrouped,
    combine_by_function,
    combine_by_object,
    combined,
    grouped,
)
from invaract_launch.analysis.graph.operations import Inputs, Outputs, regrouped
from invaract_launch.analysis.graph.propagate import unknown_step
from invaract_launch.analysis.interpreter import mistakes
from invaract_launch.analysis.interpreter.attributes import attribute
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.sequences import any_item, items_of, unpacked
from invaract_launch.analysis.transforms.pardo import arguments, lifted, mapped
from invaract_launch.pipeline.beam_names import builtin_name, captured
from invaract_launch.pipeline.steps import Part, kind_of


def _some(m: Machine, combiner: Any, values: Items, call: Call) -> Value:
    key = getattr(combiner, "_key", None)
    ranked_by = m.deps(m.call(lifted(m, key), m.place(values.rest))) if key else frozenset()
    return values._replace(deps=values.deps | incidental(ranked_by))


def _each(m: Machine, combiner: Any, values: Items, call: Call) -> Value:
    inner, item = combiner._combiners, values.rest
    is_single = builtin_name(combiner) == "transforms.combiners.SingleInputTupleCombineFn"
    members = [item] * len(inner) if is_single else map(m.freeze, unpacked(m, m.place(item), len(inner)))
    return Tuple(tuple(combine(m, each, values._replace(rest=member), call) for each, member in zip(inner, members)))


def _by_function(m: Machine, combiner: Any, values: Items, call: Call) -> Value:
    return combine_by_function(m, lifted(m, combiner._fn), call, values)


def _mean(m: Machine, combiner: Any, values: Items, call: Call) -> Value:
    if mistakes.kind_of(m, any_item(m, values)) == mistakes.TEXT:
        raise mistakes.fail(m, "Mean is given text, which raises TypeError", mistakes.CONVERT)
    return Scalar("double", deps_of(values))


_COMBINERS: dict[str, Callable[[Machine, Any, Items, Call], Value]] = {
    "CallableWrapperCombineFn": _by_function,
    "NoSideInputsCallableWrapperCombineFn": _by_function,
    "CountCombineFn": lambda m, _, values, call: Scalar("long", indirect(values.deps)),
    "MeanCombineFn": _mean,
    "ApproximateUniqueCombineFn": lambda m, _, values, call: Scalar("long", indirect(deps_of(values))),
    **dict.fromkeys(
        ["TopCombineFn", "Largest", "Smallest", "SampleCombineFn", "ToListCombineFn", "ToSetCombineFn"], _some
    ),
    **dict.fromkeys(["TupleCombineFn", "SingleInputTupleCombineFn"], _each),
    "ToDictCombineFn": lambda m, _, values, call: m.freeze(m.call(Named("dict"), m.new(values))),
    "ConcatListCombineFn": lambda m, _, values, call: many(any_item(m, items_of(m, values.rest)), values.deps),
}


def combine(m: Machine, combiner: Any, values: Items, call: Call) -> Value:
    if not isinstance(combiner, core.CombineFn):
        return combine_by_function(m, lifted(m, combiner), call, values)
    name = (builtin_name(combiner) or "").rpartition(".")[2]
    if name in _COMBINERS:
        return _COMBINERS[name](m, combiner, values, call)
    instance = lifted(m, combiner)
    if not m.world.is_own(type(combiner)):
        raise GiveUp(f"{type(combiner).__name__} is a CombineFn that is not read")
    for method in ("setup", "teardown"):
        if getattr(type(combiner), method) is not getattr(core.CombineFn, method):
            m.apply(attribute(m, instance, method), call)
    return combine_by_object(m, instance, call, values)


def _of_step(m: Machine, inputs: Inputs, part: Part) -> Callable[[Items], Value]:
    transform = part.node.transform
    if hasattr(transform, "_combine_fn"):  # with a fan-out, or lifted because of side inputs
        given = getattr(transform, "_side_inputs", {})
        args = [each for name, each in given.items() if name.startswith("_side_input_arg_")]
        kwargs = {name: each for name, each in given.items() if not name.startswith("_side_input_arg_")}
        combiner, call = transform._combine_fn, arguments(m, part, inputs, args, kwargs)
    else:
        combiner = transform.fn
        call = arguments(m, part, inputs, transform.args, transform.kwargs, transform.side_inputs)
    return lambda values: combine(m, combiner, values, call)


def per_key(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: combined(m, grouped(m, inputs.flow), _of_step(m, inputs, part))}


def of_values(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: combined(m, inputs.flow, _of_step(m, inputs, part))}


def everything(flow: Flow, sure: bool = False) -> Items:
    return operations.collected(regrouped(flow.value), incidental(flow.steering), sure)


def globally(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    values = everything(inputs.flow, sure=not part.node.transform.has_defaults)
    result = _of_step(m, inputs, part)(values)
    if m.seen.mistakes:  # it may get through only when there is nothing to combine
        _of_step(m, inputs, part)(everything(inputs.flow, sure=True))
    return {None: inputs.flow._replace(value=result, is_empty=False, pool_depth=0)}


def top(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: inputs.flow._replace(value=_some(m, part.node.transform, everything(inputs.flow), Call(())))}


def group_and_aggregate(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    transform = part.node.transform
    key, aggregations = key_function(m, transform._grouping, True), transform._aggregations
    fields = [lifted(m, field) for field, _, _ in aggregations]
    pairs = mapped(m, inputs, lambda row: Tuple((key(row), Tuple(tuple(m.call(each, row) for each in fields)))))[None]

    def aggregate(values: Items) -> Value:
        columns = zip(aggregations, map(m.freeze, unpacked(m, m.place(values.rest), len(fields))))
        return Tuple(tuple(combine(m, each[1], values._replace(rest=column), Call(())) for each, column in columns))

    flow = combined(m, grouped(m, pairs), aggregate)
    keys, results = flow.value.items
    return {
        None: flow._replace(value=Tuple(keys.items + results.items, (*keys.names, *(each[2] for each in aggregations))))
    }


def distinct(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    grouped(m, inputs.flow._replace(value=Tuple((inputs.flow.value, Scalar("null")))))
    return shuffled(m, inputs, part)


def count_each(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    flow = grouped(m, inputs.flow._replace(value=Tuple((inputs.flow.value, Scalar("null")))))
    return {None: combined(m, flow, lambda values: Scalar("long", indirect(values.deps)))}


def cogroup(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    node = part.node
    if not inputs.main:
        return {None: Flow(None).emptied()}
    restore = next((each.transform for each in node.parts if each.full_label.endswith("/RestoreTags")), None)
    restore = restore and captured(captured(restore.fn._fn, "fn"), "restore_tags")
    tags = list(node.parts[0].main_inputs) if restore is None else captured(restore, "tags")
    is_tuple = restore is not None and "tuple" in restore.__code__.co_names
    return {None: cogrouped(m, inputs.main, None if is_tuple else tags)}


def _gathered(flow: Flow) -> Flow:
    return flow._replace(value=pooled(everything(flow)), is_empty=False, pool_depth=0)


def to_dict(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    flow = _gathered(inputs.flow)
    return {None: flow._replace(value=regrouped(m.freeze(m.call(Named("dict"), m.new(flow.value)))))}


def quantiles(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    transform = part.node.transform
    if transform._weighted or transform._input_batched:
        return harmless(m, inputs, part)
    return {None: grouped(m, inputs.flow) if str(part.name).endswith("PerKey") else _gathered(inputs.flow)}


def sharded_batches(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    flow = grouped(m, inputs.flow)
    key, values = flow.value.items
    return {None: flow._replace(value=Tuple((Opaque(m.gap("a sharded key"), deps=deps_of(key)), values)))}


def group_by(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    key = key_function(m, part.node.transform, part.node.transform._force_tuple_keys)
    return {None: grouped(m, mapped(m, inputs, lambda element: Tuple((key(element), element)))[None])}


def key_function(m: Machine, grouping: Any, as_tuple: bool) -> Callable[[Value], Value]:
    names, functions = (
        zip(*((name, lifted(m, each)) for name, each in grouping._key_fields)) if grouping._key_fields else ((), ())
    )
    if len(names) == 1 and not as_tuple:
        return lambda element: m.call(functions[0], element)
    return lambda element: Tuple(tuple(m.call(each, element) for each in functions), names)


def by_key(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: grouped(m, inputs.flow)}


def gather(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: _gathered(inputs.flow)}


def latest_per_key(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: combined(m, grouped(m, inputs.flow), lambda values: values.rest)}  # type: ignore[arg-type, return-value]


def shuffled(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: inputs.flow._replace(value=regrouped(inputs.flow.value))}


def harmless(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    """It sends data nowhere, but what it gives is not modelled."""
    return unknown_step(m, inputs, m.gap(f"Beam's {kind_of(part)} is not modelled"), may_act=False)
