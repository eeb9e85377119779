"""The columns that a write ends up with, from its sink's schema and from the analysis."""

from __future__ import annotations

from collections.abc import Callable

from invaract_launch.contract.formats import format_of
from invaract_launch.contract.model import Dataset, Field
from invaract_launch.plan import OTHERS, Column, Gap, Write


def name_key(write: Write) -> Callable[[str], str]:
    """How the sink compares the rows' keys with its columns. For two of BigQuery's methods, Beam looks them up."""
    return str.lower if format_of(write.format).ignores_case and write.method not in ("avro", "storage") else str


def spelt_as(output: Dataset, write: Write) -> Write:
    """If its sink ignores letter case, the write with its columns and its rows' keys spelt as the output's fields."""
    if name_key(write) is str or not output.fields:
        return write

    def respelt(column: Column, fields: tuple[Field, ...]) -> Column:
        if not fields or not column.members:
            return column
        if column.type == "array":
            return column._replace(members=(respelt(column.members[0], fields),))
        by_name = {field.name.lower(): field for field in fields}
        return column._replace(members=tuple(member(each, by_name.get(each.name.lower())) for each in column.members))

    def member(column: Column, field: Field | None) -> Column:
        if not field or (field.name == column.name and not field.properties):
            return column
        return respelt(column, field.properties)._replace(name=field.name)

    columns = respelt(Column("", "struct", members=write.columns), output.fields).members
    record = write.record and write.record._replace(shape=respelt(write.record.shape, output.fields))
    return write._replace(columns=columns, record=record)


def through_statement(write: Write) -> Write:
    """A row's fields are the statement's parameters, in order, so only the statement can name their columns."""
    from invaract_launch.check.sql.statements import inserted_columns  # sqlglot is slow to load

    record, parameters = write.record, write.columns or ()
    targets = inserted_columns(str(write.statement), write.dialect) or []
    given = [name for name, is_parameter in targets if is_parameter]
    if not given or len(given) != len(parameters):
        gap = Gap("its statement is not an INSERT that names a column for each parameter")
        shape = Column("", gap=gap, sources=record.shape.all_sources if record else ())
        return write._replace(columns=None, record=record and record._replace(shape=shape))
    traced = _overlaid_members(parameters, traced_record(write), str)
    members = (
        *(each._replace(name=name) for name, each in zip(given, traced)),
        *(Column(name, gap=Gap("a value that the statement computes")) for name, _ in targets if name not in given),
    )
    return write._replace(
        columns=members, record=record and record._replace(shape=Column("", "struct", False, members))
    )


def traced_record(write: Write, output: Dataset | None = None) -> Column:
    """What the analysis found entering the write: a struct, or else a column that says why it is not one."""
    record = write.record
    if record is None:
        return Column("", gap=Gap("its input was not analysed"))
    shape = record.shape
    is_plain_text = output and output.format == "text" and shape.type == "struct"  # a printed row shows its names
    if record.encoding == "repr" and (record.is_mapping or not write.columns) and not is_plain_text:
        return _unnamed(shape, "its lines are Python's own printed form of the rows; encode them with json.dumps")
    if record.encoding == "csv" and not write.has_header and shape.members is not None:
        return _named_by_position(shape, output)
    if shape.type not in ("struct", None):
        kinds = str(shape.type).replace("|", " or ")
        return shape._replace(gap=Gap(f"its elements are of type {kinds}, with no named columns"))
    return shape


def _unnamed(shape: Column, reason: str) -> Column:
    return Column("", gap=Gap(reason), sources=tuple(dict.fromkeys(shape.all_sources)))


def _named_by_position(shape: Column, output: Dataset | None) -> Column:
    """The cells of lines with no header take the output's names in order, if it declares that it has none."""
    if not output or dict(output.csv).get("header") != "false" or not output.fields:
        reason = "its lines have no header to name their values; pass header=, or declare 'csv: {header: false}'"
        return _unnamed(shape, reason)
    cells = shape.members or ()
    named = [cell._replace(name=field.name) for cell, field in zip(cells, output.fields)]
    return shape._replace(members=(*named, *cells[len(named) :]))


def written_record(write: Write, output: Dataset | None = None) -> Column:
    """The sink's own columns if it states them, each with where the analysis found it to come from."""
    traced = traced_record(write, output)
    return _overlaid(Column("", "struct", False, write.columns), traced, name_key(write)) if write.columns else traced


def _overlaid(stated: Column, traced: Column, key: Callable[[str], str]) -> Column:
    """A column of the sink's schema, with the origins and the line that the analysis found for it."""
    if stated.type is None and traced.type:
        return traced._replace(name=stated.name, presence=stated.presence)
    if stated.type == "struct" and stated.members is not None:
        members = _overlaid_members(stated.members, traced, key)
        sources = tuple({origin for member in members for origin in member.sources}) if stated.name else ()
        return stated._replace(members=members, sources=sources, site=traced.site)
    if stated.type == traced.type == "array" and stated.members and traced.members:
        stated = stated._replace(members=(_overlaid(stated.members[0], traced.members[0], key),))
    sources = tuple(dict.fromkeys(traced.all_sources)) if traced.members else traced.sources
    return stated._replace(sources=sources, site=traced.site)


def _overlaid_members(stated: tuple[Column, ...], traced: Column, key: Callable[[str], str]) -> tuple[Column, ...]:
    is_traced = traced.type == "struct" and traced.members is not None
    found = {key(each.name): each for each in traced.members or ()} if is_traced else {}

    def otherwise(name: str) -> Column:
        """A column that no key is known to fill may come from anything that the row holds under other keys."""
        gap = traced.rest if is_traced else traced.gap
        if is_traced and not gap:
            return Column(name)
        sources = (
            each._replace(path=(*each.path[:-1], name))
            if each.path[-1:] == (OTHERS,) and not each.gap
            else each._replace(gap=each.gap or gap)
            for each in traced.sources
        )
        return Column(name, sources=tuple(sources))

    return tuple([_overlaid(each, found.get(key(each.name)) or otherwise(each.name), key) for each in stated])
