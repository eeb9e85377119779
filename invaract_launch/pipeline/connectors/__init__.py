"""Where each of Beam's sources and sinks keeps its facts: one small function per connector."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from typing import Any, NamedTuple, Union

from invaract_launch.plan import PARAMETER, Column, Gap, Read, Write
from invaract_launch.shared.spelling import scrubbed as scrubbed

# How a source gives its data, and how a sink takes it.
DICTS, ROWS, LINES, BYTES, MESSAGES, NAMED_LINES, NAMED_DICTS, PAIRS, MATCHES, OTHER = range(10)


class Source(NamedTuple):
    reads: list[Read]
    gives: int = OTHER
    pattern: str | None = None  # of the files whose own schema can be read
    follows_input: bool = False  # its elements name the files; `reads` holds one pattern for the survey to fill in
    function: Any = None  # the job's own code that it applies to what it reads


class Sink(NamedTuple):
    writes: list[Write]
    takes: int = DICTS
    header: str | None = None
    destination: Any = None  # a function from an element to its table, and the side inputs that it takes
    reports_data: bool = False  # its outputs hold rows that it failed to write
    function: Any = None  # code that it is given, which is not read
    coder: Any = None  # the job's own, which makes each line
    file_names: Any = None  # a function from an element to a part of its file's name
    file_sinks: Any = None  # a function that makes the object that writes each file


Connector = Callable[[Any, Any], Union[Source, Sink, None]]
CONNECTORS: dict[str, Connector] = {}


def connector(names: str) -> Callable[[Connector], Connector]:
    """Registers a function of a transform and its node. It returns None to have the transform's parts looked at."""

    def register(function: Connector) -> Connector:
        CONNECTORS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def connector_of(name: str) -> Connector | None:
    """The modules register theirs, and are loaded only until one has this name."""
    for module in ("files", "bigquery", "services", "external", "frames"):
        if name not in CONNECTORS:
            importlib.import_module(f"{__name__}.{module}")
    return CONNECTORS.get(name)


def known(value: Any) -> Any:
    """A plain value or a static ValueProvider's; None for a runtime one, whose default is no promise."""
    kinds = [base.__name__ for base in type(value).__mro__ if base.__module__ == "apache_beam.options.value_provider"]
    return value if not kinds else value.value if "StaticValueProvider" in kinds else None


def service_location(uri: str, *path: Any) -> str | None:
    """`scheme://host/path...` from a connection string, with nothing else of it. None if it is not understood."""
    scheme, _, rest = uri.removeprefix("jdbc:").partition(":")
    if cloud := re.match(r"///([\w$-]+)\?(?:.*&)?cloudSqlInstance=([\w.:-]+)", rest):  # a socket factory needs no host
        return joined(scheme, cloud[2], cloud[1], *path)
    found = re.fullmatch(
        r"(?://)?(?:.*@/{0,2})?((?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?)(?:,[^/@]*)?(?:[/:]([\w.$/-]*))?",
        re.split(r"[?;]" if uri.startswith("jdbc:") else r"\?", rest)[0],
    )
    if not found or not all(path):
        return None
    database = re.search(r"(?i);database(?:name)?=([\w.$-]+)", rest)
    own = [database[1] if database else found[2]] if uri.startswith("jdbc:") else []
    return "/".join(filter(None, [f"{scheme.partition('+')[0]}://{found[1]}", *own, *map(str, path)]))


def joined(scheme: str, *path: Any) -> str | None:
    parts = list(map(known, path))
    return f"{scheme}://{'/'.join(map(str, parts))}" if all(parts) else None


def selecting(names: Any) -> dict[str, Any]:
    """The fields of a `Read` for a list such as `["id", "address.city"]`."""
    columns = tuple(dict.fromkeys(name.partition(".")[0] for name in names)) if names else None
    return {"projection": columns, "selected": tuple(names or ())}


def read(location: str | None, format: str | None, gap: Gap = PARAMETER, **more: Any) -> Read:
    return Read(0, location, format, gap=None if location else gap, **more)


def write(location: str | None, format: str | None, gap: Gap = PARAMETER, **more: Any) -> Write:
    return Write(0, location, format, gap=None if location else gap, **more)


def input_columns(node: Any) -> tuple[Column, ...] | None:
    from invaract_launch.pipeline.schemas import from_element_type

    return from_element_type(node.inputs[0].element_type) if node.inputs else None


def output_columns(node: Any) -> tuple[Column, ...] | None:
    from invaract_launch.pipeline.schemas import from_element_type

    return next((from_element_type(each.element_type) for each in node.outputs.values()), None)
