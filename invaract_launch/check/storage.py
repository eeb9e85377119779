"""How a dataset is stored: format, CSV options, catalog, save mode and partitions."""

from __future__ import annotations

import codecs
import contextlib
import re

from invaract_launch.check.matching import OPEN, UNCHECKED, VIOLATION, WARNING, Case, Flag, Flags, text_encoding
from invaract_launch.contract.formats import format_of
from invaract_launch.contract.locations import Match, wildcard_match
from invaract_launch.contract.model import Catalog, Dataset
from invaract_launch.plan import FILE, TABLE, Read, Record, Write

_FORMAT = "{}_FORMAT_MISMATCH"
_DISPOSITIONS = {"append": "WRITE_APPEND", "overwrite": "WRITE_TRUNCATE", "error": "WRITE_EMPTY"}
_METASTORES = ("hive", "glue")  # an Iceberg or Delta table may be registered in one
_PANDAS_NAMES = {"delimiter": "sep", "quote": "quotechar", "escape": "escapechar", "nullValue": "na_rep"}


def partition_keys(write: Write, output: Dataset | None = None) -> tuple[str, ...] | None:
    """A file under `dt=2027-01-01/` is partitioned by `dt`. A folder that holds the whole output is no partition."""
    if write.partitions is None or write.kind == TABLE:
        return write.partitions
    folders = (write.location or "").split("/")
    if write.kind == FILE:
        folders.pop()
    varying = [segment for segment in output.location.split("/") if "*" in segment] if output else ["*"]
    in_path = []
    for folder in folders:
        found = re.match(r"(\w+)=", folder)
        if not found:
            continue
        if (output and found[1] in output.partition_keys) or any(wildcard_match(glob, folder) for glob in varying):
            in_path.append(found[1])
    return (*in_path, *write.partitions)


def overwrite_mode(write: Write) -> str:
    return "dynamic" if write.decorated else "static"


def csv_options(step: Read | Write) -> dict[str, str]:
    """Those that the step states, or that its lines show."""
    if isinstance(step, Write) and step.record and step.record.encoding == "csv":
        charset = dict(step.record.options).get("encoding", "utf-8")
        with contextlib.suppress(LookupError):
            charset = codecs.lookup(charset).name
        shown = {"delimiter": str(step.record.delimiter), "header": str(step.has_header).lower()}
        return shown | ({"encoding": charset} if charset else {})
    return dict(step.csv)


def check_root(case: Case, step: Read | Write, dataset: Dataset, match: Match, code: str) -> Flags:
    """A relative location that matched under some other root may be another dataset."""
    if match.foreign_root:
        message = f"'{dataset.name}' is declared at a relative location, which matched under {match.foreign_root}"
        remedy = "Declare it in full, or pass --location-root."
        yield case.flag(UNCHECKED, code, step.step, message, remedy, location=step.location)


class Storage:
    """One read or write against its dataset. With `must_state`, a claim that the step is silent on refuses the job."""

    def __init__(self, case: Case, step: Read | Write, dataset: Dataset, must_state: bool = False) -> None:
        self.case, self.step, self.dataset, self.must_state = case, step, dataset, must_state
        self.side = "OUTPUT" if isinstance(step, Write) else "INPUT"

    def check(self) -> Flags:
        dataset, step = self.dataset, self.step
        if dataset.format and dataset.format != step.format:
            yield from self._format(dataset.format)
        if dataset.csv:
            yield from self._csv()
        if dataset.catalog and dataset.catalog.required:
            yield from self._catalog(dataset.catalog)
        if isinstance(step, Write):
            yield from self._partitions(step)
            yield from self._save_mode(step)
        elif dataset.partition_keys:
            yield self._unstated("partitioning", "MISSING_INPUT_FIELD", "partitioned")

    def _flag(self, level: int, code: str, message: str, remedy: str, **more: str) -> Flag:
        code = code.format(self.side)
        return self.case.flag(level, code, self.step.step, message, remedy, None, location=self.step.location, **more)

    def _unstated(self, claim: str, code: str, key: str, can_be_stated: bool = True) -> Flag:
        """A claim that the step says nothing about. `key` is where the contract makes it."""
        message = f"'{self.dataset.name}' declares {claim}, and this step does not state one"
        remedy = f"Use a transform that states it, or remove '{key}' from '{self.dataset.name}' in the contract."
        if self.must_state and can_be_stated:
            return self._flag(VIOLATION, "UNVERIFIABLE_WRITE", message, remedy)._replace(about=code.format(self.side))
        return self._flag(UNCHECKED, code, message, remedy)

    def _mismatch(self, what: str, code: str, expected: str, actual: str, fix: str) -> Flag:
        message = f"'{self.dataset.name}' declares the {what} {expected}, but the step has {actual}"
        remedy = f"{fix}, or change '{self.dataset.name}' in the contract."
        return self._flag(VIOLATION, code, message, remedy, expected=expected, actual=actual)

    def _format(self, wanted: str) -> Flags:
        """The step's format is not the declared one by name, though it may be in effect, as text is for JSON."""
        step = self.step
        if step.format is None:
            yield self._unstated(f"the format {wanted}", _FORMAT, "format")
            return
        proved = text_encoding(step) if isinstance(step, Write) else None
        if wanted not in format_of(step.format).satisfies or proved not in (None, wanted):
            yield self._mismatch("format", _FORMAT, wanted, proved or step.format, self._format_fix(wanted))
        elif isinstance(step, Write):
            lines = step.record if step.format == "text" else None
            if lines and not proved:
                yield from self._unproved_lines(wanted, lines)
            else:
                yield from self._layout(wanted, step, lines)

    def _format_fix(self, wanted: str) -> str:
        if format_of(wanted).is_file and not format_of(self.step.format).is_file:
            return f"Declare 'format: {self.step.format}', which names the store and not how its rows are encoded"
        return f"{'Read' if self.side == 'INPUT' else 'Write'} it as {wanted}"

    def _unproved_lines(self, wanted: str, lines: Record) -> Flags:
        """Text that is declared as CSV or JSON, and is not seen to be made as that."""
        doubt = "are Python's own printed form of the rows" if lines.encoding else f"are not provably {wanted}"
        message = f"'{self.dataset.name}' declares the format {wanted}, but its lines {doubt}"
        if wanted == "json":
            remedy = "Encode each row with json.dumps."
        else:
            remedy = "Join each row's values, and give the write a header=."
        yield self._flag(OPEN, _FORMAT, message, remedy)
        if lines.encoding:
            yield self._flag(WARNING, _FORMAT, message, remedy)

    def _layout(self, wanted: str, write: Write, lines: Record | None) -> Flags:
        """Options that may spoil a file whose every row is in the right format."""
        options = [value for key, value in write.csv if key == "layout"]
        if lines:
            options += [value for key, value in lines.options if key == "layout"]
        if wanted == "json" and write.has_header:
            options.append("header=")
        for option in options:
            message = f"each row is {wanted}, but with {option} the files of '{self.dataset.name}' may not be"
            yield self._flag(UNCHECKED, _FORMAT, message, f"Remove {option}.")

    def _csv(self) -> Flags:
        stated, code = csv_options(self.step), "{}_CSV_OPTIONS_MISMATCH"
        declared, can_be_stated = dict(self.dataset.csv), True
        if isinstance(self.step, Write) and self.step.format == "text":  # `header=` is the only option that it has
            stated["nullValue"] = declared.get("nullValue", "")  # that says how to read the cells, which are judged so
            can_be_stated = declared.get("header") not in (None, str(self.step.has_header).lower())
        if unstated := [key for key, _ in self.dataset.csv if key not in stated]:
            keys = "', '".join(f"csv.{key}" for key in unstated)
            yield self._unstated(f"a CSV {', '.join(unstated)}", code, keys, can_be_stated)
        if differing := {key: value for key, value in self.dataset.csv if stated.get(key, value) != value}:
            expected = ", ".join(f"{key}={value!r}" for key, value in differing.items())
            actual = ", ".join(f"{key}={stated[key]!r}" for key in differing)
            fix = " and ".join(self._csv_fix(key, value) for key, value in differing.items())
            yield self._mismatch("CSV options", code, expected, actual, fix[0].upper() + fix[1:])

    def _csv_fix(self, key: str, value: str) -> str:
        """How to give the step that option, in the words of the transform that is used."""
        is_read, is_pandas = self.side == "INPUT", self.step.format == "csv"
        if key == "header":
            if not is_pandas:
                verb = "pass" if value == "true" else "remove"
                return f"{verb} skip_header_lines=" if is_read else f"{verb} header="
            if is_read:
                return "pass header=0" if value == "true" else "pass header=None"
            return f"pass header={value.title()}"
        if not is_pandas:
            return f"write the lines with the {key} {value!r}"
        if is_read and key == "nullValue":
            return f"pass na_values={value!r}"
        return f"pass {_PANDAS_NAMES.get(key, key)}={value!r}"

    def _catalog(self, catalog: Catalog) -> Flags:
        step, name, code = self.step, self.dataset.name, "MISSING_{}_CATALOG_REGISTRATION"
        if step.location is None or (step.format is None and step.kind == TABLE):
            yield self._unstated("a catalog", code, "catalog")
        elif not format_of(step.format).in_catalog:
            message = f"'{name}' must be registered in a catalog, and {step.location} is not"
            remedy = f"Use a table in a catalog, such as BigQuery, or set 'catalog.required: false' for '{name}'."
            yield self._flag(VIOLATION, code, message, remedy)
        else:
            yield from self._catalog_entry(catalog, step.location)

    def _catalog_entry(self, catalog: Catalog, location: str) -> Flags:
        """The table's technology, namespace and name against the catalog's."""
        code, format = "{}_CATALOG_MISMATCH", self.step.format
        *namespace, table = _qualified_name(location, format)
        wanted = ".".join(catalog.namespace).split(".") if catalog.namespace else []
        shared = min(len(wanted), len(namespace))  # either side may leave out the outer names
        is_elsewhere = catalog.technology in _METASTORES and format in ("iceberg", "delta")
        differing = []
        if catalog.technology not in (None, format) and not is_elsewhere:
            differing.append(("technology", catalog.technology, format))
        if shared and wanted[-shared:] != namespace[-shared:]:
            differing.append(("namespace", ".".join(wanted), ".".join(namespace)))
        if catalog.table not in (None, table):
            differing.append(("table", catalog.table, table))
        if differing:
            expected = ", ".join(f"{key} {value}" for key, value, _ in differing)
            actual = ", ".join(f"{key} {value}" for key, _, value in differing)
            yield self._mismatch("catalog", code, expected, actual, f"Use a table with {expected}")
        if len(wanted) > shared:
            named = ".".join([*namespace, table])
            message = (
                f"'{self.dataset.name}' declares the namespace {'.'.join(wanted)}, and this step names only {named}"
            )
            yield self._flag(UNCHECKED, code, message, "Name the table in full in the job.")
        if is_elsewhere:
            yield self._unstated(
                f"the catalog technology {catalog.technology}", code, "technology", can_be_stated=False
            )
        if catalog.name or catalog.location:
            key = "catalogName" if catalog.name else "catalog.location"
            yield self._unstated("a catalog's name or address", code, key, can_be_stated=False)

    def _save_mode(self, write: Write) -> Flags:
        wanted, code = self.dataset.save_mode, "OUTPUT_SAVE_MODE_MISMATCH"
        if not wanted or wanted == write.save_mode:
            return
        if write.save_mode is None:
            yield self._unstated(f"the save mode {wanted}", code, "saveMode")
        else:
            fix = f"Pass write_disposition={_DISPOSITIONS[wanted]!r}" if wanted in _DISPOSITIONS else "Use another sink"
            yield self._mismatch("save mode", code, wanted, write.save_mode, fix)

    def _partitions(self, write: Write) -> Flags:
        wanted, code = self.dataset.partition_keys, "OUTPUT_PARTITIONING_MISMATCH"
        if not wanted:
            return
        keys = partition_keys(write, self.dataset)
        is_bigquery, expected = write.format == "bigquery", ", ".join(wanted)
        if keys is None:
            yield self._unstated("partitioning", code, "partitioned", can_be_stated=False)
        elif keys != wanted:
            how = (
                "additional_bq_parameters={'timePartitioning': ...}"
                if is_bigquery
                else "partition_cols, or key=value folders"
            )
            fix = f"Partition by {expected}, with {how}"
            yield self._mismatch("partition keys", code, expected, ", ".join(keys) or "none", fix)
        declared, mode = self.dataset.overwrite_mode, overwrite_mode(write)
        if declared and write.save_mode is None:
            yield self._unstated("an overwrite mode", code, "partitionOverwriteMode", can_be_stated=False)
        elif declared and write.save_mode == "overwrite" and declared != mode:
            fix = "Truncate one partition (table$20270101) for dynamic, or the whole table for static"
            yield self._mismatch("overwrite mode", code, declared, mode, fix)


def _qualified_name(location: str, format: str | None) -> list[str]:
    """A table's name, after as much of its namespace as its location shows."""
    parts = location.split("/")
    if format == "bigquery":
        return parts
    if format == "snowflake":
        return parts[-3:]
    *namespace, table = parts[-1].split(".")
    is_in_database = format == "spanner" or location.startswith("mysql://")  # they have no schemas by default
    return [*(namespace or parts[-2:-1] if is_in_database else namespace), table]
