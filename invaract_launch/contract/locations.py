"""Locations: their normal form, and when a step's location is a declared one."""

from __future__ import annotations

import posixpath
import re
from fnmatch import fnmatchcase
from functools import cache

from invaract_launch.plan import FILE, TABLE
from invaract_launch.records import NamedTuple

_SCHEMES = {"s3a": "s3", "s3n": "s3", "abfss": "abfs", "wasbs": "wasb"}
USUAL_PORTS = {"postgresql": 5432, "mysql": 3306, "sqlserver": 1433, "oracle": 1521, "mongodb": 27017, "kafka": 9092}


class Place(NamedTuple):
    """What relative locations are relative to."""

    cwd: str
    project: str | None = None
    root: str | None = None


class Match(NamedTuple):
    """How well a declared location fits a step's."""

    specificity: tuple[int, int]  # greater is better: a file before its folder, then the longer declaration
    foreign_root: str | None  # a relative location matched under a root that nobody vouched for


@cache
def normalise(location: str) -> str:
    """One spelling for a path or URL, so that equal locations compare equal."""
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
    """The location in normal form, under `root` if it is relative."""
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
    """Whether a step's location is the declared one. A relative declaration has to match only its ending."""
    if kind == TABLE:
        return _match_table(declared, actual, place, is_bigquery)
    return _match_path(declared, actual, kind, place)


def _match_table(declared: str, actual: str, place: Place, is_bigquery: bool) -> Match | None:
    if is_bigquery:
        wanted = table_path(declared, place.project)
        is_dotted = "/" not in declared and "." in declared
        whole = is_dotted or is_absolute(wanted)
    else:
        wanted = _service(declared)
        whole = is_absolute(wanted)
    return _first_match(wanted, [_service(actual)], whole, home=place.project or "")


def _match_path(declared: str, actual: str, kind: str, place: Place) -> Match | None:
    wanted = normalise(declared)
    if place.root or wanted == "." or wanted.startswith(".."):
        wanted = anchored(wanted, anchored(place.root or ".", place.cwd))
    path = anchored(actual, place.cwd)
    candidates = [path]
    if kind == FILE:  # a contract may name the file's folder
        candidates.append(path.rpartition("/")[0])
    return _first_match(wanted, candidates, whole=is_absolute(wanted), home=place.cwd)


def _first_match(wanted: str, candidates: list[str], whole: bool, home: str) -> Match | None:
    """Finds a candidate that ends in the wanted segments, or with `whole` has no others. `home` is the usual root."""
    segments = wanted.split("/")
    for distance, candidate in enumerate(candidates):
        parts = candidate.split("/")
        root_length = len(parts) - len(segments)
        if root_length < 0 or (whole and root_length > 0):
            continue
        if not all(map(_covers, segments, parts[root_length:])):
            continue
        root = "/".join(parts[:root_length])
        foreign_root = None
        if root_length > 0 and root != home.rstrip("/"):
            foreign_root = root or "/"
        return Match((-distance, len(wanted.replace("*", ""))), foreign_root)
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
    return fnmatchcase(files.replace("*", "00000"), pattern) or wildcard_match(files, pattern)


def as_declared(pattern: str) -> str:
    """What a contract should call a read: its folder, unless its files' own name picks them out of that folder."""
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
