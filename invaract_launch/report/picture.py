"""Turns boxes and arrows into a picture, for the reports to draw as SVG."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from invaract_launch.report.layers import Edge, Node, Slot, arrange

HEIGHT, MARGIN, GAP = 46, 12, 26
CHARACTER_WIDTH, MAX_CHARACTERS = 7.2, 44
PAGE_WIDTH = 1100
_LAYER_HEIGHT = HEIGHT + GAP


class Box(NamedTuple):
    """A step, a job or a dataset. `lay_out` sets `x` and `y`, its top left corner."""

    title: str
    detail: str = ""
    style: str = ""
    link: str | None = None
    x: float = 0
    y: float = 0

    @property
    def lines(self) -> list[str]:
        """The title and the detail, each with its middle cut out if it is too long."""
        half = MAX_CHARACTERS // 2
        return [
            line if len(line) <= MAX_CHARACTERS else f"{line[: half - 1]}…{line[-half:]}"
            for line in (self.title, self.detail)
        ]

    @property
    def width(self) -> float:
        return max(90, 24 + CHARACTER_WIDTH * max(map(len, self.lines)))


class Picture(NamedTuple):
    """Placed boxes, and the arrows between them as SVG path data."""

    boxes: list[Box]
    paths: list[str]
    width: float
    height: float


def lay_out(boxes: Mapping[Any, Box], arrows: Iterable[tuple[Hashable, Hashable]]) -> Picture:
    """Each connected part is laid out alone, and the parts fill rows like words on a page."""
    edges = [(source, target) for source, target in dict.fromkeys(arrows) if source != target]
    placed, paths = [], []
    left, top = MARGIN, MARGIN  # of the next part
    right, bottom = 0.0, 0  # of all the parts so far
    for part in _connected_parts(boxes, edges):
        layout = arrange({node: boxes[node].width for node in part.nodes}, part.edges, GAP)
        if left > MARGIN and left + layout.width > PAGE_WIDTH:
            left, top = MARGIN, bottom + 2 * GAP
        for node, slot in layout.slots.items():
            placed.append(boxes[node]._replace(x=left + slot.x - slot.width / 2, y=top + slot.layer * _LAYER_HEIGHT))
        paths += [_curve(route, left, top) for route in layout.routes]
        right = max(right, left + layout.width)
        bottom = max(bottom, top + layout.depth * _LAYER_HEIGHT - GAP)
        left += int(layout.width) + 2 * GAP
    return Picture(placed, paths, right + MARGIN, bottom + MARGIN)


class _Part(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]


def _connected_parts(nodes: Iterable[Node], edges: list[Edge]) -> list[_Part]:
    """The parts, and the nodes and edges of each, keep the order that they were given in."""
    neighbours: dict[Node, list[Node]] = {node: [] for node in nodes}
    for source, target in edges:
        neighbours[source].append(target)
        neighbours[target].append(source)
    parts: list[_Part] = []
    part_of: dict[Node, _Part] = {}
    for node in neighbours:
        if node not in part_of:
            parts.append(_Part([], []))
            pending = [node]
            while pending:
                reached = pending.pop()
                if reached not in part_of:
                    part_of[reached] = parts[-1]
                    pending += neighbours[reached]
        part_of[node].nodes.append(node)
    for source, target in edges:
        part_of[source].edges.append((source, target))
    return parts


def _curve(route: list[Slot], left: float, top: float) -> str:
    """From the edge of one box to the edge of another. It bends only between layers, where there are no boxes."""
    points = [(left + slot.x, top + slot.layer * _LAYER_HEIGHT + HEIGHT / 2) for slot in route]
    to_edge = HEIGHT / 2 if route[0].layer < route[-1].layer else -HEIGHT / 2
    bends = []
    for (x0, y0), (x1, y1) in zip(points, points[1:]):
        middle = (y0 + y1) / 2
        bends.append(f"{y0 + to_edge:.0f} C{x0:.0f},{middle:.0f} {x1:.0f},{middle:.0f} {x1:.0f},{y1 - to_edge:.0f}")
    return f"M{points[0][0]:.0f}," + " V".join(bends)
