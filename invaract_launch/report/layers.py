"""Draws a directed graph in layers, by Sugiyama's method: break cycles, assign layers, order them, then place them.

An edge that spans several layers gets a waypoint in each layer between. Waypoints take room as nodes do, which is what
keeps edges from running through nodes.
"""

from __future__ import annotations

import collections
import graphlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_SWEEPS = 2

Node = Hashable
Edge = tuple[Node, Node]


@dataclass(eq=False)
class Slot:
    """The room that a node, or a waypoint, takes in its layer."""

    layer: int
    width: float = 0
    x: float = 0  # of its centre
    above: list[Slot] = field(default_factory=list, repr=False)
    below: list[Slot] = field(default_factory=list, repr=False)


class Layout(NamedTuple):
    """Its left edge is at 0."""

    slots: dict[Node, Slot]
    routes: list[list[Slot]]  # for each edge, from its source through its waypoints to its target
    width: float
    depth: int  # the number of layers


def arrange(widths: Mapping[Node, float], edges: Sequence[Edge], gap: float) -> Layout:
    """Lays out nodes of these widths, at least `gap` apart. No edge may be repeated, or join a node to itself."""
    upward = _back_edges(widths, edges)
    downward = [edge[::-1] if edge in upward else edge for edge in edges]
    layer_of = _assign_layers(widths, downward)
    slots = {node: Slot(layer_of[node], width) for node, width in widths.items()}
    routes = _routes(slots, edges)

    every_slot = dict.fromkeys([*slots.values(), *(slot for route in routes for slot in route)])
    layers: list[list[Slot]] = [[] for _ in range(max(layer_of.values()) + 1)]
    for slot in every_slot:
        layers[slot.layer].append(slot)
    _order_and_place(layers, gap)

    left = min(slot.x - slot.width / 2 for slot in every_slot)
    for slot in every_slot:
        slot.x -= left
    return Layout(slots, routes, max(slot.x + slot.width / 2 for slot in every_slot), len(layers))


def _back_edges(nodes: Iterable[Node], edges: Sequence[Edge]) -> set[Edge]:
    """The edges that close a cycle in a depth-first search. With these turned round, the graph has none."""
    successors: dict[Node, list[Node]] = {node: [] for node in nodes}
    for source, target in edges:
        successors[source].append(target)
    targets = {target for _, target in edges}
    back_edges = set()
    visited = set()
    for root in sorted(successors, key=lambda node: node in targets):  # sources first, so that they end up on top
        if root in visited:
            continue
        visited.add(root)
        # A stack of our own, since a chain can be deeper than Python's.
        path, unexplored = [root], {root: list(reversed(successors[root]))}
        while path:
            node = path[-1]
            if not unexplored[node]:
                del unexplored[path.pop()]
                continue
            target = unexplored[node].pop()
            if target in unexplored:  # it is on the path
                back_edges.add((node, target))
            elif target not in visited:
                visited.add(target)
                path.append(target)
                unexplored[target] = list(reversed(successors[target]))
    return back_edges


def _assign_layers(nodes: Iterable[Node], edges: Sequence[Edge]) -> dict[Node, int]:
    """A node's layer is the length of the longest path to it. There must be no cycles."""
    predecessors: dict[Node, list[Node]] = {node: [] for node in nodes}
    successors = collections.defaultdict(list)
    for source, target in edges:
        predecessors[target].append(source)
        successors[source].append(target)
    layer_of: dict[Node, int] = {}
    for node in graphlib.TopologicalSorter(predecessors).static_order():
        layer_of[node] = max((layer_of[source] + 1 for source in predecessors[node]), default=0)
    for node, targets in successors.items():
        if not predecessors[node]:  # a source sits just above its first use, to spare a long edge
            layer_of[node] = min(layer_of[target] for target in targets) - 1
    return layer_of


def _routes(slots: Mapping[Node, Slot], edges: Sequence[Edge]) -> list[list[Slot]]:
    """Gives long edges their waypoints, and links each slot to its neighbours in the layers above and below.

    Edges that leave one node, or enter one, share their waypoints: a hub would otherwise need a lane for each.
    """
    leaving = collections.Counter(source for source, _ in edges)
    entering = collections.Counter(target for _, target in edges)
    lanes: dict[tuple[str, Node], dict[int, Slot]] = collections.defaultdict(dict)
    routes = []
    for source, target in edges:
        lane = lanes["from", source] if leaving[source] >= entering[target] else lanes["to", target]
        start, end = slots[source], slots[target]
        step = 1 if start.layer < end.layer else -1
        route = [start]
        for layer in range(start.layer + step, end.layer, step):
            if layer not in lane:
                lane[layer] = Slot(layer)
            route.append(lane[layer])
        routes.append([*route, end])

    for first, second in dict.fromkeys(link for route in routes for link in zip(route, route[1:])):
        upper, lower = (first, second) if first.layer < second.layer else (second, first)
        upper.below.append(lower)
        lower.above.append(upper)
    return routes


def _order_and_place(layers: list[list[Slot]], gap: float) -> None:
    """Sweeps down and up, moving each slot to the barycentre of its neighbours, which undoes most crossings."""
    for layer in layers:
        _place(dict.fromkeys(layer, 0.0), gap)
    for _ in range(_SWEEPS):
        for layer in reversed(layers):
            _place({slot: _barycentre(slot.below or [slot]) for slot in _left_to_right(layer)}, gap)
        for layer in layers:
            _place({slot: _barycentre(slot.above or [slot]) for slot in _left_to_right(layer)}, gap)


def _left_to_right(layer: list[Slot]) -> list[Slot]:
    return sorted(layer, key=lambda slot: slot.x)


def _barycentre(slots: list[Slot]) -> float:
    return sum(slot.x for slot in slots) / len(slots)


def _place(wanted: Mapping[Slot, float], gap: float) -> None:
    """Puts one layer's slots in the order of the places that they want, and as near to those as they fit."""
    ordered = sorted(wanted, key=wanted.__getitem__)
    distances = [(left.width + right.width) / 2 + gap for left, right in zip(ordered, ordered[1:])]
    pushed_right = [wanted[slot] for slot in ordered]
    pushed_left = list(pushed_right)
    for index, distance in enumerate(distances):
        pushed_right[index + 1] = max(pushed_right[index + 1], pushed_right[index] + distance)
    for index, distance in reversed(list(enumerate(distances))):
        pushed_left[index] = min(pushed_left[index], pushed_left[index + 1] - distance)
    # Both keep the slots apart, so their mean does too, and it leans to neither side.
    for slot, left, right in zip(ordered, pushed_left, pushed_right):
        slot.x = (left + right) / 2
