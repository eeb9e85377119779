"""Clients of stores: Beam's file systems, GCS, BigQuery, MongoDB, AWS and SQL databases."""

from __future__ import annotations

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from invaract_launch.fence.calls import HARMLESS, LOOK_INSIDE, Call, Change, Finding, Skipped
from invaract_launch.plan import READ, WRITE
from invaract_launch.shared import library_calls

_AWS_READS = ("Get", "List", "Head", "Describe", "Select", "Query", "Scan", "BatchGet", "Assume", "Decrypt", "Lookup")
_MONGODB_CHANGES = re.compile(r"\$out|\$merge|\b(drop|delete|insert|update|create|rename|findAndModify|collMod)")


def _mentions(value: Any, depth: int = 0) -> Iterator[str]:
    """The objects and tables that an argument names."""
    kind = type(value).__name__
    if isinstance(value, str):
        yield value[:1000]
    elif isinstance(value, (list, tuple)) and depth < 2:
        yield from (each for item in value[:1000] for each in _mentions(item, depth + 1))
    elif kind == "Blob":
        yield f"gs://{value.bucket.name}/{value.name}"
    elif kind in ("Bucket", "Collection"):
        yield f"gs://{value.name}" if kind == "Bucket" else value.name
    elif kind in ("Table", "TableReference", "TableListItem"):
        yield f"{value.dataset_id}.{value.table_id}"
    elif kind in ("Dataset", "DatasetReference"):
        yield value.dataset_id
    elif kind == "QueryJobConfig" and value.destination:
        yield from _mentions(value.destination)


def _arguments(call: Call) -> list[Any]:
    return [*call.args[1:], *call.kwargs.values()]


def _answer(call: Call) -> Any:
    """A call that creates or updates a resource gives back what it was asked for."""
    verb, owner, given = call.name.rpartition(".")[2], call.args[0], [*_arguments(call), None][0]
    if verb == "open":
        return open(os.devnull, "wb" if "gcsio" in call.name else call.get(1, "mode"))
    if not verb.startswith(("create_", "update_")) or call.name.startswith("pymongo"):
        return Skipped()
    if verb == "create_bucket" and isinstance(given, str) and hasattr(owner, "bucket"):
        return owner.bucket(given)
    resource = getattr(sys.modules.get("google.cloud.bigquery"), verb.partition("_")[2].title(), None)
    if resource and isinstance(given, str):
        dots = 1 if verb == "create_dataset" else 2
        return resource(given if given.count(".") >= dots else f"{owner.project}.{given}")
    return resource(given) if resource and not isinstance(given, resource) else given


def google_client(call: Call) -> Finding:
    kind, names = library_calls.kind_of(call.name), list(_mentions(_arguments(call), -1))
    if kind == library_calls.SQL:
        has_destination = getattr(call.get(2, "job_config"), "destination", None)
        if not has_destination and library_calls.sql_kind(call.get(1, "query")) == READ:
            return HARMLESS  # though it is an HTTP POST
        return Change(Skipped, names=[*names, call.get(1, "query")])
    if kind == library_calls.OPEN:
        kind = library_calls.mode_kind(call.get(2 if "gcsio" in call.name else 1, "mode") or "r")
    if kind != WRITE:
        return LOOK_INSIDE
    own = next(_mentions(call.args[0]), None)
    paths = [each for each in (own, *names) if each and each.startswith("gs://")]
    if type(call.args[0]).__name__ == "Bucket" and names:
        paths = [each if each.startswith("gs://") else f"{own}/{each}" for each in names]
    tables = [name for value in _arguments(call) if hasattr(value, "dataset_id") for name in _mentions(value)]
    return Change(lambda: _answer(call), [*paths, *tables, None][0], paths, () if paths else names)


def gcs_batch(call: Call) -> Finding:
    """A batch whose every request was skipped would refuse to finish."""
    return HARMLESS if call.args[0]._requests else Change(list, is_quiet=True)


def mongodb(call: Call) -> Finding:
    verb, own = call.name.rpartition(".")[2], list(_mentions(call.args[0]))
    if verb in ("aggregate", "command"):
        names = [str(_arguments(call))]
        is_change = bool(_MONGODB_CHANGES.search(names[0]))
    else:
        names = own if own and verb != "rename" else [*own, *_mentions(_arguments(call)[:1])]
        is_change = library_calls.kind_of(call.name) == WRITE
    return Change(lambda: _answer(call), own[0] if own else None, names=names) if is_change else LOOK_INSIDE


def file_system(call: Call) -> Finding:
    is_copy = call.name.endswith("copy")
    changed = call.get(1, "destination_file_names") if is_copy else [*call.args, *call.kwargs.values()]
    paths = [each for each in _mentions(changed) if "://" in each]
    if not paths:
        return LOOK_INSIDE
    return Change(lambda: open(os.devnull, "wb") if call.name.endswith("create") else None, paths[0], paths)


def aws(call: Call) -> Finding:
    operation, parameters = call.get(1, "operation_name"), call.get(2, "api_params")
    if operation.startswith(_AWS_READS):
        return HARMLESS
    keys = [each["Key"] for each in parameters.get("Delete", {}).get("Objects", ())] or [parameters.get("Key", "")]
    paths = [f"s3://{parameters['Bucket']}/{key}" for key in keys] if "Bucket" in parameters else []
    answer: Any = defaultdict(Skipped, ResponseMetadata={"HTTPStatusCode": 200})
    return Change(lambda: answer, paths[0] if paths else None, paths, name=f"boto3 {operation}")


def _sql_of(call: Call) -> str:
    given = call.get(1, "query", "operation", "sql", "command", "statement", "procname")
    if call.name.endswith(("copy_from", "callproc")):
        return f"insert into {call.get(2, 'table') if 'copy' in call.name else given}"
    if hasattr(given, "as_string"):  # psycopg's composed SQL
        return str(given.as_string(call.args[0]))
    return given.decode(errors="replace") if isinstance(given, bytes) else str(given)


def is_read(statement: str) -> bool:
    """Making a temporary table counts, because later reads need it."""
    statement = re.sub(r"(?i)(^|;)\s*create\s+(or\s+replace\s+)?temp(orary)?\s", r"\1select ", statement)
    is_export = re.fullmatch(r"(?is)\s*\\?copy\s+(?:\((.*)\)|[^;]*?)\s*to\s+stdout[^;]*;?\s*", statement)
    return library_calls.sql_kind((is_export[1] or "select") if is_export else statement) == READ


def statement(call: Call) -> Finding:
    def instead() -> Any:
        cursor = call.args[0]
        if call.name.endswith(".copy"):  # the job would go on to stream rows into it
            return call.refuse()
        if "Async" in call.name:
            return sys.modules["asyncio"].sleep(0, cursor)
        if call.name.startswith(("pymysql", "MySQLdb")):  # they return the number of rows
            return 0
        return [] if call.name.endswith(".run") else cursor

    sql = _sql_of(call)
    return HARMLESS if is_read(sql) else Change(instead, names=[sql])
