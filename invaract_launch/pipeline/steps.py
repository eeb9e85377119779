"""Cuts Beam's tree of applied transforms into steps: known transforms whole, and the leaves of the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from apache_beam import pvalue

from invaract_launch.pipeline.beam_names import builtin_name, function_name
from invaract_launch.plan import Port

# They wrap a single step, which takes their label.
_WRAPPERS = ("transforms.core._MultiParDo", "io.iobase.Write", "io.iobase.Read")


class Part(NamedTuple):
    node: Any
    name: str | None  # as `builtin_name` gives it
    label: str
    inputs: tuple[Port, ...]
    sides: dict[Any, Port]  # by collection


def parts_of(pipeline: Any, is_whole: Callable[[Any, str | None], bool]) -> list[Part]:
    """In the order they were applied, which puts every step after those that feed it."""
    parts: list[Part] = []
    owners: dict[Any, int] = {}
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

            def ports(collections: Any, inside: int = len(parts)) -> list[tuple[Any, Port]]:
                real = (each for each in collections if isinstance(each, pvalue.PCollection))
                return [(each, (owners[each.producer], each.tag)) for each in real if owners[each.producer] != inside]

            inputs = ports(node.inputs)
            used = (
                each for member in members for each in (*member.inputs, *(side.pvalue for side in member.side_inputs))
            )
            sides = dict(ports(side.pvalue for member in members for side in member.side_inputs))
            sides.update((each, port) for each, port in ports(used) if port not in [one for _, one in inputs])
            parts.append(Part(node, name, wrapper or label, tuple(port for _, port in inputs), sides))
    return parts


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
    outputs = node.outputs.values()
    return any(each.producer is node for each in outputs) or (
        not outputs and hasattr(node.transform, "_expansion_service")
    )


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


def descendants(node: Any) -> Iterator[Any]:
    pending = [node]
    while pending:
        each = pending.pop()
        yield each
        pending += reversed(each.parts)


def inner(node: Any, *names: str) -> Any:
    """The first transform of one of those kinds, at or under the node."""
    return next((each.transform for each in descendants(node) if builtin_name(each.transform) in names), None)
