"""A plan as a text tree, from each end back to its reads. A shared branch is drawn once."""

from __future__ import annotations

from collections.abc import Container, Iterator

from invaract_launch.check.matching import Case

MAX_LINES = 120
_SHOWN_OF_A_RUN = 3


def draw(case: Case, marked: Container[str | None]) -> list[str]:
    lines = list(_lines(case, marked))
    return lines if len(lines) <= MAX_LINES else [*lines[:MAX_LINES], f"  ... and {len(lines) - MAX_LINES} more lines"]


def _lines(case: Case, marked: Container[str | None]) -> Iterator[str]:
    steps = case.plan.steps
    roles: dict[int, list[str]] = {}
    for verb, ends in (("reads", case.plan.reads), ("writes", case.plan.writes)):
        for end in ends:
            format = f" ({end.format})" if end.format else ""
            roles.setdefault(end.step, []).append(f"{verb} {end.location or 'an unknown location'}{format}")
    uses: dict[int, int] = {}
    for at in (each for step in steps for each in step.inputs):
        uses[at] = uses.get(at, 0) + 1

    def is_plain(at: int) -> bool:
        return at not in roles and steps[at].label not in marked and len(steps[at].inputs) == 1 == uses.get(at)

    drawn: set[int] = set()
    ends_first = sorted(
        (at for at, step in enumerate(steps) if step.last), key=lambda at: steps[at].label not in marked
    )
    pending = [(at, "", "") for at in reversed(ends_first)]
    while pending:
        at, lead, indent = pending.pop()
        step = steps[at]
        mark = "✗" if step.label in marked else " "
        if at in drawn and step.inputs:
            yield f"  {lead}{step.label}  (shown above)"
            continue
        drawn.add(at)
        role = "; ".join(roles.get(at, [])[:3]) or (step.kind if step.kind not in step.label else "")
        yield "  ".join(filter(None, [f"{mark} {lead}{step.label}", role, case.where(step.site) if step.site else ""]))
        run = list(step.inputs[:1])
        while run and is_plain(at) and is_plain(run[-1]):
            run.append(steps[run[-1]].inputs[0])
        if len(run) > 2 * _SHOWN_OF_A_RUN:
            yield f"  {indent}<- ... {len(run) - 1} more steps"
            pending.append((run[-1], f"{indent}<- ", indent))
        elif len(step.inputs) == 1:
            pending.append((step.inputs[0], f"{indent}<- ", indent))
        else:
            for index, each in enumerate(reversed(step.inputs)):
                pending.append((each, indent + ("├─ " if index else "└─ "), indent + ("│  " if index else "   ")))
