"""Which Python values a sink's writer takes for each type in its schema."""

from __future__ import annotations

from typing import NamedTuple

from invaract_launch.check.matching import Case
from invaract_launch.contract.formats import format_of
from invaract_launch.contract.types import FLOATS, INTEGERS
from invaract_launch.plan import EMPTY, Column, Write

_PLAIN = "string binary boolean long double decimal date time timestamp interval".split()
_PARSED = ("date", "time", "timestamp", "decimal")  # JSON holds these as text
# For each stated type, the others that pyarrow and fastavro take. A "?" marks one that they take only for some values,
# or change on the way. tests/check/test_conversions.py holds these to the libraries.
_PARQUET = {
    "string": "binary", "binary": "string", "long": "double? decimal?", "double": "long boolean", "decimal": "long",
    "date": "long timestamp double? decimal?", "time": "long double? decimal?", "timestamp": "long double? decimal?",
    "boolean": "",
}  # fmt: skip
_AVRO = {
    "string": "", "binary": "", "long": "", "double": "long", "decimal": "binary", "date": "long string timestamp",
    "time": "long", "timestamp": "long", "boolean": "",
}  # fmt: skip
_AVRO_COERCES = {  # outside a union, where it does not have to choose a branch
    **dict.fromkeys(["long", "date", "time", "timestamp"], "double? decimal? boolean?"),
    "double": "string? decimal boolean", "boolean": "long? double? decimal?",
}  # fmt: skip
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


def _family(kind: str) -> str:
    """A type without its width, precision or time zone, which a Python value does not have."""
    kind = kind.partition("(")[0].removesuffix("_ntz")
    if kind in INTEGERS:
        return "long"
    if kind in FLOATS:
        return "double"
    return kind


def takes(format: str | None, stated: Column, given: str) -> bool | None:
    """Whether a sink takes a value of the given family for its column. None if that depends on the value."""
    wanted, is_strict = _family(str(stated.type)), format_of(format).checks_types
    if not is_strict and format != "bigquery":
        return True
    # BigQuery converts plain values, but never to or from a list or a record.
    if {wanted, given} & {"array", "struct"} and {wanted, given} & {*_PLAIN}:
        return False
    if given == EMPTY and wanted != "string":
        return None
    if not is_strict or given == wanted or given not in _PLAIN or wanted not in _PARQUET:
        return True
    others = _also_taken(format, wanted, stated)
    if given in others:
        return True
    if f"{given}?" in others:
        return None
    return False


def _also_taken(format: str | None, wanted: str, stated: Column) -> list[str]:
    if format == "parquet":
        return _PARQUET[wanted].split()
    others = _AVRO[wanted].split()
    if format == "avro" and not stated.nullable:
        others += _AVRO_COERCES.get(wanted, "").split()
    return others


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
    for kind in map(_family, str(found.type).split("|")):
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
    held = " or ".join(kinds) if wrong in map(_family, kinds) else f"{found.type}, held as text,"
    outcome = "cannot" if is_proved else "may not"
    message = f"'{name}' is {held} in the rows and {stated.type} in the sink's schema, which {outcome} hold it"
    way = " on every path" if len(kinds) > 1 else _example(wrong, _family(str(stated.type)))
    return Misfit(
        is_proved, message, f"Make '{name}' {stated.type} before the write{way}, or change the sink's schema."
    )


def _example(given: str, wanted: str) -> str:
    converter = _CONVERTERS.get((given, wanted)) or _CONVERTERS.get(wanted)
    return f", as with {converter}" if converter else ""
