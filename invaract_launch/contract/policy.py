"""Reads an organisation's policy: what every contract must look like."""

from __future__ import annotations

import re
from typing import Any, Literal

from invaract_launch.contract.fields import warn_of_misplaced
from invaract_launch.contract.locations import normalise
from invaract_launch.contract.native import ROLES, read_rules
from invaract_launch.contract.reader import Problem, Reader, Section
from invaract_launch.contract.rules import Rule
from invaract_launch.records import NamedTuple
from invaract_launch.shared.spelling import nearest

POLICY_KEYS = ("version", "policies", "exemptions", "inject", "controlTables", "customPolicyTypes", "typeGuarantees")


class Property(NamedTuple):
    """A key that a type of policy takes."""

    key: str
    kind: Literal["text", "list", "flag", "pattern"] = "text"
    required: bool = False


POLICY_TYPES: dict[str, tuple[Property, ...]] = {
    "require_catalog": (Property("technology"),),
    "require_field": (Property("name", required=True), Property("fieldType")),
    "field_naming_convention": (Property("pattern", "pattern", required=True),),
    "require_format": (Property("formats", "list", required=True),),
    "require_dataset_description": (),
    "require_dataset_type": (Property("types", "list"),),
    "forbid_control_sensitivity_tags": (Property("tags", "list"),),
    "require_control_registration": (Property("requireRegistration", "flag"),),
    "require_absolute_location": (Property("catalogs", "list"),),
    "require_extension": (Property("key", required=True), Property("value")),
    "require_extension_if": (
        Property("ifKey", required=True),
        Property("ifValue"),
        Property("thenKey", required=True),
        Property("thenValue"),
    ),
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
    *dict.fromkeys(each.key for properties in POLICY_TYPES.values() for each in properties),
)
_JAVA_CLASSES = {"Lower": "a-z", "Upper": "A-Z", "Alpha": "a-zA-Z", "Digit": "0-9", "Alnum": "a-zA-Z0-9"}


class PolicyRule(NamedTuple):
    """One entry of `policies`."""

    id: str
    type: str
    description: str | None
    scope: str
    only_warns: bool
    tag: str | None
    properties: dict[str, Any]


class ControlTable(NamedTuple):
    """A dataset that the organisation has registered for use with the type CONTROL."""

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
    """Raises ConfigurationError with every problem at once."""
    top = reader.top("the policy", POLICY_KEYS)
    top.required("version")
    warn_of_misplaced(top)
    _refuse_custom_types(top)
    rules: dict[str, PolicyRule] = {}
    for section in top.optional_sections("policies", "this policy", _RULE_KEYS):
        rule = _rule(section)
        if rule.id and rule.id in rules:
            section.error("id", f"two policies have the id '{rule.id}'")
        rules[rule.id] = rule
    tables = _control_tables(top)
    if tables and not any(rule.type == "require_control_registration" for rule in rules.values()):
        top.warn("controlTables", "'controlTables' has no effect without a require_control_registration policy")
    inject = top.section("inject", ("rules", "minVerificationOptions"))
    return Policy(
        rules=tuple(rules.values()),
        exemptions=_exemptions(top, rules),
        control_tables=tables,
        injected_rules=read_rules(inject) if inject else (),
        switches=_switches(inject) if inject else (),
        warnings=reader.finish(),
    )


def _refuse_custom_types(top: Section) -> None:
    if "customPolicyTypes" not in top:
        return
    for kind, node in top.mapping("customPolicyTypes").items():
        if kind not in POLICY_TYPES:
            top.reader.error(
                node.line,
                f"UNSUPPORTED_CONTRACT_FEATURE: the policy type '{kind}' is a JVM class, which cannot be run here",
            )


def _switches(inject: Section) -> tuple[str, ...]:
    """The settings that the policy turns on for every job, in snake case."""
    options = inject.section("minVerificationOptions", SWITCHES, strict=True)
    if options is None:
        return ()
    return tuple(re.sub("[A-Z]", r"_\g<0>", name).lower() for name in SWITCHES if options.flag(name))


def _rule(section: Section) -> PolicyRule:
    kind, when = section.required("type"), section.section("when", ["sensitivityTag"], strict=True)
    if kind and kind not in POLICY_TYPES:
        meant = nearest(kind, POLICY_TYPES)
        if meant:
            section.error("type", f"unknown policy type '{kind}'; did you mean '{meant}'?")
        else:
            section.warn("type", f"the policy type '{kind}' is not known, so that policy is not checked", ignored=True)
    if kind.startswith("require_extension") and ("scope" in section or when):
        section.warn("scope", f"{kind} is about the whole contract, so 'scope' and 'when' have no effect")
    return PolicyRule(
        id=section.required("id"),
        type=kind,
        description=section.text("description"),
        scope=section.choice("scope", ("all", "inputs", "outputs")) or "all",
        only_warns=section.choice("mode", ("enforce", "warn")) == "warn",
        tag=when.required("sensitivityTag").lower() if when else None,
        properties={each.key: _property_value(section, each) for each in POLICY_TYPES.get(kind, ())},
    )


def _property_value(section: Section, wanted: Property) -> Any:
    if wanted.kind == "list":
        return _lower_case_list(section, wanted.key, wanted.required)
    if wanted.kind == "flag":
        return section.flag(wanted.key)
    if wanted.kind == "pattern":
        return _pattern(section, wanted.key)
    if wanted.required:
        return section.required(wanted.key)
    return section.text(wanted.key)


def _lower_case_list(section: Section, key: str, required: bool) -> list[str] | None:
    values = section.texts(key, single=True)
    if values == () or (required and key not in section):
        section.error(key, f"this policy needs '{key}': a list that is not empty")
    if values is None:
        return None
    if key == "types" and any(value.upper() not in ROLES for value in values):
        section.error(key, f"'types' may hold only {', '.join(ROLES)}")
    return [value.lower() for value in values]


def _pattern(section: Section, key: str) -> re.Pattern[str] | None:
    try:
        return re.compile(_from_java_regex(section.required(key)), re.ASCII)
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        section.error(key, f"'{key}' is not a regular expression: {error}")
        return None


def _from_java_regex(pattern: str) -> str:
    """Respells Java's POSIX character classes and named groups for Python."""

    def spelt_out(found: re.Match[str]) -> str:
        characters = _JAVA_CLASSES[found[1]]
        before = pattern[: found.start()]
        is_in_brackets = before.count("[") > before.count("]")
        return characters if is_in_brackets else f"[{characters}]"

    translated = re.sub(rf"\\p\{{({'|'.join(_JAVA_CLASSES)})\}}", spelt_out, pattern)
    return re.sub(r"\(\?<(?=\w)", "(?P<", translated)


def _expired_on(section: Section) -> str | None:
    """The entry's `reviewBy`, if that day has passed."""
    day = section.date("reviewBy")
    if day is None or day >= day.today():
        return None
    section.warn("reviewBy", f"{section.what} expired on {day}")
    return str(day)


def _exemptions(top: Section, rules: dict[str, PolicyRule]) -> dict[tuple[str, str], str | None]:
    found: dict[tuple[str, str], str | None] = {}
    keys = ("contractId", "policyIds", "reason", "reviewBy")
    for section in top.optional_sections("exemptions", "this exemption", keys):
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
    for section in top.optional_sections("controlTables", "this control table", keys):
        location = normalise(section.required("location"))
        section.required("owner")
        if location in seen:
            section.error("location", f"two control tables are at '{location}'")
        seen.add(location)
        if not _expired_on(section):
            tables.append(ControlTable(location, section.texts("requiredFields", single=True) or ()))
    return tuple(tables)
