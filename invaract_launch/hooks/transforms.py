"""The table of Beam's own transforms that are not IO, with what each does to its elements."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

from invaract_launch.analysis.domain.values import ANY_TAG, Named, Opaque, Tuple, Value, many, tainted
from invaract_launch.analysis.graph.flows import Flow, flattened
from invaract_launch.analysis.graph.operations import Inputs, Outputs, regrouped
from invaract_launch.analysis.graph.propagate import unknown_step
from invaract_launch.analysis.interpreter.machine import Machine
from invaract_launch.analysis.interpreter.sequences import unpacked
from invaract_launch.hooks import functions
from invaract_launch.hooks.functions import arguments, lifted, mapped
from invaract_launch.hooks.graph import Part
from invaract_launch.hooks.identity import captured, function_name
from invaract_launch.plan import Origin

Model = Callable[[Machine, Inputs, Part], Outputs]
MADE_BY_THE_JOB = frozenset([Origin("\0created")])


def _made(m: Machine, values: Any) -> Outputs:
    value = m.world.summary(values)
    return {ANY_TAG: Flow(tainted(regrouped(value), MADE_BY_THE_JOB)) if value else Flow(None).emptied()}


def _test_stream(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    events = part.node.transform._events
    return _made(m, [each.value for event in events for each in getattr(event, "timestamped_values", ())])


def _ticks(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: Flow(regrouped(Opaque(m.gap("a generated sequence"), deps=MADE_BY_THE_JOB)))}


def _unchanged(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: inputs.main[0]}


def shuffled(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: inputs.flow._replace(value=regrouped(inputs.flow.value))}


def _each(function: Callable[[Machine, Value], Value]) -> Model:
    return lambda m, inputs, part: mapped(m, inputs, lambda element: function(m, element))


def harmless(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    """It sends data nowhere, but what it gives is not modelled."""
    return unknown_step(m, inputs, m.gap(f"Beam's {kind_of(part)} is not modelled"), may_act=False)


def _opaque(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return unknown_step(m, inputs, m.gap(f"{kind_of(part)} is a transform that is not read"))


def _with_keys(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    kwargs = dict(part.node.transform._kwargs)
    key, *args = (kwargs.pop("k"),) if "k" in kwargs else part.node.transform._args
    function, call = lifted(m, key), arguments(m, part, inputs, args, kwargs)
    return mapped(
        m,
        inputs,
        lambda row: Tuple(
            (m.apply(function, call._replace(args=(row, *call.args))) if callable(key) else function, row)
        ),
    )


def _batches(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    return {None: inputs.flow._replace(value=many(inputs.flow.value, sure=True))}


def _logged(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    m.call(Named("print"), m.place(inputs.flow.value))
    return {None: inputs.flow}


def _assertion(m: Machine, inputs: Inputs, part: Part) -> Outputs:
    from invaract_launch.hooks import combiners

    matcher = captured(part.node.parts[-1].transform.fn._fn, "fn")
    if not function_name(matcher) and not type(matcher).__module__.startswith(("apache_beam.testing", "hamcrest")):
        m.paths(
            [lambda: m.call(lifted(m, matcher), m.new(combiners.everything(inputs.flow))), lambda: None], frozenset()
        )
    return {None: inputs.flow.emptied()}


class Elsewhere:
    """A model whose module is imported only for a job that has such a step."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def __call__(self, m: Machine, inputs: Inputs, part: Part) -> Outputs:
        model: Model = getattr(importlib.import_module(f"invaract_launch.hooks.{self.module}"), self.name)
        return model(m, inputs, part)


_grouping = functools.partial(Elsewhere, "combiners")
_TABLE: dict[str, dict[str, Model]] = {
    "transforms.core": {
        "Create": lambda m, inputs, part: _made(m, part.node.transform.values),
        "ParDo": functions.pardo,
        "_ExceptionHandlingWrapper": functions.with_exception_handling,
        "Select": functions.select,
        "GroupBy": _grouping("group_by"),
        "Partition": functions.partition,
        "Flatten": lambda m, inputs, part: {None: flattened(inputs.main)},
        "WindowInto": _unchanged,
        "GroupByKey": _grouping("by_key"),
        "CombinePerKey _CombinePerKeyWithHotKeyFanout": _grouping("per_key"),
        "CombineValues": _grouping("of_values"),
        "CombineGlobally": _grouping("globally"),
        "_GroupAndAggregate": _grouping("group_and_aggregate"),
    },
    "transforms.combiners": {
        "LiftedCombinePerKey": _grouping("per_key"),
        "Count.PerElement": _grouping("count_each"),
        "Top.Of": _grouping("top"),
        "ToIterable ToList ToSet ToTuple": _grouping("gather"),
        "ToDict": _grouping("to_dict"),
        "Sample.Any": shuffled,
        "Latest.Globally": shuffled,
        "Latest.PerKey": _grouping("latest_per_key"),
    },
    "transforms.util": {
        "CoGroupByKey": _grouping("cogroup"),
        "Keys": _each(lambda m, pair: unpacked(m, pair, 2)[0]),
        "Values": _each(lambda m, pair: unpacked(m, pair, 2)[1]),
        "KvSwap": _each(lambda m, pair: Tuple(tuple(unpacked(m, pair, 2)[::-1]))),
        "WithKeys": _with_keys,
        "Distinct": _grouping("distinct"),
        "Reshuffle ReshufflePerKey": shuffled,
        "WaitOn": _unchanged,
        "BatchElements SortAndBatchElements": _batches,
        "GroupIntoBatches": _grouping("by_key"),
        "GroupIntoBatches.WithShardedKey": _grouping("sharded_batches"),
        "LogElements": _logged,
        "GroupByEncryptedKey": _grouping("by_key"),
    },
    "transforms.deduplicate": {"Deduplicate DeduplicatePerKey": shuffled},
    "transforms.stats": {
        "ApproximateQuantiles.Globally ApproximateQuantiles.PerKey": _grouping("quantiles"),
    },
    "transforms.periodicsequence": {"PeriodicImpulse PeriodicSequence": _ticks},
    "io.external.generate_sequence": {"GenerateSequence": _ticks},
    "testing.test_stream": {"TestStream": _test_stream},
    "testing.util": {"assert_that.<locals>.AssertThat": _assertion},
    "dataframe.transforms": {"_DataframeExpressionsTransform DataframeTransform": _opaque},
    "dataframe.schemas": {"BatchRowsAsDataFrame UnbatchPandas": harmless},
    "transforms.sql": {"SqlTransform": harmless},
    "ml.inference.base": {"RunInference": _opaque},
    "io.fileio": {"ReadMatches": Elsewhere("endpoints", "read_matches")},
    "io.requestresponse": {"RequestResponseIO": _opaque},
}
MODELS = {
    f"{module}.{name}": model
    for module, rows in _TABLE.items()
    for names, model in rows.items()
    for name in names.split()
}


def model_of(part: Part) -> Model:
    return MODELS.get(part.name or "", _opaque)


def kind_of(part: Part) -> str:
    """The name that the job's author would know the step by."""
    transform = part.node.transform
    if part.name != "transforms.core.ParDo":
        return (part.name or type(transform).__name__).rpartition(".")[2].lstrip("_")
    wrapper = getattr(transform.fn, "_fn", None)
    if wrapper is None:
        return "ParDo"
    words = (function_name(wrapper) or "").split(".")
    return (
        words[2]
        if words[:2] == ["transforms", "core"] and words[2] in ("Map", "Filter", "MapTuple", "FlatMapTuple")
        else "FlatMap"
    )
