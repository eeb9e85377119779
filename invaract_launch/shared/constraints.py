"""What a contract may say of values, and the test of each. This file is shipped to workers with the row check."""

from __future__ import annotations

import datetime
import decimal
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Bounds = Sequence[tuple[str, Any]]  # each is an operator's name and its right side; all must hold
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "gte": operator.ge,
    "gt": operator.gt,
    "lte": operator.le,
    "lt": operator.lt,
    "eq": operator.eq,
    "ne": operator.ne,
    "outside": lambda value, ends: not ends[0] <= value <= ends[1],
}
NO_FAILURES: Bounds = (("lte", 0),)
OF_A_DATASET = ("unique", "rowCount")


class Constraint(NamedTuple):
    type: str  # oneOf, noneOf, range, fieldRange, length, pattern, multipleOf, unique or rowCount
    text: str  # as the claim is shown, in the contract's own words
    values: Sequence[Any] = ()
    bounds: Bounds = ()
    regex: str | None = None
    is_search: bool = False  # the regex may match any part of the value
    columns: Sequence[str] = ()  # the key that is unique
    tolerance: Bounds = NO_FAILURES  # on the rows that fail, or for rowCount on all rows
    is_percent: bool = False
    is_warning: bool = False

    @property
    def stops_rows(self) -> bool:
        """Whether a single row that fails is one too many, so that none may be written."""
        least = 1e-12 if self.is_percent else 1
        has_cap = any(
            name in ("lte", "lt", "eq") and not is_within(least, [(name, cap)]) for name, cap in self.tolerance
        )
        is_strict = has_cap and is_within(0, self.tolerance)
        return is_strict and not self.is_warning and self.type not in OF_A_DATASET

    def is_kept(self, rows: int, failed: int, quarantined: int = 0, is_excused: bool = False) -> bool:
        """`is_excused` if the rows in quarantine are few enough. They are no part of the dataset."""
        if is_excused and self.stops_rows:
            return True
        if self.type in OF_A_DATASET:
            rows -= quarantined
        if self.type == "rowCount":
            return is_within(rows, self.tolerance)
        return is_within(100 * failed / max(rows, 1) if self.is_percent else failed, self.tolerance)


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float, decimal.Decimal)) and not isinstance(value, bool) and value == value


def is_within(value: Any, bounds: Bounds) -> bool:
    if isinstance(value, decimal.Decimal):  # 0.1 is meant as written, not as the nearest double
        bounds = [(name, decimal.Decimal(str(bound))) for name, bound in bounds]
    return all(COMPARISONS[name](value, bound) for name, bound in bounds)


def comparable(value: Any) -> Any:
    """Equal for values that a contract takes as equal: numbers by value, but never a number and a boolean."""
    if isinstance(value, bool):
        return "boolean", value
    if isinstance(value, (float, decimal.Decimal)) and value == value and abs(value) != float("inf"):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, Mapping):
        return tuple(sorted(((str(key), comparable(each)) for key, each in value.items()), key=repr))
    return tuple(map(comparable, value)) if isinstance(value, (list, tuple)) else value


def test_of(constraint: Constraint) -> Callable[[Any], bool]:
    """Whether a stored value keeps it. Only `noneOf` is asked about a null."""
    kind, bounds = constraint.type, constraint.bounds
    listed = set(map(comparable, constraint.values))
    pattern = re.compile(constraint.regex or "")
    find = pattern.search if constraint.is_search else pattern.fullmatch

    def matches(value: Any) -> bool:
        value = comparable(value) if isinstance(value, (datetime.date, datetime.time)) else value
        return isinstance(value, str) and bool(find(value))

    def is_multiple(value: Any) -> bool:
        return is_number(value) and decimal.Decimal(str(value)) % decimal.Decimal(str(constraint.values[0])) == 0

    tests: dict[str, Callable[[Any], bool]] = {
        "oneOf": lambda value: comparable(value) in listed and (not constraint.regex or matches(value)),
        "noneOf": lambda value: comparable(value) not in listed,
        "range": lambda value: is_number(value) and is_within(value, bounds),
        "length": lambda value: isinstance(value, (str, bytes, list)) and is_within(len(value), bounds),
        "pattern": matches,
        "multipleOf": is_multiple,
    }
    return tests[kind]
