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
    fits = catalog and catalog.required and (not wanted or catalog.technology == wanted.lower())
    return None if fits else "declare 'catalog: {required: true" + (f", technology: {wanted}}}'" if wanted else "}'")


def _field(dataset: Dataset, given: Properties, _: Policy) -> str | None:
    name, kind = given["name"], given["fieldType"]
    fits = any(field.name == name and (not kind or _has_type(field, kind)) for field in dataset.fields)
    return None if fits else f"have a field '{name}'" + (f" of type {kind}" if kind else "")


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
    fits = dataset.role and (not given["types"] or dataset.role.lower() in given["types"])
    return None if fits else "declare a 'type'" + (f": {' or '.join(given['types']).upper()}" if given["types"] else "")


def _control_tags(dataset: Dataset, given: Properties, _: Policy) -> str | None:
    forbidden = given["tags"] or ("pii", "financial")
    wrong = [".".join(path) for path, field in walk(dataset.fields) if any(tag in forbidden for tag in field.tags)]
    return (
        f"hold no {' or '.join(forbidden)} fields, being CONTROL, unlike {', '.join(wrong[:20])}"
        if wrong and dataset.role == "CONTROL"
        else None
    )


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
    fits = re.match(r"[a-z][a-z\d+.-]*://|/|file:/|[a-z]:[/\\]", location) or location.startswith(
        tuple(f"{each}/" for each in given["catalogs"] or ())
    )
    return None if fits else "have an absolute location"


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
    spellings = (wanted, wanted.lower()) if wanted and isinstance(value, bool) else (wanted,)
    fits = value is not None and (
        wanted is None or (value if isinstance(value, str) else json.dumps(value)) in spellings
    )
    return None if fits else f"have the extension '{key}'" + (f" set to '{wanted}'" if wanted else "")


def _breaches(contract: Contract, rule: PolicyRule, policy: Policy) -> Iterable[tuple[Dataset | None, str | None]]:
    given = rule.properties
    if rule.type == "require_extension":
        return [(None, _lacks_extension(contract, given["key"], given["value"]))]
    if rule.type == "require_extension_if":
        applies = not _lacks_extension(contract, given["ifKey"], given["ifValue"])
        return [(None, _lacks_extension(contract, given["thenKey"], given["thenValue"]))] if applies else []
    scopes = {"inputs": contract.inputs, "outputs": contract.outputs}
    datasets = scopes.get(rule.scope, (*contract.inputs, *contract.outputs))
    concerned = (
        each for each in datasets if not rule.tag or any(rule.tag in field.tags for _, field in walk(each.fields))
    )
    return [(each, _DATASET_RULES[rule.type](each, given, policy)) for each in concerned if rule.type in POLICY_TYPES]


def judge_policies(contract: Contract, layers: Iterable[Policy]) -> Verdict:
    violations: list[Finding] = []
    warnings: list[Finding] = []
    unchecked: list[Finding] = []
    for policy in layers:
        unchecked += [
            Finding(CODE, each.message, file=each.file, line=each.line) for each in policy.warnings if each.ignored
        ]
        breaches = [(rule, *breach) for rule in policy.rules for breach in _breaches(contract, rule, policy)]
        for rule, dataset, duty in breaches:
            if duty is None:
                continue
            subject, key = f"'{dataset.name}'" if dataset else "the contract", (contract.id, rule.id)
            expired = policy.exemptions.get(key)
            is_exempt = key in policy.exemptions and not expired
            note = "; it is exempt" if is_exempt else f"; its exemption expired on {expired}" if expired else ""
            message = (
                f"the policy {rule.id}{f' ({rule.description})' if rule.description else ''} "
                f"says that {subject} must {duty}{note}"
            )
            remedy = f"Change the contract, or have {contract.id} exempted from {rule.id} in the policy."
            finding = Finding(
                CODE,
                message,
                remedy,
                None,
                contract.file,
                dataset.line if dataset else 1,
                location=dataset and dataset.location,
                rule=rule.id,
            )
            (warnings if rule.only_warns or is_exempt else violations).append(finding)
    return Verdict(tuple(violations), (*warnings, *unchecked), tuple(unchecked))
