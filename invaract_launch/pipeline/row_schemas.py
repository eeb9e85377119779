"""Beam row schemas and pandas types, as the plan's columns."""

from __future__ import annotations

from typing import Any

from invaract_launch.plan import Column, Gap
from invaract_launch.shared.schemas import ARROW_TYPES

_BEAM = {"int16": "short", "int32": "integer", "int64": "long", "bytes": "binary"}
_BEAM_LOGICAL = {
    "fixed_char": "string", "var_char": "string", "uuid": "string", "enum": "string", "fixed_bytes": "binary",
    "var_bytes": "binary", "micros_instant": "timestamp", "millis_instant": "timestamp", "nanos_instant": "timestamp",
    "datetime": "timestamp_ntz", "javasdk_date": "date", "javasdk_time": "time",
}  # fmt: skip
_PANDAS = {**ARROW_TYPES, "float32": "float", "float64": "double", "string": "string", "boolean": "boolean"}


def from_element_type(element_type: Any) -> tuple[Column, ...] | None:
    """The columns of typed rows; None for any other elements."""
    from apache_beam.typehints import row_type, schema_registry, schemas

    is_named_tuple = (
        isinstance(element_type, type) and issubclass(element_type, tuple) and hasattr(element_type, "_fields")
    )
    if not (is_named_tuple or isinstance(element_type, row_type.RowTypeConstraint)):
        return None
    # A registry of our own: Beam pickles its global one into the job.
    translation = schemas.SchemaTranslation(schema_registry=schema_registry.SchemaTypeRegistry())
    fields = getattr(element_type, "__annotations__", {}).items() if is_named_tuple else element_type._fields
    return tuple(_beam(name, translation.typing_to_runner_api(kind)) for name, kind in fields) or None


def _beam(name: str, kind: Any) -> Column:
    which = kind.WhichOneof("type_info")
    detail, nullable = getattr(kind, which), kind.nullable
    if which == "atomic_type":
        word = kind.DESCRIPTOR.fields_by_name[which].enum_type.values_by_number[detail].name.lower()
        return Column(name, _BEAM.get(word, word), nullable)
    if which == "row_type":
        return Column(name, "struct", nullable, tuple(_beam(field.name, field.type) for field in detail.schema.fields))
    if which == "map_type":
        return Column(name, "map", nullable, (_beam("", detail.key_type), _beam("", detail.value_type)))
    if which != "logical_type":
        return Column(name, "array", nullable, (_beam("", detail.element_type),))
    word = detail.urn.removesuffix(":v1").rpartition(":")[2]
    if word == "pythonsdk_any":
        return Column(name, gap=Gap(f"Beam does not know the type of '{name}'"))
    return Column(name, "decimal" if "decimal" in word else _BEAM_LOGICAL.get(word, word), nullable)


def from_pandas(label: Any, kind_given: Any) -> Column:
    """An `object` column could hold anything."""
    name, dtype = str(label), str(kind_given)
    if dtype.startswith("datetime64"):
        return Column(name, "timestamp" if "," in dtype else "timestamp_ntz")
    kind = _PANDAS.get(dtype.lower())
    nullable = False if dtype.startswith(("int", "bool")) and dtype != "boolean" else None
    return Column(name, kind, nullable, gap=None if kind else Gap(f"pandas gives '{name}' the type {dtype}"))
