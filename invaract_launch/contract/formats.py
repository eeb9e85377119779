"""What the checks need to know about each storage format."""

from __future__ import annotations

from invaract_launch.records import NamedTuple


class Format(NamedTuple):
    is_file: bool = False
    in_catalog: bool = False
    satisfies: tuple[str, ...] = ()  # what else a contract may call it
    is_text: bool = False  # it holds dates and decimals as strings
    has_lines: bool = False  # a read gives unparsed text, so only the contract can name its columns
    ignores_case: bool = False  # in column names
    writes_by_key: bool = False  # its sinks can change or delete rows that are already there


_TABLE = Format(in_catalog=True, satisfies=("table",))
FORMATS = {
    "parquet": Format(is_file=True),
    "orc": Format(is_file=True),
    "avro": Format(is_file=True),
    "csv": Format(is_file=True, is_text=True),
    "json": Format(is_file=True, is_text=True),
    "text": Format(is_file=True, satisfies=("csv", "json"), is_text=True, has_lines=True),
    "table": Format(),
    "delta": _TABLE,
    "iceberg": _TABLE,
    "hudi": _TABLE,
    "hive": _TABLE,
    "jdbc": _TABLE,
    "bigquery": _TABLE._replace(ignores_case=True),
    "kafka": Format(is_text=True, has_lines=True),
    "tfrecord": Format(is_file=True),
    "pubsub": Format(is_text=True, has_lines=True),
    "mongodb": Format(writes_by_key=True),
    "bigtable": Format(writes_by_key=True),
    "datastore": Format(writes_by_key=True),
    "spanner": _TABLE._replace(writes_by_key=True),
    "kinesis": Format(),
    "snowflake": _TABLE,
}
_UNSTATED = Format(is_file=True, is_text=True, has_lines=True)  # as for the files that `fileio` matches and writes


def format_of(name: str | None) -> Format:
    return _UNSTATED if name is None else FORMATS.get(name, Format())
