"""What changed between two versions of a contract, and how much that matters."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from invaract_launch.contract.fields import type_claims
from invaract_launch.contract.locations import normalise, table_path
from invaract_launch.contract.model import Contract, Dataset, Field

PATCH, MINOR, BREAKING = range(3)
LEVELS = ("patch", "minor", "breaking")


class Change(NamedTuple):
    level: int
    path: str
    description: str


def bump(old: Contract, new: Contract) -> int:
    """The level of change that the new version's number allows."""
    if new.version <= old.version:
        return PATCH
    return BREAKING if old.version[0] != new.version[0] else MINOR if old.version[1] != new.version[1] else PATCH


def changes(old: Contract, new: Contract) -> Iterator[Change]:
    if old.id != new.id:
        yield Change(BREAKING, "id", f"changed from {old.id} to {new.id}")
    for side in ("inputs", "outputs"):
        before, after = ({each.name: each for each in getattr(contract, side)} for contract in (old, new))
        yield from (Change(BREAKING, f"{side}.{name}", "removed") for name in before if name not in after)
        yield from (Change(MINOR, f"{side}.{name}", "added") for name in after if name not in before)
        for name in (each for each in before if each in after):
            a, b, path = before[name], after[name], f"{side}.{name}"
            yield from _storage(a, b, path)
            yield from _positions(a, b, path)
            yield from _fields(a.fields, b.fields, path, side == "outputs")
            sources = [
                sorted(set([one.name for one in contract.inputs] if each.derived_from is None else each.derived_from))
                for contract, each in ((old, a), (new, b))
            ]
            if side == "outputs" and (a.derived_from, b.derived_from) != (None, None) and sources[0] != sources[1]:
                yield Change(
                    BREAKING, path, f"derivedFrom changed from [{', '.join(sources[0])}] to [{', '.join(sources[1])}]"
                )


def _claims(dataset: Dataset, is_table: bool) -> dict[str, str | None]:
    catalog = dataset.catalog if dataset.catalog and dataset.catalog.required else None
    return {
        "location": dataset.location
        and (table_path(dataset.location, None) if is_table else normalise(dataset.location)),
        "format": dataset.format,
        "saveMode": dataset.save_mode,
        "partitionOverwriteMode": dataset.overwrite_mode,
        "partition keys": ", ".join(dataset.partition_keys),
        "catalog": catalog and (" ".join(str(each) for each in catalog[1:] if each) or "required"),
        **{f"csv {key}": repr(value) for key, value in dataset.csv},
    }


def _storage(old: Dataset, new: Dataset, path: str) -> Iterator[Change]:
    is_table = "bigquery" in (old.format, new.format)
    before = _claims(old, is_table)
    for key, value in _claims(new, is_table).items():
        if value and value != before.get(key):
            yield Change(
                BREAKING,
                path,
                f"{key} changed from {before[key]} to {value}"
                if before.get(key)
                else f"{key} is newly declared as {value}",
            )


def _positions(old: Dataset, new: Dataset, path: str) -> Iterator[Change]:
    """With no header, a reader finds a column by its position."""
    if ("header", "false") in new.csv:
        after = {each.name: at for at, each in enumerate(new.fields)}
        if moved := [each.name for at, each in enumerate(old.fields) if after.get(each.name, at) != at]:
            yield Change(BREAKING, path, f"has no header, and the position of {', '.join(moved)} changed")


def _limits(field: Field) -> list[str]:
    return [re.sub(r"^\w+|\s", "", each) for each in type_claims(field.type_text)]


def _fields(old: tuple[Field, ...], new: tuple[Field, ...], parent: str, is_output: bool) -> Iterator[Change]:
    before, after = ({each.name: each for each in fields} for fields in (old, new))
    yield from (Change(BREAKING, f"{parent}.{name}", "removed") for name in before if name not in after)
    for name, b in after.items():
        a, path = before.get(name), f"{parent}.{name}"
        if a is None:
            yield Change(
                BREAKING if b.required else MINOR, path, f"added as {'required' if b.required else 'optional'}"
            )
            continue
        if a.type != b.type or _limits(a) != _limits(b):
            yield Change(BREAKING, path, f"type changed from {a.type_text} to {b.type_text}")
        # An output's readers rely on what it promised, so weakening that breaks them too.
        if a.required != b.required and (b.required or is_output):
            yield Change(BREAKING, path, "became required" if b.required else "became optional")
        if a.nullable != b.nullable and (not b.nullable or is_output):
            yield Change(BREAKING, path, "became nullable" if b.nullable else "became non-null")
        yield from _fields(a.properties, b.properties, path, is_output)
