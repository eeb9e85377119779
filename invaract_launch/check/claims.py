"""What the contract or the settings ask for that a check before the run cannot give."""

from __future__ import annotations

from invaract_launch.check.matching import UNCHECKED, VIOLATION, WARNING, Case, Flags
from invaract_launch.contract.model import walk
from invaract_launch.plan import Site

_UNSUPPORTED = "UNSUPPORTED_CONTRACT_FEATURE"


def check_features(case: Case) -> Flags:
    for kind in case.contract.custom_rule_types:
        message = f"the rule type '{kind}' is a JVM class, which cannot be run here"
        yield case.flag(VIOLATION, _UNSUPPORTED, None, message, "Remove 'customRuleTypes'.", rule=kind)
    if case.strictness.static_data_quality:
        message = "static data quality proofs are not supported"
        yield case.flag(VIOLATION, _UNSUPPORTED, None, message, "Turn static_data_quality off for this job.")
    for output in case.contract.outputs if case.strictness.runtime_data_quality else ():
        if any(field.constraints for _, field in walk(output.fields)):
            message = f"run-time data quality is not supported, and '{output.name}' has constraints"
            yield case.flag_dataset(
                VIOLATION, _UNSUPPORTED, output, message, "Turn runtime_data_quality off for this job."
            )
    for problem in (each for each in case.contract.warnings if each.ignored):
        for level in (WARNING, UNCHECKED):
            yield case.flag(level, "INVALID_CONTRACT", None, problem.message, site=Site(problem.file, problem.line))


def list_data_claims(case: Case) -> Flags:
    for dataset in (*case.contract.inputs, *case.contract.outputs):
        fields = walk(each for each in dataset.fields if each.constraints or each.other_claims or each.properties)
        of_fields = [
            f"{kind} on '{'.'.join(path)}'" for path, each in fields for kind in each.constraints + each.other_claims
        ]
        for claim in (*of_fields, *dataset.quality):
            message = f"'{dataset.name}' has the rule {claim}, which only the data can show"
            yield case.flag_dataset(UNCHECKED, "DATA_QUALITY_VIOLATION", dataset, message)
