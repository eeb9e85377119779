"""A plan as a text tree, from each end back to its reads. A shared branch is drawn once."""

from __future__ import annotations

import collections
from collections.abc import Container, Iterator
from typing import NamedTuple

from invaract_launch.check.matching import Case

MAX_LINES = 120
_LONGEST_RUN = 6  # of plain steps that is shown whole
_MAX_ROLES = 3


def draw(case: Case, marked: Container[str | None]) -> list[str]:
    """The tree's lines. Steps whose labels are `marked` get a cross, and are never folded away."""
    lines = list(_Tree(case, marked).lines())
    if len(lines) > MAX_LINES:
        return [*lines[:MAX_LINES], f"  ... and {len(lines) - MAX_LINES} more lines"]
    return lines


class _Branch(NamedTuple):
    """A step that is still to be drawn."""

    step: int
    lead: str = ""  # what stands before its label
    indent: str = ""  # what stands before the lines of its inputs


class _Tree:
    def __init__(self, case: Case, marked: Container[str | None]) -> None:
        self.case = case
        self.steps = case.plan.steps
        self.marked = marked
        self.roles = _roles(case)
        self.uses = collections.Counter(source for step in self.steps for source in step.inputs)

    def lines(self) -> Iterator[str]:
        ends = [at for at, step in enumerate(self.steps) if step.last]
        ends.sort(key=lambda at: self.steps[at].label not in self.marked)
        pending = [_Branch(at) for at in reversed(ends)]  # a stack, since a pipeline can be deeper than Python's
        drawn: set[int] = set()
        while pending:
            at, lead, indent = pending.pop()
            step = self.steps[at]
            if at in drawn and step.inputs:
                yield f"  {lead}{step.label}  (shown above)"
                continue
            drawn.add(at)
            yield self._line(at, lead)
            run = self._plain_run(at)
            if len(run) > _LONGEST_RUN:
                yield f"  {indent}<- ... {len(run) - 1} more steps"
                pending += _branches((run[-1],), indent)
            else:
                pending += reversed(_branches(step.inputs, indent))

    def _line(self, at: int, lead: str) -> str:
        step = self.steps[at]
        mark = "✗" if step.label in self.marked else " "
        parts = [f"{mark} {lead}{step.label}"]
        if at in self.roles:
            parts.append("; ".join(self.roles[at][:_MAX_ROLES]))
        elif step.kind not in step.label:
            parts.append(step.kind)
        if step.site:
            parts.append(self.case.where(step.site))
        return "  ".join(filter(None, parts))

    def _plain_run(self, at: int) -> list[int]:
        """The steps that lead up to a plain one, nearest first, as far as the first that is not plain."""
        run = []
        while self._is_plain(at):
            at = self.steps[at].inputs[0]
            run.append(at)
        return run

    def _is_plain(self, at: int) -> bool:
        """Whether it is only a link in a chain, with nothing to say about it."""
        step = self.steps[at]
        return at not in self.roles and step.label not in self.marked and len(step.inputs) == 1 and self.uses[at] == 1


def _roles(case: Case) -> dict[int, list[str]]:
    """What each step reads or writes, for those that do."""
    roles: dict[int, list[str]] = {}
    for verb, ends in (("reads", case.plan.reads), ("writes", case.plan.writes)):
        for end in ends:
            format = f" ({end.format})" if end.format else ""
            roles.setdefault(end.step, []).append(f"{verb} {end.location or 'an unknown location'}{format}")
    return roles


def _branches(inputs: tuple[int, ...], indent: str) -> list[_Branch]:
    """A lone input continues its chain; several fork."""
    if not inputs:
        return []
    *others, last = inputs
    if not others:
        return [_Branch(last, f"{indent}<- ", indent)]
    branches = [_Branch(at, f"{indent}├─ ", f"{indent}│  ") for at in others]
    return [*branches, _Branch(last, f"{indent}└─ ", f"{indent}   ")]
