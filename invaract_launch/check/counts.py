"""Settles the guarded claims with the counts that come back from the rows."""

from __future__ import annotations

from collections.abc import Mapping

from invaract_launch.check.matching import VIOLATION, Case
from invaract_launch.check.row_plans import constraint_of, counted_by_output, counter_name
from invaract_launch.plan import Claim, Column, Finding, Site, State, Verdict

CODE = "RUNTIME_DATA_QUALITY_VIOLATION"


def with_counts(case: Case, verdict: Verdict, counts: Mapping[str, int], is_enforced: bool) -> Verdict:
    """`counts` has each output's `rows`, and its other counters unless they are zero."""
    settled: dict[object, Claim] = {}
    violations, warnings = list(verdict.violations), list(verdict.warnings)
    for output, claims in counted_by_output(verdict.claims).items():
        if f"{output}: rows" not in counts:
            continue
        seen, quarantined = counts[f"{output}: rows"], counts.get(f"{output}: quarantined", 0)
        is_excused = quarantined > 0 and not counts.get(f"{output}: too many quarantined")
        for place, claim in enumerate(claims):
            constraint, failed = constraint_of(claim), counts.get(counter_name(place, claim), 0)
            rows = seen - quarantined if constraint.type in ("rowCount", "unique") else seen
            holds = constraint.is_kept(seen, failed, quarantined, is_excused)
            claim = claim._replace(state=State.CHECKED if holds else State.VIOLATED, rows=rows, failed=failed)
            settled[claim.key] = claim
            if not holds:
                found = finding_of(case, claim, quarantined if constraint.stops_rows else 0)
                (violations if is_enforced and not constraint.is_warning else warnings).append(found)
            elif failed and constraint.stops_rows:
                message = f"{failed:,} of {rows:,} rows of '{output}' broke {_named(claim)}, and were quarantined"
                warnings.append(finding_of(case, claim, 0)._replace(message=message))
    claims = [settled.get(claim.key, claim) for claim in verdict.claims]
    answered = {finding for claim in settled.values() for finding in claim.findings}
    answered.difference_update(
        finding for claim in claims if claim.state == State.UNCHECKED for finding in claim.findings
    )
    unchecked = tuple(each for each in verdict.unchecked if each not in answered or "_INPUT" in each.type)
    return Verdict(tuple(violations), tuple(warnings), unchecked, tuple(claims))


def _named(claim: Claim) -> str:
    return f"{claim.claim} on '{claim.column}'" if claim.column else claim.claim


def finding_of(case: Case, claim: Claim, quarantined: int) -> Finding:
    target = next(each for each in case.targets if each.output and each.output.name == claim.dataset)
    rows, failed, kind = claim.rows or 0, claim.failed or 0, constraint_of(claim).type
    message = f"{failed:,} of {rows:,} rows of '{claim.dataset}' break {_named(claim)}"
    remedy = "Correct the data, or drop or mend such rows in the job."
    if kind == "rowCount":
        message = f"'{claim.dataset}' has {rows:,} rows, which breaks {claim.claim}"
        remedy, failed = "Check that the inputs are whole, and that the job's filters let rows through.", rows
    elif kind == "unique":
        remedy = "Remove the repeats in the data or in the job, as with a grouping by that key."
    elif quarantined:
        message += f"; the {quarantined:,} rows in quarantine are more than --max-quarantined allows"
    elif claim.constraint:
        remedy += " To let some through, give the constraint 'tolerate'; to set them aside, pass --quarantine."
    else:
        remedy += " To set them aside, pass --quarantine."
    details = {"column": claim.column, "location": target.write.location, "expected": claim.claim}
    site = _site_of(target.written, claim.column)
    flag = case.flag(VIOLATION, CODE, target.write.step, message, remedy, site, actual=f"{failed} row(s)", **details)
    return flag.finding


def _site_of(record: Column, column: str | None) -> Site | None:
    """The line that sets the column, if the analysis found one."""
    site = None
    for name in column.split(".") if column else []:
        members = record.members[0].members if record.type == "array" and record.members else record.members
        record = next((each for each in members or () if each.name == name), Column(name))
        site = record.site or site
    return site
