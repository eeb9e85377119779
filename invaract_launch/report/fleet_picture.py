"""The graph of a fleet's jobs and datasets: whole if it can be followed by eye, or else around each job."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from invaract_launch.report.picture import PAGE_WIDTH, Box, Picture, lay_out
from invaract_launch.report.text import counted

MAX_WHOLE_WIDTH = 2 * PAGE_WIDTH
MAX_DATASETS, MAX_JOBS = 4, 7  # on each side of a job
_STYLES = {"refused": "bad", "not_checked": "warn", "warned": "warn", "passed": "good"}
Key = Any  # a job's number, or a dataset's location


def fleet_pictures(results: Mapping[str, dict[str, Any]], read_as: Mapping[str, str]) -> list[Picture]:
    """One picture, or one for each job in turn."""
    boxes: dict[Key, Box] = {}
    arrows: dict[tuple[Key, Key], None] = {}
    for number, (job, result) in enumerate(results.items()):
        outcome = result["outcome"]
        boxes[number] = Box(job, outcome.replace("_", " "), _STYLES.get(outcome, ""), f"job-{number}")
        for side, end in _ends(result):
            if dataset := read_as.get(end["location"], end["location"]):  # joins a writer to its readers
                boxes[dataset] = Box(dataset, end["format"] or "", "end")
                arrows[(dataset, number) if side == "reads" else (number, dataset)] = None
    whole = lay_out(boxes, arrows)
    if whole.width <= MAX_WHOLE_WIDTH or len(results) == 1:
        return [whole]
    before, after = collections.defaultdict(list), collections.defaultdict(list)
    for source, target in arrows:
        before[target].append(source)
        after[source].append(target)
    return [_around(number, boxes, before, after) for number in range(len(results))]


def _ends(result: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each read and write of a job, with which of the two it is."""
    for pipeline in result["pipelines"]:
        for side in ("reads", "writes"):
            for end in pipeline[side]:
                yield side, end


def _around(job: int, boxes: Mapping[Key, Box], before: dict[Key, list[Key]], after: dict[Key, list[Key]]) -> Picture:
    """Its inputs with the jobs that write them, and its outputs with the jobs that read them."""
    shown: dict[Key, Box] = {job: boxes[job]}

    def add_row(side: str, keys: Iterable[Key], most: int, noun: str) -> dict[Key, Key]:
        """Gives the box that each is drawn in. What does not fit shares the last one."""
        own, folded = list(dict.fromkeys(keys)), []
        if len(own) > most:
            own, folded = own[: most - 1], own[most - 1 :]
        drawn_in: dict[Key, Key] = {}
        for key in own:
            drawn_in[key] = (side, key)  # a neighbour may be on both sides
            shown[side, key] = boxes[key]._replace(link=f"around-{key}" if noun == "job" else None)
        if folded:
            shared = (side, "more", noun)
            drawn_in.update(dict.fromkeys(folded, shared))
            shown[shared] = Box(counted(len(folded), f"more {noun}"), "", "fold")
        return drawn_in

    arrows: list[tuple[Key, Key]] = []
    for side, neighbours in (("upstream", before), ("downstream", after)):
        datasets = add_row(side, neighbours[job], MAX_DATASETS, "dataset")
        links = [(dataset, other) for dataset in datasets for other in neighbours[dataset] if other != job]
        jobs = add_row(side, sorted(other for _, other in links), MAX_JOBS, "job")
        outward = [(job, box) for box in datasets.values()]
        outward += [(datasets[dataset], jobs[other]) for dataset, other in links]
        if side == "upstream":
            arrows += [(far, near) for near, far in outward]
        else:
            arrows += outward
    return lay_out(shown, arrows)
