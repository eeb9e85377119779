"""Reads the platform file: defaults, locked settings, and each job's settings, command and waivers."""

from __future__ import annotations

import datetime
import os
import shlex
from collections.abc import Iterator
from typing import Any

from invaract_launch.check.codes import CODES
from invaract_launch.contract.files import beside
from invaract_launch.contract.reader import Problem, Reader, Section
from invaract_launch.contract.yaml_tree import Node
from invaract_launch.errors import ConfigurationError
from invaract_launch.records import NamedTuple
from invaract_launch.shared.settings import OPTIONS, PAIRS, SETTINGS, SWITCH, TEXT, parse_value
from invaract_launch.shared.spelling import fold, suggestion

PLATFORM_KEYS = ("defaults", "locked", "jobs")
WAIVER_KEYS = ("type", "reason", "until", "step", "location", "column")
ENTRY_SETTINGS = tuple(name for name in SETTINGS if name not in ("config", "job"))


class Waiver(NamedTuple):
    type: str
    reason: str
    until: datetime.date | None
    step: str | None
    location: str | None
    column: str | None
    written_at: str


class Entry(NamedTuple):
    values: dict[str, Any] = {}
    command: tuple[str, ...] = ()
    waivers: tuple[Waiver, ...] = ()


class Platform(NamedTuple):
    file: str
    defaults: Entry
    locked: tuple[str, ...]
    jobs: dict[str, Entry]
    warnings: tuple[Problem, ...]

    @property
    def folder(self) -> str | None:
        """Where its jobs' commands run."""
        return None if "://" in self.file else os.path.dirname(self.file) or None

    def entry(self, job: str | None) -> Entry:
        """A job's entry laid over the defaults."""
        if job is not None and job not in self.jobs:
            raise ConfigurationError(f"{self.file}: there is no job '{job}'{suggestion(job, self.jobs)}")
        own = self.jobs.get(job or "", Entry())
        return Entry({**self.defaults.values, **own.values}, own.command, own.waivers + self.defaults.waivers)


def read_platform(reader: Reader) -> Platform:
    top = reader.top("the platform file", PLATFORM_KEYS, strict=True)
    defaults = top.section("defaults", (*ENTRY_SETTINGS, "waivers"), strict=True)
    locked = []
    for name in top.texts("locked", single=True) or ():
        locked += [each for each in ENTRY_SETTINGS if fold(each) == fold(name)]
        if not any(fold(each) == fold(name) for each in ENTRY_SETTINGS):
            top.error("locked", f"'locked' names no setting: '{name}'{suggestion(name, ENTRY_SETTINGS)}")
    jobs = {}
    for name, node in top.mapping("jobs").items() if "jobs" in top else ():
        if isinstance(node.value, dict):
            jobs[name] = _entry(
                Section(reader, node, f"the job '{name}'", (*ENTRY_SETTINGS, "command", "waivers"), True)
            )
        elif node.is_null:
            jobs[name] = Entry()
        else:
            reader.error(node.key_line, f"the job '{name}' must be a mapping of settings")
    return Platform(reader.name, _entry(defaults) if defaults else Entry(), tuple(locked), jobs, reader.finish())


def _entry(section: Section) -> Entry:
    values = {}
    for name in (each for each in section.nodes if each in SETTINGS and each in section):
        try:
            if (value := _value(section, name)) is not None:
                values[name] = value
        except ValueError as error:
            section.error(name, f"'{name}' {error}")
    waivers = section.sections("waivers", "this waiver", WAIVER_KEYS, strict=True) if "waivers" in section else ()
    return Entry(values, _command(section), tuple(map(_waiver, waivers)))


def _value(section: Section, name: str) -> Any:
    """Raises ValueError, saying what is wrong."""
    value, file = _as_written(section, name), section.reader.name
    if name == "sample" and value:
        return tuple((dataset, beside(file, path)) for dataset, path in value)
    if not (SETTINGS[name].is_path and value):
        return value
    paths = tuple(
        each if each.startswith("${") else beside(file, each) for each in ([value] if isinstance(value, str) else value)
    )
    return paths[0] if isinstance(value, str) else paths


def _as_written(section: Section, name: str) -> Any:
    given, setting = section.nodes[name].value, SETTINGS[name]
    if isinstance(given, dict) and setting.kind in (PAIRS, OPTIONS):
        return parse_value(name, _pairs(given, takes_lists=setting.kind == OPTIONS), split=False)
    if setting.kind in (SWITCH, TEXT) and isinstance(given, list) and len(given) > 1:
        raise ValueError("takes one value, not a list")
    return parse_value(name, section.texts(name, single=True) or ())


def _pairs(given: dict[str, Node], takes_lists: bool) -> Iterator[str]:
    """A list stands for its option given once for each item, as `experiments` is."""
    for key, node in given.items():
        for item in node.value if takes_lists and isinstance(node.value, list) else [node]:
            if not isinstance(item.value, str):
                raise ValueError(f"needs text for '{key}'; quote a value that starts with {{ or [")
            yield f"{key}={item.value}"


def _command(section: Section) -> tuple[str, ...]:
    if "command" in section and isinstance(section.nodes["command"].value, str):
        try:
            return tuple(shlex.split(section.nodes["command"].value))
        except ValueError as error:
            section.error("command", f"'command' cannot be split into words: {error}")
            return ()
    return section.texts("command") or ()


def _waiver(section: Section) -> Waiver:
    code, until = section.required("type").upper(), section.date("until")
    if code and code not in CODES:
        section.error("type", f"unknown violation type '{code}'{suggestion(code, CODES)}")
    if until and until < datetime.date.today():
        section.warn("until", f"this waiver expired on {until}")
    for key in ("step", "location", "column"):
        if key in section.nodes and not section.text(key):
            section.warn(key, f"'{key}' is blank, so this waiver covers every {key}")
    step, location, column = map(section.text, ("step", "location", "column"))
    return Waiver(
        code, section.required("reason"), until, step, location, column, f"{section.reader.name}:{section.line}"
    )
