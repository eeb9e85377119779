"""pandas and DataFrame IO."""

from __future__ import annotations

import codecs
from typing import Any

from invaract_launch.hooks import schemas
from invaract_launch.hooks.connectors import DICTS, OTHER, ROWS, Sink, Source, connector, input_columns, output_columns
from invaract_launch.hooks.connectors.files import file_read, file_write, named_files
from invaract_launch.hooks.graph import inner
from invaract_launch.hooks.identity import builtin_name
from invaract_launch.plan import Column

_READER, _WRITER = "dataframe.io._ReadFromPandas", "dataframe.io._WriteToPandas"


def _csv_options(args: Any, kwargs: dict[str, Any], is_read: bool) -> tuple[tuple[str, str], ...]:
    """Those that are stated, or that pandas has a fixed default for."""
    if kwargs.get("dialect") or len(args) > 1:
        return ()
    separator = kwargs.get("delimiter") or kwargs.get("sep", args[0] if args else ",")
    header = kwargs.get("header", "infer")
    has_header = (not kwargs.get("names") if header == "infer" else header is not None) if is_read else bool(header)
    null = kwargs.get("na_rep", "")
    if is_read:
        values = kwargs.get("na_values") if kwargs.get("keep_default_na") is False else None
        null = values[0] if isinstance(values, (list, tuple)) and len(values) == 1 else values
    options = {
        "delimiter": separator if separator and len(separator) == 1 else "\t" if separator == r"\t" else None,
        "quote": kwargs.get("quotechar", '"'),
        "escape": kwargs.get("escapechar") or "",
        "header": str(has_header).lower(),
        "encoding": codecs.lookup(kwargs.get("encoding") or "utf-8").name,
        "nullValue": null,
    }
    return tuple((key, value) for key, value in options.items() if isinstance(value, str))


@connector(f"dataframe.io.ReadViaPandas {_READER}")
def _read(transform: Any, node: Any) -> Source:
    reader = inner(node, _READER)
    format = reader.reader.__name__.removeprefix("read_")
    csv = _csv_options(reader.args, reader.kwargs, is_read=True) if format == "csv" else ()
    columns = None if reader is transform else output_columns(node)
    # pandas guesses types from the first rows, and nothing at all about nulls.
    columns = columns and tuple(column._replace(nullable=None, any_width=True) for column in columns)
    return Source([file_read(reader.path, format, csv=csv, columns=columns)], ROWS if columns else OTHER, reader.path)


def _frame_columns(node: Any, with_index: bool) -> tuple[Column, ...] | None:
    """A DataFrame's collection has no element type, but the step that made it knows the frame."""
    for sibling in reversed(node.parent.parts):
        if builtin_name(sibling.transform) == "dataframe.transforms._DataframeExpressionsTransform":
            for key, expression in sibling.transform._outputs.items():
                if any(sibling.outputs.get(tag) is node.inputs[0] for tag in (key, str(key))):
                    return schemas.from_pandas(expression.proxy(), with_index)
    return None


@connector(f"dataframe.io.WriteViaPandas {_WRITER}")
def _write(transform: Any, node: Any) -> Sink | None:
    writer = inner(node, _WRITER)
    if writer is None:
        return None
    format, kwargs, files = writer.writer.removeprefix("to_"), writer.kwargs, inner(node, "io.fileio.WriteToFiles")
    found = named_files(files.path.get(), files.file_naming_fn, format)
    if found.gap is None and found.location == files.path.get():  # Beam's own naming, after the path's last part
        found = file_write(writer.path, "-%(shard)d", "", format)
    has_index = kwargs.get("index") is not False and kwargs.get("orient") != "records"
    columns = _frame_columns(node, has_index) if writer is transform else input_columns(node)
    if columns and kwargs.get("columns") is not None:
        columns = tuple(column for column in columns if column.name in kwargs["columns"])
    if columns and isinstance(kwargs.get("header"), (list, tuple)):
        unnamed = len(columns) - len(kwargs["header"])
        columns = (
            *columns[:unnamed],
            *(column._replace(name=name) for column, name in zip(columns[unnamed:], kwargs["header"])),
        )
    if columns and format == "csv" and writer is transform:  # whatever an `object` column holds is written as text
        columns = tuple(
            each._replace(type="string", gap=None) if "type object" in str(each.gap) else each for each in columns
        )
    csv = _csv_options(writer.args, kwargs, is_read=False) if format == "csv" else ()
    found = found._replace(columns=columns, csv=csv, partitions=tuple(kwargs.get("partition_cols") or ()))
    return Sink([found], OTHER if writer is transform or isinstance(kwargs.get("header"), (list, tuple)) else DICTS)
