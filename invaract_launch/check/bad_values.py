"""Values that fail, or are garbled, where the job's code uses them."""

from __future__ import annotations

from invaract_launch.check.matching import UNCHECKED, VIOLATION, WARNING, Case, Flags
from invaract_launch.contract.types import ANY
from invaract_launch.plan import NONE_CELL, NONE_LINE, NONE_ROW, NOT_JSON, UNLIKE_KEYS, Fault

_TYPE, _SHAPE = "OUTPUT_FIELD_TYPE_MISMATCH", "OUTPUT_SHAPE_MISMATCH"
DROP_NONE = "Drop those elements first, with beam.Filter(lambda row: row is not None), or yield rows from a FlatMap."
# By how a type's name starts: what Python calls it, and how to make it a value that JSON has.
_TO_JSON = {
    "timestamp": ("a datetime", "with .isoformat(), or pass default=str"),
    "time": ("a time", "with .isoformat(), or pass default=str"),
    "date": ("a date", "with .isoformat(), or pass default=str"),
    "interval": ("a timedelta", "with .total_seconds()"),
    "decimal": ("a Decimal", "with str(...) or float(...), or pass default=str"),
    "binary": ("bytes", "with .decode(), or with base64.b64encode(...).decode()"),
    "UUID": ("a UUID", "with str(...), or pass default=str"),
    "set": ("a set", "with sorted(...)"),
    "view": ("a view of a dict", "with list(...)"),
    "iterator": ("an iterator", "with list(...)"),
    "key": ("a dict with dates or tuples for keys", "to one whose keys are str(key)"),
    "method": ("a method that is not called", "by calling it, with ()"),
    "exception": ("an exception", "with str(...)"),
    "class": ("a class", "with .__name__"),
    "Timestamp": ("one of Beam's times", "with .to_rfc3339() or float(...)"),
    "enum": ("a member of an enum", "with .value"),
    "dataclass": ("a dataclass", "with dataclasses.asdict(...)"),
    "object": ("an object", "to a dict"),
}


def check_faults(case: Case, at: int) -> Flags:
    for fault in case.plan.steps[at].faults:
        yield from _CHECKS[fault.kind](case, at, fault)


def _not_json(case: Case, at: int, fault: Fault) -> Flags:
    what, how = next(each for start, each in _TO_JSON.items() if fault.found.startswith(start))
    name = f"'{fault.name}'" if fault.name else "the value"
    message = f"{name} {'is' if fault.proved else 'may be'} {what}, on which json.dumps raises TypeError"
    for level in (VIOLATION,) if fault.proved else (WARNING, UNCHECKED):
        yield case.flag(level, _TYPE, at, message, f"Convert {name} {how}.", fault.site, column=fault.name or None)


def _none_cell(case: Case, at: int, fault: Fault) -> Flags:
    """The word is a valid string, and a column that must never be null has a finding already."""
    for target in (each for each in case.targets if each.write.step == at and each.output):
        fields = target.output.fields if target.output else ()
        by_name = {each.name if target.write.has_header else str(place): each for place, each in enumerate(fields)}
        field = by_name.get(fault.name)
        if not field or not field.nullable or field.type.type == ANY:
            continue
        when = "a path through the code writes" if fault.proved else "a null is written as"
        message = f"{when} the text None in '{field.name}', which is declared as {field.type_text}"
        remedy = "Write an empty cell for None, as in '' if value is None else value, or use csv.writer."
        is_text = field.type.type == "string"
        if fault.proved or not is_text:
            level = UNCHECKED if not fault.proved else WARNING if is_text else VIOLATION
            yield case.flag(level, _TYPE, at, message, remedy, column=field.name, location=target.write.location)


def _none_line(case: Case, at: int, fault: Fault) -> Flags:
    has_columns = any(each.write.step == at and each.output and each.output.fields for each in case.targets)
    message = f"a path through the code {'sends' if fault.proved else 'may send'} the sink None instead of a line"
    yield case.flag(
        UNCHECKED if not fault.proved else VIOLATION if has_columns else WARNING, _SHAPE, at, message, DROP_NONE
    )


def _none_row(case: Case, at: int, fault: Fault) -> Flags:
    message = f"an earlier step {'has a path that emits' if fault.proved else 'may emit'} None instead of a row"
    message += ", and this step fails on it"
    yield case.flag(VIOLATION if fault.proved else UNCHECKED, _SHAPE, at, message, DROP_NONE, fault.site)


def _unlike_keys(case: Case, at: int, fault: Fault) -> Flags:
    message = "this step matches a key that is text with one that is a number, which are never equal"
    remedy = "Convert one of them, with int(...) or str(...)."
    yield case.flag(WARNING, "RULE_REQUIRED_JOIN_COLUMNS_VIOLATION", at, message, remedy, fault.site)


_CHECKS = {
    UNLIKE_KEYS: _unlike_keys,
    NOT_JSON: _not_json,
    NONE_CELL: _none_cell,
    NONE_LINE: _none_line,
    NONE_ROW: _none_row,
}
