"""Looks for absent columns among the extra ones, in bounded time however wide the table is."""

from __future__ import annotations

from collections.abc import Collection

from invaract_launch.shared.spelling import nearest

MAX_COMPARISONS = 100_000


class Misspellings:
    def __init__(self, names: Collection[str]) -> None:
        self._names, self._compared = names, 0

    def of(self, name: str) -> str | None:
        if self._compared >= MAX_COMPARISONS:
            return None
        self._compared += len(self._names)
        return nearest(name, self._names)
