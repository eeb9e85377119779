"""Each read against its input, and each write against the inputs that it should come from."""

from __future__ import annotations

from collections.abc import Iterable

from invaract_launch.check.columns import Comparison
from invaract_launch.check.matching import UNCHECKED, VIOLATION, Case, Flags, declarable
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
    informative = {read.location for read in case.plan.reads if read.format}
    for read, inputs in case.read_inputs:
        for dataset, match in inputs:
            if match:
                yield from check_root(case, read, dataset, match, "MISSING_INPUT")
                if read.format or read.location not in informative:  # a match of files is judged by the read after it
                    yield from Storage(case, read, dataset).check()
                    yield from _fields(case, read, dataset)
    steps = {each.step for each in case.step_inputs.values()}
    seen_at = {inputs[0][0].name: read.location for read, inputs in case.read_inputs if inputs and not inputs[0][1]}
    for dataset in (each for each in case.contract.inputs if each.step in steps):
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
    for at, dataset in case.step_inputs.items():
        effects = () if at in case.step_outputs or case.is_trusted(at) else case.plan.steps[at].effects
        for effect in (each for each in effects if each.kind == WRITE):  # it may only be how the step asks for its data
            message = f"this step is the input '{dataset.name}', and may also write, through {effect.call}"
            remedy = "If it changes no data that the contract governs, name it in --trusted-steps."
            yield case.flag(UNCHECKED, "UNDECLARED_SIDE_EFFECT", at, message, remedy, effect.site)


def _fields(case: Case, read: Read, dataset: Dataset) -> Flags:
    if not dataset.fields:
        return
    if read.gap or not read.columns:
        doubt = case.why(read.gap) if read.gap else "the read does not show them"
        message = f"the columns of '{dataset.name}' are {'not all' if read.columns else 'not'} checked: {doubt}"
        yield case.flag(UNCHECKED, "MISSING_INPUT_FIELD", read.step, message, location=read.location)
    if not read.columns:
        return
    fields, columns = dataset.fields, _compared(read, {field.name: field for field in dataset.fields})
    if read.projection and (not read.stored or format_of(read.format).is_text):  # nothing shows the others
        fields = tuple(field for field in fields if field.name in read.projection)
    if read.kind != TABLE and dataset.partition_keys:  # such a column may be only in the folders' names
        names = {each.name for each in columns}
        fields = tuple(field for field in fields if field.name in names or not field.partitioned)
    comparison = Comparison(case, read.step, dataset, read.location, "INPUT", True, format_of(read.format).is_text)
    yield from comparison.run(fields, Column("", "struct", members=columns))


def _compared(read: Read, declared: dict[str, Field]) -> tuple[Column, ...]:
    """The data's own columns that the read gives or the contract declares."""
    given = {each.name: each for each in read.columns or ()}
    columns = {name: each for name, each in given.items() if name in declared or read.stored is None}
    for column in (each for each in read.stored or () if each.name in given or each.name in declared):
        field, made = declared.get(column.name), given.get(column.name)
        is_made_as_declared = not column.type and field and made and made.type == field.type.type
        columns[column.name] = made if made and is_made_as_declared else column
    for name, column in columns.items() if read.format == "csv" else ():
        # Digits, or nothing at all, are a number to pandas, though they are a good string or date too.
        if column.type in _NUMBERS and name in declared and keyword_of(declared[name].type) in _LIKE_NUMBERS:
            columns[name] = Column(name, gap=Gap(f"pandas takes its first rows for {column.type}; pass dtype="))
    return tuple(columns.values())


def check_undeclared(case: Case) -> Flags:
    if not case.strictness.reject_undeclared_inputs:
        return
    for read, whole in zip((read for read, inputs in case.read_inputs if not inputs), case.undeclared_reads):
        if read.location:
            location = case.in_full(read.location if has_glob(read.location) else str(declarable(whole)), read.kind)
            message = f"the step reads {location}, which the contract does not declare"
            remedy = f"Declare {location} as an input, or stop reading it."
            yield case.flag(VIOLATION, "UNDECLARED_INPUT", read.step, message, remedy, location=read.location)
        else:
            message = f"undeclared inputs are refused, and what this step reads cannot be told: {case.why(read.gap)}"
            remedy = "Read a fixed location, or declare an input with 'step: <label>'."
            yield case.flag(VIOLATION, "UNVERIFIABLE_WRITE", read.step, message, remedy)
    for target in case.targets:
        write, output = target.write, target.output
        if not write.record or not output or output.derived_from is None:
            continue
        for key in write.record.reads:
            names = [each.name for each in case.inputs_by_key.get(key, ())]
            if names and set(names).isdisjoint(output.derived_from):
                message = f"'{output.name}' is fed by '{names[0]}', which is not in its 'derivedFrom'"
                remedy = f"Add '{names[0]}' to 'derivedFrom', or keep it out of this write."
                yield case.flag(VIOLATION, "UNDECLARED_INPUT", write.step, message, remedy, location=key)


def check_all_read(cases: Iterable[Case]) -> Flags:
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
    read, doubt = _seen(inputs_by_key, inputs_by_key)
    needed = case.contract.inputs
    if all(each.derived_from is not None for each in case.contract.outputs):
        # Then an input need not be read. `_underived` covers those that must be.
        sources = {name for each in case.contract.outputs for name in each.derived_from or ()}
        needed = tuple(each for each in needed if each.name not in sources)
        if not doubt:
            for dataset in (each for each in needed if each.name not in read):
                message = f"'{dataset.name}' is not checked: nothing reads it, and no 'derivedFrom' names it"
                yield case.flag_dataset(UNCHECKED, "MISSING_INPUT_FIELD", dataset, message, "Read it, or remove it.")
            return
    for dataset in (each for each in needed if each.name not in read):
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
        yield case.flag_dataset(UNCHECKED if doubt else VIOLATION, "MISSING_INPUT", dataset, message, remedy)


def _underived(case: Case, earlier: list[Case], inputs_by_key: InputsByKey) -> Flags:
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
    if write.kind == TABLE or not write.location:
        return write.location in keys
    if write.files:
        return any(reads_files(each, anchored(write.files, cwd)) for each in patterns)
    return not keys.isdisjoint([write.location, write.location.rpartition("/")[0]])
