"""All the checks, and the verdict that their findings add up to."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from invaract_launch.check import inputs, outputs, rules, sensitive, steps
from invaract_launch.check.case import UNCHECKED, VIOLATION, WARNING, Case, Flag, Flags
from invaract_launch.contract.model import walk
from invaract_launch.plan import Finding, Site, Verdict


def check_features(case: Case) -> Flags:
    """What the contract or the settings ask for that a check before the run cannot give."""
    contract, strictness, code = case.contract, case.strictness, "UNSUPPORTED_CONTRACT_FEATURE"
    for kind in contract.custom_rule_types:
        yield case.flag(
            VIOLATION,
            code,
            None,
            f"the rule type '{kind}' is a JVM class, which cannot be run here",
            "Remove 'customRuleTypes'.",
            rule=kind,
        )
    if strictness.static_data_quality:
        yield case.flag(
            VIOLATION,
            code,
            None,
            "static data quality proofs are not supported",
            "Turn static_data_quality off for this job.",
        )
    for dataset in (*contract.inputs, *contract.outputs):
        constraints = [
            f"{kind} on '{'.'.join(path)}'" for path, field in walk(dataset.fields) for kind in field.constraints
        ]
        if constraints and strictness.runtime_data_quality and dataset in contract.outputs:
            message = f"run-time data quality is not supported, and '{dataset.name}' has constraints"
            yield case.flag_dataset(VIOLATION, code, dataset, message, "Turn runtime_data_quality off for this job.")
        for claim in (*constraints, *dataset.quality):
            yield case.flag_dataset(
                UNCHECKED,
                "DATA_QUALITY_VIOLATION",
                dataset,
                f"'{dataset.name}' has the rule {claim}, which only the data can show",
            )
    for problem in contract.warnings:
        for level in (WARNING, UNCHECKED) if problem.ignored else ():
            yield case.flag(level, "INVALID_CONTRACT", None, problem.message, site=Site(problem.file, problem.line))


PIPELINE_CHECKS: tuple[Callable[[Case], Flags], ...] = (
    check_features,
    steps.check_functions,
    outputs.check_writes,
    steps.check_effects,
    inputs.check_reads,
    inputs.check_undeclared,
    rules.check_rules,
    sensitive.check_sensitive_flows,
    sensitive.check_roles,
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
