"""Keeps a CSV's first row out of sight when the file has no header, and pandas has taken that row for names."""

from __future__ import annotations

from typing import Any

from invaract_launch.check.matching import Case
from invaract_launch.plan import Plan
from invaract_launch.shared.redaction import may_be_data


def without_data_headers(plan: Plan, case: Case) -> Plan:
    """The plan with such columns named by their places, wherever they have travelled to."""
    hidden: dict[str, str] = {}
    for read, inputs in case.read_inputs:
        names = [column.name for column in read.columns or ()]
        declared = [field.name for dataset, _ in inputs for field in dataset.fields]
        if ("header", "true") in read.csv and may_be_data(names, declared):
            hidden.update({name: f"(cell {place} of the first line)" for place, name in enumerate(names, 1)})
    return _renamed(plan, hidden) if hidden else plan


_NAMES_OF_COLUMNS = ("name", "path", "present", "meant", "projection", "selected", "default_for", "carries")


def _renamed(value: Any, names: dict[str, str], is_name: bool = False) -> Any:
    if isinstance(value, str):
        if is_name:
            return names.get(value, value)
        for name, shown in names.items():
            value = value.replace(f"'{name}'", f"'{shown}'")
        return value
    if hasattr(value, "_fields"):
        return value._make(_renamed(each, names, key in _NAMES_OF_COLUMNS) for key, each in zip(value._fields, value))
    return tuple(_renamed(each, names, is_name) for each in value) if isinstance(value, tuple) else value
