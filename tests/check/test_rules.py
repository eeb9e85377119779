from invaract_launch.check.rules import JUDGES
from invaract_launch.contract.rules import RULE_TYPES, SENSITIVE_FLOW


def test_every_rule_type_is_judged():
    assert {*JUDGES, SENSITIVE_FLOW} == set(RULE_TYPES)
