"""Reads a `--sample` file as the rows of a table, with the types that the contract declares."""

from __future__ import annotations

import base64
import csv
import datetime
import decimal
import json
from collections.abc import Callable, Iterator
from typing import Any

from invaract_launch.errors import ConfigurationError
from invaract_launch.plan import Column
from invaract_launch.shared.redaction import may_be_data
from invaract_launch.shared.spelling import SWITCH_WORDS

Numbered = Iterator[tuple[int, Any]]  # rows, each with its line or number


def _moment(text: str) -> datetime.datetime:
    moment = datetime.datetime.fromisoformat(text.replace("Z", "+00:00").replace(" UTC", "+00:00"))
    return moment if moment.tzinfo else moment.replace(tzinfo=datetime.timezone.utc)


# By type, less its parameters: how a value is made from its text.
_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("byte", "short", "integer", "long"), int),
    **dict.fromkeys(("float", "double"), float),
    **dict.fromkeys(("array", "map", "struct"), json.loads),
    "boolean": lambda text: SWITCH_WORDS[text.lower()],
    "decimal": decimal.Decimal,
    "date": datetime.date.fromisoformat,
    "timestamp": _moment,
    "timestamp_ntz": datetime.datetime.fromisoformat,
    "binary": lambda text: base64.b64decode(text, validate=True),
}


def lines(path: str) -> Numbered:
    with open(path, encoding="utf-8-sig") as file:
        yield from ((number, line.rstrip("\n")) for number, line in enumerate(file, 1) if line.strip())


def _json_lines(path: str, columns: tuple[Column, ...]) -> Numbered:
    for number, line in lines(path):
        try:
            row = dict(json.loads(line).items())
        except (ValueError, AttributeError, RecursionError):
            raise ConfigurationError(f"{path}:{number}: the line is not one JSON object") from None
        yield number, row


def _csv(path: str, columns: tuple[Column, ...]) -> Numbered:
    with open(path, encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, skipinitialspace=True)
        filled = (cells for cells in reader if any(map(str.strip, cells)))
        declared = {each.name.lower(): each.name for each in columns}
        header = [declared.get(name.strip().lower(), name.strip()) for name in next(filled, ())]
        if columns and header and may_be_data(header, list(declared.values())):
            raise ConfigurationError(
                f"{path}:{reader.line_num}: it is not a header of the declared columns, with commas"
            )
        for cells in filled:
            if len(cells) != len(header):
                raise ConfigurationError(f"{path}:{reader.line_num}: the line has not as many cells as the header")
            yield reader.line_num, {name: cell or None for name, cell in zip(header, cells) if name}


def _parquet(path: str, columns: tuple[Column, ...]) -> Numbered:
    import pyarrow.parquet

    batches = pyarrow.parquet.ParquetFile(path).iter_batches(1000)
    return enumerate((row for batch in batches for row in batch.to_pylist()), 1)


def _avro(path: str, columns: tuple[Column, ...]) -> Numbered:
    import fastavro

    with open(path, "rb") as file:
        yield from enumerate(fastavro.reader(file), 1)


_READERS = {**dict.fromkeys(("jsonl", "json", "ndjson"), _json_lines), "csv": _csv, "parquet": _parquet, "avro": _avro}


def rows(path: str, columns: tuple[Column, ...]) -> Numbered:
    reader = _READERS.get(path.rpartition(".")[2].lower())
    if not reader:
        raise ConfigurationError(f"{path}: a sample of a table must end in .jsonl, .csv, .parquet or .avro")
    for number, row in reader(path, columns):
        yield number, _record(row, columns, f"{path}:{number}")


def _record(row: dict[str, Any], columns: tuple[Column, ...], place: str) -> dict[str, Any]:
    """A table's row has every column, whatever its sample leaves out."""
    return {**row, **{column.name: _value(row.get(column.name), column, place) for column in columns}}


def _value(value: Any, column: Column, place: str) -> Any:
    if value is None:
        if column.nullable is False:
            raise ConfigurationError(f"{place}: the row has no '{column.name}', which its input requires")
        return None
    kind = str(column.type).partition("(")[0]
    if kind in _PARSERS and type(value) in (str, int, float, bool):
        try:
            value = _PARSERS[kind](str(value))
        except (ValueError, KeyError, ArithmeticError):
            form = ", written as in ISO 8601" if kind.startswith(("date", "timestamp")) else ""
            problem = f"the value of '{column.name}' is not of type {column.type}{form}"
            raise ConfigurationError(f"{place}: {problem}") from None
    if column.members and kind == "struct" and isinstance(value, dict):
        return _record(value, column.members, place)
    if column.members and kind == "array" and isinstance(value, list):
        return [_value(item, column.members[0]._replace(name=column.name), place) for item in value]
    return value
