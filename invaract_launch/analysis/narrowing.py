"""What a test reveals about the variables in it."""

from __future__ import annotations

import ast
from typing import Any

from invaract_launch.analysis import records, scopes
from invaract_launch.analysis.joins import slot_of
from invaract_launch.analysis.machine import Exit, Machine, State, serials
from invaract_launch.analysis.rows import with_slot
from invaract_launch.analysis.values import (
    OneOf,
    Ref,
    Row,
    as_row,
    indirect,
    type_of,
)
from invaract_launch.plan import ALWAYS


def _is_compare(node: Any, op: type) -> bool:
    return type(node) is ast.Compare and type(node.ops[0]) is op


def cases_of(m: Machine, test: Any) -> list[State]:
    """One state for each alternative of the first variable or member in a test that has several."""
    if not hasattr(test, "subjects"):
        test.subjects = [each for each in ast.walk(test) if type(each) is ast.Name or _member(each)][:8]
    for subject in test.subjects:
        name, key = _member(subject) or (subject.id, None)
        holder = value = scopes.peek(m, name)
        if key is not None:
            slot = getattr(m.open(holder), "fields", {}).get(key) if type(holder) is Ref else None
            value = slot and slot.value
        if type(value) is OneOf:
            start, serial, states = m.state, next(serials), []
            for index, each in enumerate(value.alternatives):
                m.state = start.fork(serial, index, indirect(value.deps))
                if key is None:
                    scopes.narrow(m, name, each)
                else:
                    m.refine(holder, with_slot(m.open(Ref(holder.address)), key, slot._replace(value=each)))  # type: ignore[union-attr]
                states.append(m.state)
            return states
    return [m.state]


def _member(node: Any) -> tuple[str, Any] | None:
    """`name["key"]`, `name.key`, `name.get("key")` or `"key" in name`, as (name, key)."""
    holder = key = None
    if type(node) is ast.Subscript:
        holder, key = node.value, node.slice
    elif type(node) is ast.Attribute:
        holder, key = node.value, ast.Constant(node.attr)
    elif type(node) is ast.Compare and type(node.ops[0]) in (ast.In, ast.NotIn):
        holder, key = node.comparators[0], node.left
    elif type(node) is ast.Call and getattr(node.func, "attr", "") == "get" and len(node.args) == 1:
        holder, key = node.func.value, node.args[0]  # type: ignore[attr-defined]
    return (holder.id, key.value) if type(holder) is ast.Name and type(key) is ast.Constant else None


def note_presence(m: Machine, test: Any, holds: list[Exit], fails: list[Exit]) -> None:
    """After `"key" in row` or a true `row.get("key")`, the key is there."""
    name, key = _member(test) or ("", None)
    is_positive = type(test) is ast.Call or _is_compare(test, ast.In)
    for m.state, _ in fails if _is_compare(test, ast.NotIn) else holds if is_positive else []:
        holder = scopes.peek(m, name)
        if type(holder) is Ref and records.is_record(cell := m.open(Ref(holder.address))):
            slot = slot_of(as_row(cell), key)
            if slot and slot.presence != ALWAYS and (type(cell) is Row or type_of(cell) == "struct"):
                m.refine(holder, with_slot(as_row(cell), key, slot._replace(presence=ALWAYS)))
