"""All the checks, and the verdict that their findings add up to."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from invaract_launch.check import claims, inputs, outputs, roles, rules, sensitive, steps
from invaract_launch.check.matching import UNCHECKED, VIOLATION, WARNING, Case, Flag, Flags
from invaract_launch.plan import Finding, Verdict

PIPELINE_CHECKS: tuple[Callable[[Case], Flags], ...] = (
    claims.check_features,
    claims.list_data_claims,
    steps.check_analysis,
    steps.check_functions,
    outputs.check_writes,
    steps.check_effects,
    inputs.check_reads,
    inputs.check_undeclared,
    rules.check_rules,
    sensitive.check_sensitive_flows,
    roles.check_roles,
)
# Under --multi-pipeline these wait until the job has shown all its pipelines.
JOB_CHECKS: tuple[Callable[[Iterable[Case]], Flags], ...] = (outputs.check_all_written, inputs.check_all_read)


def judge_pipeline(case: Case) -> Verdict:
    flags = [flag for check in PIPELINE_CHECKS for flag in check(case)]
    flags += [flag for check in JOB_CHECKS if not case.strictness.multi_pipeline for flag in check([case])]
    return _verdict(flags)


def judge_job(cases: list[Case]) -> Verdict:
    return _verdict([flag for check in JOB_CHECKS for flag in check(cases)])


def _verdict(flags: list[Flag]) -> Verdict:
    violations, warnings, unchecked = (
        tuple(dict.fromkeys(each for level, each in flags if level == wanted))
        for wanted in (VIOLATION, WARNING, UNCHECKED)
    )
    return Verdict(violations, warnings, unchecked)


def strictly(verdict: Verdict) -> Verdict:
    """With every unchecked claim as a violation too."""
    return verdict._replace(violations=(*verdict.violations, *map(_as_refusal, verdict.unchecked)))


def _as_refusal(finding: Finding) -> Finding:
    remedy = finding.remediation or "Make it checkable, take the claim out of the contract, or drop --reject-unchecked."
    return finding._replace(type="UNCHECKED_CLAIM", remediation=remedy)


def combined(verdicts: Iterable[Verdict]) -> Verdict:
    return Verdict(
        *(tuple(dict.fromkeys(each for part in parts for each in part)) for parts in zip(Verdict(), *verdicts))
    )
