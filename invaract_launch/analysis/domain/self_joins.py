"""A pool is the one group that a constant key makes. Two nested loops over it pair every row with every other.

A list that was filled inside such loops has their number, negated, among the marks of its tallies.
"""

from __future__ import annotations

from invaract_launch.analysis.domain.values import Items


def pooled(items: Items, depth: int = 1) -> Items:
    if not depth:
        return items
    return items._replace(
        tallies={tag: each._replace(marks=each.marks | {-depth}) for tag, each in items.tallies.items()}
    )


def pool_depth(items: Items) -> int:
    """1 for a list with an item for each row of a pool, 2 for one with an item for each pair, else 0."""
    if items.rest is None:
        return 0
    return min(2, max([0, *(-mark for each in items.tallies.values() for mark in each.marks)]))


def depth_within(loops: tuple[int, ...]) -> int:
    """That of a list which is added to inside the loops. A loop over one row's own items makes no list of rows."""
    depth = min(2, sum(loops))
    return depth if loops[-1] or depth > 1 else 0
