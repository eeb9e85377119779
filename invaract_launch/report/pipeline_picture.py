"""The graph of a pipeline's steps. Those with nothing to say about them are folded into shared boxes."""

from __future__ import annotations

import collections
from collections.abc import Sequence

from invaract_launch.check.matching import Case
from invaract_launch.plan import Step, Verdict
from invaract_launch.report.picture import Box, Picture, lay_out

MAX_BOXES = 400
_SHORTEST_FOLD = 5


def pipeline_picture(case: Case, verdict: Verdict) -> Picture:
    """A box is known by its owner: the first of the steps that are drawn in it."""
    steps = case.plan.steps
    step_boxes = _StepBoxes(case, verdict)
    notable = {at for at in range(len(steps)) if step_boxes.is_notable(at)}
    run_owners = _fold_runs(steps, notable)
    bundles = _bundle_branches(steps, run_owners, notable)
    owners = [bundles.get(owner, owner) for owner in run_owners]

    branch_counts = collections.Counter(bundles.values())
    carrying = {owner for owner, step in zip(owners, steps) if step.carries}
    boxes = {}
    for owner, size in collections.Counter(owners).items():
        if size == 1:
            boxes[owner] = step_boxes.box(owner)
            continue
        title = f"{size} steps"
        if owner in branch_counts:
            title = f"{branch_counts[owner]} branches, {title}"
        boxes[owner] = Box(title, f"from {steps[owner].label}", "fold pii" if owner in carrying else "fold")
    return lay_out(boxes, ((owners[source], owners[at]) for at, step in enumerate(steps) for source in step.inputs))


class _StepBoxes:
    """What there is to say about each step."""

    def __init__(self, case: Case, verdict: Verdict) -> None:
        self.case = case
        self.warned = {warning.step for warning in verdict.warnings}
        self.links: dict[str | None, str] = {}  # by label, to the step's first violation
        for number, violation in enumerate(verdict.violations, 1):
            self.links.setdefault(violation.step, f"violation-{number}")
        self.roles: dict[int, str] = {}
        for verb, ends in (("reads", case.plan.reads), ("writes", case.plan.writes)):
            for end in ends:
                self.roles[end.step] = f"{verb} {end.location or 'an unknown location'}"

    def is_notable(self, at: int) -> bool:
        label = self.case.plan.steps[at].label
        return at in self.roles or label in self.links or label in self.warned

    def box(self, at: int) -> Box:
        step = self.case.plan.steps[at]
        if at in self.roles:
            detail = self.roles[at]
        elif step.site:
            detail = self.case.where(step.site)
        else:
            detail = step.kind
        return Box(step.label, detail, self._style(at), self.links.get(step.label))

    def _style(self, at: int) -> str:
        step = self.case.plan.steps[at]
        if step.label in self.links:
            return "bad"
        if step.label in self.warned:
            return "warn"
        if at in self.roles:
            return "end"
        if step.carries:
            return "pii"
        return ""


def _fold_runs(steps: Sequence[Step], notable: set[int]) -> list[int]:
    """For each step, the one whose box it is drawn in: long runs of plain steps share one."""
    uses = collections.Counter(source for step in steps for source in step.inputs)
    foldable = [
        (at, step.inputs[0])
        for at, step in enumerate(steps)
        if step.inputs and at not in notable and step.inputs[0] not in notable
    ]
    owners = list(range(len(steps)))
    for at, source in foldable:
        if len(steps[at].inputs) == 1 and uses[source] == 1 and steps[source].inputs:
            owners[at] = owners[source]
    if len(set(owners)) > MAX_BOXES:  # still too many, so forks and joins are folded as well
        for at, source in foldable:
            owners[at] = owners[source]
    sizes = collections.Counter(owners)
    return [owner if sizes[owner] >= _SHORTEST_FOLD else at for at, owner in enumerate(owners)]


def _bundle_branches(steps: Sequence[Step], owners: list[int], notable: set[int]) -> dict[int, int]:
    """Many plain branches between the same two places share a box, or they would push the rest off the page."""
    before: dict[int, set[int]] = collections.defaultdict(set)
    after: dict[int, set[int]] = collections.defaultdict(set)
    for owner, step in zip(owners, steps):
        for source in step.inputs:
            if owners[source] != owner:
                before[owner].add(owners[source])
                after[owners[source]].add(owner)
    alike = collections.defaultdict(list)
    for at in sorted(set(owners) - notable):
        alike[frozenset(before[at]), frozenset(after[at])].append(at)
    return {at: group[0] for group in alike.values() if len(group) >= _SHORTEST_FOLD for at in group}
