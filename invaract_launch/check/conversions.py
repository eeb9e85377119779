"""Which Python values a sink's writer takes for each type in its schema."""

from __future__ import annotations

from typing import NamedTuple

from invaract_launch.check.matching import Case
from invaract_launch.check.row_forms import writer_of
from invaract_launch.contract.formats import format_of
from invaract_launch.plan import EMPTY, Column, Write
from invaract_launch.shared.writers import WRITERS, stored_family

_PLAIN = "string binary boolean long double decimal date time timestamp interval".split()
_PARSED = ("date", "time", "timestamp", "decimal")  # JSON holds these as text
_CONVERTERS = {
    "string": "str(...)", "long": "int(...)", "double": "float(...)", "decimal": "decimal.Decimal(str(...))",
    ("string", "date"): "datetime.date.fromisoformat(...)", ("string", "timestamp"): "datetime.fromisoformat(...)",
    ("timestamp", "string"): ".isoformat()", ("date", "string"): ".isoformat()", ("time", "string"): ".isoformat()",
    ("date", "timestamp"): "datetime.combine(..., time())",
}  # fmt: skip


class Misfit(NamedTuple):
    """A value that the sink may fail on."""

    is_proved: bool  # a path through the code gives it
    message: str
    remedy: str


def takes(format: str | None, stated: Column, given: str) -> bool | None:
    """Whether a sink takes a value of the given family for its column. None if that depends on the value."""
    wanted, is_strict = stored_family(str(stated.type)), format_of(format).checks_types
    if not is_strict and format != "bigquery":
        return True
    # BigQuery converts plain values, but never to or from a list or a record.
    if {wanted, given} & {"array", "struct"} and {wanted, given} & {*_PLAIN}:
        return False
    if given == EMPTY and wanted != "string":
        return None
    if not is_strict or given not in _PLAIN:
        return True
    how = _conversion(str(format), stated, given)
    return None if how.endswith("?") else bool(how)


def _conversion(writer: str, stated: Column, given: str) -> str:
    """From the table of writers; empty if the value is rejected."""
    taken = WRITERS["avro union" if writer == "avro" and stated.nullable else writer]
    return taken.get(stored_family(str(stated.type)), {given: "same"}).get(given, "")


def always_fits(write: Write, stated: Column, found: Column) -> bool:
    """Whether the sink stores as it is every value that the rows can have for the column."""
    if found.type == "null":
        return True
    if stated.members and stated.type == found.type:
        inner = {member.name: member for member in found.members or ()}
        pairs = [(member, inner.get(member.name)) for member in stated.members]
        is_whole = found.members is not None and not found.rest
        return is_whole and all(value is None or always_fits(write, member, value) for member, value in pairs)
    if found.any_width and stated.type in ("byte", "short", "integer"):
        return False
    ways = (_conversion(writer_of(write), stated, stored_family(kind)) for kind in str(found.type).split("|"))
    return bool(found.type) and all(how and not how.endswith("?") for how in ways)


def _held_as(case: Case, found: Column, kind: str) -> list[str]:
    """The families that the Python value may really be of.

    A date that is copied from JSON is still text. One from another input that only the contract types may be.
    """
    if kind not in _PARSED or found.any_width:
        return [kind]
    inputs = {origin.dataset for origin in found.sources if origin.direct}
    reads = [read for read in case.plan.reads if case.key_of(read) in inputs]
    if reads and all(read.columns for read in reads):
        return [kind]
    is_text = reads and all(format_of(read.format).has_lines for read in reads) and "|" not in str(found.type)
    if kind == "decimal":
        return ["string", "double"] if is_text else ["string", "double", kind]
    return ["string"] if is_text else [kind, "string"]


def _answers(case: Case, write: Write, stated: Column, found: Column) -> dict[str, bool | None]:
    """For each family that the value may be held as, whether the sink takes it."""
    answers: dict[str, bool | None] = {}
    for kind in map(stored_family, str(found.type).split("|")):
        forms = _held_as(case, found, kind)
        outcomes = {takes(write.format, stated, form) for form in forms}
        if outcomes == {True, False} and takes(write.format, stated, kind):
            continue  # the type that the contract gives it fits
        answers[forms[0]] = outcomes.pop() if len(outcomes) == 1 else None
    return answers


def misfit(case: Case, write: Write, name: str, stated: Column, found: Column) -> Misfit | None:
    """What is wrong, if the sink may fail on the value that the rows have for one of its columns."""
    kinds = str(found.type).split("|")
    answers = _answers(case, write, stated, found)
    refused = [kind for kind, answer in answers.items() if answer is False]
    doubtful = [kind for kind, answer in answers.items() if answer is None]
    if not refused and not doubtful:
        return None
    wrong = (refused or doubtful)[0]
    is_guess = any(case.plan.steps[at].guesses for at in case.upstream(write.step))
    is_proved = len(refused) == len(kinds) or (bool(refused) and not is_guess)
    held = " or ".join(kinds) if wrong in map(stored_family, kinds) else f"{found.type}, held as text,"
    outcome = "cannot" if is_proved else "may not"
    message = f"'{name}' is {held} in the rows and {stated.type} in the sink's schema, which {outcome} hold it"
    way = " on every path" if len(kinds) > 1 else _example(wrong, stored_family(str(stated.type)))
    return Misfit(
        is_proved, message, f"Make '{name}' {stated.type} before the write{way}, or change the sink's schema."
    )


def _example(given: str, wanted: str) -> str:
    converter = _CONVERTERS.get((given, wanted)) or _CONVERTERS.get(wanted)
    return f", as with {converter}" if converter else ""
