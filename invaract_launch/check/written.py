"""The columns that a write ends up with, from its sink's schema and from the analysis."""

from __future__ import annotations

from collections.abc import Callable

from invaract_launch.contract.model import Dataset
from invaract_launch.plan import Column, Gap, Write


def name_key(write: Write) -> Callable[[str], str]:
    """How the sink compares column names."""
    return str.lower if write.format == "bigquery" else str


def traced_record(write: Write, output: Dataset | None = None) -> Column:
    """What the analysis found entering the write: a struct, or else a column that says why it is not one."""
    record = write.record
    if record is None:
        return Column("", gap=Gap("its input was not analysed"))
    shape = record.shape

    def unnamed(reason: str) -> Column:
        return Column("", gap=Gap(reason), sources=tuple(dict.fromkeys(shape.all_sources)))

    if record.encoding == "repr" and (record.is_mapping or not write.columns):
        return unnamed("its lines are Python's own printed form of the rows; encode them with json.dumps")
    if record.encoding == "csv" and not write.has_header and shape.members is not None:
        if not output or dict(output.csv).get("header") != "false" or not output.fields:
            return unnamed(
                "its lines have no header to name their values; pass header=, or declare 'csv: {header: false}'"
            )
        names = [*(field.name for field in output.fields), *(each.name for each in shape.members[len(output.fields) :])]
        return shape._replace(members=tuple(each._replace(name=name) for each, name in zip(shape.members, names)))
    if shape.type != "struct" and shape.type is not None:
        return shape._replace(
            gap=Gap(f"its elements are of type {shape.type.replace('|', ' or ')}, with no named columns")
        )
    return shape


def written_record(write: Write, output: Dataset | None = None) -> Column:
    """The sink's own columns if it states them, each with where the analysis found it to come from."""
    traced = traced_record(write, output)
    return _overlaid(Column("", "struct", False, write.columns), traced, name_key(write)) if write.columns else traced


def _overlaid(stated: Column, traced: Column, key: Callable[[str], str]) -> Column:
    if stated.type is None and traced.type:
        return traced._replace(name=stated.name, presence=stated.presence)
    column = stated._replace(sources=traced.sources, site=traced.site)
    if stated.type != "struct" or stated.members is None:
        return column._replace(sources=tuple(dict.fromkeys(traced.all_sources)))
    is_traced = traced.type == "struct" and traced.members is not None
    found = {key(each.name): each for each in traced.members or ()} if is_traced else {}

    def otherwise(name: str) -> Column:
        """A column that no key is known to fill may come from anything that the row holds under other keys."""
        gap = traced.rest if is_traced else traced.gap
        if is_traced and not gap:
            return Column(name)
        sources = (
            each._replace(path=(*each.path[:-1], name))
            if each.path[-1:] == ("*",) and not each.gap
            else each._replace(gap=each.gap or gap)
            for each in traced.sources
        )
        return Column(name, sources=tuple(sources))

    members = tuple(_overlaid(each, found.get(key(each.name)) or otherwise(each.name), key) for each in stated.members)
    return column._replace(
        members=members, sources=tuple({origin for each in members for origin in each.sources}) if stated.name else ()
    )
