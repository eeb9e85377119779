"""An input's own schema, from a few of its Parquet or Avro files."""

from __future__ import annotations

import logging
import threading
import time
from typing import Any

from apache_beam.io.filesystems import FileSystems

from invaract_launch.hooks import schemas
from invaract_launch.plan import SOMETIMES, Column, Gap

DEADLINE_SECONDS = 3.0
MAX_FILES_LISTED = 200
MAX_FILES_OPENED = 3
THREADS = 8
_THREAD_NAME = "invaract-launch schema"
_RETRYING_LOGGERS = (
    "apache_beam.utils.retry",
    "apache_beam.internal.gcp.auth",
    "google.auth._default",
    "urllib3.connectionpool",
)


def _parquet(file: Any) -> tuple[Column, ...] | None:
    import pyarrow.parquet

    return schemas.from_arrow(pyarrow.parquet.read_schema(file))


def _avro(file: Any) -> tuple[Column, ...] | None:
    import fastavro

    return schemas.from_avro(fastavro.reader(file).writer_schema)


READERS = {"parquet": _parquet, "avro": _avro}


def _is_the_jobs(record: logging.LogRecord) -> bool:
    """Keeps the clients' retries on our behalf, tracebacks and all, out of the job's log."""
    return record.threadName != _THREAD_NAME


def sample(inputs: set[tuple[str, str]]) -> dict[tuple[str, str], tuple[Column, ...] | Gap]:
    """For each (pattern, format), the columns, or why they could not be had. One deadline covers them all."""
    results: dict[tuple[str, str], tuple[Column, ...] | Gap]
    silence = Gap(f"its store did not answer within {DEADLINE_SECONDS:g} seconds, or there are no credentials for it")
    results = dict.fromkeys(inputs, silence)
    for name in _RETRYING_LOGGERS if any("://" in pattern for pattern, _ in inputs) else ():
        logging.getLogger(name).addFilter(_is_the_jobs)
    pending, deadline = sorted(inputs, key=lambda each: "://" not in each[0]), time.monotonic() + DEADLINE_SECONDS

    def work() -> None:
        while time.monotonic() < deadline:
            try:
                each = pending.pop()
            except IndexError:
                return
            try:
                results[each] = _columns(*each)
            except Exception as error:
                results[each] = Gap(f"its files could not be read as {each[1]} ({type(error).__name__})")

    # Daemon threads, because a pool would wait for a stalled store when the job exits.
    threads = [threading.Thread(target=work, name=_THREAD_NAME, daemon=True) for _ in range(min(THREADS, len(inputs)))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    return dict(results)


def _columns(pattern: str, format: str) -> tuple[Column, ...] | Gap:
    matches = FileSystems.match([pattern], [MAX_FILES_LISTED])[0].metadata_list
    paths = sorted(each.path for each in matches if each.size_in_bytes)
    found = []
    for path in dict.fromkeys(
        paths[(len(paths) - 1) * at // (MAX_FILES_OPENED - 1)] for at in range(MAX_FILES_OPENED) if paths
    ):
        with FileSystems.open(path) as file:
            found.append(READERS[format](file))
    if not found or None in found:
        return Gap("its files do not hold records" if found else "no file matches its pattern")
    by_name: dict[str, list[Column]] = {}
    for column in (column for columns in found for column in columns or ()):
        by_name.setdefault(column.name, []).append(column)
    return tuple(_merged(columns, len(found)) for columns in by_name.values())


def _merged(columns: list[Column], files: int) -> Column:
    """One column as several files have it."""
    kinds = sorted({str(each.type) for each in columns} - {"null"}) or ["null"]
    members = columns[0].members if len({each.members for each in columns}) == 1 else None
    column = Column(columns[0].name, "|".join(kinds), any(each.nullable for each in columns), members)
    return column if len(columns) == files else column._replace(presence=SOMETIMES)
