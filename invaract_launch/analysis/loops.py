"""Runs a body for each item: once for every known item, then to a fixed point for the rest."""

from __future__ import annotations

from collections.abc import Callable

from invaract_launch.analysis.joins import join
from invaract_launch.analysis.machine import Machine
from invaract_launch.analysis.sequences import blurred, is_filled, items_of, length_deps
from invaract_launch.analysis.values import Data, Items, Ref, Value, as_items, indirect, tainted, type_of
from invaract_launch.plan import ALWAYS, ASSUMED, UNSURE


def for_each(m: Machine, iterable: Value, body: Callable[[Value], object], can_break: bool = False) -> None:
    items = items_of(m, iterable)
    cell = m.open(iterable)
    holds_items = type(iterable) is Ref and (type(cell) is Items or type_of(cell) == "array")
    deps = indirect(length_deps(items))
    m.loops_over_side |= items.kind == "side"
    outer = m.presence
    for index, item in enumerate(items.items):
        presence = items.presences[index] if items.presences else ALWAYS

        def run(item: Value = item, index: int = index) -> None:
            body(
                tainted(
                    m.place(item, iterable if holds_items else None, index),
                    cell.deps if not items.rest else frozenset(),
                )
            )

        m.presence = ASSUMED if presence == ASSUMED else outer
        try:
            if presence in (ALWAYS, ASSUMED):
                run()
            else:
                m.paths([run, lambda: None], deps, weak=presence == UNSURE)
        finally:
            m.presence = outer
    if items.rest is not None:
        _for_the_rest(m, iterable if holds_items else None, items, body, can_break)
    if holds_items and items.kind == "iterator" and type(m.open(iterable)) is Items:
        m.write(iterable, lambda each, _: blurred(m, each, sure=False) if type(each) is Items else each)


def _for_the_rest(
    m: Machine, holder: Ref | None, items: Items, body: Callable[[Value], object], can_break: bool
) -> None:
    changed: list[Value] = []

    def current() -> Items:
        cell = holder and m.open(holder)
        return as_items(cell) if type(cell) in (Items, Data) else items  # type: ignore[arg-type]

    def run() -> None:
        before = current().rest or items.rest
        item = m.place(before)
        body(item)
        if holder:
            changed.append(m.freeze(item))

    if is_filled(items) and not items.items:
        m.looping += 1
        try:
            run()
        finally:
            m.looping -= 1
    m.repeat(run, indirect(length_deps(items)))
    # Every item went through the body, so what the body did to one holds for all.
    if holder and changed and not can_break and changed[0] != items.rest and type(m.open(holder)) in (Items, Data):
        after = None
        for each in changed:
            after = join(after, each)
        m.refine(holder, current()._replace(rest=after))
