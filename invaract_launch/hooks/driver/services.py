"""Clients of stores: Beam's file systems, GCS, BigQuery, MongoDB and AWS."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from invaract_launch.hooks import driver
from invaract_launch.hooks.driver import guard, state
from invaract_launch.hooks.driver.guard import Call, Skipped
from invaract_launch.plan import READ, WRITE
from invaract_launch.shared import library_calls

_AWS_READS = ("Get", "List", "Head", "Describe", "Select", "Query", "Scan", "BatchGet", "Assume", "Decrypt", "Lookup")
_MONGODB_CHANGES = ("drop", "delete", "insert", "update", "create", "rename", "findAndModify", "collMod")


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


def _mongodb(call: Call) -> Any:
    verb, owner, first = call.name.rpartition(".")[2], call.args[0], [*call.args[1:], *call.kwargs.values(), None][0]
    own = list(_mentions(owner))
    if verb == "aggregate":
        names = re.findall(r"'\$(?:out|merge)'(.*)", str(first))
    elif verb == "command":
        words = next(iter(first.items())) if isinstance(first, dict) and first else (first, call.get(2, "value"))
        changed = owner.name if words[0] == "dropDatabase" else str(words[1])
        names = [changed] if str(words[0]).startswith(_MONGODB_CHANGES) else []
    elif library_calls.kind_of(call.name) == WRITE or verb.startswith("find_one_and"):
        names = own if own and verb != "rename" else [*own, str(getattr(first, "name", first))]
    else:
        names = []
    if not names:
        return call.proceed_watched()
    return call.proceed() if guard.may_change(call, own[0] if own else None, names=names) else Skipped()


def client(call: Call) -> Any:
    if call.name.startswith("pymongo"):
        return _mongodb(call)
    verb, owner, arguments = call.name.rpartition(".")[2], call.args[0], [*call.args[1:], *call.kwargs.values()]
    kind, names = library_calls.kind_of(call.name), [each for value in arguments for each in _mentions(value)]
    if kind == library_calls.SQL:
        names.append(call.get(1, "query"))
        has_destination = getattr(call.get(2, "job_config"), "destination", None)
        kind = WRITE if has_destination else library_calls.sql_kind(names[-1])
        if kind == READ:
            guard.before_use(call, names=names)
            return call.proceed()  # though it is an HTTP POST
    elif kind == library_calls.OPEN:
        kind = library_calls.mode_kind(call.get(2 if "gcsio" in call.name else 1, "mode") or "r")
    if kind != WRITE:
        return call.proceed_watched()
    own = next(_mentions(owner), None)
    paths = [each for each in (own, *names) if each and each.startswith("gs://")]
    if type(owner).__name__ == "Bucket" and names:
        paths = [each if each.startswith("gs://") else f"{own}/{each}" for each in names]
    shown = (
        paths[0]
        if paths
        else own
        or next(
            (
                each
                for value in arguments
                if not isinstance(value, str)
                for each in _mentions(value)
                if hasattr(value, "dataset_id")
            ),
            None,
        )
    )
    if guard.may_change(call, shown, paths, [] if paths else [own] if own else names):
        return call.proceed()
    return _sink("wb" if "gcsio" in call.name else call.get(1, "mode")) if verb == "open" else Skipped()


def _sink(mode: str) -> Any:
    return open(os.devnull, mode)


def batch(call: Call) -> Any:
    """A batch whose every request was skipped would refuse to finish."""
    return [] if state.mode == driver.SKIP and not call.args[0]._requests else call.proceed()


def file_system(call: Call) -> Any:
    changed = (
        call.get(1, "destination_file_names") if call.name.endswith("copy") else [*call.args, *call.kwargs.values()]
    )
    paths = [each for each in _mentions(changed) if "://" in each]
    if not paths:
        return call.proceed_watched()
    if guard.may_change(call, paths[0], paths):
        return call.proceed()
    return _sink("wb") if call.name.endswith("create") else None


def aws(call: Call) -> Any:
    operation, parameters = call.get(1, "operation_name"), call.get(2, "api_params")
    if operation.startswith(_AWS_READS):
        key = parameters.get("Key") or parameters.get("Prefix", "")
        guard.before_use(call, [f"s3://{parameters['Bucket']}/{key}"] if "Bucket" in parameters else [])
        return call.proceed()
    keys = [each["Key"] for each in parameters.get("Delete", {}).get("Objects", ())] or [parameters.get("Key", "")]
    paths = [f"s3://{parameters['Bucket']}/{key}" for key in keys] if "Bucket" in parameters else []
    if guard.may_change(call._replace(name=f"boto3 {operation}"), paths[0] if paths else None, paths):
        return call.proceed()
    return defaultdict(Skipped, ResponseMetadata={"HTTPStatusCode": 200})
