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
    connector,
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


@connector("io.gcp.pubsub.ReadFromPubSub io.gcp.pubsub._ReadStringsFromPubSub")
def _read_pubsub(transform: Any, node: Any) -> Source | None:
    outer = transform if hasattr(transform, "_source") else node.parts[0].transform
    source = _pubsub_source(outer._source)
    return source and source._replace(
        gives=LINES if outer is not transform else MESSAGES if outer.with_attributes else BYTES
    )


@connector("io.gcp.pubsub.WriteToPubSub io.gcp.pubsub._WriteStringsToPubSub")
def _write_pubsub(transform: Any, node: Any) -> Sink:
    topic = getattr(transform, "full_topic", None) or transform.topic
    return Sink([write(topic, "pubsub")], MESSAGES if getattr(transform, "with_attributes", False) else LINES)


def _mongodb(uri: str, database: str, collection: str) -> str | None:
    return service_location(uri if "://" in uri else f"mongodb://{uri}", database, collection)


def _tested(conditions: Any) -> list[str]:
    """The fields that a MongoDB filter tests for every document. Its values stay in the job."""
    inner = [name for each in conditions.get("$and", ()) for name in _tested(each)]
    return [*(name for name in conditions if not name.startswith("$")), *inner]


@connector("io.mongodbio.ReadFromMongoDB")
def _read_mongodb(transform: Any, node: Any) -> Source:
    source = transform._mongo_source
    names = source.projection
    if isinstance(names, dict) and any(each != 1 for each in names.values()):  # it excludes or computes some
        names = None
    location, tested = _mongodb(source.uri, source.db, source.coll), "\n".join(_tested(source.filter or {}))
    selection = selecting(names and ["_id", *names])
    return Source([read(location, "mongodb", _BAD_URI, restriction=tested or None, **selection)], DICTS)


@connector("io.mongodbio.WriteToMongoDB")
def _write_mongodb(transform: Any, node: Any) -> Sink:
    location = _mongodb(transform._uri, transform._db, transform._coll)
    return Sink([write(location, "mongodb", _BAD_URI, needs_records=True)])


def _bigtable(holder: Any) -> str | None:
    return joined("bigtable", holder._project_id, holder._instance_id, holder._table_id)


@connector("io.gcp.bigtableio.ReadFromBigtable")
def _read_bigtable(transform: Any, node: Any) -> Source:
    return Source([read(_bigtable(transform), "bigtable")])


@connector("io.gcp.bigtableio.WriteToBigTable")
def _write_bigtable(transform: Any, node: Any) -> Sink:
    return Sink([write(_bigtable(transform), "bigtable")], OTHER)


@connector("io.gcp.datastore.v1new.datastoreio.ReadFromDatastore")
def _read_datastore(transform: Any, node: Any) -> Source:
    query = transform._query
    return Source([read(joined("datastore", query.project, *filter(None, [query.namespace, query.kind])), "datastore")])


@connector("io.gcp.datastore.v1new.datastoreio.WriteToDatastore io.gcp.datastore.v1new.datastoreio.DeleteFromDatastore")
def _write_datastore(transform: Any, node: Any) -> Sink:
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


@connector("io.gcp.experimental.spannerio.ReadFromSpanner")
def _read_spanner(transform: Any, node: Any) -> Source:
    operations = [each.kwargs for each in transform._read_operations or ()]
    reads = [spanner_read(_spanner(transform), each.get("table"), each.get("sql")) for each in operations]
    return Source(reads or [read(None, "spanner", Gap("its elements name the tables"))])


@connector("io.gcp.experimental.spannerio.WriteToSpanner")
def _write_spanner(transform: Any, node: Any) -> Sink:
    found = write(_spanner(transform), "spanner")
    return Sink([found._replace(gap=found.gap or Gap("its elements name their own tables"))], OTHER)


@connector("transforms.enrichment.Enrichment")
def _enrichment(transform: Any, node: Any) -> Source:
    handler = transform._source_handler
    name = (builtin_name(handler) or "").rpartition(".")[2]
    if name == "BigTableEnrichmentHandler":
        return Source([read(_bigtable(handler), "bigtable")])
    if name == "BigQueryEnrichmentHandler" and not handler.query_fn:
        return Source([read(handler.table_name, "bigquery", root=handler.project)])
    return Source([read(None, None, Gap(f"it looks rows up through {type(handler).__name__}"))])


@connector("io.iobase.Read")
def _read(transform: Any, node: Any) -> Source | None:
    source = transform.source
    if hasattr(source, "expand"):
        return None
    unknown = Source([read(None, None, Gap(f"{type(source).__name__} is not one of Beam's own sources"))])
    return files.of_source(source) or bigquery.of_source(source) or _pubsub_source(source) or unknown


@connector("io.iobase.Write")
def _write(transform: Any, node: Any) -> Sink | None:
    sink = transform.sink
    if builtin_name(sink) == "io.gcp.pubsub._PubSubSink":
        return Sink([write(sink.full_topic, "pubsub")], OTHER)
    return None if hasattr(sink, "expand") else files.of_sink(sink, node) or Sink([], OTHER, function=sink)


@connector("transforms.core.Impulse")
def _impulse(transform: Any, node: Any) -> Source:
    return Source([read(None, None, Gap("it starts from an Impulse, so the steps after it fetch the data themselves"))])


# Beam's other public IO. Each is a read or a write whose location is not known.
UNSUPPORTED_READS = """
    io.debezium.ReadFromDebezium io.filebasedsource.ReadAllFiles io.gcp.healthcare.dicomio.DicomSearch
    io.gcp.dicomio.DicomSearch io.gcp.spanner.ReadChangeStreamFromSpanner io.iobase.SDFBoundedSourceReader
    io.unbounded_source.ReadFromUnboundedSource io.watch.Watch io.gcp.pubsublite.external.ReadFromPubSubLite
    io.gcp.pubsublite.proto_api.ReadFromPubSubLite io.flink.flink_streaming_impulse_source.FlinkStreamingImpulseSource
"""
UNSUPPORTED_WRITES = """
    io.gcp.healthcare.dicomio.UploadToDicomStore io.gcp.dicomio.UploadToDicomStore io.iobase.WriteImpl
    io.gcp.pubsublite.proto_api.WriteToPubSubLite
"""


@connector(UNSUPPORTED_READS)
def _unsupported_read(transform: Any, node: Any) -> Source:
    return Source([read(None, None, Gap(f"{type(transform).__name__} is not supported"))])


@connector(UNSUPPORTED_WRITES)
def _unsupported_write(transform: Any, node: Any) -> Sink:
    return Sink([], OTHER, function=transform)
