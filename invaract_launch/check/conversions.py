"""Which Python values a sink's writer takes for each type in its schema."""

from __future__ import annotations

from invaract_launch.check.matching import Case
from invaract_launch.contract.formats import format_of
from invaract_launch.contract.types import FLOATS, INTEGERS
from invaract_launch.plan import EMPTY, Column, Write

_PLAIN = "string binary boolean long double decimal date time timestamp interval".split()
_PARSED = ("date", "time", "timestamp", "decimal")  # JSON holds these as text
# For each stated type, the others that pyarrow and fastavro take. A "?" marks one that they take only for some values,
# or change on the way. tests/test_conversions.py holds these to the libraries.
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


def _family(kind: str) -> str:
    kind = kind.partition("(")[0].removesuffix("_ntz")
    return "long" if kind in INTEGERS else "double" if kind in FLOATS else kind


def takes(format: str | None, stated: Column, given: str) -> bool | None:
    """None if that depends on the value. BigQuery converts plain values, but never to or from a list or a record."""
    wanted, is_strict = _family(str(stated.type)), format_of(format).checks_types
    if {wanted, given} & {"array", "struct"} and {wanted, given} & {*_PLAIN}:
        return not (is_strict or format == "bigquery")
    if given == EMPTY:
        return None if wanted != "string" and (is_strict or format == "bigquery") else True
    if not is_strict or given == wanted or given not in _PLAIN or wanted not in _PARQUET:
        return True
    others = _PARQUET[wanted] if format == "parquet" else _AVRO[wanted]
    if format == "avro" and not stated.nullable:
        others += f" {_AVRO_COERCES.get(wanted, '')}"
    return True if given in others.split() else None if f"{given}?" in others.split() else False


def _held_as(case: Case, found: Column, kind: str) -> list[str]:
    """A date that is copied from JSON is still text. Of another input that only the contract types, it may be."""
    if kind not in _PARSED or found.any_width:
        return [kind]
    inputs = {each.dataset for each in found.sources if each.direct}
    reads = [each for each in case.plan.reads if case.key_of(each) in inputs]
    if reads and all(each.columns for each in reads):
        return [kind]
    is_text = reads and all(format_of(each.format).has_lines for each in reads) and "|" not in str(found.type)
    if kind == "decimal":
        return ["string", "double", *([] if is_text else [kind])]
    return ["string"] if is_text else [kind, "string"]


def misfit(case: Case, write: Write, name: str, stated: Column, found: Column) -> tuple[bool, str, str] | None:
    """Whether a path through the code is proved to give a value that the sink fails on; the message; the remedy."""
    kinds = str(found.type).split("|")
    answers: dict[str, bool | None] = {}
    for kind in map(_family, kinds):
        forms = _held_as(case, found, kind)
        outcomes = {takes(write.format, stated, each) for each in forms}
        if outcomes == {True, False} and takes(write.format, stated, kind):
            continue  # the type that the contract gives it fits
        answers[forms[0]] = outcomes.pop() if len(outcomes) == 1 else None
    wrong = next((kind for wanted in (False, None) for kind, answer in answers.items() if answer is wanted), None)
    if wrong is None:
        return None
    is_guess = any(case.plan.steps[at].guesses for at in case.upstream(write.step))
    is_everywhere = [*answers.values()] == [False] * len(kinds)
    is_proved, wanted = is_everywhere or (answers[wrong] is False and not is_guess), _family(str(stated.type))
    held = " or ".join(kinds) if wrong in map(_family, kinds) else f"{found.type}, held as text,"
    outcome = "cannot" if is_proved else "may not"
    message = f"'{name}' is {held} in the rows and {stated.type} in the sink's schema, which {outcome} hold it"
    how = _CONVERTERS.get((wrong, wanted)) or _CONVERTERS.get(wanted)
    way = " on every path" if len(kinds) > 1 else f", as with {how}" if how else ""
    return is_proved, message, f"Make '{name}' {stated.type} before the write{way}, or change the sink's schema."
