"""Pub/Sub, MongoDB, Bigtable, Datastore and Spanner, and sources and sinks given to `Read` and `Write`."""

from __future__ import annotations

from typing import Any

from invaract_launch.pipeline.beam_names import builtin_name
from invaract_launch.pipeline.connectors import (
    BYTES,
    DICTS,
    LINES,
    MESSAGES,
    OTHER,
    Sink,
    Source,
    bigquery,
    files,
    joined,
    read,
    selecting,
    service_location,
    write,
)
from invaract_launch.plan import Gap, Read

_BAD_URI = Gap("its connection string is not understood")


def _pubsub_source(source: Any) -> Source | None:
    if builtin_name(source) != "io.gcp.pubsub._PubSubSource":
        return None
    return Source([read(source.full_topic or source.full_subscription, "pubsub")], BYTES)


def read_pubsub(transform: Any, node: Any) -> Source | None:
    outer = transform if hasattr(transform, "_source") else node.parts[0].transform
    source = _pubsub_source(outer._source)
    if source is None:
        return None
    if outer is not transform:  # it decodes each message
        return source._replace(gives=LINES)
    return source._replace(gives=MESSAGES if outer.with_attributes else BYTES)


def write_pubsub(transform: Any, node: Any) -> Sink:
    topic = getattr(transform, "full_topic", None) or transform.topic
    takes = MESSAGES if getattr(transform, "with_attributes", False) else LINES
    return Sink([write(topic, "pubsub")], takes, needs_bytes=hasattr(transform, "full_topic"))


def _mongodb(uri: str, database: str, collection: str) -> str | None:
    return service_location(uri if "://" in uri else f"mongodb://{uri}", database, collection)


def _tested(conditions: Any) -> list[str]:
    """The fields that a MongoDB filter tests for every document. Its values stay in the job."""
    inner = [name for each in conditions.get("$and", ()) for name in _tested(each)]
    return [*(name for name in conditions if not name.startswith("$")), *inner]


def read_mongodb(transform: Any, node: Any) -> Source:
    source = transform._mongo_source
    names = source.projection
    if isinstance(names, dict) and any(each != 1 for each in names.values()):  # it excludes or computes some
        names = None
    location, tested = _mongodb(source.uri, source.db, source.coll), "\n".join(_tested(source.filter or {}))
    selection = selecting(names and ["_id", *names])
    return Source([read(location, "mongodb", _BAD_URI, restriction=tested or None, **selection)], DICTS)


def write_mongodb(transform: Any, node: Any) -> Sink:
    location = _mongodb(transform._uri, transform._db, transform._coll)
    return Sink([write(location, "mongodb", _BAD_URI, needs_records=True)])


def _bigtable(holder: Any) -> str | None:
    return joined("bigtable", holder._project_id, holder._instance_id, holder._table_id)


def read_bigtable(transform: Any, node: Any) -> Source:
    return Source([read(_bigtable(transform), "bigtable")])


def write_bigtable(transform: Any, node: Any) -> Sink:
    return Sink([write(_bigtable(transform), "bigtable")], OTHER)


def read_datastore(transform: Any, node: Any) -> Source:
    query = transform._query
    return Source([read(joined("datastore", query.project, *filter(None, [query.namespace, query.kind])), "datastore")])


def write_datastore(transform: Any, node: Any) -> Sink:
    found = write(joined("datastore", transform._mutate_fn._project), "datastore")
    return Sink([found._replace(gap=found.gap or Gap("its elements name their own kinds"))], OTHER)


def spanner_read(database: str | None, table: str | None, query: str | None) -> Read:
    return read(
        database and table and f"{database}/{table}",
        "spanner",
        query=database and query,
        dialect="bigquery",
        root=database,
    )


def _spanner(transform: Any) -> str | None:
    settings = transform._configuration
    return joined("spanner", settings.project, settings.instance, settings.database)


def read_spanner(transform: Any, node: Any) -> Source:
    operations = [each.kwargs for each in transform._read_operations or ()]
    reads = [spanner_read(_spanner(transform), each.get("table"), each.get("sql")) for each in operations]
    return Source(reads or [read(None, "spanner", Gap("its elements name the tables"))])


def write_spanner(transform: Any, node: Any) -> Sink:
    found = write(_spanner(transform), "spanner")
    return Sink([found._replace(gap=found.gap or Gap("its elements name their own tables"))], OTHER)


def read_enrichment(transform: Any, node: Any) -> Source:
    handler = transform._source_handler
    name = (builtin_name(handler) or "").rpartition(".")[2]
    if name == "BigTableEnrichmentHandler":
        return Source([read(_bigtable(handler), "bigtable")])
    if name == "BigQueryEnrichmentHandler" and not handler.query_fn:
        return Source([read(handler.table_name, "bigquery", root=handler.project)])
    return Source([read(None, None, Gap(f"it looks rows up through {type(handler).__name__}"))])


def read_source(transform: Any, node: Any) -> Source | None:
    source = transform.source
    if hasattr(source, "expand"):
        return None
    unknown = Source([read(None, None, Gap(f"{type(source).__name__} is not one of Beam's own sources"))])
    return files.of_source(source) or bigquery.of_source(source) or _pubsub_source(source) or unknown


def write_sink(transform: Any, node: Any) -> Sink | None:
    sink = transform.sink
    if builtin_name(sink) == "io.gcp.pubsub._PubSubSink":
        return Sink([write(sink.full_topic, "pubsub")], OTHER)
    return None if hasattr(sink, "expand") else files.of_sink(sink, node) or Sink([], OTHER, function=sink)


def read_impulse(transform: Any, node: Any) -> Source:
    return Source([read(None, None, Gap("it starts from an Impulse, so the steps after it fetch the data themselves"))])
