"""Locations: their normal form, and when a step's location is a declared one."""

from __future__ import annotations

import posixpath
from functools import cache
from typing import NamedTuple

from invaract_launch.plan import FILE, TABLE

_SCHEMES = {"s3a": "s3", "s3n": "s3", "abfss": "abfs", "wasbs": "wasb"}
USUAL_PORTS = {"postgresql": 5432, "mysql": 3306, "sqlserver": 1433, "oracle": 1521, "mongodb": 27017, "kafka": 9092}


class Place(NamedTuple):
    """What relative locations are relative to."""

    cwd: str
    project: str | None = None
    root: str | None = None


class Match(NamedTuple):
    specificity: tuple[int, int]
    foreign_root: str | None  # a relative location matched under a root that nobody vouched for


@cache
def normalise(location: str) -> str:
    text = location.strip().replace("\\", "/")
    if text[:5].lower() == "file:":
        text = text[5:]
    scheme, separator, rest = text.partition("://")
    if separator and "/" not in scheme:
        host, _, path = rest.partition("/")
        path = posixpath.normpath("/" + path.lstrip("/")).rstrip("/")
        return f"{_SCHEMES.get(scheme.lower(), scheme.lower())}://{host}{path}"
    return posixpath.normpath("/" + text.lstrip("/") if text.startswith("/") else text)


def is_absolute(location: str) -> bool:
    return location.startswith("/") or "://" in location


def anchored(location: str, root: str) -> str:
    return normalise(location if is_absolute(normalise(location)) else f"{root}/{normalise(location)}")


@cache
def table_path(name: str, project: str | None) -> str:
    """`p:ds.t`, `p.ds.t` and `ds.t` as `p/ds/t`. A project may be domain-scoped, as in `example.com:p`."""
    name = name.strip("` ").partition("$")[0]
    if "/" in name or "." not in name:
        return normalise(name)
    rest, _, table = name.rpartition(".")
    cut = max(rest.rfind("."), rest.rfind(":"))
    if cut > 0:  # `p.catalog.ns.t` is `p:catalog.ns.t`
        project = rest[:cut] if ":" in rest[:cut] else ":".join(rest[:cut].rsplit(".", 1))
    return "/".join(filter(None, [project, rest[cut + 1 :], table]))


def _service(location: str) -> str:
    """In one spelling: `jdbc:postgresql://h:5432` or `postgres+psycopg://h` is `postgresql://h`."""
    scheme, separator, rest = normalise(location).partition("://")
    if not separator:
        return scheme
    scheme = scheme.removeprefix("jdbc:").partition("+")[0]
    scheme = "postgresql" if scheme == "postgres" else scheme
    host, slash, path = rest.replace('"', "").replace("`", "").partition("/")
    return f"{scheme}://{host.removesuffix(f':{USUAL_PORTS.get(scheme)}')}{slash}{path}"


def match(declared: str, actual: str, kind: str, place: Place, is_bigquery: bool = False) -> Match | None:
    if kind == TABLE:
        wanted = table_path(declared, place.project) if is_bigquery else _service(declared)
        whole = is_absolute(wanted) or (is_bigquery and "/" not in declared and "." in declared)
        candidates, home = [_service(actual)], place.project
    else:
        wanted = normalise(declared)
        if place.root or wanted == "." or wanted.startswith(".."):
            wanted = anchored(wanted, anchored(place.root or ".", place.cwd))
        whole = is_absolute(wanted)
        path = anchored(actual, place.cwd)
        candidates, home = [path, path.rpartition("/")[0]] if kind == FILE else [path], place.cwd
    segments = wanted.split("/")
    for distance, candidate in enumerate(candidates):
        parts = candidate.split("/")
        cut = len(parts) - len(segments)
        if cut >= 0 and not (whole and cut) and all(map(_covers, segments, parts[cut:])):
            root = "/".join(parts[:cut])
            is_foreign = cut > 0 and root != (home or "").rstrip("/")
            foreign = (root or "/") if is_foreign else None
            return Match((-distance, len(wanted.replace("*", ""))), foreign)
    return None


def _covers(declared: str, segment: str) -> bool:
    """A `**` descends into folders, which one `*` does not."""
    return wildcard_match(declared, segment) and ("**" not in segment or "**" in declared)


def wildcard_match(pattern: str, text: str) -> bool:
    """Whether the whole text matches, with `*` as the only wildcard."""
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    position = len(first)
    for piece in middle:
        found = text.find(piece, position)
        if found < 0:
            return False
        position = found + len(piece)
    return text.startswith(first) and text.endswith(last) and position <= len(text) - len(last)


def may_overlap(declared: str, computed: str, project: str | None) -> bool:
    """Whether some value of a computed table's name could be the declared one."""
    wanted = table_path(declared, project).split("/")
    return all(
        wildcard_match(a, b) or wildcard_match(b, a) or ("*" in a and "*" in b)
        for a, b in zip(wanted[::-1], computed.split("/")[::-1])
    )


def may_reach(pattern: str, declared: str, place: Place) -> bool:
    """Whether a file pattern can match the declared file, or one at any depth in the declared folder."""
    from fnmatch import fnmatchcase

    parts, wanted = anchored(pattern, place.cwd).split("/"), normalise(declared).split("/")
    homes = [anchored(declared, anchored(place.root or ".", place.cwd)).split("/")]
    if not place.root and not is_absolute(normalise(declared)):  # it is that ending under any root
        homes += [parts[:at] + wanted for at, part in enumerate(parts) if part == wanted[0]]

    def reaches(home: list[str]) -> bool:
        for part, segment in zip(parts, home):
            if "**" in part:
                return fnmatchcase(segment, part.partition("**")[0] + "*")
            if not (fnmatchcase(segment, part) or fnmatchcase(part, segment)):
                return False
        return len(parts) >= len(home)

    return any(map(reaches, homes))


def reads_files(pattern: str, files: str) -> bool:
    """Whether a read of that pattern, or of that one file, finds shards that are named like `files`."""
    from fnmatch import fnmatchcase

    return fnmatchcase(files.replace("*", "00000"), pattern) or wildcard_match(files, pattern)


def as_declared(pattern: str) -> str:
    """What a contract should call a read: its folder, unless its files' own name picks them out of that folder."""
    import re

    folder = without_globs(pattern)
    rest = pattern if folder == "." else pattern[len(folder) :].lstrip("/")
    name = re.match(r"[a-zA-Z][a-zA-Z_.-]*(?:(?=[*?\[{])|[_.-])", rest)
    if not name or "=" in rest or name[0].rstrip("_.-") == "part":
        return folder
    return normalise(f"{folder}/{name[0]}*")


def has_glob(text: str) -> bool:
    return any(each in text for each in "*?[{")


def without_globs(pattern: str) -> str:
    """The folder that a file pattern reads: the pattern less its trailing segments with a glob."""
    parts = pattern.split("/")
    while parts and has_glob(parts[-1]):
        parts.pop()
    return "/".join(parts) or ("/" if pattern.startswith("/") else ".")
