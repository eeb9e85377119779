"""Reads constraints, in this format's words and in ODCS's.

One that cannot be understood gives None. It then stays in the contract as a claim that is not checked.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from invaract_launch.shared.constraints import NO_FAILURES, Bounds, Constraint, is_number
from invaract_launch.shared.spelling import fold

BOUNDS = ("gte", "gt", "lte", "lt")
SOFTENERS = ("tolerate", "severity")
_WARNINGS = ("warn", "warning", "info")
_ODCS_OPERATORS = {
    "mustBe": "eq",
    "mustNotBe": "ne",
    "mustBeGreaterThan": "gt",
    "mustBeGreaterOrEqualTo": "gte",
    "mustBeLessThan": "lt",
    "mustBeLessOrEqualTo": "lte",
    "mustBeBetween": "between",
    "mustNotBeBetween": "outside",
}
_OLD_METRICS = {"nullCount": "nullValues", "duplicateCount": "duplicateValues", "validValues": "invalidValues"}
Keys = Mapping[str, Any]


class NotUnderstood(ValueError):
    """The message says what the constraint needs."""


def number(given: Any) -> Any:
    """YAML leaves `1e6` and a quoted number as text."""
    if isinstance(given, str):
        try:
            given = int(given) if re.fullmatch(r"\s*[-+]?\d{1,100}\s*", given) else float(given)
        except ValueError:
            raise NotUnderstood("needs numbers") from None
    if not is_number(given):
        raise NotUnderstood("needs numbers")
    return given


def share(given: Any) -> tuple[Any, bool]:
    """A number of rows, or with `%` a share of them; and whether it is the latter."""
    is_percent = isinstance(given, str) and given.strip().endswith("%")
    amount = number(given.strip().removesuffix("%") if is_percent else given)
    if not 0 <= amount <= (100 if is_percent else math.inf) or (not is_percent and amount % 1):
        raise NotUnderstood("needs a number of rows, or a percentage such as 1%")
    return amount, is_percent


def _shown(bounds: Bounds) -> str:
    return ", ".join(f"{name} {bound}" for name, bound in bounds)


def _listed(values: list[Any]) -> str:
    return repr(values) if len(values) <= 20 else f"{repr(values[:20])[:-1]}, and {len(values) - 20} more]"


def _bounds(keys: Keys) -> Bounds:
    bounds = tuple((name, number(keys[name])) for name in BOUNDS if keys.get(name) is not None)
    if not bounds:
        raise NotUnderstood("needs a bound: gte, gt, lte or lt")
    return bounds


def _regex(given: Any) -> str:
    try:
        return re.compile(given if isinstance(given, str) else str(number(given))).pattern
    except (re.error, NotUnderstood, RecursionError, OverflowError):
        raise NotUnderstood("needs a 'regex' that Python can compile") from None


def _names(given: Any) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list) or not names:
        raise NotUnderstood("needs 'columns': a list of names")
    return tuple(map(str, names))


def _values(given: Any) -> list[Any]:
    if not isinstance(given, list) or not given:
        raise NotUnderstood("needs a list of values")
    return given


def _length(keys: Keys) -> Constraint:
    given = [(key, number(keys[key])) for key in ("exact", "min", "max") if keys.get(key) is not None]
    bounds = tuple(({"exact": "eq", "min": "gte", "max": "lte"}[key], bound) for key, bound in given)
    return Constraint("length", f"length {_shown(given)}", bounds=bounds)


def _field_range(keys: Keys) -> Constraint:
    bounds = tuple((name, str(keys[name]).strip()) for name in BOUNDS if keys.get(name) is not None)
    return Constraint("fieldRange", f"fieldRange {_shown(bounds)}", bounds=bounds)


def unique(columns: tuple[str, ...] = (), note: str = "") -> Constraint:
    """With no columns, of the field that has it."""
    return Constraint("unique", " ".join(filter(None, ["unique", ", ".join(columns), note])), columns=columns)


OF_A_FIELD: dict[str, Callable[[Keys], Constraint]] = {
    "equals": lambda keys: Constraint("oneOf", f"equals {keys.get('value')!r}", (keys.get("value"),)),
    "oneOf": lambda keys: Constraint("oneOf", f"oneOf {_listed(_values(keys.get('values')))}", tuple(keys["values"])),
    "range": lambda keys: Constraint("range", f"range {_shown(_bounds(keys))}", bounds=_bounds(keys)),
    "length": _length,
    "fieldRange": _field_range,
    "pattern": lambda keys: Constraint("pattern", f"pattern {keys.get('regex')}", regex=_regex(keys.get("regex"))),
    "unique": lambda keys: unique(),
}
OF_A_DATASET: dict[str, Callable[[Keys], Constraint]] = {
    "rowCount": lambda keys: Constraint("rowCount", f"rowCount {_shown(_bounds(keys))}", tolerance=_bounds(keys)),
    "unique": lambda keys: unique(_names(keys.get("columns"))),
}
_KEYS = {fold(key): key for key in (*BOUNDS, *SOFTENERS, *"type value values exact min max regex columns".split())}


def native(given: Keys, readers: Mapping[str, Callable[[Keys], Constraint]]) -> Constraint:
    """Raises NotUnderstood."""
    keys = {_KEYS.get(fold(key), key): value for key, value in given.items()}
    if unknown := keys.keys() - {*_KEYS.values(), "description", "name"}:
        raise NotUnderstood(f"has an unknown key '{min(unknown)}'")
    constraint = readers[str(keys["type"]).strip()](keys)
    if keys.get("tolerate") is not None:
        if constraint.type == "rowCount":
            raise NotUnderstood("takes no 'tolerate'; widen its bounds")
        amount, is_percent = share(keys["tolerate"])
        text = f"{constraint.text}, tolerate {amount}{'%' if is_percent else ''}"
        constraint = constraint._replace(text=text, tolerance=(("lte", amount),), is_percent=is_percent)
    severity = str(keys.get("severity") or "error").strip().lower()
    if severity not in ("error", *_WARNINGS):
        raise NotUnderstood("needs 'severity' to be error or warn")
    return (
        constraint._replace(is_warning=True, text=f"{constraint.text} (warn)") if severity in _WARNINGS else constraint
    )


def odcs_option(key: str, options: Keys) -> Constraint | None:
    """One of a property's `logicalTypeOptions`. In ODCS 3.0, an exclusive bound is a flag beside its number."""
    given = options[key]
    try:
        if key in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"):
            is_exclusive = key.startswith("ex") or options.get(f"exclusive{key.title()}") is True
            return OF_A_FIELD["range"]({("gt" if key.endswith("inimum") else "lt") + "e" * (not is_exclusive): given})
        if key in ("minLength", "maxLength", "minItems", "maxItems"):
            return _length({key[:3]: number(given)})
        if key == "pattern":
            return OF_A_FIELD["pattern"]({"regex": given})._replace(is_search=True)
        if key == "multipleOf" and number(given) > 0:
            return Constraint("multipleOf", f"multipleOf {given}", (number(given),))
    except NotUnderstood:
        pass
    return None


def odcs_enum(given: Any) -> Constraint | None:
    if not isinstance(given, list) or not given:
        return None
    return OF_A_FIELD["oneOf"]({"values": [each.get("value") if isinstance(each, dict) else each for each in given]})


def odcs_rule(rule: Keys, is_of_field: bool) -> Constraint | None:
    """A quality rule with one of the library's metrics."""
    metric = str(rule.get("metric") or rule.get("rule"))
    arguments = {**rule, **rule["arguments"]} if isinstance(rule.get("arguments"), dict) else rule
    unit = str(rule.get("unit") or "rows").lower()
    try:
        tolerance = tuple(_odcs_tolerance(rule))
        constraint = _odcs_metric(_OLD_METRICS.get(metric, metric), arguments, is_of_field)
    except NotUnderstood:
        return None
    if not constraint or str(rule.get("type") or "library").lower() != "library" or unit not in ("rows", "percent"):
        return None
    if not tolerance and (constraint.type == "rowCount" or "metric" in rule):
        return None
    is_warning = str(rule.get("severity")).lower() in _WARNINGS
    words = [metric, constraint.text, *(f"{key} {rule[key]}" for key in _ODCS_OPERATORS if key in rule)]
    words += ["percent" if unit == "percent" else "", "(warn)" if is_warning else ""]
    return constraint._replace(
        text=" ".join(filter(None, words)),
        tolerance=tolerance or NO_FAILURES,
        is_percent=unit == "percent",
        is_warning=is_warning,
    )


def _odcs_tolerance(rule: Keys) -> Iterator[tuple[str, Any]]:
    for key, name in _ODCS_OPERATORS.items():
        if key not in rule:
            continue
        if not key.endswith("Between"):
            yield name, number(rule[key])
        elif len(ends := sorted(map(number, _values(rule[key])))) != 2:
            raise NotUnderstood("needs two numbers")
        elif name == "between":
            yield from zip(("gte", "lte"), ends)
        else:
            yield name, tuple(ends)


def _odcs_metric(metric: str, arguments: Keys, is_of_field: bool) -> Constraint | None:
    if not is_of_field:
        if metric == "duplicateValues":
            columns = _names(arguments.get("properties"))
            return unique(columns)._replace(text=", ".join(columns))
        return Constraint("rowCount", "") if metric == "rowCount" else None
    if metric == "nullValues":
        return Constraint("noneOf", "", (None,))
    if metric == "missingValues":
        missing = _values(arguments.get("missingValues", [None, ""]))
        return Constraint("noneOf", _listed(missing), tuple(missing))
    if metric == "invalidValues":
        regex = _regex(arguments["pattern"]) if "pattern" in arguments else None
        valid = _values(arguments.get("validValues")) if "validValues" in arguments or not regex else []
        text = " ".join(filter(None, [_listed(valid) if valid else "", regex]))
        return Constraint("oneOf" if valid else "pattern", text, tuple(valid), regex=regex, is_search=True)
    return unique()._replace(text="") if metric == "duplicateValues" else None
