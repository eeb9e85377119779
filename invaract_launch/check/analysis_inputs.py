"""What the analysis in the job needs to know from the contract."""

from __future__ import annotations

from collections.abc import Iterator

from invaract_launch.check.matching import Case
from invaract_launch.contract.locations import normalise
from invaract_launch.contract.model import Dataset, tagged
from invaract_launch.plan import Briefing, Column, Gap, Hint, Origin, Read


def brief(case: Case, drafting: bool = False) -> Briefing:
    by_step: dict[int, list[tuple[Read, list[Dataset]]]] = {}
    for read, inputs in case.read_inputs:
        by_step.setdefault(read.step, []).append((read, [each for each, _ in inputs]))
    needed = drafting or _columns_needed(case)
    matter = (
        needed
        or any(each.fields for each in case.contract.outputs)
        or any(each.needs_records for each in case.plan.writes)
    )
    hints = [_hint(case, step, reads, needed, matter) for step, reads in by_step.items()]
    fed = {
        each
        for at, step in enumerate(case.plan.steps)
        for each in step.inputs
        if case.step_inputs.get(each) is not case.step_inputs.get(at)
    }
    hints += [
        Hint(at, (normalise(dataset.location),), _record(case, [dataset]), delimiter=_delimiter([dataset]))
        for at, dataset in case.step_inputs.items()
        if at in fed and at not in by_step
    ]
    filtered = (name for rule in case.contract.rules if rule.type == "required_filter_columns" for name in rule.columns)
    filter_columns = (name.rpartition(".")[2] for name in filtered)  # the analysis knows a member by its own name
    watched = tuple(origin for origin, _ in tagged_columns(case))
    return Briefing(tuple(hints), tuple(case.sink_steps), case.masks, watched, tuple(filter_columns))


def _columns_needed(case: Case) -> bool:
    """Whether an output's columns can be known only by following the inputs' through the job."""
    if any(each.fields for each in case.step_outputs.values()):
        return True
    untyped = [each for each in case.targets if not each.write.columns]
    # Which of several outputs at one location a write is may depend on what the analysis finds.
    outputs = (output for each in untyped for output in (each.output, *(one for one, _ in case.outputs_at(each.write))))
    return any(each and each.fields for each in outputs)


def _hint(case: Case, step: int, reads: list[tuple[Read, list[Dataset]]], needed: bool, matter: bool) -> Hint:
    keys = tuple(dict.fromkeys(case.key_of(read) for read, _ in reads))
    query = case.queries.get(step)
    if query and len(query.tables) == len(keys):
        return Hint(step, keys, query.record, proved=True, filtered=query.filtered)
    datasets = [each for _, inputs in reads for each in inputs[:1]]
    # A store may need credentials and time, so it is asked only for a claim that cannot be checked without it.
    is_local = all("://" not in key for key in keys)
    sample = needed or any(each.fields for each in datasets) or (is_local and matter)
    return Hint(
        step,
        keys,
        _record(case, datasets) if len(datasets) == len(reads) else None,
        delimiter=_delimiter(datasets),
        filtered=tuple(origin for read, _ in reads for origin in _tested(read, case.key_of(read))),
        sample=sample,
    )


def _tested(read: Read, key: str) -> Iterator[Origin]:
    """MongoDB's restriction is no SQL, but the names of the fields that its filter tests."""
    names = read.restriction.splitlines() if read.restriction and read.format == "mongodb" else ()
    return (Origin(key, tuple(name.split("."))) for name in names)


def _record(case: Case, datasets: list[Dataset]) -> Column | None:
    first = datasets[0]
    if not first.fields or any(each.fields != first.fields for each in datasets[1:]):
        return None
    rest = Gap(f"the input '{first.name}' may have more columns than it declares")
    return Column("", "struct", False, case.declared_columns(first), rest=rest)


def _delimiter(datasets: list[Dataset]) -> str | None:
    return None if not datasets or datasets[0].format == "json" else dict(datasets[0].csv).get("delimiter", ",")


def tagged_columns(case: Case) -> Iterator[tuple[Origin, tuple[str, ...]]]:
    for key, datasets in case.inputs_by_key.items():
        for dataset in datasets:
            yield from ((Origin(key, path), field.tags) for path, field in tagged(dataset.fields))
