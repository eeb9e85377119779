"""Reads an organisation's policy: what every contract must look like."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from invaract_launch.contract.fields import warn_of_misplaced
from invaract_launch.contract.locations import normalise
from invaract_launch.contract.native import ROLES, read_rules
from invaract_launch.contract.reader import Problem, Reader, Section
from invaract_launch.contract.rules import Rule
from invaract_launch.shared.spelling import nearest

POLICY_KEYS = ("version", "policies", "exemptions", "inject", "controlTables", "customPolicyTypes", "typeGuarantees")
# Each type's properties: "!" marks a mandatory one, "[" a list and "?" a switch.
POLICY_TYPES = {
    "require_catalog": "technology",
    "require_field": "name! fieldType",
    "field_naming_convention": "pattern!",
    "require_format": "formats[!",
    "require_dataset_description": "",
    "require_dataset_type": "types[",
    "forbid_control_sensitivity_tags": "tags[",
    "require_control_registration": "requireRegistration?",
    "require_absolute_location": "catalogs[",
    "require_extension": "key! value",
    "require_extension_if": "ifKey! ifValue thenKey! thenValue",
}
SWITCHES = (
    "rejectUndeclaredInputs",
    "rejectUndeclaredFields",
    "computeFingerprint",
    "staticDataQuality",
    "roleConsistency",
    "runtimeDataQuality",
)
_RULE_KEYS = (
    "id",
    "type",
    "description",
    "scope",
    "mode",
    "when",
    *dict.fromkeys(re.findall(r"\w+", " ".join(POLICY_TYPES.values()))),
)
_JAVA_CLASSES = {"Lower": "a-z", "Upper": "A-Z", "Alpha": "a-zA-Z", "Digit": "0-9", "Alnum": "a-zA-Z0-9"}


class PolicyRule(NamedTuple):
    id: str
    type: str
    description: str | None
    scope: str
    only_warns: bool
    tag: str | None
    properties: dict[str, Any]


class ControlTable(NamedTuple):
    location: str
    required_fields: tuple[str, ...]


class Policy(NamedTuple):
    """Registrations that have expired are left out."""

    rules: tuple[PolicyRule, ...]
    exemptions: dict[tuple[str, str], str | None]  # by contract and rule: None, or the day that it expired
    control_tables: tuple[ControlTable, ...]
    injected_rules: tuple[Rule, ...]
    switches: tuple[str, ...]  # as settings are named
    warnings: tuple[Problem, ...]


def read_policy(reader: Reader) -> Policy:
    top = reader.top("the policy", POLICY_KEYS)
    top.required("version")
    warn_of_misplaced(top)
    for kind, node in top.mapping("customPolicyTypes").items() if "customPolicyTypes" in top else ():
        if kind not in POLICY_TYPES:
            reader.error(
                node.line,
                f"UNSUPPORTED_CONTRACT_FEATURE: the policy type '{kind}' is a JVM class, which cannot be run here",
            )
    rules: dict[str, PolicyRule] = {}
    for section in top.sections("policies", "this policy", _RULE_KEYS) if "policies" in top else ():
        rule = _rule(section)
        if rule.id and rule.id in rules:
            section.error("id", f"two policies have the id '{rule.id}'")
        rules[rule.id] = rule
    inject = top.section("inject", ("rules", "minVerificationOptions"))
    options = inject and inject.section("minVerificationOptions", SWITCHES, strict=True)
    switches = tuple(re.sub("[A-Z]", r"_\g<0>", name).lower() for name in SWITCHES if options and options.flag(name))
    tables = _control_tables(top)
    if tables and not any(rule.type == "require_control_registration" for rule in rules.values()):
        top.warn("controlTables", "'controlTables' has no effect without a require_control_registration policy")
    return Policy(
        tuple(rules.values()),
        _exemptions(top, rules),
        tables,
        read_rules(inject) if inject else (),
        switches,
        reader.finish(),
    )


def _rule(section: Section) -> PolicyRule:
    kind, when = section.required("type"), section.section("when", ["sensitivityTag"], strict=True)
    if kind and kind not in POLICY_TYPES:
        meant = nearest(kind, POLICY_TYPES)
        if meant:
            section.error("type", f"unknown policy type '{kind}'; did you mean '{meant}'?")
        else:
            section.warn("type", f"the policy type '{kind}' is not known, so that policy is not checked", True)
    if kind.startswith("require_extension") and ("scope" in section or when):
        section.warn("scope", f"{kind} is about the whole contract, so 'scope' and 'when' have no effect")
    properties = {marked.rstrip("![?"): _property(section, marked) for marked in POLICY_TYPES.get(kind, "").split()}
    scope, mode = section.choice("scope", ("all", "inputs", "outputs")), section.choice("mode", ("enforce", "warn"))
    tag = when.required("sensitivityTag").lower() if when else None
    return PolicyRule(
        section.required("id"), kind, section.text("description"), scope or "all", mode == "warn", tag, properties
    )


def _property(section: Section, marked: str) -> Any:
    key = marked.rstrip("![?")
    if "[" in marked:
        values = section.texts(key, single=True)
        if values == () or (key not in section and "!" in marked):
            section.error(key, f"this policy needs '{key}': a list that is not empty")
        if key == "types" and not {each.upper() for each in values or ()} <= set(ROLES):
            section.error(key, f"'types' may hold only {', '.join(ROLES)}")
        return values and [each.lower() for each in values]
    value = section.flag(key) if "?" in marked else section.required(key) if "!" in marked else section.text(key)
    if key != "pattern":
        return value

    def spelt_out(found: re.Match[str]) -> str:
        before = found.string[: found.start()]
        return _JAVA_CLASSES[found[1]] if before.count("[") > before.count("]") else f"[{_JAVA_CLASSES[found[1]]}]"

    try:
        translated = re.sub(rf"\\p\{{({'|'.join(_JAVA_CLASSES)})\}}", spelt_out, str(value))
        return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", translated), re.ASCII)
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        section.error(key, f"'pattern' is not a regular expression: {error}")
        return None


def _expired_on(section: Section) -> str | None:
    day = section.date("reviewBy")
    if day is None or day >= day.today():
        return None
    section.warn("reviewBy", f"{section.what} expired on {day}")
    return str(day)


def _exemptions(top: Section, rules: dict[str, PolicyRule]) -> dict[tuple[str, str], str | None]:
    found: dict[tuple[str, str], str | None] = {}
    keys = ("contractId", "policyIds", "reason", "reviewBy")
    for section in top.sections("exemptions", "this exemption", keys) if "exemptions" in top else ():
        contract, ids = section.required("contractId"), section.texts("policyIds", single=True)
        expired = _expired_on(section)
        section.required("reason")
        if not ids:
            section.error("policyIds", "this exemption needs 'policyIds': a list that is not empty")
        for name in ids or ():
            if name not in rules:
                section.error("policyIds", f"this exemption names no policy of this file: '{name}'")
            is_in_force = (contract, name) in found and found[contract, name] is None
            if not is_in_force:  # an expired entry does not cancel a current one
                found[contract, name] = expired
    return found


def _control_tables(top: Section) -> tuple[ControlTable, ...]:
    tables, seen = [], set()
    keys = ("location", "owner", "purpose", "requiredFields", "reviewBy")
    for section in top.sections("controlTables", "this control table", keys) if "controlTables" in top else ():
        location = normalise(section.required("location"))
        section.required("owner")
        if location in seen:
            section.error("location", f"two control tables are at '{location}'")
        seen.add(location)
        if not _expired_on(section):
            tables.append(ControlTable(location, section.texts("requiredFields", single=True) or ()))
    return tuple(tables)
