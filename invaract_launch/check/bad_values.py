"""Values that fail, or are garbled, where the job's code uses them."""

from __future__ import annotations

from invaract_launch.check import failures
from invaract_launch.check.matching import OPEN, UNCHECKED, VIOLATION, WARNING, Case, Flags
from invaract_launch.contract.model import Field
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
    """The findings for the faults that the analysis met in one step."""
    for fault in case.plan.steps[at].faults:
        yield from _CHECKS[fault.kind](case, at, fault)


def _not_json(case: Case, at: int, fault: Fault) -> Flags:
    what, how = next(words for start, words in _TO_JSON.items() if fault.found.startswith(start))
    name = f"'{fault.name}'" if fault.name else "the value"
    if fault.proved:
        verb, levels = "is", [VIOLATION]
    else:
        verb, levels = "may be", [WARNING, UNCHECKED]
    message = f"{name} {verb} {what}, on which json.dumps raises TypeError"
    for level in levels:
        yield case.flag(level, _TYPE, at, message, f"Convert {name} {how}.", fault.site, column=fault.name or None)


def _none_cell(case: Case, at: int, fault: Fault) -> Flags:
    """None in a line's cell, where it becomes the word "None"."""
    for target in case.targets:
        if target.write.step != at or not target.output:
            continue
        field = _field_of_cell(target.output.fields, fault.name, target.write.has_header)
        if not field or field.type.type == ANY:
            continue
        if dict(target.output.csv).get("nullValue") == "None":
            continue  # that is how the contract spells a null
        if not field.nullable:
            continue  # it has a finding already
        is_text = field.type.type == "string"  # then the word is a valid value
        if fault.proved:
            when, level = "a path through the code writes", WARNING if is_text else VIOLATION
        elif not is_text:
            when, level = "a null is written as", OPEN
        else:
            continue
        message = f"{when} the text None in '{field.name}', which is declared as {field.type_text}"
        remedy = "Write an empty cell for None, as in '' if value is None else value, or use csv.writer."
        yield case.flag(level, _TYPE, at, message, remedy, column=field.name, location=target.write.location)


def _field_of_cell(fields: tuple[Field, ...], cell: str, has_header: bool) -> Field | None:
    """Without a header, a cell goes by its position."""
    by_cell = {field.name if has_header else str(position): field for position, field in enumerate(fields)}
    return by_cell.get(cell)


def _none_line(case: Case, at: int, fault: Fault) -> Flags:
    if not fault.proved:
        verb, level = "may send", OPEN
    elif any(target.write.step == at and target.output and target.output.fields for target in case.targets):
        verb, level = "sends", VIOLATION
    else:
        verb, level = "sends", WARNING
    yield case.flag(level, _SHAPE, at, f"a path through the code {verb} the sink None instead of a line", DROP_NONE)


def _none_row(case: Case, at: int, fault: Fault) -> Flags:
    message = f"an earlier step {'has a path that emits' if fault.proved else 'may emit'} None instead of a row"
    message += ", and this step fails on it"
    yield case.flag(VIOLATION if fault.proved else UNCHECKED, _SHAPE, at, message, DROP_NONE, fault.site)


def _unlike_keys(case: Case, at: int, fault: Fault) -> Flags:
    message = "this step matches a key that is text with one that is a number, which are never equal"
    remedy = "Convert one of them, with int(...) or str(...)."
    yield case.flag(WARNING, "RULE_REQUIRED_JOIN_COLUMNS_VIOLATION", at, message, remedy, fault.site)


_CHECKS = {
    **failures.CHECKS,
    UNLIKE_KEYS: _unlike_keys,
    NOT_JSON: _not_json,
    NONE_CELL: _none_cell,
    NONE_LINE: _none_line,
    NONE_ROW: _none_row,
}
