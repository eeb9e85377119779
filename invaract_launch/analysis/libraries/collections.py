"""The `collections` module. `OrderedDict`, `defaultdict` and `deque` share their models with dicts and lists."""

from __future__ import annotations

from invaract_launch.analysis.domain.traversal import deps_of
from invaract_launch.analysis.domain.values import (
    Const,
    Named,
    OneOf,
    Row,
    Scalar,
    Tuple,
    Value,
    incidental,
    indirect,
    type_of,
)
from invaract_launch.analysis.interpreter import records
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.records import keywords
from invaract_launch.analysis.interpreter.sequences import any_item, blurred, items_of, view
from invaract_launch.analysis.libraries.builtins.mappings import new_dict
from invaract_launch.analysis.libraries.registry import model


@model("collections.ChainMap")
def _chained(m: Machine, call: Call) -> Value | None:
    """Only where it is copied at once: one that is kept shares every change with its dicts."""
    return new_dict(m, Call(call.args[::-1], name="dict")) if m.is_drained(m.frame.node) else None


@model("collections.Counter")
def _counter(m: Machine, call: Call) -> Value:
    row = m.new(Row({}, default=Named("int")))
    sources = list(call.args)
    if call.kwargs:
        sources.append(keywords(m, call))
    for source in sources:
        items, deps = items_of(m, source), m.deps(source)
        key = any_item(m, items) or Scalar("string")
        is_counts = records.is_record(m.open(source))
        key = Scalar(type_of(key) or "string", deps_of(key)) if type(key) in (Const, OneOf) else m.place(key)
        records.put(m, row, key, Scalar("long", deps if is_counts else indirect(deps)))
    return row


@model("dict.most_common")
def _most_common(m: Machine, call: Call) -> Value:
    pairs = view(m, call.args[0], lambda *pair: Tuple(pair))
    return m.new(blurred(m, pairs, False, incidental(m.deps(*call.values)))._replace(padded=True))
