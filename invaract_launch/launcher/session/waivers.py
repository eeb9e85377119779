"""Turns the violations that a platform has waived into warnings."""

from __future__ import annotations

import datetime
from collections.abc import Iterable

from invaract_launch.check.matching import Case, names_step
from invaract_launch.contract.locations import normalise, table_path, wildcard_match
from invaract_launch.launcher.settings.platform_file import Waiver
from invaract_launch.plan import Claim, Finding, Verdict

_STATIC_CODES = {
    "present": ("MISSING_OUTPUT_FIELD", "UNFILLED_OUTPUT_COLUMN", "UNVERIFIABLE_WRITE"),
    "type": ("OUTPUT_FIELD_TYPE_MISMATCH", "UNVERIFIABLE_WRITE"),
    "not null": ("OUTPUT_FIELD_NULLABILITY_MISMATCH", "UNFILLED_OUTPUT_COLUMN", "UNVERIFIABLE_WRITE"),
    "constraint": ("DATA_QUALITY_VIOLATION",),
    "format": ("OUTPUT_FORMAT_MISMATCH", "UNVERIFIABLE_WRITE"),
    "schema": ("EXTRA_OUTPUT_KEY", "UNDECLARED_OUTPUT_COLUMN"),
}


def _declared_as(cases: Iterable[Case]) -> dict[str | None, set[str]]:
    """For each location that a step has, what the contract calls it."""
    found: dict[str | None, set[str]] = {}
    for case in cases:
        pairs = [(each.write.location, each.output) for each in case.targets if each.output and each.match]
        pairs += [(read.location, each) for read, inputs in case.read_inputs for each, _ in inputs]
        for location, dataset in (each for each in pairs if each[0]):
            found.setdefault(location, set()).add(dataset.location)
    return found


def _spellings(location: str) -> set[str]:
    return {normalise(location), table_path(location, None)}


def covers(waiver: Waiver, finding: Finding, declared: Iterable[str] = ()) -> bool:
    places = (each for location in (finding.location or "\0", *declared) for each in _spellings(location))
    return (
        waiver.type == finding.type
        and (not waiver.step or bool(finding.step and names_step(waiver.step, finding.step)))
        and (
            not waiver.location
            or any(wildcard_match(each, place) for place in places for each in _spellings(waiver.location))
        )
        and (not waiver.column or bool(finding.column and wildcard_match(waiver.column, finding.column)))
    )


def is_expired(waiver: Waiver) -> bool:
    return waiver.until is not None and waiver.until < datetime.date.today()


def waived(verdict: Verdict, waivers: Iterable[Waiver], used: set[Waiver], cases: Iterable[Case]) -> Verdict:
    violations, warnings, declared = [], list(verdict.warnings), _declared_as(cases)
    for finding in verdict.violations:
        aliases = declared.get(finding.location, ())
        matching = sorted((each for each in waivers if covers(each, finding, aliases)), key=is_expired)
        used.update(matching)
        if not matching:
            violations.append(finding)
        elif is_expired(waiver := matching[0]):
            violations.append(
                finding._replace(
                    message=f"{finding.message}; its waiver ({waiver.written_at}) expired on {waiver.until}"
                )
            )
        else:
            until = f" until {waiver.until}" if waiver.until else ""
            message = f"{finding.message}; waived{until} ({waiver.written_at}): {waiver.reason}"
            warnings.append(finding._replace(message=message, waiver=waiver.reason))
    claims = tuple(_waived_claim(each, waivers, used, cases) if each.is_counted else each for each in verdict.claims)
    return verdict._replace(violations=tuple(violations), warnings=tuple(warnings), claims=claims)


def _waived_claim(claim: Claim, waivers: Iterable[Waiver], used: set[Waiver], cases: Iterable[Case]) -> Claim:
    """A row check only counts a claim if a waiver covers the violation that it would be, before the run or in it."""
    codes = ("RUNTIME_DATA_QUALITY_VIOLATION", *_STATIC_CODES.get(claim.kind, ()))
    for case in cases:
        for target in case.targets:
            if not target.output or target.output.name != claim.dataset:
                continue
            about = Finding(
                "",
                "",
                step=case.plan.steps[target.write.step].label,
                column=claim.column,
                location=target.write.location,
            )
            for waiver in waivers:
                is_covered = waiver.type in codes and covers(
                    waiver, about._replace(type=waiver.type), [target.output.location]
                )
                if is_covered and not is_expired(waiver):
                    used.add(waiver)
                    return claim._replace(is_waived=True)
    return claim
