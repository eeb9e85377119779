"""Follows a column from job to job, through the lineage in their results."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from invaract_launch.contract.model import Contract, tagged
from invaract_launch.contract.producers import ByPlace
from invaract_launch.plan import OTHERS
from invaract_launch.records import NamedTuple

Json = dict[str, Any]
Place = tuple[str, str]  # a location and a column


class Hop(NamedTuple):
    """One job takes a column to another, or to a call such as a log's."""

    job: str
    from_location: str
    from_column: str  # OTHERS for any of its columns
    location: str | None
    column: str | None
    call: str | None
    how: str  # "value", "influence" or "unread"
    file: str | None
    line: int | None


def hops_of(results: Mapping[str, Json]) -> Iterator[Hop]:
    for job, result in results.items():
        for pipeline in result["pipelines"]:
            ends = [(None, None, call["call"], call) for call in pipeline["calls"]]
            for write in pipeline["writes"]:
                columns = write["columns"] or [{"name": OTHERS, **write}]
                ends += [(write["location"] or write["step"], each["name"], None, each) for each in columns]
            for location, column, call, end in ends:
                site = end["file"] and os.path.relpath(os.path.join(pipeline["folder"], end["file"])), end["line"]
                for start, name, how in _starts(end["sources"], pipeline):
                    yield Hop(job, start, name, location, column, call, how, *site)


def _starts(sources: list[Json] | None, pipeline: Json) -> list[tuple[str, str, str]]:
    if sources is None:  # code that was not read may carry any column of any input
        return [(read["location"], OTHERS, "unread") for read in pipeline["reads"] if read["location"]]
    return [(each["location"], each["column"], "value" if each["direct"] else "influence") for each in sources]


def places_named(column: str, hops: Iterable[Hop], contracts: Iterable[Contract]) -> list[Place]:
    datasets = [dataset for each in contracts for dataset in (*each.inputs, *each.outputs)]
    declared = [(each.location, column) for each in datasets if any(field.name == column for field in each.fields)]
    used = [(hop.from_location, hop.from_column) for hop in hops] + [(hop.location, hop.column) for hop in hops]
    return list(dict.fromkeys([*((str(place), column) for place, name in used if name == column), *declared]))


def places_tagged(tag: str, contracts: Iterable[Contract]) -> list[Place]:
    datasets = [dataset for each in contracts for dataset in (*each.inputs, *each.outputs)]
    found = ((each.location, path[0]) for each in datasets for path, field in tagged(each.fields) if tag in field.tags)
    return list(dict.fromkeys(found))


def reached_from(starts: list[Place], hops: list[Hop]) -> list[Hop]:
    """Nearest first. Each hop is taken once, so a cycle of jobs ends. A mere influence is not followed further."""
    locations = {location for location, _ in starts} | {hop.location for hop in hops if hop.location}
    written = ByPlace((each, each) for each in locations)
    leaving: dict[Place, list[Hop]] = defaultdict(list)
    for hop in hops:
        for location in {hop.from_location, *written.read_by(hop.from_location)}:
            leaving[location, hop.from_column].append(hop)
    everything: dict[str, list[Hop]] = defaultdict(list)
    for (location, _), found in leaving.items():
        everything[location] += found
    taken: dict[Hop, None] = {}
    pending = list(starts)
    for location, column in pending:
        named = everything[location] if column == OTHERS else [*leaving[location, column], *leaving[location, OTHERS]]
        for hop in named:
            if hop not in taken:
                taken[hop] = None
                if hop.location and hop.column and hop.how != "influence":
                    pending.append((hop.location, hop.column))
    return list(taken)
