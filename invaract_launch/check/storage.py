"""How a dataset is stored: format, CSV options, catalog, save mode and partitions."""

from __future__ import annotations

import re

from invaract_launch.check.case import UNCHECKED, VIOLATION, WARNING, Case, Flags, Target
from invaract_launch.contract.model import Dataset
from invaract_launch.plan import TABLE, Read, Write

_ALSO_SATISFIES = {
    "text": ("csv", "json"),
    **dict.fromkeys(("bigquery", "jdbc", "spanner", "snowflake", "iceberg"), ("table",)),
}
_DISPOSITIONS = {"append": "WRITE_APPEND", "overwrite": "WRITE_TRUNCATE", "error": "WRITE_EMPTY"}


def _unstated(case: Case, step: Read | Write, dataset: Dataset, claim: str, code: str, key: str, refuse: bool) -> Flags:
    message = f"'{dataset.name}' declares {claim}, and this step does not state one"
    remedy = f"Use a transform that states it, or remove '{key}' from '{dataset.name}' in the contract."
    yield case.flag(
        VIOLATION if refuse else UNCHECKED,
        "UNVERIFIABLE_WRITE" if refuse else code,
        step.step,
        message,
        remedy,
        location=step.location,
    )


def _mismatch(
    case: Case, step: Read | Write, dataset: Dataset, what: str, code: str, expected: str, actual: str, remedy: str
) -> Flags:
    message = f"'{dataset.name}' declares the {what} {expected}, but the step has {actual}"
    remedy = f"{remedy}, or change '{dataset.name}' in the contract."
    yield case.flag(
        VIOLATION, code, step.step, message, remedy, location=step.location, expected=expected, actual=actual
    )


def check_format(case: Case, step: Read | Write, dataset: Dataset, side: str, refuse: bool) -> Flags:
    wanted, code = dataset.format, f"{side}_FORMAT_MISMATCH"
    encoding = step.record.encoding if isinstance(step, Write) and step.record and step.format == "text" else "n/a"
    if not wanted or wanted == step.format:
        return
    if step.format is None:
        yield from _unstated(case, step, dataset, f"the format {wanted}", code, "format", refuse)
    elif wanted not in _ALSO_SATISFIES.get(step.format, ()) or (encoding in ("csv", "json") and encoding != wanted):
        actual = encoding if encoding in ("csv", "json") else step.format
        yield from _mismatch(
            case,
            step,
            dataset,
            "format",
            code,
            wanted,
            str(actual),
            f"{'Read' if side == 'INPUT' else 'Write'} it as {wanted}",
        )
    elif encoding in (None, "repr"):
        doubt = "are Python's own printed form of the rows" if encoding else f"are not provably {wanted}"
        message = f"'{dataset.name}' declares the format {wanted}, but its lines {doubt}"
        remedy = (
            "Encode each row with json.dumps."
            if wanted == "json"
            else "Join each row's values, and give the write a header=."
        )
        for level in (UNCHECKED, WARNING) if encoding else (UNCHECKED,):
            yield case.flag(level, code, step.step, message, remedy, location=step.location)


def check_csv(case: Case, step: Read | Write, dataset: Dataset, side: str, refuse: bool) -> Flags:
    stated, code = dict(step.csv), f"{side}_CSV_OPTIONS_MISMATCH"
    if isinstance(step, Write) and step.record and step.record.encoding == "csv":
        stated = {"delimiter": str(step.record.delimiter), "header": str(step.has_header).lower(), "encoding": "utf-8"}
    unstated = [key for key, _ in dataset.csv if key not in stated]
    differing = [(key, value) for key, value in dataset.csv if stated.get(key, value) != value]
    if unstated:
        yield from _unstated(case, step, dataset, f"a CSV {', '.join(unstated)}", code, "csv", refuse)
    if differing:
        expected = ", ".join(f"{key}={value!r}" for key, value in differing)
        actual = ", ".join(f"{key}={stated[key]!r}" for key, _ in differing)
        yield from _mismatch(case, step, dataset, "CSV options", code, expected, actual, f"Give the step {expected}")


def check_catalog(case: Case, step: Read | Write, dataset: Dataset, side: str, refuse: bool) -> Flags:
    catalog = dataset.catalog
    if not catalog or not catalog.required:
        return
    if step.location is None or (step.format is None and step.kind == TABLE):
        yield from _unstated(
            case, step, dataset, "a catalog", f"MISSING_{side}_CATALOG_REGISTRATION", "catalog", refuse
        )
    elif step.format not in ("bigquery", "jdbc", "iceberg", "delta", "spanner", "snowflake"):
        message = f"'{dataset.name}' must be registered in a catalog, and {step.location} is not"
        remedy = f"Use a table in a catalog, such as BigQuery, or set 'catalog.required: false' for '{dataset.name}'."
        yield case.flag(
            VIOLATION, f"MISSING_{side}_CATALOG_REGISTRATION", step.step, message, remedy, location=step.location
        )
    else:
        *namespace, table = (
            step.location.split("/") if step.format == "bigquery" else step.location.rpartition("/")[2].split(".")
        )
        pairs = {
            "technology": (catalog.technology, step.format),
            "namespace": (".".join(catalog.namespace or ()), ".".join(namespace)),
            "table": (catalog.table, table),
        }
        differing = {key: pair for key, pair in pairs.items() if all(pair) and pair[0] != pair[1]}
        if differing:
            expected, actual = (", ".join(f"{key} {pair[side]}" for key, pair in differing.items()) for side in (0, 1))
            yield from _mismatch(
                case,
                step,
                dataset,
                "catalog",
                f"{side}_CATALOG_MISMATCH",
                expected,
                actual,
                f"Use a table with {expected}",
            )
        if catalog.name or catalog.location:
            yield from _unstated(
                case, step, dataset, "a catalog's name or address", f"{side}_CATALOG_MISMATCH", "catalogName", False
            )


def check_save_mode(case: Case, target: Target) -> Flags:
    write, output, code = target.write, target.output, "OUTPUT_SAVE_MODE_MISMATCH"
    if write.computed and write.save_mode == "overwrite":
        message = "WRITE_TRUNCATE to a computed table empties whichever tables this run's rows happen to name"
        yield case.flag(
            WARNING, code, write.step, message, "Append instead, or fix the table when the pipeline is built."
        )
    if not output or not output.save_mode or output.save_mode == write.save_mode:
        return
    if write.save_mode is None:
        yield from _unstated(
            case, write, output, f"the save mode {output.save_mode}", code, "saveMode", not target.by_step
        )
    else:
        remedy = (
            f"Pass write_disposition={_DISPOSITIONS[output.save_mode]!r}"
            if output.save_mode in _DISPOSITIONS
            else "Use another sink"
        )
        yield from _mismatch(case, write, output, "save mode", code, output.save_mode, write.save_mode, remedy)


def partition_keys(write: Write) -> tuple[str, ...] | None:
    """A file under `dt=2027-01-01/` is partitioned by `dt`."""
    in_path = re.findall(r"(?:^|/)(\w+)=", write.location or "") if write.kind != TABLE else []
    return None if write.partitions is None else (*in_path, *write.partitions)


def check_partitions(case: Case, target: Target) -> Flags:
    write, output, code = target.write, target.output, "OUTPUT_PARTITIONING_MISMATCH"
    if not output or not output.partition_keys:
        return
    keys, expected = partition_keys(write), ", ".join(output.partition_keys)
    mode = "dynamic" if write.decorated else "static"
    if keys is None:
        yield from _unstated(
            case, write, output, "partitioning", code, "partitioned", not target.by_step and write.format == "bigquery"
        )
    elif keys != output.partition_keys:
        how = (
            "additional_bq_parameters={'timePartitioning': ...}"
            if write.format == "bigquery"
            else "partition_cols, or key=value folders"
        )
        yield from _mismatch(
            case,
            write,
            output,
            "partition keys",
            code,
            expected,
            ", ".join(keys) or "none",
            f"Partition by {expected}, with {how}",
        )
    elif write.save_mode == "overwrite" and output.overwrite_mode not in (None, mode):
        remedy = "Truncate one partition (table$20270101) for dynamic, or the whole table for static"
        yield from _mismatch(case, write, output, "overwrite mode", code, str(output.overwrite_mode), mode, remedy)


SHARED_CHECKS = (check_format, check_csv, check_catalog)
