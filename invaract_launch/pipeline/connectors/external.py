"""Cross-language IO, read from the payload that it would send to its expansion service.

Payloads hold passwords and keys in clear. Only the fields named here leave this module.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from invaract_launch.pipeline.connectors import (
    OTHER,
    PAIRS,
    ROWS,
    Sink,
    Source,
    input_columns,
    joined,
    output_columns,
    read,
    scrubbed,
    selecting,
    service_location,
    write,
)
from invaract_launch.pipeline.connectors.services import spanner_read
from invaract_launch.plan import Gap, Read

_UNREADABLE = Gap("its settings do not show one fixed location")


@contextlib.contextmanager
def _registry_restored() -> Iterator[None]:
    """Decoding a row registers its schema, and Beam may pickle that registry into the job."""
    from apache_beam.coders import registry
    from apache_beam.typehints.schema_registry import SCHEMA_REGISTRY

    tables = (SCHEMA_REGISTRY.by_id, registry._coders, registry.custom_types)
    sizes = list(map(len, tables))
    try:
        yield
    finally:
        for table, size in zip(tables, sizes):
            while len(table) > size:
                if isinstance(table, dict):
                    table.popitem()
                else:
                    table.pop()


def _settings(transform: Any) -> Any:
    from apache_beam.coders import RowCoder
    from apache_beam.portability.api import external_transforms_pb2

    payload = external_transforms_pb2.ExternalConfigurationPayload.FromString(transform._payload)
    with _registry_restored():
        return RowCoder(payload.schema).decode(payload.payload)


def _kafka(servers: str | None, topic: str | None) -> str | None:
    first = re.sub(r"^\w+://", "", (servers or "").partition(",")[0].strip())
    return service_location(f"kafka://{first}", topic)


def _read_kafka(settings: Any, node: Any) -> Source:
    servers = settings.consumer_config.get("bootstrap.servers")
    reads = [read(_kafka(servers, topic), "kafka", _UNREADABLE) for topic in settings.topics]
    return Source(reads, PAIRS if "without_metadata" in node.transform._urn else OTHER)


def _write_kafka(settings: Any, node: Any) -> Sink:
    location = _kafka(settings.producer_config.get("bootstrap.servers"), settings.topic)
    return Sink([write(location, "kafka", _UNREADABLE)], OTHER if "headers" in node.transform._urn else PAIRS)


def _jdbc_config(settings: Any) -> Any:
    from apache_beam.coders import RowCoder
    from apache_beam.io.jdbc import Config
    from apache_beam.typehints.schemas import typing_to_runner_api

    return RowCoder(typing_to_runner_api(Config).row_type.schema).decode(settings.config)


def _dialect(url: str) -> str:
    dialects = {"postgresql": "postgres", "mysql": "mysql", "sqlserver": "tsql", "oracle": "oracle"}
    return dialects.get(url.partition(":")[2].partition(":")[0], "")


def _jdbc_read(url: str, table: str | None, query: str | None, node: Any) -> Source:
    root, dialect = service_location(url), _dialect(url)
    if table and not re.fullmatch(r'[\w.$"`]+', table):  # a subquery may stand for the table
        table, query = None, query or f"SELECT * FROM {table}"
    location = None if query else service_location(url, table)
    found = read(
        location, "jdbc", _UNREADABLE, query=root and query, dialect=dialect, root=root, columns=output_columns(node)
    )
    return Source([found], ROWS)


def _jdbc_write(url: str, table: str | None, statement: str | None, init_statements: Any, node: Any) -> Sink:
    if statement:  # it, not the table's name, decides where the rows go
        target = re.match(
            r"(?i)\s*(?:insert\s+(?:ignore\s+)?into|replace\s+into|merge\s+into|delete\s+from|update)\s+([\w.$\"`\[\]]+)[^;]*;?\s*$",
            statement,
        )
        table = target[1] if target else None
    location = service_location(url, table and re.sub(r'["`\[\]]', "", table))
    details = {"columns": input_columns(node), "statement": statement or None, "dialect": _dialect(url)}
    found = write(location, "jdbc", _UNREADABLE, **details)
    if location and not all(
        re.match(r"(?i)\s*set\s+(names|time\s*_?zone)\b[^;]*;?\s*$", each) for each in init_statements or ()
    ):
        found = found._replace(gap=Gap("its connection runs SQL first, which may choose another schema or change data"))
    return Sink([found])


def _read_jdbc(settings: Any, node: Any) -> Source:
    config = _jdbc_config(settings)
    return _jdbc_read(config.jdbc_url, settings.location, config.read_query, node)


def _write_jdbc(settings: Any, node: Any) -> Sink:
    config = _jdbc_config(settings)
    return _jdbc_write(config.jdbc_url, settings.location, config.write_statement, config.connection_init_sqls, node)


def _spanner(settings: Any) -> str | None:
    return joined("spanner", settings.project_id, settings.instance_id, settings.database_id)


def _read_spanner(settings: Any, node: Any) -> Source:
    return Source(
        [spanner_read(_spanner(settings), settings.table, settings.sql)._replace(columns=output_columns(node))], ROWS
    )


def _write_spanner(settings: Any, node: Any) -> Sink:
    return Sink([write(f"{_spanner(settings)}/{settings.table}", "spanner", columns=input_columns(node))])


_BY_URN: dict[str, Callable[[Any, Any], Source | Sink]] = {
    "kafka_read": _read_kafka,
    "kafka_write": _write_kafka,
    "schemaio_jdbc_read": _read_jdbc,
    "schemaio_jdbc_write": _write_jdbc,
    "kinesis_read": lambda it, _: Source([read(joined("kinesis", it.region, it.stream_name), "kinesis")]),
    "kinesis_write": lambda it, _: Sink([write(joined("kinesis", it.region, it.stream_name), "kinesis")], OTHER),
    "spanner_read": _read_spanner,
    **dict.fromkeys(["spanner_insert", "spanner_replace", "spanner_update", "spanner_delete"], _write_spanner),
    "pubsub_read": lambda it, _: Source([read(it.topic or it.subscription, "pubsub")]),
    "pubsub_write": lambda it, _: Sink([write(it.topic, "pubsub")], OTHER),
}


def reader_of(urn: str) -> Callable[[Any, Any], Source | Sink] | None:
    name = urn.removeprefix("beam:transform:org.apache.beam:")
    return next((each for prefix, each in _BY_URN.items() if name.startswith(prefix)), None)


def of_external(transform: Any, node: Any) -> Source | Sink | None:
    """By URN, which is what the expansion service acts on whatever the Python class is."""
    name, reader = transform._urn or "", reader_of(transform._urn or "")
    if reader:
        return reader(_settings(transform), node)
    if "generate_sequence" in name or any(hasattr(each, "element_type") and each.producer for each in node.inputs):
        return Sink([], OTHER, function=transform) if re.search(r"(?i)write", f"{name} {node.full_label}") else None
    return Source([read(None, None, Gap("it is a cross-language source that is not supported"))])


def _snowflake(settings: Any) -> str | None:
    return service_location(f"snowflake://{settings.server_name}", settings.database, settings.schema)


def read_snowflake(transform: Any, node: Any) -> Source:
    settings, root = transform.params, _snowflake(transform.params)
    found = read(root and settings.table and f"{root}/{settings.table}", "snowflake", _UNREADABLE)
    return Source(
        [found._replace(query=root and settings.query, dialect="snowflake", root=root)], function=transform.csv_mapper
    )


def write_snowflake(transform: Any, node: Any) -> Sink:
    settings, root = transform.params, _snowflake(transform.params)
    mode = {"APPEND": "append", "TRUNCATE": "overwrite", "EMPTY": "error"}.get(settings.write_disposition)
    found = write(root and settings.table and f"{root}/{settings.table}", "snowflake", _UNREADABLE, save_mode=mode)
    return Sink([found], OTHER, function=transform.user_data_mapper)


def _managed_config(transform: Any) -> dict[str, Any]:
    import yaml

    config = None if transform._config_url else yaml.load(transform._yaml_config, yaml.BaseLoader)
    return config if isinstance(config, dict) else {}


def _managed_location(kind: str, config: dict[str, Any]) -> str | None:
    if kind == "kafka":
        return _kafka(config.get("bootstrap_servers"), config.get("topic"))
    table = config.get("table")
    if kind == "bigquery" or not table:
        return table
    if kind == "delta":
        return scrubbed(table)
    return joined("iceberg", config.get("catalog_name") or "default", re.sub(r"{.*?}", "*", table))


def read_managed(transform: Any, node: Any) -> Source:
    kind, config = transform._source.lower().removesuffix("_cdc"), _managed_config(transform)
    if "jdbc_url" in config:
        return _jdbc_read(config["jdbc_url"], config.get("location"), config.get("read_query"), node)
    found: Read = read(_managed_location(kind, config), kind, _UNREADABLE, columns=output_columns(node))
    if kind == "bigquery":
        found = found._replace(query=config.get("query"), dialect="bigquery", restriction=config.get("row_restriction"))
    selection = selecting(config.get("fields") if kind == "bigquery" else config.get("keep"))
    return Source([found._replace(**selection)], ROWS)


def write_managed(transform: Any, node: Any) -> Sink:
    kind, config = transform._sink.lower(), _managed_config(transform)
    if "jdbc_url" in config:
        statement, first = config.get("write_statement"), config.get("connection_init_sql")
        return _jdbc_write(config["jdbc_url"], config.get("location"), statement, first, node)
    location, columns = _managed_location(kind, config), None if config.get("only") else input_columns(node)
    if columns and (config.get("keep") or config.get("drop")):
        columns = tuple(
            each
            for each in columns
            if each.name in config.get("keep", [each.name]) and each.name not in config.get("drop", ())
        )
    fields = config.get("partition_fields")
    partitions = tuple(re.sub(r"^\w+\((\w+).*", r"\1", each) for each in fields) if fields else None
    return Sink(
        [write(location, kind, _UNREADABLE, columns=columns, computed="*" in (location or ""), partitions=partitions)]
    )
