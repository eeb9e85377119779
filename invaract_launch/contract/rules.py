"""The rules that a contract can state, and what each type takes. `check.rules` judges a job by them."""

from __future__ import annotations

from invaract_launch.records import NamedTuple

SENSITIVE_FLOW = "forbid_sensitive_flow"


class Rule(NamedTuple):
    type: str
    columns: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()  # it applies to only these, if it names any

    def applies_to(self, output: str | None) -> bool:
        return not self.outputs or output in self.outputs


class RuleType(NamedTuple):
    code: str  # of the finding when it is broken
    keys: tuple[str, ...] = ()  # the lists that it takes; it cannot do without the first


RULE_TYPES = {
    SENSITIVE_FLOW: RuleType("RULE_SENSITIVE_FLOW_VIOLATION", ("tags", "masks")),
    "required_filter_columns": RuleType("RULE_REQUIRED_FILTER_COLUMNS_VIOLATION", ("columns",)),
    "required_group_by": RuleType("RULE_REQUIRED_GROUP_BY_VIOLATION", ("columns",)),
    "required_join_columns": RuleType("RULE_REQUIRED_JOIN_COLUMNS_VIOLATION", ("columns",)),
    "forbid_cross_join": RuleType("RULE_CROSS_JOIN_VIOLATION"),
    "merge_condition": RuleType("RULE_MERGE_CONDITION_VIOLATION", ("columns",)),
    "forbid_unconditional_delete": RuleType("RULE_UNCONDITIONAL_DELETE"),
    "allowed_update_columns": RuleType("RULE_DISALLOWED_UPDATE_COLUMN", ("columns",)),
}
