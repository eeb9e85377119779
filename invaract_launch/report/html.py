"""The HTML reports: one self-contained page for a launch, and one for a fleet."""

from __future__ import annotations

import collections
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from invaract_launch.check.analysis_inputs import tagged_columns
from invaract_launch.check.cross_job import Neighbours
from invaract_launch.check.matching import Case, Target
from invaract_launch.contract.model import walk
from invaract_launch.plan import Finding, Verdict
from invaract_launch.report import text
from invaract_launch.report.excerpts import masked_line
from invaract_launch.report.fleet_picture import fleet_pictures
from invaract_launch.report.picture import Box, Picture, lay_out
from invaract_launch.report.result import Result, path_of, pipeline_json

MAX_BOXES = 400
_SHORTEST_FOLD = 5
_WORST_FIRST = ("refused", "not_checked", "warned", "passed", "inferred")


class ColumnRow(NamedTuple):
    name: str
    expected: str
    found: str
    sources: list[dict[str, Any]] | None
    problem: str | None


def _render(template: str, **values: Any) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template(template).render(counted=text.counted, **values)


def launch_page(name: str, result: Result) -> str:
    pipelines = [_pipeline(case, result.verdict) for case in result.cases]
    contract = result.contract
    fields = (
        (field for dataset in (*contract.inputs, *contract.outputs) for _, field in walk(dataset.fields))
        if contract
        else ()
    )
    names = {field.name for field in fields}.union(*(each["names"] for each in pipelines))
    return _render(
        "launch.html", name=name, result=result, pipelines=pipelines, excerpt=_excerpts(result.as_json(), names)
    )


def _pipeline(case: Case, verdict: Verdict) -> dict[str, Any]:
    described = pipeline_json(case)
    tags = {(origin.dataset, ".".join(origin.path)): ", ".join(found) for origin, found in tagged_columns(case)}
    writes = [
        {**write, "output": target.output, "rows": list(_rows(target, write, verdict, tags))}
        for write, target in zip(described["writes"], case.targets)
    ]
    names = {each.name for write in case.plan.writes if write.record for each in write.record.shape.members or ()}
    return {"plan": case.plan, "picture": _steps_picture(case, verdict), "writes": writes, "names": names}


def _described(kind: str, is_required: bool, is_never_null: bool) -> str:
    return f"{kind}{', required' if is_required else ''}{', not null' if is_never_null else ''}"


def _rows(
    target: Target, write: dict[str, Any], verdict: Verdict, tags: Mapping[tuple[str, str], str]
) -> Iterator[ColumnRow]:
    fields = {each.name: each for each in target.output.fields} if target.output else {}
    columns = {each["name"]: each for each in write["columns"] or ()}
    problems = {
        str(each.column).partition(".")[0]: each.type
        for each in reversed(verdict.violations)
        if each.step == write["step"]
    }
    for name in {**fields, **columns}:
        field, column = fields.get(name), columns.get(name)
        expected = _described(field.type_text, field.required, not field.nullable) if field else ""
        if column:
            found = _described(column["type"] or "unknown", False, column["nullable"] is False)
        else:
            found = "" if columns else "unknown"
        sources = (
            column
            and column["sources"]
            and [{**each, "tags": tags.get((each["location"], each["column"]))} for each in column["sources"]]
        )
        yield ColumnRow(name, expected, found, sources if column else [], problems.get(name))


def _steps_picture(case: Case, verdict: Verdict) -> Picture:
    steps = case.plan.steps
    links = {each.step: f"violation-{number}" for number, each in reversed(list(enumerate(verdict.violations, 1)))}
    warned = {each.step for each in verdict.warnings}
    ends = {
        each.step: (verb, each.location)
        for verb, found in (("reads", case.plan.reads), ("writes", case.plan.writes))
        for each in found
    }
    uses = collections.Counter(at for step in steps for at in step.inputs)
    notable = {at for at, step in enumerate(steps) if at in ends or step.label in links or step.label in warned}
    runs = _folded(case, notable, uses)
    bundles = _bundles(case, runs, notable)
    owners, branches = [bundles.get(each, each) for each in runs], collections.Counter(bundles.values())
    sizes = collections.Counter(owners)
    carrying = {owner for owner, step in zip(owners, steps) if step.carries}
    boxes = {}
    for at, size in sizes.items():
        step, (verb, location) = steps[at], ends.get(at, ("", None))
        if size > 1:
            title = f"{branches[at]} branches, {size} steps" if at in branches else f"{size} steps"
            boxes[at] = Box(title, f"from {step.label}", "fold pii" if at in carrying else "fold")
            continue
        styles = {"bad": step.label in links, "warn": step.label in warned, "end": verb, "pii": step.carries}
        style = next((name for name, applies in styles.items() if applies), "")
        if verb:
            detail = f"{verb} {location or 'an unknown location'}"
        else:
            detail = case.where(step.site) if step.site else step.kind
        boxes[at] = Box(step.label, detail, style, links.get(step.label))
    return lay_out(boxes, ((owners[source], owners[at]) for at, step in enumerate(steps) for source in step.inputs))


def _folded(case: Case, notable: set[int], uses: Mapping[int, int]) -> list[int]:
    """For each step, the one whose box it is drawn in: long runs of plain steps share one."""
    steps = case.plan.steps
    owners = list(range(len(steps)))
    for is_crowded in (False, True):
        if is_crowded and len(set(owners)) <= MAX_BOXES:
            break
        for at, step in enumerate(steps):
            source = step.inputs[0] if step.inputs else at
            is_plain_run = len(step.inputs) == 1 == uses[source] and bool(steps[source].inputs)
            if at not in notable and source not in notable and (is_plain_run or is_crowded):
                owners[at] = owners[source]
    sizes = collections.Counter(owners)
    return [owner if sizes[owner] >= _SHORTEST_FOLD else at for at, owner in enumerate(owners)]


def _bundles(case: Case, owners: list[int], notable: set[int]) -> dict[int, int]:
    """Many plain branches between the same two places share a box, or they would push the rest off the page."""
    before: dict[int, set[int]] = collections.defaultdict(set)
    after: dict[int, set[int]] = collections.defaultdict(set)
    for at, step in enumerate(case.plan.steps):
        for source in (owners[each] for each in step.inputs if owners[each] != owners[at]):
            before[owners[at]].add(source)
            after[source].add(owners[at])
    alike = collections.defaultdict(list)
    for at in sorted(set(owners) - notable):
        alike[frozenset(before[at]), frozenset(after[at])].append(at)
    return {at: group[0] for group in alike.values() if len(group) >= _SHORTEST_FOLD for at in group}


def fleet_page(results: Mapping[str, dict[str, Any]], neighbours: Neighbours) -> str:
    results = dict(sorted(results.items(), key=lambda each: _WORST_FIRST.index(each[1]["outcome"])))
    return _render(
        "fleet.html",
        results=results,
        conflicts=neighbours.conflicts,
        lesser_findings=text.lesser_findings,
        outcomes=collections.Counter(each["outcome"] for each in results.values()),
        pictures=fleet_pictures(results, neighbours.read_as),
        findings=lambda found: [Finding(**each) for each in found],
        excerpts=_excerpts,
    )


def _excerpts(result: dict[str, Any], names: Iterable[str] = ()) -> Callable[[Finding], str | None]:
    """Column names are not masked: the result's own, and those that a finding quotes, such as a misspelt key."""
    ends = (end for each in result["pipelines"] for side in ("reads", "writes") for end in each[side])
    shown = {column["name"] for end in ends for column in end["columns"] or ()}.union(names)

    def excerpt(finding: Finding) -> str | None:
        quoted = re.findall(r"'([^']*)'", finding.message) if finding.column else []
        path = finding.file and path_of(finding.file, result)
        return masked_line(path, finding.line, shown.union(quoted) if quoted else shown)

    return excerpt
