"""Reads datasets from an Open Data Contract Standard (ODCS) 3.x file."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from invaract_launch.contract import constraints
from invaract_launch.contract.fields import type_claims, with_declared_length
from invaract_launch.contract.files import beside
from invaract_launch.contract.model import Catalog, Contract, Dataset, Field
from invaract_launch.contract.odcs_servers import (
    GIVE_A_LOCATION,
    choose_server,
    csv_options,
    expanded,
    location_and_format,
    lower,
)
from invaract_launch.contract.reader import Reader, Section, refuse_older_specification
from invaract_launch.contract.types import (
    ANY,
    FLOATS,
    INTEGERS,
    KEYWORDS,
    as_in_bigquery,
    keyword_of,
    parse_type,
    render_type,
)
from invaract_launch.errors import ConfigurationError
from invaract_launch.plan import Column
from invaract_launch.shared.constraints import Constraint
from invaract_launch.shared.redaction import scrubbed
from invaract_launch.shared.spelling import suggestion

_TOP_KEYS = ("apiVersion", "kind", "id", "name", "version", "status", "servers", "schema", "slaProperties")
_ELEMENT_KEYS = tuple(
    "id name physicalName logicalType physicalType logicalTypeOptions properties "
    "items required classification tags quality "
    "enum unique primaryKey relationships partitioned description examples "
    "map encryptedName transformLogic transformSourceObjects".split()
)
_CLAIMS = ("enum", "relationships", "map", "encryptedName", "transformLogic", "transformSourceObjects")
_TIMESTAMPS = "timestamp_ntz|timestamp"
_AVRO_TIMES = {"time": "time", "timestamp": "timestamp", "local-timestamp": "timestamp_ntz"}
_EVERYWHERE = {
    "timestamp": _TIMESTAMPS,
    **{f"{name}-{unit}": kind for unit in ("millis", "micros") for name, kind in _AVRO_TIMES.items()},
}
_TYPED_PLAINLY = ("bigquery", "jdbc", "snowflake", "csv", "json")
_POSTGRES = {
    "int2": "short",
    "int4": "integer",
    "int8": "long",
    "float": "double",
    "float4": "float",
    "float8": "double",
}
_DIALECTS = {
    "bigquery": {
        "byteint": "long",
        "timestamp": "timestamp",
        "bignumeric": "bignumeric|decimal",
        "range": "range",
    },
    "postgres": _POSTGRES,
    "postgresql": _POSTGRES,
}
_LOGICAL = {
    "integer": "|".join(INTEGERS),
    "number": "|".join(["decimal", *FLOATS]),
    "timestamp": _TIMESTAMPS,
    "object": "struct",
    "vector": "array",
    **{name: name for name in ("string", "boolean", "date", "time", "array", "map")},
}
_WIDTHS = {"i8": "byte", "i16": "short", "i32": "integer", "i64": "long", "f32": "float", "f64": "double",
           **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)}}  # fmt: skip


class _File:
    """An ODCS file that entries of a native contract point into."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.top = _top(reader)
        self.objects = list(self.top.sections("schema", "this object", _ELEMENT_KEYS))
        # None, for an entry that names no object, gives all of them.
        self.by_name: dict[str | None, list[Section]] = {}
        for element in self.objects:
            for name in {None, element.text("name"), element.text("physicalName")}:
                self.by_name.setdefault(name, []).append(element)


class Standard:
    """Turns the objects of ODCS files into datasets, each located on the chosen server."""

    def __init__(self, open_reader: Callable[[str], Reader], server: str | None, needs_locations: bool) -> None:
        self.open_reader = open_reader
        self.default_server = server
        self.needs_locations = needs_locations
        self._files: dict[str, _File] = {}  # many entries may point into one

    def contract(self, reader: Reader) -> Contract:
        """A bare ODCS file, whose objects are the outputs."""
        top = _top(reader)
        server = choose_server(top, self.default_server, top, needed=self.needs_locations)
        outputs = tuple(
            _read_object(top, element, server, top, self.needs_locations)
            for element in top.sections("schema", "this object", _ELEMENT_KEYS)
        )
        if not outputs:
            top.error("schema", "the contract has no objects under 'schema'")
        name, version = top.required("id"), _version(top)
        return Contract(name, version, inputs=(), outputs=outputs, file=reader.name, warnings=reader.finish())

    def dataset(self, entry: Section) -> Dataset:
        """The object that an entry's `odcs:` points at."""
        name = beside(entry.reader.name, entry.required("odcs"))
        if name not in self._files:
            try:
                self._files[name] = _File(self.open_reader(name))
            except ConfigurationError as error:
                entry.error("odcs", str(error))
                return Dataset("", "")
        file = self._files[name]
        dataset = self._object(file, entry)
        # The file's problems are reported once, with those of the contract that points at it.
        entry.reader.errors += file.reader.errors
        entry.reader.warnings += file.reader.warnings
        file.reader.errors, file.reader.warnings = [], []
        return dataset

    def _object(self, file: _File, entry: Section) -> Dataset:
        wanted = entry.text("object")
        chosen = file.by_name.get(wanted, [])
        if len(chosen) != 1:
            names = [element.text("name") or "" for element in file.objects]
            meant = suggestion(wanted or "", names)
            entry.error("object", f"set 'object' to one of {file.reader.name}'s: {', '.join(names)}{meant}")
            return Dataset("", "")
        needs_location = self.needs_locations and "location" not in entry
        server_name = entry.text("server") or self.default_server
        server = choose_server(file.top, server_name, entry, needed=needs_location or "server" in entry)
        return _read_object(file.top, chosen[0], server, entry, needs_location)


def _read_object(
    top: Section, element: Section, server: Section | None, entry: Section, needs_location: bool
) -> Dataset:
    """One object under `schema`, as a dataset."""
    physical_name = element.text("physicalName") or element.required("name")
    name = element.text("name") or physical_name
    server_type, location, format, catalog = "", "", None, None
    if server:
        server_type = lower(server, "type")
        location, format = location_and_format(server, server_type, physical_name, name, needs_location)
        if needs_location and not location:
            entry.error(None, f"a server of type '{server_type}' does not give a location; {GIVE_A_LOCATION}")
        if format == "jdbc" and server.text("schema") and "location" not in entry:
            catalog = Catalog(True, namespace=(expanded(server, "schema", physical_name, needs_location),))
    csv = csv_options(server) if server and format == "csv" else {}
    has_no_timestamp = (top.text("apiVersion") or "").startswith("v3.0")
    field_reader = _FieldReader(_DIALECTS.get(server_type, {}), has_no_timestamp, format)
    own, others = _quality(element, is_of_field=False)
    key = tuple(_column_name(each) for each in _properties(element) if each.flag("primaryKey"))
    if len(key) > 1:
        own += (constraints.unique(key, "(primaryKey)"),)
    return Dataset(
        name,
        scrubbed(location),
        format,
        fields=field_reader.fields(element),
        catalog=catalog,
        csv=tuple(csv.items()),
        description=element.text("description"),
        constraints=own,
        quality=(*others, *_outer_claims(top, server, format, csv)),
        standard=f"ODCS {top.text('id')}@{top.text('version')}, {top.text('status') or 'no status'}",
        line=element.line,
    )


def _version(top: Section) -> tuple[int, int, int]:
    """ODCS allows any text as a version, so this is its first three numbers."""
    numbers = [int(digits) for digits in re.findall(r"\d{1,18}", top.required("version"))]
    major, minor, patch = [*numbers, 0, 0, 0][:3]
    return major, minor, patch


def _top(reader: Reader) -> Section:
    """The file's top mapping. Raises ConfigurationError unless it is ODCS 3.x."""
    refuse_older_specification(reader)
    top = reader.top("the ODCS contract", _TOP_KEYS)
    kind, version = lower(top, "kind"), lower(top, "apiVersion")
    if kind != "datacontract" or not version.startswith("v3"):
        raise ConfigurationError(
            f"{reader.name}:{top.line_of('apiVersion')}: not ODCS 3.x, which has "
            "'kind: DataContract' and 'apiVersion: v3.x.y'"
        )
    return top


class _FieldReader:
    """Reads an object's properties as fields, with types in the dialect of its server."""

    def __init__(self, dialect: dict[str, str], has_no_timestamp: bool, format: str | None) -> None:
        self.dialect = dialect
        self.has_no_timestamp = has_no_timestamp  # in ODCS 3.0, `date` stands for timestamps too
        self.format = format

    def fields(self, parent: Section) -> tuple[Field, ...]:
        elements = list(_properties(parent))
        is_key = [each for each in elements if each.flag("primaryKey")]
        return tuple(self._field(each, is_whole_key=is_key == [each]) for each in elements)

    def _field(self, element: Section, is_whole_key: bool) -> Field:
        kind, never_null = self._type(element), bool(element.flag("required"))
        record, tags = element, _tags(element)
        while items := record.section("items", _ELEMENT_KEYS):  # an array's properties and tags are its items'
            record, tags = items, tags + _tags(items)
        properties = self.fields(record)
        shown = render_type(kind) if kind.type != _LOGICAL["integer"] else "integer (any width)"
        # Every listed column must exist; in JSON, a key that is left out is how a null is written.
        required = never_null or self.format != "json"
        own, others = _quality(element, is_of_field=True)
        if element.flag("unique") or is_whole_key:
            own += (constraints.unique(),)
        if element.flag("primaryKey") and not never_null:
            own += (Constraint("noneOf", "not null (primaryKey)", (None,)),)
        field = Field(
            kind.name,
            kind,
            type_text=shown,
            required=required,
            nullable=not never_null,
            properties=properties,
            tags=tags,
            constraints=own,
            other_claims=(*self._physical_claims(element), *others, *_item_claims(element)),
        )
        return with_declared_length(field)

    def _physical_claims(self, element: Section) -> tuple[str, ...]:
        """What `physicalType` says beyond a column's type: all of it, if it is no type that we know."""
        physical = self._physical_text(element)
        if physical and not self._physical(physical):
            return (f"physicalType {physical}",)
        return type_claims(physical)

    def _type(self, element: Section) -> Column:
        """Its physical type if we know that one, or else its logical type."""
        if _is_items(element):
            name = element.text("physicalName") or element.text("name") or ""
        else:
            name = element.text("physicalName") or element.required("name")
        kind = self._physical(self._physical_text(element)) or Column("", self._logical(element))
        logical, items = lower(element, "logicalType"), element.section("items", _ELEMENT_KEYS)
        if self.format not in _TYPED_PLAINLY:  # Avro and Parquet hold a logical type in a plainer one
            if kind.type in INTEGERS and logical in ("date", "time", "timestamp"):
                kind = Column("", self._logical(element))
            elif kind.type == "binary" and logical == "number":
                kind = Column("", "decimal")
        is_repeated = self.format == "bigquery" or kind.type == "struct"  # `physicalType` is then its items'
        if logical == "array" and kind.type not in ("array", "json") and is_repeated:
            kind = Column("", "array", members=(self._type(items) if items else kind,))
        elif kind.type == "array" and kind.members is None and items:
            kind = kind._replace(members=(self._type(items),))
        elif kind.type == "struct" and "properties" in element:  # they are matched by name, as fields
            kind = kind._replace(members=None)
        return kind._replace(name=name)

    def _physical_text(self, element: Section) -> str:
        """Oracle's NUMBER(p,s) is a decimal. Snowflake's is too, but is loaded from any number."""
        text = lower(element, "physicalType")
        is_decimal = self.format != "snowflake" and lower(element, "logicalType") != "integer"
        return re.sub(r"^number(?=\s*\()", "decimal", text) if is_decimal else text

    def _physical(self, text: str) -> Column | None:
        if known := self.dialect.get(text) or _EVERYWHERE.get(text):
            return Column("", known)
        try:
            kind = parse_type(text)
        except ValueError:
            return None
        if keyword_of(kind) not in KEYWORDS:
            return None
        return as_in_bigquery(kind) if self.format == "bigquery" else kind

    def _logical(self, element: Section) -> str:
        logical = lower(element, "logicalType")
        options = element.section("logicalTypeOptions", ["format"])
        if logical and logical not in _LOGICAL:
            meant = suggestion(logical, _LOGICAL)
            element.warn("logicalType", f"unknown logicalType '{logical}' is not checked{meant}", ignored=True)
        if logical == "date" and self.has_no_timestamp:
            return f"{_TIMESTAMPS}|date"
        if options and logical in ("integer", "number"):
            width = options.text("format")
            if width in _WIDTHS:
                return _WIDTHS[width]
        return _LOGICAL.get(logical, ANY)


def _properties(parent: Section) -> Iterator[Section]:
    return parent.optional_sections("properties", "this property", _ELEMENT_KEYS)


def _is_items(element: Section) -> bool:
    """Whether it describes an array's items, and so needs no name."""
    return element.what == "'items'"


def _tags(element: Section) -> tuple[str, ...]:
    return element.tags("classification", single=True) + element.tags("tags", single=True)


def _outer_claims(top: Section, server: Section | None, format: str | None, csv: dict[str, str]) -> Iterator[str]:
    """What the contract or its server says of every object, and no step shows."""
    for key in ("format", "delimiter", "encoding"):
        if server and key not in csv and (value := server.text(key)) and value.lower() != format:
            yield f"{key} {value} on its server (line {server.line_of(key)})"
    if "slaProperties" in top and top.nodes["slaProperties"].value:
        yield f"slaProperties (line {top.line_of('slaProperties')})"


def _column_name(element: Section) -> str:
    return element.text("physicalName") or element.text("name") or ""


def _quality(element: Section, is_of_field: bool) -> tuple[tuple[Constraint, ...], tuple[str, ...]]:
    """What it promises of its values: the constraints that can be checked, and the names of the rest."""
    found: list[tuple[Constraint | None, str]] = []
    renamed = {each.text("name"): _column_name(each) for each in _properties(element)}
    for rule in element.optional_sections("quality", "this rule", ()):
        constraint = constraints.odcs_rule({key: node.plain() for key, node in rule.unknown.items()}, is_of_field)
        if constraint and constraint.columns:
            constraint = constraint._replace(columns=tuple(renamed.get(name, name) for name in constraint.columns))
        found.append((constraint, f"{_quality_label(rule)} (line {rule.line})"))
    if "logicalTypeOptions" in element:
        options = {key: node.plain() for key, node in element.mapping("logicalTypeOptions").items()}
        for key, value in options.items():
            is_width = key == "format" and str(value) in _WIDTHS  # that is part of its type
            if not is_width and not (key.startswith("exclusive") and isinstance(value, bool)):
                found.append((constraints.odcs_option(key, options), key))
    for key in _CLAIMS:
        if key in element:
            found.append((constraints.odcs_enum(element.nodes[key].plain()) if key == "enum" else None, key))
    if element.flag("partitioned"):
        found.append((None, "partitioned"))
    checked = tuple(constraint for constraint, _ in found if constraint)
    return checked, tuple(name for constraint, name in found if not constraint)


def _item_claims(element: Section) -> Iterator[str]:
    """What an array says of each of its items as a whole. Their properties are fields of their own."""
    if items := element.section("items", _ELEMENT_KEYS):
        own, others = _quality(items, is_of_field=True)
        flags = (key for key in ("required", "unique", "primaryKey") if items.flag(key))
        yield from (f"{text} on its items" for text in (*(each.text for each in own), *others, *flags))
        yield from _item_claims(items)


def _quality_label(rule: Section) -> str:
    """What to call a quality rule."""
    for key in ("metric", "rule", "name", "type"):
        if key in rule.unknown:
            return str(rule.unknown[key].value)
    return "text"
