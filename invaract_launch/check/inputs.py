"""Each read against its input, and each write against the inputs that it should come from."""

from __future__ import annotations

from collections.abc import Iterable

from invaract_launch.check.columns import Comparison
from invaract_launch.check.matching import UNCHECKED, VIOLATION, Case, Flag, Flags, declarable
from invaract_launch.check.storage import Storage, check_root
from invaract_launch.contract.formats import format_of
from invaract_launch.contract.locations import anchored, has_glob, normalise, reads_files
from invaract_launch.contract.model import Dataset, Field
from invaract_launch.contract.types import FLOATS, INTEGERS, keyword_of
from invaract_launch.plan import TABLE, WRITE, Column, Gap, Read, Write
from invaract_launch.shared.spelling import suggestion

InputsByKey = dict[str, list[Dataset]]
_NUMBERS = (*INTEGERS, *FLOATS)
_LIKE_NUMBERS = ("string", "date", "time", "timestamp", "timestamp_ntz", "boolean")


def check_reads(case: Case) -> Flags:
    """Each read's storage and columns, and what has to be taken on trust about each `step:` input."""
    yield from _matched_reads(case)
    yield from _step_inputs(case)
    yield from _writes_in_step_inputs(case)


def _matched_reads(case: Case) -> Flags:
    informative = {read.location for read in case.plan.reads if read.format}
    for read, inputs in case.read_inputs:
        for dataset, match in inputs:
            if not match:
                continue
            yield from check_root(case, read, dataset, match, "MISSING_INPUT")
            if read.format or read.location not in informative:  # a match of files is judged by the read after it
                yield from Storage(case, read, dataset).check()
                yield from _fields(case, read, dataset)


def _step_inputs(case: Case) -> Flags:
    """Nothing shows that a step reads what the contract says it does."""
    steps = {dataset.step for dataset in case.step_inputs.values()}
    seen_at = {
        dataset.name: read.location for read, inputs in case.read_inputs for dataset, match in inputs if not match
    }
    for dataset in case.contract.inputs:
        if dataset.step not in steps:
            continue
        claims = {
            "columns": dataset.fields,
            "format": dataset.format,
            "CSV options": dataset.csv,
            "catalog": dataset.catalog,
        }
        declared = " and ".join(name for name, claim in claims.items() if claim)
        how = f", with the declared {declared}," if declared else ""
        message = f"that the step '{dataset.step}' reads {dataset.location}{how} is taken on the contract's word"
        if location := seen_at.get(dataset.name):
            message += f"; it is seen to read {location}"
        yield case.flag_dataset(UNCHECKED, "MISSING_INPUT", dataset, message)


def _writes_in_step_inputs(case: Case) -> Flags:
    """Such a write refuses nothing, since it may only be how the step asks for its data."""
    for at, dataset in case.step_inputs.items():
        if at in case.step_outputs or case.is_trusted(at):
            continue
        for effect in case.plan.steps[at].effects:
            if effect.kind == WRITE:
                message = f"this step is the input '{dataset.name}', and may also write, through {effect.call}"
                remedy = "If it changes no data that the contract governs, name it in --trusted-steps."
                yield case.flag(UNCHECKED, "UNDECLARED_SIDE_EFFECT", at, message, remedy, effect.site)


def _fields(case: Case, read: Read, dataset: Dataset) -> Flags:
    """The data's own columns against the input's fields."""
    if not dataset.fields:
        return
    if read.gap or not read.columns:
        doubt = case.why(read.gap) if read.gap else "the read does not show them"
        message = f"the columns of '{dataset.name}' are {'not all' if read.columns else 'not'} checked: {doubt}"
        yield case.flag(UNCHECKED, "MISSING_INPUT_FIELD", read.step, message, location=read.location)
    if not read.columns:
        return
    columns = _compared(read, {field.name: field for field in dataset.fields})
    comparison = Comparison(case, read.step, dataset, read.location, "INPUT", True, format_of(read.format).is_text)
    yield from comparison.run(_visible_fields(read, dataset, columns), Column("", "struct", members=columns))


def _visible_fields(read: Read, dataset: Dataset, columns: tuple[Column, ...]) -> tuple[Field, ...]:
    """The fields that the read would show if the data had them."""
    fields = dataset.fields
    if read.projection and (not read.stored or format_of(read.format).is_text):  # nothing shows the others
        fields = tuple(field for field in fields if field.name in read.projection)
    if read.kind != TABLE and dataset.partition_keys:  # such a column may be only in the folders' names
        names = {column.name for column in columns}
        fields = tuple(field for field in fields if field.name in names or not field.partitioned)
    return fields


def _compared(read: Read, declared: dict[str, Field]) -> tuple[Column, ...]:
    """The data's own columns that the read gives or the contract declares."""
    given = {column.name: column for column in read.columns or ()}
    columns = {name: column for name, column in given.items() if name in declared or read.stored is None}
    for stored in read.stored or ():
        field, made = declared.get(stored.name), given.get(stored.name)
        if not stored.type and field and made and made.type == field.type.type:
            columns[stored.name] = made  # the files do not say, and the read makes it as declared
        elif field or made:
            columns[stored.name] = stored
    if read.format == "csv":
        return tuple([_unless_guessed(column, declared.get(name)) for name, column in columns.items()])
    return tuple(columns.values())


def _unless_guessed(column: Column, field: Field | None) -> Column:
    """Digits, or nothing at all, are a number to pandas, though they are a good string or date too."""
    if column.type in _NUMBERS and field and keyword_of(field.type) in _LIKE_NUMBERS:
        return Column(column.name, gap=Gap(f"pandas takes its first rows for {column.type}; pass dtype="))
    return column


def check_undeclared(case: Case) -> Flags:
    """With --reject-undeclared-inputs, each read must be an input, and one that its outputs are derived from."""
    if case.strictness.reject_undeclared_inputs:
        yield from _undeclared_reads(case)
        yield from _undeclared_sources(case)


def _undeclared_reads(case: Case) -> Flags:
    unmatched = [read for read, inputs in case.read_inputs if not inputs]
    for read, whole in zip(unmatched, case.undeclared_reads):
        if read.location:
            location = case.in_full(read.location if has_glob(read.location) else str(declarable(whole)), read.kind)
            message = f"the step reads {location}, which the contract does not declare"
            remedy = f"Declare {location} as an input, or stop reading it."
            yield case.flag(VIOLATION, "UNDECLARED_INPUT", read.step, message, remedy, location=read.location)
        else:
            message = f"undeclared inputs are refused, and what this step reads cannot be told: {case.why(read.gap)}"
            remedy = "Read a fixed location, or declare an input with 'step: <label>'."
            yield case.flag(VIOLATION, "UNVERIFIABLE_WRITE", read.step, message, remedy)


def _undeclared_sources(case: Case) -> Flags:
    for target in case.targets:
        write, output = target.write, target.output
        if not write.record or not output or output.derived_from is None:
            continue
        for key in write.record.reads:
            names = [dataset.name for dataset in case.inputs_by_key.get(key, ())]
            if names and set(names).isdisjoint(output.derived_from):
                message = f"'{output.name}' is fed by '{names[0]}', which is not in its 'derivedFrom'"
                remedy = f"Add '{names[0]}' to 'derivedFrom', or keep it out of this write."
                yield case.flag(VIOLATION, "UNDECLARED_INPUT", write.step, message, remedy, location=key)


def check_all_read(cases: Iterable[Case]) -> Flags:
    """Every input must be read by one of the job's pipelines, and feed the outputs that are derived from it."""
    cases = list(cases)
    inputs_by_key: InputsByKey = {}
    for case in cases:
        for key, datasets in case.inputs_by_key.items():
            inputs_by_key.setdefault(key, []).extend(datasets)
    others = (case.key_of(read) for case in cases for read in case.undeclared_reads)
    yield from _unread(cases[0], inputs_by_key, ", ".join(dict.fromkeys(others))[:300])
    for at, case in enumerate(cases):
        yield from _underived(case, cases[:at], inputs_by_key)


def _seen(keys: Iterable[str], inputs_by_key: InputsByKey) -> tuple[set[str], str]:
    """The names of the inputs that those reads are, and the words for a read that could be any other."""
    found = {key: inputs_by_key.get(key, []) for key in keys}
    unlocated = [key.removeprefix("step:") for key, inputs in found.items() if key.startswith("step:") and not inputs]
    doubt = f"; it may be what '{unlocated[0]}' reads, which shows no location" if unlocated else ""
    return {each.name for inputs in found.values() for each in inputs}, doubt


def _unread(case: Case, inputs_by_key: InputsByKey, others: str) -> Flags:
    """The inputs that nothing reads. `others` lists what the job reads that is not declared."""
    read, doubt = _seen(inputs_by_key, inputs_by_key)
    outputs = case.contract.outputs
    # If every output names its sources, an input need not be read. `_underived` covers those that must be.
    has_lineage = all(output.derived_from is not None for output in outputs)
    sources = {name for output in outputs for name in output.derived_from or ()}
    for dataset in case.contract.inputs:
        if dataset.name in read or (has_lineage and dataset.name in sources):
            continue
        if has_lineage and not doubt:
            message = f"'{dataset.name}' is not checked: nothing reads it, and no 'derivedFrom' names it"
            yield case.flag_dataset(UNCHECKED, "MISSING_INPUT_FIELD", dataset, message, "Read it, or remove it.")
        else:
            yield _missing_input(case, dataset, doubt, others)


def _missing_input(case: Case, dataset: Dataset, doubt: str, others: str) -> Flag:
    message = f"nothing is seen to read '{dataset.name}' at {dataset.location}{case.root_note}{doubt}"
    remedy = f"Read it, or remove '{dataset.name}' from the contract."
    if others and not doubt:
        message += f"; the job reads {others}"
        remedy = f"Read it, correct its location, or remove '{dataset.name}' from the contract."
    if dataset.step:
        labels = [step.label.partition("/")[0] for step in case.plan.steps]
        message += f", and no step is named '{dataset.step}'{suggestion(dataset.step, labels)}"
    else:
        remedy += " If the job's own code reads it, add 'step: <label>'."
    return case.flag_dataset(UNCHECKED if doubt else VIOLATION, "MISSING_INPUT", dataset, message, remedy)


def _underived(case: Case, earlier: list[Case], inputs_by_key: InputsByKey) -> Flags:
    """The inputs that an output's 'derivedFrom' names, and that do not feed its write."""
    locations = {each.name: each.location for each in case.contract.inputs}
    for target in case.targets:
        write, output = target.write, target.output
        if not output or not output.derived_from or not write.record:
            continue
        read, doubt = _seen(sorted(_through_earlier_pipelines(case, earlier, write.record.reads)), inputs_by_key)
        for name in (each for each in output.derived_from if each not in read):
            level, location = UNCHECKED if doubt else VIOLATION, locations[name]
            message = (
                f"'{output.name}' is derived from '{name}', but nothing read at {location} feeds this write{doubt}"
            )
            remedy = f"Feed '{name}' into it, or take it out of 'derivedFrom'."
            yield case.flag(level, "MISSING_INPUT", write.step, message, remedy, location=location)


def _through_earlier_pipelines(case: Case, earlier: list[Case], reads: Iterable[str]) -> set[str]:
    """Those reads, and the reads that fed whatever the job's earlier pipelines wrote for them."""
    keys = set(reads)
    patterns = _patterns(case, keys) if earlier else set()
    for before in reversed(earlier):
        for write in before.plan.writes:
            if write.record and _is_read(write, keys, patterns, before.place.cwd):
                keys.update(write.record.reads)
                patterns |= _patterns(before, set(write.record.reads))
    return keys


def _patterns(case: Case, keys: set[str]) -> set[str]:
    """The whole patterns of the files that those reads are."""
    reads = (whole for read, whole in zip(case.plan.reads, case.whole_reads) if read.location in keys)
    by_step = keys & {normalise(each.location) for each in case.step_inputs.values()}
    patterns = [str(each.location) for each in reads if each.kind != TABLE]
    patterns += [each + ending for each in by_step for ending in ("", "-*", "/*")]
    return {anchored(each, case.place.cwd) for each in patterns}


def _is_read(write: Write, keys: set[str], patterns: set[str], cwd: str) -> bool:
    """Whether what the write leaves is among those tables or file patterns."""
    if write.kind == TABLE or not write.location:
        return write.location in keys
    if write.files:
        return any(reads_files(each, anchored(write.files, cwd)) for each in patterns)
    return not keys.isdisjoint([write.location, write.location.rpartition("/")[0]])
