"""Finds the columns that a job's code reads from another job's output, and that the other no longer writes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from invaract_launch.check.flows_between_jobs import hops_of
from invaract_launch.contract.producers import ByPlace

Json = dict[str, Any]


def is_surely_absent(write: Json, column: str) -> bool:
    """A partition key may be only in the folders' names."""
    if not write["columns"] or write["may_have_more_columns"] or f"/{column}=" in f"/{write['location']}":
        return False
    fold = str.lower if write["format"] == "bigquery" else str
    return fold(column) not in {fold(each["name"]) for each in write["columns"]}


def broken_reads(results: Mapping[str, Json], writes: list[tuple[str, Json]]) -> Iterator[str]:
    written = ByPlace((write["location"], (job, write)) for job, write in writes)
    seen = set()
    for hop in hops_of(results):
        key = hop.job, hop.from_location, hop.from_column
        if key in seen or not hop.from_column.isidentifier():  # as a whole row is not, nor a cell's position
            continue
        seen.add(key)
        producers = list(written.read_by(hop.from_location))
        if producers and all(job != hop.job and is_surely_absent(write, hop.from_column) for job, write in producers):
            job, write = producers[0]
            site = f" ({hop.file}:{hop.line})" if hop.file else ""
            yield f"{job} writes {write['location']} without '{hop.from_column}', which {hop.job} reads{site}"
