"""pyarrow, which opens files and talks to stores in native code."""

from __future__ import annotations

import os
import re
from typing import Any

from invaract_launch.fence import files
from invaract_launch.fence.calls import HARMLESS, Call, Finding


def _location(store: Any, given: Any) -> str | None:
    """A path in one of its file systems, as a contract would name it. None if it is no data."""
    path = files.path_of(given)
    if not path or store is None:
        return path and path.removeprefix("file://")
    if hasattr(store, "base_fs"):
        return _location(store.base_fs, store.base_path + os.fsdecode(given))
    scheme = re.findall(r"\w+", store.type_name.removeprefix("py::").removeprefix("fsspec+"))[0]
    if scheme in ("local", "file", "memory", "mock"):
        return path if scheme in ("local", "file") else None
    return f"{scheme.replace('gcs', 'gs')}://{os.fsdecode(given).rpartition('://')[2]}"


def writer(call: Call) -> Finding:
    """A call that takes a table, then a local path or an open file."""
    name = "output_file" if "output_file" in call.kwargs else "dest"
    return files.written(call, 1, name, _location(None, call.get(1, name)))


def output_stream(call: Call) -> Finding:
    """Parquet's writers come through here."""
    from pyarrow.fs import LocalFileSystem

    location = _location(call.args[0], call.get(1, "path"))
    return files.written(call.replacing(0, "self", LocalFileSystem()), 1, "path", location)


def change(call: Call) -> Finding:
    """A file system's delete, or the writing of a dataset."""
    store = call.kwargs.get("filesystem") if call.name.endswith("write_dataset") else call.args[0]
    location = _location(store, call.get(1, "path", "base_dir"))
    return files.change(call, lambda: None, location) if location and not files.is_free(call, location) else HARMLESS
