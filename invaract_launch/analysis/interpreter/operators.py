"""Python's operators on abstract values."""

from __future__ import annotations

import ast
import enum
import operator
from typing import Any

from invaract_launch.analysis.domain.aliases import one_of_many
from invaract_launch.analysis.domain.marks import MADE, TEMPORARY
from invaract_launch.analysis.domain.rows import is_closed, known_slots
from invaract_launch.analysis.domain.traversal import deps_of
from invaract_launch.analysis.domain.values import (
    FALSE,
    FLOATS,
    INTEGERS,
    TRUE,
    AnyValue,
    Closure,
    Const,
    Data,
    Deps,
    Items,
    Json,
    Named,
    OneOf,
    Opaque,
    Partial,
    Row,
    Scalar,
    Tagged,
    Text,
    Tuple,
    Value,
    alternatives,
    as_row,
    const,
    incidental,
    indirect,
    listed,
    tainted,
    type_of,
)
from invaract_launch.analysis.interpreter import bounds, file_paths, records
from invaract_launch.analysis.interpreter.attributes import misread, special
from invaract_launch.analysis.interpreter.join_keys import note_equality
from invaract_launch.analysis.interpreter.machine import Machine
from invaract_launch.analysis.interpreter.sequences import (
    any_item,
    blurred,
    concatenated,
    is_exact,
    is_filled,
    item_at,
    items_of,
    length_deps,
    positional,
)
from invaract_launch.analysis.interpreter.strings import percent_format, text
from invaract_launch.analysis.loading.live import class_attribute
from invaract_launch.plan import ALWAYS

_FOLDED: dict[type, Any] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge, ast.Is: operator.eq, ast.IsNot: operator.ne,
}  # fmt: skip
_UNFOLDED: dict[type, str] = {ast.Mult: "mul", ast.Mod: "mod", ast.BitOr: "or", ast.BitAnd: "and", ast.LShift: "lshift"}


def truth(m: Machine, value: Value) -> bool | None:
    cell = m.open(value)
    if type(cell) is Const:
        return None if cell.type == "other" else bool(cell.value)
    if type(cell) is OneOf:
        answers = {truth(m, each) for each in cell.alternatives}
        return answers.pop() if len(answers) == 1 else None
    if type(cell) is Items:
        return True if is_filled(cell) or cell.kind == "iterator" else None if cell.items or cell.rest else False
    if type(cell) is Tuple:
        return bool(cell.items)
    if type(cell) is Row and isinstance(cell.cls, type):
        return None if any(class_attribute(cell.cls, name, None) for name in ("__bool__", "__len__")) else True
    if type(cell) is Row or (type(cell) is Data and type_of(cell) == "struct" and cell.column.nullable is False):
        row = as_row(cell)
        if any(slot and slot.presence == ALWAYS for slot in row.fields.values()):
            return True
        slots = known_slots(row)
        return (
            True
            if any(slot.presence == ALWAYS for slot in slots.values())
            else None
            if slots or not is_closed(row)
            else False
        )
    if getattr(cell, "facts", None) and (known := bounds.outcome(cell, "bool", None)) is not None:
        return bool(known)
    if type(cell) is Scalar and (cell.type in ("timestamp", "date") or (cell.type == "string" and "" in cell.excludes)):
        return True
    if type(cell) is Text:
        return True if any(type(part) is str for part in cell.parts) else None
    return False if type_of(cell) == "null" else True if type(cell) in (Json, Closure, Partial, Tagged) else None


def test_deps(m: Machine, value: Value) -> Deps:
    """What a value's truth, length or kind depends on."""
    cell = m.open(value)
    if type(cell) is Items:
        return indirect(length_deps(cell))
    if type(cell) is Row:
        return records.presence_deps(m, cell).union(*(incidental(base.origins) for base in cell.bases))
    if type(cell) is OneOf:
        return indirect(cell.deps).union(*(test_deps(m, each) for each in cell.alternatives if truth(m, each) is None))
    if type(cell) is Data and not any(origin.path for origin in cell.origins) and not cell.parsed:
        return indirect(cell.deps) | incidental(cell.origins)
    return indirect(cell.deps if type(cell) is Tuple else m.deps(cell))


def is_none(m: Machine, value: Value) -> Value:
    cell = m.open(value)
    if type_of(cell) == "null":
        return tainted(TRUE, cell.deps)
    if type(cell) is Data:
        is_copy = not (cell.parsed or cell.column.any_width)  # of a column whose file may yet allow nulls
        if cell.column.nullable is False and not (is_copy and cell.column.name in m.briefing.filter_columns):
            return FALSE
    elif type(cell) is not Opaque:
        return FALSE
    return Scalar("boolean", m.deps(cell) if type_of(cell) != "struct" else test_deps(m, cell))


def negated(m: Machine, value: Value) -> Value:
    known = truth(m, value)
    if known is not None:
        return const(not known, value.deps)
    return Scalar("boolean", deps_of(value) if type(value) in (Scalar, Data) else test_deps(m, value))


def compare(m: Machine, op: type, left: Value, right: Value) -> Value:
    if type(left) is OneOf:
        return m.spread(left, lambda each: compare(m, op, each, right))
    if type(right) is OneOf:
        return m.spread(right, lambda each: compare(m, op, left, each))
    if op in (ast.NotIn, ast.NotEq, ast.IsNot):
        opposite = {ast.NotIn: ast.In, ast.NotEq: ast.Eq, ast.IsNot: ast.Is}[op]
        return negated(m, compare(m, opposite, left, right))
    if type(left) in (Data, Scalar) and (answer := bounds.compared(m, op, left, right)):
        return answer
    if op is ast.In:
        return contains(m, right, left)
    if op is not ast.Is and (answer := _overloaded(m, op, left, right)):
        return answer
    if type(left) is Const and type(right) is Const:
        return _folded(m, op, left, right)
    if op in (ast.Eq, ast.Is):
        for one, other in ((left, right), (right, left)):
            if type(one) is Const and one.value is None:
                return is_none(m, other)
            if type(one) is Const and (one.value in getattr(other, "excludes", ()) or type_of(other) == "null"):
                return FALSE
            if _is_unlike(one, other):
                return FALSE
            if op is ast.Eq and (answer := _equals_empty(m, one, other)):  # type: ignore[comparison-overlap]
                return answer
        if type(left) is Named and type(right) is Named and left.key and right.key:
            return const(left.key == right.key)
        note_equality(m, m.freeze(left), m.freeze(right))
    elif op in (ast.LtE, ast.GtE) and {getattr(m.open(each), "kind", "") for each in (left, right)} <= {"set", "view"}:  # type: ignore[comparison-overlap]
        return m.call(Named("list.issubset" if op is ast.LtE else "list.issuperset"), left, right)  # type: ignore[comparison-overlap]
    else:
        m.may_raise(left, right)
    return Scalar("boolean", m.deps(left, right))


def _is_unlike(value: Value, other: Value) -> bool:
    """Text and a plain enum, a number, or a string's method that is not called."""
    if type(value) is Partial:
        is_of_text = type_of(other) == "string" and hasattr(str, getattr(value.callee, "name", "")[1:])
        return is_of_text and type_of(value.args[0]) == "string"
    kinds = {value.type if type(value) is Const else None, type_of(other)}
    is_declared = type(other) is Data and other.column.presence != ALWAYS
    return "string" in kinds and not kinds.isdisjoint(["other"] if is_declared else ["other", *INTEGERS, *FLOATS])


def _overloaded(m: Machine, op: type, left: Value, right: Value) -> Value:
    name = _FOLDED[op].__name__ if op in _FOLDED else _UNFOLDED.get(op)
    return special(m, left, f"__{name}__", right) or special(m, right, f"__r{name}__", left)  # type: ignore[return-value]


def _equals_empty(m: Machine, empty: Value, other: Value) -> Value | None:
    """`other == {}` or `other == []`, where that is known."""
    cells = m.open(empty), m.open(other)
    kinds = [each.kind if type(each) in (Row, Items) else None for each in cells]
    if not {*kinds} <= {"dict", "list"} or truth(m, empty) is not False:
        return None
    differs = kinds[0] != kinds[1] or truth(m, other)
    return None if differs is None else const(not differs, indirect(cells[0].deps | cells[1].deps))


def contains(m: Machine, container: Value, item: Value) -> Value:
    cell = m.open(container)
    if answer := special(m, container, "__contains__", item):
        return m.call(Named("bool"), answer)
    if type(cell) is Const and type(item) is Const and cell.type == item.type == "string":
        return const(item.value in cell.value, cell.deps | item.deps)
    if type(cell) is Text and type(item) is Const and bounds.cannot_hold(cell, item.value):
        return FALSE
    if records.is_record(cell) and (type(cell) is Row or type_of(cell) == "struct"):
        return records.has(m, container, item)
    if isinstance(cell, (Items, Tuple)):
        items = items_of(m, cell)
        if all(type(each) is Const for each in items.items) and items.rest is None and not items.presences:
            values = [each.value for each in items.items]  # type: ignore[union-attr]
            if type(item) is Const or set(values) <= getattr(item, "excludes", set()):
                return const(type(item) is Const and item.value in values, m.deps(cell, item))
        elif type(item) is Const and (found := is_among(items, item)) is not None:
            return const(found, m.deps(cell, item))
        elif member := any_item(m, items):
            note_equality(m, member, m.freeze(item))
    return Scalar("boolean", m.deps(container, item))


def is_among(items: Items, wanted: AnyValue) -> bool | None:
    members = zip(items.items, items.presences or (ALWAYS,) * len(items.items))
    if any(type(each) is Const and each.value == wanted.value and sure == ALWAYS for each, sure in members):
        return True
    others = (each for one in (*items.items, items.rest) if one for each in alternatives(one))
    differ = (
        x.value != wanted.value if type(x) is Const else wanted.value in getattr(x, "excludes", ()) for x in others
    )
    return False if all(differ) else None


def _folded(m: Machine, op: type, left: Const, right: Const) -> Value:
    if "other" in (left.type, right.type) and op not in (ast.Eq, ast.Is):
        return m.unknown("an operator on an enum", left.deps | right.deps)
    if op is ast.Is and left.type != right.type:
        return const(False, left.deps | right.deps)
    try:
        return const(_FOLDED[op](left.value, right.value), left.deps | right.deps)
    except (ArithmeticError, TypeError):
        raise m.throw() from None


def binary(m: Machine, op: type, left: Value, right: Value) -> Value:
    for side, apply in ((left, lambda x: binary(m, op, x, right)), (right, lambda x: binary(m, op, left, x))):
        if type(side) is OneOf:
            usable = tuple(each for each in side.alternatives if type_of(each) != "null" or op is ast.Mod)
            m.may_raise(side)
            return m.spread(side._replace(alternatives=usable), apply)
    if result := _overloaded(m, op, left, right):
        return result
    a, b = m.open(left), m.open(right)
    x, y = type_of(a), type_of(b)
    if type(a) is type(b) is Const and op in _FOLDED and not (x == "string" and not 0 < len(a.value) < 100_000):
        return _folded(m, op, a, b)
    m.may_raise(left, right)
    if op is ast.Mod and x == "string":
        return percent_format(m, a, right) if type(a) is Const else Scalar("string", m.deps(a, b))
    if op is ast.Add and {x, y} & {"string", "binary"} and Opaque not in (type(a), type(b)):
        pieces = [
            each.value.decode("latin-1") if type(each) is Const and each.type == "binary" else each for each in (a, b)
        ]
        return tainted(
            text(m, pieces, "binary" if "binary" in (x, y) else "string"), a.deps if x == "binary" else frozenset()
        )
    if op is ast.Add and type(a) is Tuple and type(b) is Tuple:
        return Tuple(a.items + b.items, deps=a.deps | b.deps)
    if op is ast.BitOr and ((records.is_record(a) and Row in (type(a), type(b))) or x == "struct"):
        return m.new(records.overlaid(m, as_row(a), b))
    if {type(a), type(b)} & {Items, Tuple} and not {x, y} & set(FLOATS):
        if op is ast.Mult:
            return _repeated(m, *((a, b) if type(a) in (Items, Tuple) else (b, a)))
        if op in (ast.Sub, ast.BitAnd):
            return m.call(Named("list.difference" if op is ast.Sub else "list.intersection"), left, right)
        both = concatenated(m, items_of(m, left), items_of(m, right))
        return m.new(both if op in (ast.Add, ast.BitOr) else blurred(m, both, False, indirect(m.deps(a, b))))
    deps = m.deps(a) | (m.deps(b) - {TEMPORARY})  # a path is temporary by how it starts
    if TEMPORARY in deps and (path := file_paths.extended(m, op, a, b)):
        return path
    for handle in (a, b):
        if type(handle) is Opaque and (handle.unread or handle.name.startswith("pathlib")):
            return m.new(handle._replace(deps=deps))
    is_inverse = op is ast.Pow and type(b) is Const and y == "long" and b.value < 0
    kind = _arithmetic_type(ast.Div if is_inverse else op, x, y)
    if kind:
        return Scalar(kind, deps, MADE & {*getattr(a, "excludes", ()), *getattr(b, "excludes", ())})
    gap = next(
        (
            each.gap if type(each) is Opaque else each.column.gap
            for each in (a, b)
            if type(each) in (Opaque, Data) and not type_of(each)
        ),
        None,
    )
    gap = gap or m.gap(f"arithmetic on {x or 'an object'} and {y or 'an object'}")
    return m.new(Opaque(gap, is_part=True, deps=deps))


def _repeated(m: Machine, sequence: Value, times: Value) -> Value:
    items = items_of(m, sequence)
    if type(times) is Const and times.type == "long" and is_exact(items) and times.value * len(items.items) < 10_000:
        return m.new(listed(items.items * times.value, deps=items.deps | times.deps))
    return m.new(blurred(m, items, False, indirect(m.deps(times))))


def _arithmetic_type(op: type, x: str | None, y: str | None) -> str | None:
    if x in INTEGERS and y in INTEGERS:
        logical = x == y == "boolean" and op in (ast.BitAnd, ast.BitOr, ast.BitXor)
        return "boolean" if logical else "double" if op is ast.Div else "long"
    if x == y == "interval":
        return "double" if op is ast.Div else "long" if op is ast.FloorDiv else "interval"
    if "interval" in (x, y) and {x, y} & {*INTEGERS, *FLOATS}:
        return "interval"
    if {x, y} & set(FLOATS):
        return "double"
    if {x, y} & {"string"} and op in (ast.Mult, ast.Add):
        return "string"
    if any(str(each).startswith("decimal") for each in (x, y)):
        return "decimal"
    if x == "interval" and y in ("timestamp", "timestamp_ntz", "date"):
        return y
    if x in ("timestamp", "timestamp_ntz", "date") and (op is ast.Add or y == "interval"):
        return x
    return "interval" if x == y and x in ("timestamp", "timestamp_ntz", "date") else None


def subscript(m: Machine, holder: Value, key: Value) -> Value:
    if type(holder) is OneOf:
        usable = [each for each in holder.alternatives if type_of(each) != "null"]
        m.may_raise(Scalar("boolean", holder.deps))
        return m.split(holder._replace(alternatives=tuple(usable)), lambda each: subscript(m, each, key))
    cell = m.open(holder)
    if type_of(cell) == "null":
        raise m.throw()
    is_index = type_of(key) in INTEGERS
    if records.is_record(cell) and not (is_index and type(cell) is Data and type_of(cell) is None):
        return records.get(m, holder, key)
    if type(cell) is Const and type(key) is Const and cell.type == "string" and is_index:
        return const(cell.value[key.value :][:1], cell.deps | key.deps)
    m.may_raise(*([key] if type(cell) is Tuple else [holder, key]))
    if type(cell) is Opaque:
        if cell.name == "os.environ":
            return Scalar("string", m.deps(cell, key))
        return m.place(cell._replace(deps=m.deps(cell, key), is_part=True))
    if getattr(cell, "cls", None) == "re.Match()":
        return m.call(Named(".group"), holder, key)
    if type(cell) is Named and isinstance(cell.target, enum.EnumMeta):
        member = vars(cell.target)["_member_map_"].get(key.value) if type(key) is Const else None
        return m.call(cell, key) if member is None else tainted(m.world.lift(member), key.deps)
    if found := special(m, holder, "__getitem__", key):
        return found
    if type(key) is Const and key.type == "string" and (type(cell) is Tuple or records.is_record(cell, "object")):
        misread(m, holder, key.value, f"[{key.value!r}]")
    if type_of(key) == "string" or (type(cell) in (Named, Row) and getattr(cell, "cls", True)):
        return m.unknown("indexing something that is not a dict or a list", m.deps(holder, key))
    items = positional(m, holder)
    if type(key) is Const and is_index:
        return tainted(item_at(m, holder, items, key.value), key.deps)
    item = any_item(m, items)
    if item is None:
        raise m.throw()
    return m.place(tainted(one_of_many(item), m.deps(key) | incidental(items.deps)))
