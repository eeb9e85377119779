"""A pipeline's reads and writes as OpenLineage datasets, named so that other producers' graphs join ours."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from invaract_launch.check.matching import Case, Target
from invaract_launch.contract.locations import USUAL_PORTS, Match, Place, anchored, table_path
from invaract_launch.contract.types import render_type
from invaract_launch.plan import OTHERS, Column
from invaract_launch.report.result import pipeline_json

Json = dict[str, Any]
_SCHEMES = {"abfs": "abfss", "wasb": "wasbs", "gcs": "gs", "postgresql": "postgres", "sqlserver": "mssql"}
_KEYED = ("gs", "s3", "abfss", "wasbs", "kafka")  # their names are keys or topics, with no leading slash
_DEFAULT_SCHEMAS = {"postgres": "public", "mssql": "dbo"}
_PORTS = {_SCHEMES.get(scheme, scheme): port for scheme, port in USUAL_PORTS.items() if scheme not in _KEYED}


class Name(NamedTuple):
    namespace: str
    name: str


def dataset_name(location: str, format: str | None, place: Place) -> Name:
    """By OpenLineage's naming conventions."""
    if "://" in location:
        return _url_name(location, format)
    if format == "bigquery":
        return Name("bigquery", table_path(location, place.project).replace("/", "."))
    if found := re.fullmatch(r"projects/([^/]+)/(topic|subscription)s/([^/]+)", location):
        project, kind, name = found.groups()
        return Name("pubsub", f"{kind}:{project}:{name}")
    return Name("file", anchored(location, place.cwd))


def _url_name(location: str, format: str | None) -> Name:
    """The namespace is the server. A table's name has dots, and a file's keeps its slashes."""
    scheme, _, rest = location.removeprefix("jdbc:").partition("://")
    scheme = _SCHEMES.get(scheme, scheme)
    host, _, path = rest.partition("/")
    if scheme not in ("abfss", "wasbs"):  # theirs is a container, and anyone else's a login
        host = host.rpartition("@")[2]
    if scheme == "spanner":
        instance, _, path = path.partition("/")
        host += f":{instance}"
    elif scheme == "snowflake":
        host, path = host.removesuffix(".snowflakecomputing.com"), path.upper()
    elif scheme in _PORTS:
        port, schema = _PORTS[scheme], _DEFAULT_SCHEMAS.get(scheme)
        if not re.search(r":\d+$", host):
            host += f":{port}"
        if schema and re.fullmatch(r"[^/]+/[^/.]+", path):
            path = path.replace("/", f"/{schema}/")
    elif format != "jdbc":
        return Name(f"{scheme}://{host}", (path or "/") if scheme in _KEYED else f"/{path}")
    return Name(f"{scheme}://{host}", path.replace("/", "."))


def _declared(location: str, match: Match | None) -> str:
    """A file or a prefix stands for the declared folder that holds it, which is what the next job reads."""
    return (location.rpartition("/")[0] or ".") if match and match.specificity[0] else location


def _fields(columns: Iterable[Column]) -> Iterator[Json]:
    """Columns as the `schema` facet lists them."""
    for column in columns:
        record = column.members[0] if column.type == "array" and column.members else column
        nested = list(_fields(record.members or ())) if record.type == "struct" else []
        field = {"name": column.name, "type": column.type and render_type(column), "fields": nested}
        yield {key: value for key, value in field.items() if value or key == "name"}


class Datasets:
    """Each dataset comes with the contents of its facets; an empty one is not known."""

    def __init__(self, case: Case, max_fields: int, max_traced: int) -> None:
        self.case, self.max_fields, self.max_traced = case, max_fields, max_traced
        self.inputs: dict[Name, Json] = {}
        self._names: dict[str, Name] = {}
        for read, inputs in case.read_inputs:
            declared, match = inputs[0] if inputs else (None, None)
            if location := read.location or (declared and case.key_of(read)):
                format = read.format or (declared.format if declared else None)
                name = self._names[location] = dataset_name(_declared(location, match), format, case.place)
                self.inputs[name] = {"schema": self._schema(read.stored or read.columns)}

    def _schema(self, columns: tuple[Column, ...] | None) -> Json:
        return {"fields": list(_fields(columns[: self.max_fields]))} if columns else {}

    def _column_lineage(self, columns: Iterable[Json]) -> Json:
        traced = []
        for column in columns:
            sources = [
                {
                    **self._names[source["location"]]._asdict(),
                    "field": source["column"],
                    "transformations": [{"type": "DIRECT" if source["direct"] else "INDIRECT"}],
                }
                for source in column["sources"] or ()
                if source["location"] in self._names and source["column"] != OTHERS
            ]
            if sources:
                traced.append((column["name"], {"inputFields": sources}))
        return {"fields": dict(traced[: self.max_traced])} if traced else {}

    def outputs(self) -> Iterator[tuple[Name, Target, Json]]:
        for write, target in zip(pipeline_json(self.case)["writes"], self.case.targets):
            if write["location"]:
                format = write["format"] or (target.output.format if target.output else None)
                facets = {
                    "schema": self._schema(write["columns"] and target.written.members),
                    "columnLineage": self._column_lineage(write["columns"] or ()),
                }
                yield dataset_name(_declared(write["location"], target.match), format, self.case.place), target, facets
