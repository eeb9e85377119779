"""Lays a graph out in layers, for the reports to draw as SVG."""

from __future__ import annotations

import sys
import types
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from grandalf.graphs import Edge, Graph, Vertex
from grandalf.layouts import SugiyamaLayout

HEIGHT, MARGIN, GAP = 46, 12, 26
CHARACTER_WIDTH, MAX_CHARACTERS = 7.2, 44
PAGE_WIDTH = 1100
MAX_TIDIED = 150  # above this, crossings are not worth the time that removing them takes


class Box(NamedTuple):
    title: str
    detail: str = ""
    style: str = ""
    link: str | None = None
    x: float = 0
    y: float = 0

    @property
    def lines(self) -> list[str]:
        half = MAX_CHARACTERS // 2
        return [
            each if len(each) <= MAX_CHARACTERS else f"{each[: half - 1]}…{each[-half:]}"
            for each in (self.title, self.detail)
        ]

    @property
    def width(self) -> float:
        return max(90, 24 + CHARACTER_WIDTH * max(map(len, self.lines)))


class Picture(NamedTuple):
    boxes: list[Box]
    paths: list[str]
    width: float
    height: float


def lay_out(boxes: Mapping[Any, Box], arrows: Iterable[tuple[Hashable, Hashable]]) -> Picture:
    """Each connected part is laid out alone, and the parts fill rows like words on a page."""
    # grandalf recurses along a chain, and the limit that it sets forgets the frames of its callers.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), len(boxes) + 500))
    vertices = {key: Vertex(key) for key in boxes}
    for key, vertex in vertices.items():
        vertex.view = types.SimpleNamespace(w=boxes[key].width, h=HEIGHT)
    edges = [Edge(vertices[a], vertices[b]) for a, b in dict.fromkeys(arrows) if a != b]
    routes: dict[Any, list[tuple[float, float]]] = {}
    for edge in edges:
        edge.view = types.SimpleNamespace(setpath=lambda points, edge=edge: routes.update({edge: points}))
    placed, paths = [], []
    left, top, right, bottom = MARGIN, MARGIN, 0.0, 0.0
    for part in Graph(list(vertices.values()), edges).C:
        layout = SugiyamaLayout(part)
        layout.xspace, layout.yspace = GAP, GAP
        layout.init_all(roots=[each for each in part.sV if not each.e_in()] or [part.sV[0]])
        layout.draw(0 if len(part.sV) > MAX_TIDIED else 1.5)
        xs = [each.view.xy[0] + side * each.view.w / 2 for each in part.sV for side in (-1, 1)]
        xs += [x for edge in part.sE for x, _ in routes[edge]]
        if left > MARGIN and left + max(xs) - min(xs) > PAGE_WIDTH:
            left, top = MARGIN, int(bottom) + 2 * GAP
        dx = left - min(xs)
        placed += [
            boxes[each.data]._replace(x=each.view.xy[0] + dx - each.view.w / 2, y=each.view.xy[1] + top - HEIGHT / 2)
            for each in part.sV
        ]
        paths += [_curve([(x + dx, y + top) for x, y in routes[edge]]) for edge in part.sE]
        left += int(max(xs) - min(xs)) + 2 * GAP
        right, bottom = max(right, max(xs) + dx), max(bottom, *(each.view.xy[1] + top + HEIGHT / 2 for each in part.sV))
    return Picture(placed, paths, right + MARGIN, bottom + MARGIN)


def _curve(points: list[tuple[float, float]]) -> str:
    """From the edge of one box to the edge of another, straight through the layers between."""
    down = HEIGHT / 2 if points[-1][1] >= points[0][1] else -HEIGHT / 2
    path = f"M{points[0][0]:.0f},{points[0][1] + down:.0f}"
    for index, ((x0, y0), (x1, y1)) in enumerate(zip(points, points[1:]), 2):
        middle = (y0 + y1) / 2
        path += f" C{x0:.0f},{middle:.0f} {x1:.0f},{middle:.0f} {x1:.0f},{y1 - down:.0f}"
        if index < len(points):
            path += f" V{y1 + down:.0f}"
    return path
