"""An ODCS file's servers: which one is meant, and where it keeps an object."""

from __future__ import annotations

import codecs
import contextlib
import os
import re

from invaract_launch.contract.locations import as_declared, has_glob
from invaract_launch.contract.reader import Section

_SERVER_KEYS = tuple(
    "server type environment path location format delimiter encoding endpointUrl project dataset host port database "
    "schema account".split()
)
GIVE_A_LOCATION = "point at it with 'odcs:' and give a 'location'"


def choose_server(top: Section, wanted: str | None, entry: Section, needed: bool) -> Section | None:
    """The one server that is meant. `entry` gets the error if there is none; in a bare ODCS file it is `top`."""
    servers = list(top.optional_sections("servers", "this server", _SERVER_KEYS))
    chosen = _servers_called(wanted, servers)
    # --odcs-server is for every file of the contract, so it does not rule out a lone server with no environment.
    if len(servers) == 1 and not chosen and "server" not in entry and not servers[0].text("environment"):
        chosen = servers
    if len(chosen) == 1:
        return chosen[0]
    if needed:
        _report_no_server(top, servers, entry)
    return None


def _servers_called(wanted: str | None, servers: list[Section]) -> list[Section]:
    """Those of that name, or else those in that environment."""
    if named := [server for server in servers if server.text("server") == wanted]:
        return named
    if not wanted:
        return servers
    return [server for server in servers if lower(server, "environment") == wanted.lower()]


def _report_no_server(top: Section, servers: list[Section], entry: Section) -> None:
    if entry is top:
        key, how = "servers", "--odcs-server"
    else:
        key, how = "server", "'server' or --odcs-server"
    if servers:
        names = ", ".join(server.text("server") or "?" for server in servers)
        entry.error(key, f"{top.reader.name} has no single server for this; choose one with {how}: {names}")
    else:
        entry.error(key, f"{top.reader.name} has no server; {GIVE_A_LOCATION}")


def lower(section: Section, key: str) -> str:
    return (section.text(key) or "").lower()


def expanded(server: Section, key: str, name: str, needed: bool) -> str:
    """A server's value, with the object's name and the environment's variables filled in."""

    def variable(found: re.Match[str]) -> str:
        variable_name, default = found.groups()
        if value := os.environ.get(variable_name):
            return value
        if needed and default is None:
            server.error(key, f"the variable {variable_name} is not set")
        return default or ""

    text = re.sub(r"\$?\{(model|object)\}", lambda _: name, server.text(key) or "")
    return re.sub(r"\$\{(\w+)(?::-([^{}]*))?\}", variable, text)


def location_and_format(
    server: Section, kind: str, physical_name: str, name: str, needed: bool
) -> tuple[str, str | None]:
    """An object's location and format on a server."""

    def value(key: str) -> str:
        return expanded(server, key, name, needed)

    if kind in ("local", "s3", "azure", "custom", "gcs"):
        location = value("path") or value("location")
        if "storage.googleapis.com" in value("endpointUrl"):
            location = location.replace("s3://", "gs://", 1)
        return location and _folder(location), value("format").lower() or None
    if kind == "bigquery":
        return f"{value('project')}/{value('dataset')}/{physical_name}", kind
    if kind == "pubsub":
        return f"projects/{value('project')}/topics/{physical_name}", kind
    if kind == "kafka":
        return f"kafka://{value('host').partition(',')[0]}/{physical_name}", kind
    if kind in ("postgres", "postgresql", "mysql"):
        host = ":".join(filter(None, [value("host"), value("port")]))
        scheme = "mysql" if kind == "mysql" else "postgresql"
        return f"{scheme}://{host}/{value('database')}/{physical_name}", "jdbc"
    if kind == "snowflake":
        host = value("host") or f"{value('account')}.snowflakecomputing.com"
        return f"snowflake://{host}/{value('database')}/{value('schema')}/{physical_name}", kind
    return "", None


def _folder(path: str) -> str:
    """As `as_declared`, but folders such as `dt=*` or `{year}` stay, since a write names one of them."""
    folder, _, name = path.rpartition("/")
    if "=" in name or not has_glob(name):
        folder = path
    if not has_glob(folder.rpartition("/")[2]) or "**" in path:
        return as_declared(path)
    return re.sub(r"\{[^{}/]*\}", "*", folder)


def csv_options(server: Section) -> dict[str, str]:
    """Those that are understood. The others are listed as unchecked."""
    options = {}
    delimiter = (server.raw("delimiter") or "").replace("\\t", "\t")
    if len(delimiter) == 1:
        options["delimiter"] = delimiter
    with contextlib.suppress(LookupError, ValueError):
        options["encoding"] = codecs.lookup(server.text("encoding") or "?").name
    return options
