"""pyarrow and fsspec, which open files and talk to stores in native code or on an event loop."""

from __future__ import annotations

import os
import re
from typing import Any

from invaract_launch.fence import files
from invaract_launch.fence.calls import HARMLESS, LOOK_INSIDE, Call, Change, Finding


def _location(store: Any, given: Any) -> str | None:
    """A path in one of their file systems, as a contract would name it. None if it is no data."""
    path = files.path_of(given)
    if not path or store is None:
        return path and path.removeprefix("file://")
    if hasattr(store, "base_fs"):
        return _location(store.base_fs, store.base_path + os.fsdecode(given))
    kind = getattr(store, "type_name", None) or getattr(store, "protocol", store)
    scheme = re.findall(r"\w+", str(kind).removeprefix("py::").removeprefix("fsspec+"))[0]
    if scheme in ("local", "file", "memory", "mock"):
        return path if scheme in ("local", "file") else None
    return f"{scheme.replace('gcs', 'gs')}://{os.fsdecode(given).rpartition('://')[2]}"


def _skipped(call: Call, *locations: str | None) -> Finding:
    changed = [each for each in locations if each and not files.is_free(call, each)]
    return files.change(call, lambda: None, *changed) if changed else HARMLESS


def writer(call: Call) -> Finding:
    """A call that takes a table, then a local path or an open file."""
    name = "output_file" if "output_file" in call.kwargs else "dest"
    return files.written(call, 1, name, _location(None, call.get(1, name)))


def dataset_writer(call: Call) -> Finding:
    return _skipped(call, _location(call.kwargs.get("filesystem"), call.get(1, "base_dir")))


def output_stream(call: Call) -> Finding:
    """Parquet's writers come through here."""
    from pyarrow.fs import LocalFileSystem

    location = _location(call.args[0], call.get(1, "path"))
    return files.written(call.replacing(0, "self", LocalFileSystem()), 1, "path", location)


def delete(call: Call) -> Finding:
    return _skipped(call, _location(call.args[0], call.get(1, "path")))


def move(call: Call) -> Finding:
    return _skipped(call, _location(call.args[0], call.get(1, "src")), _location(call.args[0], call.get(2, "dest")))


def fsspec_call(call: Call) -> Finding:
    """What gcsfs, s3fs and adlfs hand to their event loop, where it would be too late to skip it."""
    function = call.get(1, "func")
    verb, store = getattr(function, "__name__", "").lstrip("_"), getattr(function, "__self__", None)
    if verb in ("rm", "rm_file", "rmdir", "pipe", "pipe_file", "touch", "mv", "mv_file"):
        given = call.get(2, "path", "paths", "path1")
    elif verb in ("put", "put_file", "copy", "cp_file"):
        given = call.get(3, "rpath", "path2")
    else:
        return HARMLESS
    paths = given if isinstance(given, (list, tuple, dict)) else [given]
    found = _skipped(call, *(_location(store, path) for path in paths))
    return found._replace(name=f"{type(store).__name__}.{verb}") if isinstance(found, Change) else found


def fsspec_open(call: Call) -> Finding:
    mode, location = call.get(2, "mode") or "rb", _location(call.args[0], call.get(1, "path"))
    if "r" in mode or not location or "://" not in location:
        return LOOK_INSIDE
    return files.change(call, lambda: open(os.devnull, mode), location)
