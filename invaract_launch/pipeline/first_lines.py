"""The names in the first lines of a CSV or JSON file. Its values stay here."""

from __future__ import annotations

import contextlib
import csv
import json
from typing import Any

from apache_beam.io.filesystems import FileSystems

from invaract_launch.plan import FirstLines
from invaract_launch.shared.redaction import may_be_data

MAX_BYTES = 1 << 18
MAX_ROWS = 100


def names_in(path: str, wanted: FirstLines) -> tuple[str, ...] | None:
    """A CSV's header, or which declared keys the first JSON rows have. None if the file shows neither."""
    with FileSystems.open(path) as file:
        start: bytes = file.read(MAX_BYTES)
    lines = [line for line in start.decode(wanted.charset, "replace").lstrip("\ufeff").splitlines() if line.strip()]
    if not lines:
        return None
    if wanted.delimiter:
        header = next(csv.reader(lines, delimiter=wanted.delimiter, quotechar=wanted.quote))
        return () if may_be_data(header, wanted.names) else tuple(header)
    rows: list[Any] = []
    for line in lines[:MAX_ROWS]:
        with contextlib.suppress(ValueError, RecursionError):
            rows.append(json.loads(line))
    rows = [row for row in rows if isinstance(row, dict)]
    return tuple(name for name in wanted.names if any(name in row for row in rows)) if rows else None
