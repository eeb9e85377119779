"""Which function reads the facts of each of Beam's sources and sinks. A new connector is a function and a row here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Union

from invaract_launch.pipeline.connectors import OTHER, Sink, Source, bigquery, external, files, frames, read, services
from invaract_launch.plan import Gap

# A function of a transform and its node. It returns None to have the transform's parts looked at instead.
Connector = Callable[[Any, Any], Union[Source, Sink, None]]

# By `builtin_name`. A cross-language transform goes by its URN instead, in `external`.
CONNECTORS: dict[str, Connector] = {
    "io.parquetio.ReadFromParquet": files.read_files,
    "io.parquetio.ReadFromParquetBatched": files.read_files,
    "io.avroio.ReadFromAvro": files.read_files,
    "io.textio.ReadFromText": files.read_files,
    "io.textio.ReadFromTextWithFilename": files.read_files,
    "io.tfrecordio.ReadFromTFRecord": files.read_files,
    "io.textio.ReadAllFromText": files.read_all_files,
    "io.textio.ReadAllFromTextContinuously": files.read_all_files,
    "io.parquetio.ReadAllFromParquet": files.read_all_files,
    "io.parquetio.ReadAllFromParquetBatched": files.read_all_files,
    "io.avroio.ReadAllFromAvro": files.read_all_files,
    "io.avroio.ReadAllFromAvroContinuously": files.read_all_files,
    "io.tfrecordio.ReadAllFromTFRecord": files.read_all_files,
    "io.fileio.MatchFiles": files.match_files,
    "io.fileio.MatchContinuously": files.match_files,
    "io.fileio.MatchAll": files.match_files,
    "io.parquetio.WriteToParquet": files.write_files,
    "io.parquetio.WriteToParquetBatched": files.write_files,
    "io.avroio.WriteToAvro": files.write_files,
    "io.textio.WriteToText": files.write_files,
    "io.tfrecordio.WriteToTFRecord": files.write_files,
    "io.fileio.WriteToFiles": files.write_to_files,
    "io.gcp.bigquery.ReadFromBigQuery": bigquery.read_table,
    "io.gcp.bigquery.ReadAllFromBigQuery": bigquery.read_all_tables,
    "io.gcp.bigquery_change_history.ReadBigQueryChangeHistory": bigquery.read_changes,
    "io.gcp.bigquery.WriteToBigQuery": bigquery.write_table,
    "io.gcp.bigquery_file_loads.BigQueryBatchFileLoads": bigquery.write_table,
    "io.gcp.bigquery._StreamToBigQuery": bigquery.write_table,
    "io.gcp.bigquery.StorageWriteToBigQuery": bigquery.write_table,
    "io.gcp.pubsub.ReadFromPubSub": services.read_pubsub,
    "io.gcp.pubsub._ReadStringsFromPubSub": services.read_pubsub,
    "io.gcp.pubsub.WriteToPubSub": services.write_pubsub,
    "io.gcp.pubsub._WriteStringsToPubSub": services.write_pubsub,
    "io.mongodbio.ReadFromMongoDB": services.read_mongodb,
    "io.mongodbio.WriteToMongoDB": services.write_mongodb,
    "io.gcp.bigtableio.ReadFromBigtable": services.read_bigtable,
    "io.gcp.bigtableio.WriteToBigTable": services.write_bigtable,
    "io.gcp.datastore.v1new.datastoreio.ReadFromDatastore": services.read_datastore,
    "io.gcp.datastore.v1new.datastoreio.WriteToDatastore": services.write_datastore,
    "io.gcp.datastore.v1new.datastoreio.DeleteFromDatastore": services.write_datastore,
    "io.gcp.experimental.spannerio.ReadFromSpanner": services.read_spanner,
    "io.gcp.experimental.spannerio.WriteToSpanner": services.write_spanner,
    "transforms.enrichment.Enrichment": services.read_enrichment,
    "io.iobase.Read": services.read_source,
    "io.iobase.Write": services.write_sink,
    "transforms.core.Impulse": services.read_impulse,
    "io.snowflake.ReadFromSnowflake": external.read_snowflake,
    "io.snowflake.WriteToSnowflake": external.write_snowflake,
    "transforms.managed.Read": external.read_managed,
    "transforms.managed.Write": external.write_managed,
    "dataframe.io.ReadViaPandas": frames.read_frame,
    "dataframe.io._ReadFromPandas": frames.read_frame,
    "dataframe.io.WriteViaPandas": frames.write_frame,
    "dataframe.io._WriteToPandas": frames.write_frame,
}

# Beam's other public IO. Each is a read or a write whose location is not known.
UNSUPPORTED_READS = (
    "io.debezium.ReadFromDebezium",
    "io.filebasedsource.ReadAllFiles",
    "io.gcp.healthcare.dicomio.DicomSearch",
    "io.gcp.dicomio.DicomSearch",
    "io.gcp.spanner.ReadChangeStreamFromSpanner",
    "io.iobase.SDFBoundedSourceReader",
    "io.unbounded_source.ReadFromUnboundedSource",
    "io.watch.Watch",
    "io.gcp.pubsublite.external.ReadFromPubSubLite",
    "io.gcp.pubsublite.proto_api.ReadFromPubSubLite",
    "io.flink.flink_streaming_impulse_source.FlinkStreamingImpulseSource",
)
UNSUPPORTED_WRITES = (
    "io.gcp.healthcare.dicomio.UploadToDicomStore",
    "io.gcp.dicomio.UploadToDicomStore",
    "io.iobase.WriteImpl",
    "io.gcp.pubsublite.proto_api.WriteToPubSubLite",
)


def connector_of(name: str) -> Connector | None:
    """None for a transform that is no source or sink of Beam's."""
    if name in UNSUPPORTED_READS:
        return _unsupported_read
    if name in UNSUPPORTED_WRITES:
        return _unsupported_write
    return CONNECTORS.get(name)


def _unsupported_read(transform: Any, node: Any) -> Source:
    return Source([read(None, None, Gap(f"{type(transform).__name__} is not supported"))])


def _unsupported_write(transform: Any, node: Any) -> Sink:
    return Sink([], OTHER, function=transform)
