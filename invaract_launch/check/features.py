"""What the contract or the settings ask for that cannot be given."""

from __future__ import annotations

from invaract_launch.check.matching import UNCHECKED, VIOLATION, WARNING, Case, Flags
from invaract_launch.plan import Site

UNSUPPORTED = "UNSUPPORTED_CONTRACT_FEATURE"
_REMOTE_RUNNERS = ("Dataflow", "Flink", "Spark", "Samza")


def check_features(case: Case) -> Flags:
    for kind in case.contract.custom_rule_types:
        message = f"the rule type '{kind}' is a JVM class, which cannot be run here"
        yield case.flag(VIOLATION, UNSUPPORTED, None, message, "Remove 'customRuleTypes'.", rule=kind)
    for problem in case.contract.warnings:
        if problem.ignored:
            for level in (WARNING, UNCHECKED):
                site = Site(problem.file, problem.line)
                yield case.flag(level, "INVALID_CONTRACT", None, problem.message, site=site)


def check_quarantine(case: Case) -> Flags:
    folder, runner = case.strictness.quarantine, case.plan.runner
    is_remote = any(name in runner for name in _REMOTE_RUNNERS)
    if folder and is_remote and "://" not in folder and case.rows == "enforce":
        message = f"the quarantine is a local folder, so the bad rows would stay on the workers of {runner}"
        yield case.flag(VIOLATION, UNSUPPORTED, None, message, "Give --quarantine a folder in a store, such as gs://.")
