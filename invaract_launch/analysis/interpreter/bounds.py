"""What the tests that a value has been through say about a further one.

A test against constants is tried on one value from each range that those mark out. NaN is not among them.
"""

from __future__ import annotations

import ast
import math
from contextlib import suppress
from typing import Any

from invaract_launch.analysis.domain.feasibility import OPERATORS, points
from invaract_launch.analysis.domain.values import (
    FLOATS,
    INTEGERS,
    AnyValue,
    Const,
    Items,
    Row,
    Text,
    Tuple,
    Value,
    const,
    may_be_none,
    type_of,
)
from invaract_launch.analysis.interpreter.machine import Machine
from invaract_launch.plan import ALWAYS

MAX_FACTS, MAX_MEMBERS = 16, 64
_BARE = (*INTEGERS, *FLOATS, "decimal", "date", "time")
_PARTS = {
    "month": (1, 12), "day": (1, 31), "hour": (0, 23), "minute": (0, 59), "second": (0, 59), "weekday": (0, 6),
    "isoweekday": (1, 7),
}  # fmt: skip
_FOLLOWED = ("string", *INTEGERS, *FLOATS)


def result_of(name: str, receiver: Value, result: AnyValue) -> Value:
    """With what is known of all that a string's or a date's method or attribute can give."""
    if name in _PARTS and str(type_of(receiver)).startswith(("date", "time")):
        return result._replace(facts=frozenset([("GtE", _PARTS[name][0], True), ("LtE", _PARTS[name][1], True)]))  # type: ignore[no-any-return]
    return learnt(result, (name, None), True) if name in ("lower", "upper") else result


def as_fact(m: Machine, op: type, other: Value) -> tuple[str, Any] | None:
    """A comparison with something fixed, as a test and its constant. An equality is a membership."""
    cell = m.open(other)
    if op in (ast.Is, ast.IsNot):
        return None
    members = fixed_members(m, cell) if op in (ast.In, ast.NotIn) else [cell]
    if not 0 < len(members) <= MAX_MEMBERS or any(type(each) is not Const or each.deps for each in members):
        return None
    values = frozenset(getattr(each.value, "_value_", each.value) for each in members if each.type != "other")
    if op in (ast.In, ast.NotIn, ast.Eq, ast.NotEq):
        return "In", values
    return (op.__name__, *values) if values else None  # type: ignore[return-value]


def fixed_members(m: Machine, container: Value) -> list[AnyValue]:
    """A dict's keys or a sequence's items; none if the data has a say in which there are."""
    if type(container) is Row and not (container.bases or container.rest or container.cls or m.deps(container)):
        if all(slot and slot.presence == ALWAYS for slot in container.fields.values()):
            return [const(key) for key in container.fields]
        return []
    if type(container) is Items and (container.rest or container.presences):
        return []
    if isinstance(container, (Tuple, Items)) and not container.deps:
        return list(container.items)
    return []


def learnt(value: AnyValue, fact: tuple[str, Any], holds: bool) -> Value:
    is_open = hasattr(value, "facts") and type_of(value) in _FOLLOWED and len(value.facts) < MAX_FACTS
    return value._replace(facts=value.facts | {(*fact, holds)}) if is_open else value  # type: ignore[no-any-return]


def compared(m: Machine, op: type, value: AnyValue, other: Value) -> Value | None:
    """The outcome of a comparison, if it is known."""
    is_endless = type(other) is Const and other.value in (math.inf, -math.inf) and op is not ast.Eq
    fact = (value.facts or is_endless) and as_fact(m, op, other)
    known = outcome(value, *fact) if fact else None
    if known is not None and may_be_none(value):
        m.may_raise(value)
    return None if known is None else const(known, value.deps)


def cannot_hold(text: Text, piece: Any) -> bool:
    """A printed number or date has nothing in it that a CSV cell must quote."""
    kinds = (str(None if type(each) is str else type_of(each)) for each in text.parts)
    return piece in tuple(',";|\t\r\n') and all(each.startswith(_BARE) for each in kinds)


def outcome(value: Value, test: str, constant: Any) -> bool | None:
    if type_of(value) not in _FOLLOWED:
        return None
    answers = set()
    for each in possible(value, [*constant] if test == "In" else [constant]):
        try:
            answers.add(bool(OPERATORS[test](each, constant)))
        except TypeError:
            return None
    with suppress(TypeError):  # the job's own test raises it too
        answers.update([bool(OPERATORS[test](None, constant))] if may_be_none(value) else ())
    return answers.pop() if len(answers) == 1 else None


def possible(value: Value, constants: list[Any]) -> list[Any]:
    """A value that it may have, other than None, from each range that the constants mark out."""
    facts = getattr(value, "facts", ())
    known = [each for test, one, _ in facts for each in (one if test == "In" else [one])]

    def fits(point: Any) -> bool:
        try:
            return all(bool(OPERATORS[test](point, one)) is holds for test, one, holds in facts)
        except TypeError:
            return True

    return list(filter(fits, points(type_of(value), [*constants, *known])))
