"""Arrow, Avro and BigQuery schemas, as the plan's columns."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from invaract_launch.plan import Column

ARROW_TYPES = {
    "int8": "byte", "int16": "short", "int32": "integer", "int64": "long", "bool": "boolean",
    "large_string": "string", "string_view": "string", "utf8": "string",
    "large_binary": "binary", "binary_view": "binary", "fixed_size_binary": "binary",
    "date32": "date", "date64": "date", "time32": "time", "time64": "time", "month_day_nano_interval": "interval",
}  # fmt: skip
_AVRO = {"int": "integer", "bytes": "binary", "fixed": "binary", "enum": "string"}
# By logical type and base. Avro ignores a logical type that it does not know, or that is on another base.
_AVRO_LOGICAL = {
    "date int": "date", "time-millis int": "time", "time-micros long": "time", "uuid fixed": "string",
    **{f"timestamp-{unit} long": "timestamp" for unit in ("millis", "micros", "nanos")},
    **{f"local-timestamp-{unit} long": "timestamp_ntz" for unit in ("millis", "micros", "nanos")},
}  # fmt: skip
_BIGQUERY = {
    "integer": "long", "int64": "long", "float": "double", "float64": "double", "bool": "boolean", "bytes": "binary",
    "datetime": "timestamp_ntz", "decimal": "numeric", "bigdecimal": "bignumeric",
    **dict.fromkeys(["int", "smallint", "bigint", "tinyint", "byteint"], "long"),
}  # fmt: skip


def _decimal(precision: Any, scale: Any) -> str:
    return f"decimal({int(precision)},{int(scale or 0)})"


def from_arrow(fields: Iterable[Any]) -> tuple[Column, ...]:
    return tuple([_arrow(field.name, field.type, field.nullable) for field in fields])


def _arrow(name: str, kind: Any, nullable: bool) -> Column:
    word = type(kind).__name__
    if word == "DataType":
        return Column(name, _plain_arrow(str(kind)), nullable)
    if word == "DictionaryType":
        return _arrow(name, kind.value_type, nullable)
    if word == "StructType":
        return Column(name, "struct", nullable, from_arrow(kind))
    if word == "MapType":
        return Column(name, "map", nullable, (_arrow("", kind.key_type, False), _arrow("", kind.item_type, True)))
    if "List" in word:
        return Column(name, "array", nullable, (_arrow("", kind.value_type, kind.value_field.nullable),))
    if word == "TimestampType":
        return Column(name, "timestamp" if kind.tz else "timestamp_ntz", nullable)
    if word.startswith("Decimal"):
        return Column(name, _decimal(kind.precision, kind.scale), nullable)
    return Column(name, "json" if word == "JsonType" else _plain_arrow(str(kind)), nullable)


@functools.cache
def _plain_arrow(text: str) -> str:
    word = text.partition("[")[0]
    return ARROW_TYPES.get(word, word)


def from_avro(schema: Any) -> tuple[Column, ...] | None:
    record = _avro("", schema, {}, ())
    return record.members if record.type == "struct" else None


def _avro(name: str, kind: Any, named: dict[str, Any], within: tuple[int, ...]) -> Column:
    """`named` gathers the types that have names. `within` are the enclosing records, since one may hold itself."""
    if isinstance(kind, list):
        return _avro_union(name, kind, named, within)
    if not isinstance(kind, str):
        return _avro_definition(name, kind, named, within)
    definition = named.get(kind) or named.get(kind.rpartition(".")[2])
    if definition is None:
        return Column(name, _AVRO.get(kind, kind), False)
    if id(definition) in within:
        return Column(name, "struct", False)
    return _avro_definition(name, definition, named, within)


def _avro_union(name: str, kinds: list[Any], named: dict[str, Any], within: tuple[int, ...]) -> Column:
    branches = [_avro(name, kind, named, within) for kind in kinds]
    not_null = [branch for branch in branches if branch.type != "null"]
    nullable = len(not_null) < len(branches)
    if len(not_null) == 1:
        return not_null[0]._replace(nullable=nullable)
    return Column(name, "union", nullable)


def _avro_definition(name: str, kind: Any, named: dict[str, Any], within: tuple[int, ...]) -> Column:
    word, logical = kind["type"], kind.get("logicalType", "")
    if word in ("record", "enum", "fixed") and "name" in kind:
        space, _, short = kind["name"].rpartition(".")
        named[short] = named[f"{space or kind.get('namespace')}.{short}"] = kind
    if logical == "decimal" and word in ("bytes", "fixed"):
        return Column(name, _decimal(kind.get("precision", 38), kind.get("scale")), False)
    if f"{logical} {word}" in _AVRO_LOGICAL:
        return Column(name, _AVRO_LOGICAL[f"{logical} {word}"], False)
    if word == "record":
        members = (_avro(field["name"], field["type"], named, (*within, id(kind))) for field in kind["fields"])
        return Column(name, "struct", False, tuple(members))
    if word == "array":
        return Column(name, "array", False, (_avro("", kind["items"], named, within),))
    if word == "map":
        return Column(name, "map", False, (Column("", "string", False), _avro("", kind["values"], named, within)))
    return _avro(name, word, named, within)


def from_bigquery(schema: Any) -> tuple[Column, ...]:
    return tuple(map(_bigquery, schema["fields"]))


def _bigquery(field: dict[str, Any]) -> Column:
    word, _, sizes = field["type"].lower().replace(" ", "").rstrip(")").partition("(")
    precision, _, scale = sizes.partition(",") if sizes else (field.get("precision"), "", field.get("scale"))
    mode = (field.get("mode") or "NULLABLE").upper()
    word = _BIGQUERY.get(word, word)
    column = Column(field["name"], word, mode == "NULLABLE")
    if word in ("record", "struct"):
        column = column._replace(type="struct", members=from_bigquery(field) if "fields" in field else None)
    elif word in ("numeric", "bignumeric") and precision and int(precision) <= 38:
        column = column._replace(type=_decimal(precision, scale))
    elif word == "numeric":
        column = column._replace(type=_decimal(38, 9))
    return Column(column.name, "array", False, (column._replace(name=""),)) if mode == "REPEATED" else column
