"""Where one job's output does not suit another job: as its input, or as its output too."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from invaract_launch.check.case import DatasetIndex
from invaract_launch.contract.locations import Place, anchored
from invaract_launch.contract.model import Contract, Dataset
from invaract_launch.contract.types import parse_type, satisfies
from invaract_launch.plan import FILE, TABLE

_FILE_FORMATS = (None, "parquet", "avro", "text", "tfrecord", "csv", "json")
Json = dict[str, Any]


def conflicts(results: Mapping[str, Json], contracts: Mapping[str, Contract], folder: str) -> Iterator[str]:
    """`results` are the jobs' result files."""
    writes = [
        (job, write)
        for job, result in results.items()
        for pipeline in result["pipelines"]
        for write in pipeline["writes"]
        if write["location"]
    ]
    inputs = DatasetIndex(
        (each._replace(description=job) for job, contract in contracts.items() for each in contract.inputs),
        Place(folder),
    )
    overwriters: dict[str, dict[str, None]] = {}
    for job, write in writes:
        is_file = write["format"] in _FILE_FORMATS
        if is_file or write["save_mode"] == "overwrite":
            overwriters.setdefault(anchored(write["location"], folder) if is_file else write["location"], {})[job] = (
                None
            )
        for wanted, _ in inputs.find(write["location"], FILE if is_file else TABLE, write["format"]):
            write["dataset"] = wanted.location  # so that the fleet's picture joins the two jobs
            if wanted.description != job and (problems := list(_shortfalls(write, wanted))):
                yield (
                    f"{job} writes {write['location']}, which {wanted.description} reads "
                    f"as '{wanted.name}', but {'; '.join(problems)}"
                )
    for location, jobs in overwriters.items():
        if len(jobs) > 1:
            names = ", ".join(itertools.islice(jobs, 10)) + f" and {len(jobs) - 10} more" * (len(jobs) > 10)
            yield f"{names} each overwrite {location.removeprefix(folder + '/')}"


def _shortfalls(write: Json, wanted: Dataset) -> Iterator[str]:
    compatible = {"text": ("csv", "json"), "csv": ("text",), "json": ("text",)}.get(
        write["format"], ("table",) * (write["format"] not in _FILE_FORMATS)
    )
    if wanted.format and write["format"] and wanted.format not in (write["format"], *compatible):
        yield f"it is {write['format']}, not {wanted.format}"
    columns = {each["name"]: each for each in write["columns"] or ()}
    for field in wanted.fields if columns else ():
        column = columns.get(field.name)
        if column is None:
            yield from [f"it lacks '{field.name}'"] * field.required
            continue
        with contextlib.suppress(ValueError):
            found = parse_type(column["type"] or "")._replace(any_width=write["format"] == "text")
            if satisfies(found, field.type) is False:
                yield f"'{field.name}' is {column['type']}, not {field.type_text}"
        if column["nullable"] and not field.nullable:
            yield f"'{field.name}' may be null"
