"""A contract against an organisation's policy. Each type is a function that says what is wrong, if anything."""

from __future__ import annotations

import contextlib
import json
import re
import signal
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from invaract_launch.contract.fields import type_claims
from invaract_launch.contract.locations import normalise
from invaract_launch.contract.model import Contract, Dataset, Field, walk
from invaract_launch.contract.policy import POLICY_TYPES, Policy, PolicyRule
from invaract_launch.contract.types import parse_type, satisfies
from invaract_launch.errors import ConfigurationError
from invaract_launch.plan import Finding, Verdict

CODE = "ORG_POLICY_VIOLATION"
PATTERN_SECONDS = 5  # of processor time, for one dataset's names
Properties = dict[str, Any]


def _catalog(dataset: Dataset, given: Properties, _: Policy) -> str | None:
    wanted, catalog = given["technology"], dataset.catalog
    if catalog and catalog.required and (not wanted or catalog.technology == wanted.lower()):
        return None
    if wanted:
        return f"declare 'catalog: {{required: true, technology: {wanted}}}'"
    return "declare 'catalog: {required: true}'"


def _field(dataset: Dataset, given: Properties, _: Policy) -> str | None:
    name, kind = given["name"], given["fieldType"]
    if any(field.name == name and (not kind or _has_type(field, kind)) for field in dataset.fields):
        return None
    if kind:
        return f"have a field '{name}' of type {kind}"
    return f"have a field '{name}'"


def _has_type(field: Field, kind: str) -> bool:
    if field.type_text.lower() == kind.lower():
        return True
    try:  # a length, as in varchar(40), is not kept in a type
        return not type_claims(kind) and bool(satisfies(field.type, parse_type(kind)))
    except ValueError:
        return False


@contextlib.contextmanager
def _bounded(pattern: str) -> Iterator[None]:
    """`([a-z]+_?)+` takes years to refuse a long name, and only a signal can stop `re`."""

    def give_up(*_: object) -> None:
        raise ConfigurationError(f"the policy's pattern {pattern} takes too long; remove the repeat inside a repeat")

    with contextlib.ExitStack() as undo:
        with contextlib.suppress(ValueError):  # `check_pipeline` may be called from any thread
            undo.callback(signal.signal, signal.SIGVTALRM, signal.signal(signal.SIGVTALRM, give_up))
            undo.callback(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
            signal.setitimer(signal.ITIMER_VIRTUAL, PATTERN_SECONDS)
        yield


def _naming(dataset: Dataset, given: Properties, _: Policy) -> str | None:
    with _bounded(given["pattern"].pattern):
        wrong = [".".join(path) for path, field in walk(dataset.fields) if not given["pattern"].fullmatch(field.name)]
    return f"name its fields to match {given['pattern'].pattern}, unlike {', '.join(wrong[:20])}" if wrong else None


def _format(dataset: Dataset, given: Properties, _: Policy) -> str | None:
    return None if dataset.format in given["formats"] else f"declare the format {' or '.join(given['formats'])}"


def _description(dataset: Dataset, given: Properties, _: Policy) -> str | None:
    return None if dataset.description else "have a 'description'"


def _role(dataset: Dataset, given: Properties, _: Policy) -> str | None:
    allowed = given["types"]
    if dataset.role and (not allowed or dataset.role.lower() in allowed):
        return None
    if allowed:
        return f"declare a 'type': {' or '.join(allowed).upper()}"
    return "declare a 'type'"


def _control_tags(dataset: Dataset, given: Properties, _: Policy) -> str | None:
    if dataset.role != "CONTROL":
        return None
    forbidden = given["tags"] or ("pii", "financial")
    wrong = [".".join(path) for path, field in walk(dataset.fields) if any(tag in forbidden for tag in field.tags)]
    if not wrong:
        return None
    return f"hold no {' or '.join(forbidden)} fields, being CONTROL, unlike {', '.join(wrong[:20])}"


def _registration(dataset: Dataset, given: Properties, policy: Policy) -> str | None:
    table = next((each for each in policy.control_tables if each.location == normalise(dataset.location)), None)
    if dataset.role != "CONTROL" or (table is None and given["requireRegistration"] is False):
        return None
    if table is None:
        return "have a current entry in the policy's 'controlTables'"
    missing = [name for name in table.required_fields if all(field.name != name for field in dataset.fields)]
    return f"have the fields {', '.join(missing)}" if missing else None


def _absolute(dataset: Dataset, given: Properties, _: Policy) -> str | None:
    location = dataset.location.lower()
    if re.match(r"[a-z][a-z\d+.-]*://|/|file:/|[a-z]:[/\\]", location):
        return None
    if any(location.startswith(f"{catalog}/") for catalog in given["catalogs"] or ()):
        return None
    return "have an absolute location"


_DATASET_RULES: dict[str, Callable[[Dataset, Properties, Policy], str | None]] = {
    "require_catalog": _catalog,
    "require_field": _field,
    "field_naming_convention": _naming,
    "require_format": _format,
    "require_dataset_description": _description,
    "require_dataset_type": _role,
    "forbid_control_sensitivity_tags": _control_tags,
    "require_control_registration": _registration,
    "require_absolute_location": _absolute,
}


def _lacks_extension(contract: Contract, key: str, wanted: str | None) -> str | None:
    value = contract.extensions.get(key)
    if value is not None and (wanted is None or _is_spelt(value, wanted)):
        return None
    if wanted:
        return f"have the extension '{key}' set to '{wanted}'"
    return f"have the extension '{key}'"


def _is_spelt(value: Any, wanted: str) -> bool:
    """A policy gives the value as text, whatever type it has in the contract."""
    if isinstance(value, str):
        return value == wanted
    if isinstance(value, bool):
        return json.dumps(value) == wanted.lower()
    return json.dumps(value) == wanted


def _duties(contract: Contract, rule: PolicyRule, policy: Policy) -> Iterator[tuple[Dataset | None, str | None]]:
    """Each dataset that the rule is about, or None for the whole contract, with what it has yet to do, if anything."""
    given = rule.properties
    if rule.type == "require_extension":
        yield None, _lacks_extension(contract, given["key"], given["value"])
    elif rule.type == "require_extension_if":
        if not _lacks_extension(contract, given["ifKey"], given["ifValue"]):
            yield None, _lacks_extension(contract, given["thenKey"], given["thenValue"])
    elif rule.type in POLICY_TYPES:
        scopes = {"inputs": contract.inputs, "outputs": contract.outputs}
        for dataset in scopes.get(rule.scope, (*contract.inputs, *contract.outputs)):
            if not rule.tag or any(rule.tag in field.tags for _, field in walk(dataset.fields)):
                yield dataset, _DATASET_RULES[rule.type](dataset, given, policy)


def _exemption(contract: Contract, rule: PolicyRule, policy: Policy) -> tuple[bool, str]:
    """Whether the contract is exempt from the rule, and what to add to the finding about that."""
    key = (contract.id, rule.id)
    if key not in policy.exemptions:
        return False, ""
    if expired := policy.exemptions[key]:
        return False, f"; its exemption expired on {expired}"
    return True, "; it is exempt"


def _breach(contract: Contract, rule: PolicyRule, dataset: Dataset | None, duty: str) -> Finding:
    title = f"{rule.id} ({rule.description})" if rule.description else rule.id
    if dataset:
        subject, line, location = f"'{dataset.name}'", dataset.line, dataset.location
    else:
        subject, line, location = "the contract", 1, None
    message = f"the policy {title} says that {subject} must {duty}"
    remedy = f"Change the contract, or have {contract.id} exempted from {rule.id} in the policy."
    return Finding(CODE, message, remedy, file=contract.file, line=line, location=location, rule=rule.id)


def judge_policies(contract: Contract, layers: Iterable[Policy]) -> Verdict:
    """The contract against every layer of policy. A part of a policy that was ignored is listed as unchecked."""
    violations: list[Finding] = []
    warnings: list[Finding] = []
    unchecked: list[Finding] = []
    for policy in layers:
        for problem in policy.warnings:
            if problem.ignored:
                unchecked.append(Finding(CODE, problem.message, file=problem.file, line=problem.line))
        for rule in policy.rules:
            is_exempt, note = _exemption(contract, rule, policy)
            findings = warnings if rule.only_warns or is_exempt else violations
            for dataset, duty in _duties(contract, rule, policy):
                if duty is not None:
                    findings.append(_breach(contract, rule, dataset, duty + note))
    return Verdict(tuple(violations), (*warnings, *unchecked), tuple(unchecked))
