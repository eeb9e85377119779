"""Reads datasets from an Open Data Contract Standard (ODCS) 3.x file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator

from invaract_launch.contract.fields import type_claims
from invaract_launch.contract.files import beside
from invaract_launch.contract.locations import as_declared
from invaract_launch.contract.model import Catalog, Contract, Dataset, Field
from invaract_launch.contract.reader import Reader, Section
from invaract_launch.contract.types import ANY, FLOATS, INTEGERS, KEYWORDS, keyword_of, parse_type, render_type
from invaract_launch.errors import ConfigurationError
from invaract_launch.plan import Column
from invaract_launch.shared.spelling import scrubbed, suggestion

_TOP_KEYS = ("apiVersion", "kind", "id", "name", "version", "status", "servers", "schema", "slaProperties")
_SERVER_KEYS = tuple(
    "server type environment path location format delimiter endpointUrl project dataset host port database schema "
    "account".split()
)
_ELEMENT_KEYS = tuple(
    "id name physicalName logicalType physicalType logicalTypeOptions properties "
    "items required classification tags quality "
    "enum unique primaryKey relationships partitioned description examples "
    "map encryptedName transformLogic transformSourceObjects".split()
)
_CLAIMS = ("enum", "relationships", "map", "encryptedName", "transformLogic", "transformSourceObjects")
_FLAGS = ("unique", "primaryKey", "partitioned")
_GIVE_A_LOCATION = "point at it with 'odcs:' and give a 'location'"
_TIMESTAMPS = "timestamp_ntz|timestamp"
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
    def __init__(self, reader: Reader) -> None:
        self.reader, self.top = reader, _top(reader)
        self.objects = list(self.top.sections("schema", "this object", _ELEMENT_KEYS))
        self.by_name: dict[str | None, list[Section]] = {}
        for each in self.objects:
            for name in {None, each.text("name"), each.text("physicalName")}:
                self.by_name.setdefault(name, []).append(each)


class Standard:
    def __init__(self, open_reader: Callable[[str], Reader], server: str | None, needs_locations: bool) -> None:
        self.open_reader, self.default_server, self.needs_locations = open_reader, server, needs_locations
        self._files: dict[str, _File] = {}  # many entries may point into one

    def contract(self, reader: Reader) -> Contract:
        """A bare ODCS file, whose objects are the outputs."""
        top = _top(reader)
        server = self._server(top, self.default_server, top, needed=self.needs_locations)
        outputs = tuple(
            self._dataset(top, each, server, top, self.needs_locations)
            for each in top.sections("schema", "this object", _ELEMENT_KEYS)
        )
        if not outputs:
            top.error("schema", "the contract has no objects under 'schema'")
        major, minor, patch = map(int, [*re.findall(r"\d{1,18}", top.required("version")), "0", "0", "0"][:3])
        return Contract(
            top.required("id"), (major, minor, patch), (), outputs, file=reader.name, warnings=reader.finish()
        )

    def dataset(self, entry: Section) -> Dataset:
        """The object that an entry's `odcs:` points at."""
        name = beside(entry.reader.name, entry.required("odcs"))
        try:
            file = self._files[name] = self._files.get(name) or _File(self.open_reader(name))
        except ConfigurationError as error:
            entry.error("odcs", str(error))
            return Dataset("", "")
        reader, top, wanted = file.reader, file.top, entry.text("object")
        chosen = file.by_name.get(wanted, [])
        dataset = Dataset("", "")
        if len(chosen) == 1:
            needed = self.needs_locations and "location" not in entry
            server = self._server(top, entry.text("server") or self.default_server, entry, needed or "server" in entry)
            dataset = self._dataset(top, chosen[0], server, entry, needed)
        else:
            names = [each.text("name") or "" for each in file.objects]
            entry.error(
                "object", f"set 'object' to one of {reader.name}'s: {', '.join(names)}{suggestion(wanted or '', names)}"
            )
        entry.reader.errors += reader.errors
        entry.reader.warnings += reader.warnings
        reader.errors, reader.warnings = [], []
        return dataset

    def _server(self, top: Section, wanted: str | None, entry: Section, needed: bool) -> Section | None:
        servers = list(top.sections("servers", "this server", _SERVER_KEYS)) if "servers" in top else []
        named = [each for each in servers if each.text("server") == wanted]
        chosen = named or [
            each for each in servers if not wanted or (each.text("environment") or "").lower() == wanted.lower()
        ]
        if len(servers) == 1 and not chosen and "server" not in entry and not servers[0].text("environment"):
            chosen = servers
        if len(chosen) != 1 and needed:
            how = "--odcs-server" if entry is top else "'server' or --odcs-server"
            names = ", ".join(each.text("server") or "?" for each in servers)
            problem = f"has no single server for this; choose one with {how}: {names}"
            entry.error(
                "servers" if entry is top else "server",
                f"{top.reader.name} {problem if servers else f'has no server; {_GIVE_A_LOCATION}'}",
            )
        return chosen[0] if len(chosen) == 1 else None

    def _dataset(self, top: Section, element: Section, server: Section | None, entry: Section, needed: bool) -> Dataset:
        stored = element.text("physicalName") or element.required("name")
        kind = ((server and server.text("type")) or "").lower()
        location, format = _home(server, kind, stored, element.text("name") or stored, needed) if server else ("", None)
        if server and needed and not location:
            entry.error(None, f"a server of type '{kind}' does not give a location; {_GIVE_A_LOCATION}")
        types = _Types(_DIALECTS.get(kind, {}), (top.text("apiVersion") or "").startswith("v3.0"), format)
        catalog = None
        if format == "jdbc" and server and server.text("schema") and "location" not in entry:
            catalog = Catalog(True, namespace=(_expanded(server, "schema", stored, needed),))
        return Dataset(
            element.text("name") or stored,
            scrubbed(location),
            format,
            fields=types.fields(element),
            catalog=catalog,
            description=element.text("description"),
            quality=(*_rules(element, stored), *_outer_claims(top, server, format)),
            standard=f"ODCS {top.text('id')}@{top.text('version')}, {top.text('status') or 'no status'}",
            line=element.line,
        )


def _top(reader: Reader) -> Section:
    top = reader.top("the ODCS contract", _TOP_KEYS)
    kind, version = ((top.text(key) or "").lower() for key in ("kind", "apiVersion"))
    if kind != "datacontract" or not version.startswith("v3"):
        raise ConfigurationError(
            f"{reader.name}:{top.line_of('apiVersion')}: not ODCS 3.x, which has "
            "'kind: DataContract' and 'apiVersion: v3.x.y'"
        )
    return top


def _expanded(server: Section, key: str, name: str, needed: bool) -> str:
    """A server's value, with the object's name and the environment's variables filled in."""

    def variable(found: re.Match[str]) -> str:
        if needed and not os.environ.get(found[1]) and found[2] is None:
            server.error(key, f"the variable {found[1]} is not set")
        return os.environ.get(found[1]) or found[2] or ""

    text = re.sub(r"\$?\{(model|object)\}", lambda _: name, server.text(key) or "")
    return re.sub(r"\$\{(\w+)(?::-([^{}]*))?\}", variable, text)


def _home(server: Section, kind: str, stored: str, name: str, needed: bool) -> tuple[str, str | None]:
    """An object's location and format on a server."""

    def value(key: str) -> str:
        return _expanded(server, key, name, needed)

    if kind in ("local", "s3", "azure", "custom", "gcs"):
        location = value("path") or value("location")
        if "storage.googleapis.com" in value("endpointUrl"):
            location = location.replace("s3://", "gs://", 1)
        return location and as_declared(location), value("format").lower() or None
    if kind == "bigquery":
        return f"{value('project')}/{value('dataset')}/{stored}", kind
    if kind == "pubsub":
        return f"projects/{value('project')}/topics/{stored}", kind
    if kind == "kafka":
        return f"kafka://{value('host').partition(',')[0]}/{stored}", kind
    if kind in ("postgres", "postgresql", "mysql"):
        host = ":".join(filter(None, [value("host"), value("port")]))
        return f"{'mysql' if kind == 'mysql' else 'postgresql'}://{host}/{value('database')}/{stored}", "jdbc"
    if kind == "snowflake":
        host = value("host") or f"{value('account')}.snowflakecomputing.com"
        return f"snowflake://{host}/{value('database')}/{value('schema')}/{stored}", kind
    return "", None


class _Types:
    def __init__(self, dialect: dict[str, str], has_no_timestamp: bool, format: str | None) -> None:
        self.dialect, self.has_no_timestamp, self.format = dialect, has_no_timestamp, format

    def fields(self, parent: Section) -> tuple[Field, ...]:
        return tuple(map(self._field, _properties(parent)))

    def _field(self, element: Section) -> Field:
        kind, never_null = self._type(element), bool(element.flag("required"))
        record, tags = element, _tags(element)
        while items := record.section("items", _ELEMENT_KEYS):  # an array's properties and tags are its items'
            record, tags = items, tags + _tags(items)
        properties = self.fields(record)
        shown = render_type(kind) if kind.type != _LOGICAL["integer"] else "integer (any width)"
        # Every listed column must exist; in JSON, a key that is left out is how a null is written.
        required = never_null or self.format != "json"
        physical = (element.text("physicalType") or "").lower()
        claims = type_claims(physical) if self._physical(physical) or not physical else (f"physicalType {physical}",)
        return Field(kind.name, kind, shown, required, not never_null, properties, (), tags, claims)

    def _type(self, element: Section) -> Column:
        name = (
            element.text("physicalName")
            or (element.text("name") if element.what == "'items'" else element.required("name"))
            or ""
        )
        kind = self._physical((element.text("physicalType") or "").lower()) or Column("", self._logical(element))
        if kind.type == "array" and kind.members is None and (items := element.section("items", _ELEMENT_KEYS)):
            kind = kind._replace(members=(self._type(items),))
        elif kind.type == "struct" and "properties" in element:  # they are matched by name, as fields
            kind = kind._replace(members=None)
        return kind._replace(name=name)

    def _physical(self, text: str) -> Column | None:
        if text in self.dialect or text == "timestamp":
            return Column("", self.dialect.get(text, _TIMESTAMPS))
        try:
            kind = parse_type(text)
        except ValueError:
            return None
        return self._as_stored(kind) if keyword_of(kind) in KEYWORDS else None

    def _as_stored(self, kind: Column) -> Column:
        """BigQuery has one width of each number, in an array or a struct too."""
        if self.format != "bigquery":
            return kind
        widest = "long" if kind.type in INTEGERS else "double" if kind.type in FLOATS else kind.type
        return kind._replace(type=widest, members=kind.members and tuple(map(self._as_stored, kind.members)))

    def _logical(self, element: Section) -> str:
        logical = (element.text("logicalType") or "").lower()
        options = element.section("logicalTypeOptions", ["format"])
        if logical and logical not in _LOGICAL:
            element.warn(
                "logicalType", f"unknown logicalType '{logical}' is not checked{suggestion(logical, _LOGICAL)}", True
            )
        if logical == "date" and self.has_no_timestamp:
            return f"{_TIMESTAMPS}|date"
        width = options.text("format") if options and logical in ("integer", "number") else None
        return _WIDTHS.get(width or "") or _LOGICAL.get(logical, ANY)


def _properties(parent: Section) -> Iterator[Section]:
    return parent.sections("properties", "this property", _ELEMENT_KEYS) if "properties" in parent else iter(())


def _tags(element: Section) -> tuple[str, ...]:
    return element.tags("classification", single=True) + element.tags("tags", single=True)


def _outer_claims(top: Section, server: Section | None, format: str | None) -> Iterator[str]:
    """What the contract or its server says of every object, and no step shows."""
    for key in ("format", "delimiter"):
        if server and (value := server.text(key)) and value.lower() != format:
            yield f"{key} {value} on its server (line {server.line_of(key)})"
    if "slaProperties" in top and top.nodes["slaProperties"].value:
        yield f"slaProperties (line {top.line_of('slaProperties')})"


def _rules(element: Section, path: str) -> Iterator[str]:
    """Everything in it that only the data could show to hold."""
    for rule in element.sections("quality", "this rule", ()) if "quality" in element else ():
        label = next(
            (rule.unknown[key].value for key in ("metric", "rule", "name", "type") if key in rule.unknown), "text"
        )
        yield f"{label} on '{path}' (line {rule.line})"
    options = element.mapping("logicalTypeOptions") if "logicalTypeOptions" in element else {}
    has_width = "format" in options and str(options["format"].value) in _WIDTHS  # that is part of its type
    claims = [key for key in options if key != "format" or not has_width]
    claims += [key for key in _FLAGS if element.flag(key)]
    claims += [key for key in _CLAIMS if key in element]
    if element.what == "'items'" and element.flag("required"):
        claims.append("required")
    yield from (f"{claim} on '{path}'" for claim in claims)
    items = element.section("items", _ELEMENT_KEYS)
    for child in (*_properties(element), *([items] if items else [])):
        yield from _rules(child, f"{path}.{child.text('name') or 'items'}")
