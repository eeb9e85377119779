"""From frozen values to the plan's plain data: columns, encodings and text patterns."""

from __future__ import annotations

from functools import reduce
from itertools import islice, product
from typing import Any

from invaract_launch.analysis.domain.joins import Joiner, excused, is_stray, join_all
from invaract_launch.analysis.domain.marks import ABSENT, BREACH, WRITTEN_AS, is_mark
from invaract_launch.analysis.domain.rows import is_closed, unnamed_values
from invaract_launch.analysis.domain.traversal import deps_of
from invaract_launch.analysis.domain.values import (
    CELL_TYPES,
    NO_DEPS,
    AnyValue,
    Const,
    Data,
    Deps,
    Items,
    Json,
    OneOf,
    Opaque,
    Row,
    Slot,
    Text,
    Tuple,
    Value,
    alternatives,
    as_row,
    const,
    data,
    member_of,
    tainted,
    type_of,
)
from invaract_launch.plan import UNSURE, Column, Gap, Origin, Record, Site

MAX_PATTERNS = 64
DELIMITERS = (",", "\t", ";", "|")
_NOT_PLAIN = frozenset([*CELL_TYPES, "null", "other"])


def patterns(value: Value, wildcard: str = "*") -> list[str]:
    """The texts that a value can be, with a wildcard for each part that is computed."""
    if type(value) is OneOf:
        return list(dict.fromkeys(each for one in value.alternatives for each in patterns(one, wildcard)))
    if type(value) is Const and type(value.value) in (str, int):
        return [str(value.value)]
    if type(value) is not Text:
        return [wildcard]
    choices = [[part] if type(part) is str else patterns(part, wildcard) for part in value.parts]
    if len(list(islice(product(*choices), MAX_PATTERNS + 1))) > MAX_PATTERNS:
        choices = [each if len(each) == 1 else [wildcard] for each in choices]
    return list(dict.fromkeys("".join(each).replace(wildcard * 2, wildcard) for each in product(*choices)))


def origins(deps: Deps) -> tuple[Origin, ...]:
    """The real columns among the dependencies; the analysis's own markers stay behind."""
    return tuple([each for each in deps if not is_mark(each)])


def carried(values: list[Value], watched: tuple[Origin, ...]) -> tuple[tuple[Origin, str], ...]:
    """The watched columns that the values show, each with the key that it is under, if there is one."""
    found: dict[Origin, str] = {}
    for value in (each for one in values for each in alternatives(one.value if type(one) is Json else one)):
        slots = value.fields.items() if type(value) is Row else ()
        for name, each in (*((str(key), slot.value) for key, slot in slots if slot), ("", value)):
            for dep in deps_of(each):
                for column in watched:
                    if dep.direct and not dep.masks and dep.covers(column):
                        found.setdefault(column, name)
    return tuple(found.items())


def column_of(name: str, value: Value, context: Deps = NO_DEPS, site: Site | None = None) -> Column:
    """A record with no name, which is a whole row or an array's item, leaves its sources to its members."""
    choices = alternatives(value)
    present: list[AnyValue] = [each for each in choices if type_of(each) != "null"]
    found = [_type(each) for each in present]
    context = context | value.deps
    deps = NO_DEPS if not name and set(found) == {"struct"} else deps_of(value)
    sources = origins(deps | context)
    plain_none = any(type(each) is Const and each.value is None for each in choices)
    absent = None if any(each.direct for each in sources) else _absent_key(deps)
    if not present:
        return Column(name, "null", True, sources=sources, site=site, plain_none=plain_none, default_for=absent)
    kinds = set(found) - ({"long"} if "double" in found else set())
    nullable: bool | None = len(present) < len(choices) or any(
        type(each) is Data and each.column.nullable for each in present
    )
    if not nullable and any(
        type(each) is Opaque or (type(each) is Data and each.column.nullable is None) for each in present
    ):
        nullable = None
    column = Column(name, None, nullable, None, sources=sources, site=site, plain_none=plain_none, default_for=absent)
    if None in kinds:
        unknown = next(each for each, kind in zip(present, found) if kind is None)
        gap = unknown.gap if type(unknown) is Opaque else getattr(getattr(unknown, "column", None), "gap", None)
        return column._replace(gap=gap or Gap("a value that is not data, such as a method that is not called", site))
    column = column._replace(
        type="|".join(sorted(map(str, kinds))),
        any_width=all(type(each) is not Data or each.column.any_width for each in present),
    )
    if kinds == {"struct"}:
        rows: list[AnyValue] = list(map(_as_row, present))
        return _with_members(column, reduce(Joiner(context).cells, rows), context)
    if kinds == {"array"} or kinds == {"map"}:
        inner = [each.column.members for each in present if type(each) is Data]
        if len(inner) == len(present):
            return column._replace(members=inner[0] if len(set(inner)) == 1 else None)
        item = join_all(
            member
            for each in present
            if type(each) is not Data
            for member in (*each.items, getattr(each, "rest", None))
        )
        return column._replace(members=(column_of("", item, context),) if item and not inner else None)
    return column


def _absent_key(deps: Deps) -> str | None:
    return min((each.path[0] for each in deps if each.mark == ABSENT and each.direct), default=None)


def _type(value: Value) -> str | None:
    if type(value) is Row or (type(value) is Tuple and value.names):
        return "struct"
    return "array" if type(value) in (Items, Tuple) else None if type_of(value) == "other" else type_of(value)


def _as_row(value: Value) -> Row:
    if type(value) is Tuple:
        return Row({name: Slot(each) for name, each in zip(value.names, value.items)}, deps=value.deps)
    return as_row(value)


def _with_members(column: Column, row: Row, context: Deps) -> Column:
    context |= row.deps
    is_whole = is_closed(row)

    def member(key: Any, slot: Slot | None) -> Column | None:
        if slot is None or (is_stray(slot) and not is_whole):
            return None
        return column_of(str(key), slot.value, context, slot.site)._replace(presence=slot.presence)

    by_key: dict[Any, Column | None] = {}
    for base in row.bases:
        copies = _plain_copies(base, context)
        for key in base.members:
            by_key[key] = None if key in row.fields else copies.get(key) or member(key, member_of(base, key))
    by_key.update((key, member(key, slot)) for key, slot in row.fields.items())
    members = tuple(filter(None, by_key.values()))
    if is_whole:
        return column._replace(members=members, site=row.site or column.site)
    base_gap = next((base.column.rest or base.column.gap for base in row.bases), None)
    others = NO_DEPS.union(*map(deps_of, [*unnamed_values(row), *filter(None, [row.keys])]))
    rest = row.gap or base_gap or Gap("a record whose columns are not known")
    # With more members than can be named, `sources` holds only what those others come from.
    return column._replace(members=members, rest=rest, site=row.site or column.site, sources=origins(others | context))


def _plain_copies(record: Data, context: Deps) -> dict[str, Column]:
    """What `column_of` gives for the plain members of one input's record, which are most of a wide row."""
    if len(record.origins) != 1 or not (whole := origins(record.origins)) or not whole[0].direct:
        return {}
    dataset, path, manner = whole[0].dataset, whole[0].path, whole[0][2:]
    shared, copies = origins(record.deps | context), {}
    for name, each in record.members.items():
        if each.type not in _NOT_PLAIN and not each.sources and each.presence != UNSURE:
            own = Origin(dataset, (*path, name), *manner)
            sources = shared if own in shared else (own, *shared)
            copies[name] = Column(  # by position, which takes half the time
                name, each.type, each.nullable, None, each.presence, None, None, sources, None, False, each.any_width
            )
    return copies


def record_of(value: Value, as_text: bool = False, header: str | None = None) -> Record:
    """What a sink makes of an element. A text sink's columns are those that its lines encode."""
    choices = [each for each in alternatives(value) if type_of(each) != "null"]
    classes = [getattr(each, "cls", None) for each in choices if getattr(each, "kind", None) != "dict"]
    is_mapping = all(hasattr(each, "keys") for each in classes)
    if not as_text or not choices:
        is_dataclass = all(hasattr(each, "__dataclass_fields__") for each in classes)
        return Record(column_of("", value), is_mapping=is_mapping, is_dataclass=is_dataclass)
    decoded = [_decoded(each, header) for each in choices]
    encoding, delimiter, _ = decoded[0]
    if any(each[:2] != (encoding, delimiter) for each in decoded):
        return Record(column_of("", Opaque(Gap("lines in more than one format"), deps=deps_of(value))))
    shape = column_of("", join_all((each[2] for each in decoded), value.deps), value.deps)
    marks = {each.path for line in choices for each in line.deps if each.mark == WRITTEN_AS and each.direct}
    return Record(shape, encoding, delimiter, is_mapping, options=tuple((key, how) for key, how in sorted(marks)))


def _decoded(line: AnyValue, header: str | None) -> tuple[str | None, str | None, Value]:
    """A line's encoding, its delimiter, and the record that it holds."""
    if type(line) is Json:
        is_record = all(
            _type(each) == "struct" and getattr(each, "kind", "") == "dict" for each in alternatives(line.value)
        )
        inner = line.value if is_record or type(line.value) is not Tuple else line.value._replace(names=())
        return "json", None, tainted(inner, line.deps)
    if _is_whole_line(line) and not (header and _cells_of(line)):
        return None, None, data(line.parsed, line.origins, line.identity, deps=line.deps)
    if _type(line) in ("struct", "array"):
        return "repr", None, line
    is_literal = type(line) is Const and line.type == "string"
    parts = line.parts if type(line) is Text else (line.value,) if is_literal else (line,)
    parts = tuple(each for part in parts for each in _cells_of(part) or [part])
    literal = "".join(part for part in parts if type(part) is str)
    delimiter = max(DELIMITERS, key=(header or literal).count)
    is_csv = header or (delimiter in literal and not is_literal and not literal.strip(f'{delimiter}" \r\n'))
    if not is_csv or type(line) is Opaque or literal.startswith(("{", "[")):
        return None, None, line
    cells = _cells(parts, delimiter)
    names = (
        [name.strip().strip('"') for name in header.split(delimiter)] if header else list(map(str, range(len(cells))))
    )
    may_hold_more = any(type_of(cell) in ("string", None) and type(cell) not in (Const, Data) for cell in cells)
    if (
        len(cells) > len(names)
        or any(map(_is_whole_line, parts))
        or (len(cells) < len(names) and (may_hold_more or len(cells) == 1))
    ):
        gap = Gap(f"a line of {len(cells)} known values under a header of {len(names)} names")
        return "csv" if len(cells) > 1 else None, delimiter if len(cells) > 1 else None, Opaque(gap, deps=deps_of(line))
    return (
        "csv",
        delimiter,
        Row({name: Slot(cell) for name, cell in zip(names, cells)}, deps=line.deps if type(line) is Text else NO_DEPS),
    )


def _is_whole_line(value: Value) -> bool:
    return type(value) is Data and value.parsed is not None and value.parsed.type == "struct"


def _cells_of(line: AnyValue) -> list[Any]:
    """A delimited input line as the parts that it is made of, if its columns are declared."""
    if not (_is_whole_line(line) and line.delimiter and line.parsed.members):
        return []
    record = data(line.parsed, line.origins, line.identity, deps=line.deps)
    cells = (slot.value for name in record.members if (slot := member_of(record, name)))
    return [each for cell in cells for each in (line.delimiter, cell)][1:]


def _cells(parts: tuple[Any, ...], delimiter: str) -> list[Value]:
    cells: list[list[Any]] = [[]]
    quoted = False
    for part in parts:
        if type(part) is not str:
            cells[-1].append(part)
            continue
        for character in part.rstrip("\r\n"):
            if character == '"':
                quoted = not quoted
            elif character == delimiter and not quoted:
                cells.append([])
            elif character != " ":
                cells[-1].append(character)
    return [_cell(pieces) for pieces in cells]


def _cell(pieces: list[Any]) -> Value:
    values = [piece for piece in pieces if type(piece) is not str]
    if len(pieces) == len(values) == 1:
        return _unquoted(values[0])
    literal = "".join(pieces) if not values else ""
    return const(int(literal)) if literal.isdecimal() else Text("string", tuple(pieces)) if pieces else const(None)


def _no_value(deps: Deps) -> Value:
    return excused(const(None, deps)) if BREACH in deps else const(None, deps)


def _unquoted(value: Value) -> Value:
    """A field that is copied from one CSV line to another has the type that its input declares."""
    if type(value) is Text and len(value.parts) == 1 and type(value.parts[0]) is not str:
        return _unquoted(tainted(value.parts[0], value.deps))
    if type(value) is OneOf:
        filled = (_no_value(each.deps) if each == const("", each.deps) else each for each in value.alternatives)
        return join_all(map(_unquoted, filled), value.deps)  # type: ignore[no-any-return]
    return value._replace(column=value.parsed, parsed=None) if type(value) is Data and value.parsed else value
