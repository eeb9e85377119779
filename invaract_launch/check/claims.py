"""A contract as the list of its claims. Every launch accounts for each of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from invaract_launch.contract.model import Contract, Dataset, walk
from invaract_launch.contract.rules import Rule
from invaract_launch.contract.types import ANY
from invaract_launch.plan import Claim

INPUT, OUTPUT = "input", "output"
PRESENT, TYPE, NOT_NULL, CONSTRAINT, RULE = "present", "type", "not null", "constraint", "rule"
ONLY_DATA_SHOWS = "data"  # a claim that nothing of ours can check, such as a SQL quality rule
OF_A_COLUMN = (PRESENT, TYPE, NOT_NULL)
# That a job does nothing else with its data, and that its code fits its rows, is part of every contract.
OF_THE_JOB = Claim(None, None, None, "outputs are all that the job writes, by code that fits its rows", "job")


def claims_of(contract: Contract) -> Iterator[Claim]:
    """All of them, each once, and as yet unchecked."""
    for dataset in contract.inputs:
        yield from of_dataset(INPUT, dataset)
    for dataset in contract.outputs:
        yield from of_dataset(OUTPUT, dataset)
    yield from _distinct(map(of_rule, contract.rules))
    yield OF_THE_JOB


def of_rule(rule: Rule) -> Claim:
    masks = f"(masks {', '.join(rule.masks)})" if rule.masks else ""
    scope = f"for {', '.join(rule.outputs)}" if rule.outputs else ""
    words = [rule.type, ", ".join(rule.columns or rule.tags), masks, scope]
    return Claim(None, None, None, " ".join(filter(None, words)), RULE)


def of_dataset(side: str, dataset: Dataset) -> list[Claim]:
    name = dataset.name
    claims = [Claim(side, name, None, f"{key} {value}", key) for key, value in _settings(dataset) if value]
    claims += [Claim(side, name, None, each.text, CONSTRAINT, each) for each in dataset.constraints]
    claims += [Claim(side, name, None, text, ONLY_DATA_SHOWS) for text in dataset.quality]
    for path, field in walk(dataset.fields):
        column = ".".join(path)
        if field.required:
            claims.append(Claim(side, name, column, PRESENT, PRESENT))
        if field.type.type != ANY:
            claims.append(Claim(side, name, column, f"type {field.type_text}", TYPE))
        if not field.nullable:
            claims.append(Claim(side, name, column, NOT_NULL, NOT_NULL))
        if field.constraints or field.other_claims:
            claims += [Claim(side, name, column, each.text, CONSTRAINT, each) for each in field.constraints]
            claims += [Claim(side, name, column, text, ONLY_DATA_SHOWS) for text in field.other_claims]
    return _distinct(claims)


def _settings(dataset: Dataset) -> Iterator[tuple[str, object]]:
    """What it says of the dataset as a whole, by the contract's keys."""
    yield "location", dataset.location
    yield "format", dataset.format
    yield "saveMode", dataset.save_mode
    yield "csv", ", ".join(f"{key}={value!r}" for key, value in dataset.csv)
    yield "catalog", "required" if dataset.catalog and dataset.catalog.required else None
    yield "partitioned", ", ".join(dataset.partition_keys)
    yield "partitionOverwriteMode", dataset.overwrite_mode
    yield "derivedFrom", ", ".join(dataset.derived_from or ())
    yield "type", "CONTROL" if dataset.role == "CONTROL" else None


def _distinct(claims: Iterable[Claim]) -> list[Claim]:
    return list({claim.key: claim for claim in claims}.values())
