"""Cuts Beam's tree of applied transforms into steps: known transforms whole, and the leaves of the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from apache_beam import pvalue

from invaract_launch.pipeline.beam_names import builtin_name, function_name
from invaract_launch.plan import Port
from invaract_launch.records import NamedTuple

# They wrap a single step, which takes their label.
_WRAPPERS = ("transforms.core._MultiParDo", "io.iobase.Write", "io.iobase.Read")


class Part(NamedTuple):
    """One step: an applied transform, with the outputs of earlier steps that feed it."""

    node: Any
    name: str | None  # as `builtin_name` gives it
    label: str
    inputs: tuple[Port, ...]
    sides: dict[Any, Port]  # by collection


def parts_of(pipeline: Any, is_whole: Callable[[Any, str | None], bool]) -> list[Part]:
    """In the order they were applied, which puts every step after those that feed it."""
    parts: list[Part] = []
    owners: dict[Any, int] = {}  # for each node, the index of the step that it is in
    pending: list[Any] = [(node, "", None) for node in reversed(pipeline.transforms_stack[0].parts)]
    while pending:
        node, parents, wrapper = pending.pop()
        name, label = builtin_name(node.transform), _label(node, parents)
        if node.parts and not is_whole(node, name):
            lent = (wrapper or label) if name in _WRAPPERS and len(node.parts) == 1 else None
            pending += [(part, label, lent) for part in reversed(node.parts)]
        elif node.parts or _is_primitive(node):
            members = list(descendants(node))
            owners.update(dict.fromkeys(members, len(parts)))
            inputs = tuple(port for _, port in _ports(node.inputs, owners, len(parts)))
            parts.append(Part(node, name, wrapper or label, inputs, _sides(members, inputs, owners, len(parts))))
    return parts


def _ports(collections: Iterable[Any], owners: dict[Any, int], step: int) -> Iterator[tuple[Any, Port]]:
    """Those of the collections that come from outside the step, each with where it comes from."""
    for collection in collections:
        if isinstance(collection, pvalue.PCollection) and owners[collection.producer] != step:
            yield collection, (owners[collection.producer], collection.tag)


def _sides(members: list[Any], inputs: tuple[Port, ...], owners: dict[Any, int], step: int) -> dict[Any, Port]:
    """The step's side inputs, then any other collection that a transform inside it reaches out for."""
    sides = dict(_ports((side.pvalue for member in members for side in member.side_inputs), owners, step))
    for member in members:
        for collection, port in _ports(member.inputs, owners, step):
            if port not in inputs:
                sides[collection] = port
    return sides


def _label(node: Any, parents: str) -> str:
    """`parents` is the label of the step that it is in, which is free of secrets already."""
    outer = node.parent.full_label
    own: str = node.full_label[len(outer) + 1 :] if outer else node.full_label
    if "(" in own and not (own.count("(") == 1 and "(<lambda at " in own):
        given = getattr(node.transform, "__dict__", {}).get("fn")
        if not own.endswith(f"({getattr(getattr(given, '_fn', given), '__name__', type(given).__name__)})"):
            from invaract_launch.pipeline.labels import without_secrets

            own = without_secrets(own, (each.transform for each in descendants(node)))
    return f"{parents}/{own}" if outer else own


def _is_primitive(node: Any) -> bool:
    """False for a composite that applied nothing: it returned its input, or its `expand` raised and the job went on."""
    if not node.outputs:
        return hasattr(node.transform, "_expansion_service")
    return any(output.producer is node for output in node.outputs.values())


def kind_of(part: Part) -> str:
    """The name that the job's author would know the step by."""
    transform = part.node.transform
    if part.name != "transforms.core.ParDo":
        return (part.name or type(transform).__name__).rpartition(".")[2].lstrip("_")
    wrapper = getattr(transform.fn, "_fn", None)
    if wrapper is None:
        return "ParDo"
    words = (function_name(wrapper) or "").split(".")
    if words[:2] == ["transforms", "core"] and words[2] in ("Map", "Filter", "MapTuple", "FlatMapTuple"):
        return words[2]
    return "FlatMap"


def descendants(node: Any) -> Iterator[Any]:
    """The node and all under it, in the order they were applied."""
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending += reversed(current.parts)


def inner(node: Any, *names: str) -> Any:
    """The first transform of one of those kinds, at or under the node."""
    return next((each.transform for each in descendants(node) if builtin_name(each.transform) in names), None)
