"""Prints every place that a column's data reaches, across the jobs of a platform file. No job is run."""

from __future__ import annotations

import json
import os

from invaract_launch.check.flows_between_jobs import Hop, hops_of, places_named, places_tagged, reached_from
from invaract_launch.errors import NOT_CHECKED, ConfigurationError
from invaract_launch.launcher.commands.fleet import TIME_LIMIT_SECONDS, Fleet
from invaract_launch.launcher.settings.command_line import Parser, add_settings
from invaract_launch.launcher.settings.sources import load_platform
from invaract_launch.plan import OTHERS
from invaract_launch.report.log import Log
from invaract_launch.report.reporter import save
from invaract_launch.report.result import FORMAT_VERSION
from invaract_launch.report.terminal import printable, say
from invaract_launch.shared.settings import Settings, flag_of, from_environment, parse_all

_HOW = {"value": "", "influence": ", as an influence only", "unread": ", perhaps, through code that was not read"}


def run(arguments: list[str]) -> int:
    parser = Parser(prog="invaract-launch trace", description=__doc__)
    parser.add_argument("column", nargs="?", metavar="COLUMN")
    parser.add_argument("--tag", metavar="TAG", help="follow every column that has this sensitivity tag")
    add_settings(parser)
    flags = vars(parser.parse_args(arguments[1:]))
    column, tag = flags.pop("column", None), flags.pop("tag", None)
    problems: list[str] = []
    given = {**from_environment(os.environ, problems), **parse_all(flags, flag_of, problems)}
    if problems or not given.get("config") or bool(column) == bool(tag):
        raise ConfigurationError("\n".join(problems) or "trace needs --config FILE, and a column or --tag TAG")
    fleet = Fleet(load_platform(given["config"]), {**given, "warn_only": True}, None)
    with fleet.interruptible():
        checked = fleet.check(os.cpu_count() or 1, TIME_LIMIT_SECONDS, lambda done, jobs: None)
    results = {job: checked[job] for job in fleet.jobs if job in checked}
    every, contracts = list(hops_of(results)), fleet.contracts.values()
    starts = places_named(column, every, contracts) if column else places_tagged(tag.lower(), contracts)
    hops = reached_from(starts, every)
    unseen = {job: each["reason"] for job, each in results.items() if each["outcome"] == "not_checked"}
    lines = list(map(_line, hops)) or [f"no job is seen to take {column or f'a column tagged {tag}'} anywhere"]
    say(*map(printable, [*lines, *(f"warning: {job} was not followed: {reason}" for job, reason in unseen.items())]))
    whole = {"version": FORMAT_VERSION, "hops": [hop._asdict() for hop in hops], "not_followed": unseen}
    settings = Settings(given)
    save(Log(settings), settings.result, lambda: json.dumps(whole) + "\n")
    return -fleet.stopped_by or (NOT_CHECKED if unseen else 0)


def _line(hop: Hop) -> str:
    start = hop.from_location if hop.from_column == OTHERS else f"{hop.from_location} {hop.from_column}"
    end = hop.call or (hop.location if hop.column == OTHERS else f"{hop.location} {hop.column}")
    site = f" at {hop.file}:{hop.line}" if hop.file else ""
    return f"{start} -> {end}, by {hop.job}{site}{_HOW[hop.how]}"
