"""A missing key or a None proves a fault only on a path that is shown to be possible. Elsewhere it is a doubt."""

from __future__ import annotations

from invaract_launch.analysis.domain.feasibility import shown_after
from invaract_launch.analysis.domain.terms import NOT_SHOWN, NOTHING, UNCONDITIONALLY, Assumed, When, either
from invaract_launch.analysis.domain.traversal import remapped
from invaract_launch.analysis.domain.values import (
    AnyValue,
    Closure,
    Const,
    Data,
    Json,
    Named,
    OneOf,
    Opaque,
    Row,
    Scalar,
    Slot,
    Text,
    Value,
    alternatives,
    is_literal,
)
from invaract_launch.plan import SOMETIMES

_PLAIN = frozenset([Const, Scalar, Data, Named, Closure, Opaque])


def unshown(value: Value) -> Value:
    """A frozen value from a path that is not shown to be possible."""
    value = remapped(value, unshown, _PLAIN - {Const})
    if type(value) is Row:
        return value._replace(made=NOT_SHOWN)
    if type(value) is Json:
        return value._replace(value=unshown(value.value))
    return _doubted_none(value)


def _doubted_none(value: Value) -> Value:
    return Scalar("null", value.deps) if is_literal(value, None) else value


def on_path(value: AnyValue, path: Assumed) -> AnyValue:
    """A frozen value, given that what it lacks on some earlier paths may be there on this one."""
    if type(value) is Json:
        inner = on_path(value.value, path)
        return value if inner is value.value else value._replace(value=inner)
    if type(value) is Text:
        parts = tuple(each if type(each) is str else on_path(each, path) for each in value.parts)
        return value if parts == value.parts else value._replace(parts=parts)
    value = remapped(value, lambda inner: on_path(inner, path), _PLAIN)
    if type(value) is OneOf and _is_doubted(value.none, path):
        return OneOf(tuple(map(_doubted_none, value.alternatives)), value.deps)
    if type(value) is not Row:
        return value
    if _is_doubted(value.made, path):
        return unshown(value)
    slots = value.fields.items()
    doubted = {key: slot._replace(absent=NOT_SHOWN) for key, slot in slots if slot and _is_doubted(slot.absent, path)}
    return value._replace(fields={**value.fields, **doubted}) if doubted else value


def _is_doubted(when: When, path: Assumed) -> bool:
    return when is not UNCONDITIONALLY and when is not NOT_SHOWN and not shown_after(when.routes, path)


def absent_on(row: Row, slot: Slot | None, path: Assumed) -> Assumed:
    """The routes on which a row from one side of a join is shown to lack a key."""
    if slot and slot.presence != SOMETIMES:
        return frozenset()
    routes = shown_after(row.made.routes, path)
    return shown_after(slot.absent.routes, routes) if slot else routes


def made_on(value: Value, path: Assumed) -> Value:
    """One side of a join that keeps its sides apart."""
    is_new = type(value) is Row and value.made is UNCONDITIONALLY and path != NOTHING
    return value._replace(made=When(path)) if is_new else value  # type: ignore[call-arg]


def none_on(value: Value, path: Assumed) -> Assumed:
    """The routes on which a value from one side of a join is a plain None."""
    if not any(is_literal(each, None) for each in alternatives(value)):
        return frozenset()
    return shown_after(value.none.routes, path) if type(value) is OneOf else path


def when(left: Assumed, right: Assumed) -> When:
    routes = either(left, right)
    if not routes:
        return NOT_SHOWN
    return UNCONDITIONALLY if routes == UNCONDITIONALLY.routes else When(routes)
