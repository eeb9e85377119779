"""A plan laid against a contract: which step is which dataset. The checks all read from this."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import Any, Optional

from invaract_launch.check.index import DatasetIndex, best_of
from invaract_launch.check.written import spelt_as, through_statement, written_record
from invaract_launch.contract.formats import format_of
from invaract_launch.contract.locations import (
    Match,
    Place,
    anchored,
    as_declared,
    has_glob,
    normalise,
    table_path,
    wildcard_match,
    without_globs,
)
from invaract_launch.contract.model import Contract, Dataset, Field
from invaract_launch.contract.types import ANY, KEYWORDS, keyword_of
from invaract_launch.plan import ASSUMED, FILE, FOLDER, TABLE, Column, Finding, Gap, Plan, Read, Record, Site, Write
from invaract_launch.records import NamedTuple
from invaract_launch.shared.redaction import scrubbed

# A finding's level. The last two are doubts that a row check can settle: without one, OPEN is listed as unchecked and
# UNPROVED refuses the job.
VIOLATION, WARNING, UNCHECKED, OPEN, UNPROVED = range(5)


class Flag(NamedTuple):
    level: int
    finding: Finding
    step: int | None = None
    about: Any = None  # the claims that it bears on, if its code does not tell: another code, their kinds, or a rule


Flags = Iterator[Flag]
Inputs = list[tuple[Dataset, Optional[Match]]]


class Strictness(NamedTuple):
    """The settings that bear on a verdict."""

    trusted_steps: tuple[str, ...] = ()
    reject_undeclared_inputs: bool = False
    reject_undeclared_fields: bool = False
    reject_unchecked: bool = False
    role_consistency: bool = False
    static_data_quality: bool = False
    runtime_data_quality: bool = False
    multi_pipeline: bool = False
    location_root: str | None = None
    rows: str | None = None
    quarantine: str | None = None
    warn_only: bool = False


class Target:
    """A write, or a step that the contract declares as a sink, with the output that it is judged against."""

    def __init__(self, write: Write, output: Dataset | None, match: Match | None = None, by_step: bool = False) -> None:
        self.write = spelt_as(output, write) if output else write
        self.output, self.match, self.by_step = output, match, by_step

    @functools.cached_property
    def written(self) -> Column:
        return written_record(self.write, self.output)


def text_encoding(write: Write) -> str | None:
    """`csv` or `json`, for text whose lines are provably that."""
    encoding = write.record.encoding if write.record and write.format == "text" else None
    return encoding if encoding in ("csv", "json") else None


def names_step(pattern: str, label: str) -> bool:
    """Whether the pattern names the step, or a composite that the step is part of."""
    return wildcard_match(pattern, label) or wildcard_match(f"{pattern}/*", label)


def _relative(file: str, cwd: str) -> str:
    return file.removeprefix(cwd.rstrip("/") + "/")


def where(site: Site | None, cwd: str) -> str:
    return f"{_relative(site.file, cwd)}:{site.line}" if site else "an unknown line"


def _declared_column(field: Field, dataset: str) -> Column:
    """An input's field as a column that its data is taken to have."""
    kind, nullable = field.type, field.nullable or None
    if kind.type == ANY or keyword_of(kind) not in KEYWORDS:
        gap = Gap(f"the input '{dataset}' does not declare a type for '{field.name}'")
        return Column(field.name, None, nullable, kind.members, ASSUMED, None, gap)
    if kind.type and "|" in kind.type:  # ODCS names only a family of numbers, widest last
        return Column(field.name, kind.type.rpartition("|")[2], nullable, None, ASSUMED, any_width=True)
    column = Column(field.name, kind.type, nullable, kind.members, ASSUMED)
    if not field.properties:
        return column
    members = tuple(_declared_column(each, dataset) for each in field.properties)
    rest = Gap(f"the input '{dataset}' may have more under '{field.name}' than it declares")
    if kind.type == "array" and kind.members and kind.members[0].type == "struct" and not kind.members[0].members:
        return column._replace(members=(Column("", "struct", members=members, rest=rest),))
    return column._replace(members=members, rest=rest) if kind.type == "struct" else column


def more_than_declared(name: str) -> Gap:
    return Gap(f"the input '{name}' may have more columns than it declares")


def _is_pattern(read: Read) -> bool:
    return read.kind == FILE and read.location is not None and without_globs(read.location) != read.location


def declarable(read: Read) -> str | None:
    """The location that a contract should give a read that still has its whole pattern."""
    return as_declared(str(read.location)) if _is_pattern(read) else read.location


def _in_folders(reads: list[tuple[Read, Inputs]], declared: Iterable[Dataset]) -> list[tuple[Read, Inputs]]:
    """A pattern goes by its folder, unless it is the pattern that tells which input it is, or is not."""
    folders = [without_globs(read.location) if read.location else None for read, _ in reads]
    sharing: dict[str | None, set[tuple[str, ...]]] = {}
    for dataset in (each for each in declared if has_glob(each.location.rpartition("/")[2])):
        sharing.setdefault(without_globs(normalise(dataset.location)), set()).add((dataset.name,))
    for folder, (read, inputs) in zip(folders, reads):
        names = tuple(sorted(dataset.name for dataset, _ in inputs))
        sharing.setdefault(folder, set()).add(names or (str(declarable(read)),))

    def placed(read: Read, folder: str | None) -> Read:
        if not _is_pattern(read):
            return read
        return read._replace(location=folder if len(sharing[folder]) == 1 else read.location, kind=FOLDER)

    return [(placed(read, folder), inputs) for folder, (read, inputs) in zip(folders, reads)]


def _has_format(write: Write, output: Dataset) -> bool:
    lines = text_encoding(write)
    return output.format in (None, write.format, *([lines] if lines else format_of(write.format).satisfies))


def _without_strays(targets: list[Target]) -> list[Target]:
    """Files of another format, beside an output's own in its folder, are an undeclared write: often dead letters."""
    homes: dict[str, set[str | None]] = {}
    for each in targets:
        if each.match and each.output and _has_format(each.write, each.output):
            homes.setdefault(each.output.name, set()).add(each.write.location)

    def is_stray(write: Write, output: Dataset) -> bool:
        is_beside = write.location not in homes.get(output.name, [write.location])
        return is_beside and bool(write.format) and not _has_format(write, output)

    return [Target(each.write, None) if each.output and is_stray(each.write, each.output) else each for each in targets]


def _meant_for(output: Dataset, targets: list[Target]) -> set[int]:
    """Of writes that all miss the output's location, the steps of those that look most like it."""
    declared = {field.name for field in output.fields}

    def likeness(target: Target) -> tuple[bool, int, int]:
        shared = sum(each.name in declared for each in target.written.members or ())
        return _has_format(target.write, output), shared, -len(target.write.location or "")

    scores = {each.write.step: likeness(each) for each in targets} if len(targets) > 1 else {}
    best = max(scores.values(), default=None)
    return {each.write.step for each in targets if scores.get(each.write.step) == best}


class Case:
    """One pipeline's plan and the contract, with each read and write matched to its dataset. Steps go by index."""

    def __init__(self, plan: Plan, contract: Contract, strictness: Strictness) -> None:
        self.contract, self.strictness = contract, strictness
        self.place = Place(plan.cwd, plan.project, strictness.location_root and scrubbed(strictness.location_root))
        self._inputs = DatasetIndex(contract.inputs, self.place)
        self._outputs = DatasetIndex(contract.outputs, self.place)
        self.masks = tuple(dict.fromkeys(mask for rule in contract.rules for mask in rule.masks))
        self.queries: dict[int, Any] = {}
        self.plan = self.whole_plan = plan  # the latter stays as the job gave it
        self.step_inputs, self.step_outputs = self._by_step(contract.inputs), self._by_step(contract.outputs)
        found = [(each, self._inputs_of(each)) for read in plan.reads for each in self._located(read)]
        self.whole_reads = [read for read, _ in found]  # as `plan.reads`, but with their whole patterns
        self.undeclared_reads = [read for read, inputs in found if not inputs]
        # Each read, with the inputs that it is. One that a `step:` names has no match.
        self.read_inputs = _in_folders(found, contract.inputs)
        reads = tuple(read for read, _ in self.read_inputs)
        self.plan = plan._replace(reads=reads, writes=tuple(map(self._placed, plan.writes)))

    def _by_step(self, datasets: Iterable[Dataset]) -> dict[int, Dataset]:
        """For each step that a dataset's `step:` names, that dataset. The longest pattern wins."""
        named = sorted((dataset for dataset in datasets if dataset.step), key=lambda dataset: len(str(dataset.step)))
        return {
            at: dataset
            for dataset in named
            for at, step in enumerate(self.plan.steps)
            if names_step(str(dataset.step), step.label)
        }

    def _located(self, read: Read) -> list[Read]:
        """The read with its location normalised. A query becomes one read for each of its tables."""
        if read.location and read.kind == FILE:
            return [read._replace(location=normalise(read.location))]
        location = read.location and self._table(read.location, read.format, read.root)
        if read.query:
            sql = read.query
        elif read.format == "bigquery" and location and read.restriction:
            sql = f"SELECT * FROM `{location.replace('/', '.')}` WHERE {read.restriction}"
        else:
            return [read._replace(location=location)]
        from invaract_launch.check.sql.queries import read_query  # sqlglot is slow to load

        query = read_query(sql, read, self.plan.project, lambda table: self._columns_at(table, read.format), self.masks)
        if isinstance(query, Gap):
            if read.query:
                return [read._replace(location=None, gap=query)]
            return [read._replace(location=location, query=sql)]
        self.queries[read.step] = query
        columns = None if read.query else read.columns
        return [read._replace(location=table, gap=None, columns=columns, query=None) for table in query.tables]

    def _table(self, name: str, format: str | None, project: str | None = None) -> str:
        return table_path(name, project or self.plan.project) if format == "bigquery" else normalise(name)

    def _placed(self, write: Write) -> Write:
        """The write with its location normalised, and its columns named by its statement if it has one."""
        if write.statement:
            write = through_statement(write)
        if write.location is None:
            return write
        return write._replace(location=self._table(write.location, write.format), decorated="$" in write.location)

    def _inputs_of(self, read: Read) -> Inputs:
        found: Inputs = []
        if read.location and _is_pattern(read):
            found += self._inputs.find_pattern(read.location, read.format)
        elif read.location:
            found += self._inputs.find(read.location, read.kind, read.format)
        if not found and read.step in self.step_inputs:
            return [(self.step_inputs[read.step], None)]
        return found

    def declared_columns(self, dataset: Dataset) -> tuple[Column, ...]:
        return tuple([_declared_column(field, dataset.name) for field in dataset.fields])

    def _columns_at(self, table: str, format: str | None) -> dict[str, Column]:
        found = self._inputs.find(table, TABLE, format)
        return {each.name: each for each in self.declared_columns(found[0][0])} if found else {}

    def key_of(self, read: Read) -> str:
        """What the analysis calls the data that a read gives."""
        if read.location:
            return read.location
        if declared := self.step_inputs.get(read.step):
            return normalise(declared.location)
        return f"step:{self.plan.steps[read.step].label}"

    @functools.cached_property
    def inputs_by_key(self) -> dict[str, list[Dataset]]:
        """The declared inputs behind each `key_of`, which is what an origin has for its dataset."""
        found: dict[str, list[Dataset]] = {}
        owners = {dataset.name: dataset for dataset in self.step_inputs.values()}
        for owner in owners.values():  # one step may read several inputs
            others = [other for other in self.contract.inputs if other.step == owner.step and other is not owner]
            found[normalise(owner.location)] = [owner, *others]
        for read, inputs in self.read_inputs:
            known = found.setdefault(self.key_of(read), [])
            known += [dataset for dataset, _ in inputs if dataset not in known]
        return found

    @functools.cached_property
    def sink_steps(self) -> list[int]:
        """The steps through which data enters a `step:` output."""
        steps, owners = self.plan.steps, self.step_outputs
        return [
            at for at, output in owners.items() if any(owners.get(each) is not output for each in steps[at].inputs[:1])
        ]

    @functools.cached_property
    def targets(self) -> list[Target]:
        """All that is judged as a write: Beam's sinks, then the steps that the contract declares as outputs."""
        outputs = self.contract.outputs
        targets = _without_strays([self._target(write) for write in self.plan.writes])
        placed = {target.output.name for target in targets if target.output}
        if len(outputs) == 1 and not outputs[0].step and not placed:  # a moved output is still worth checking in full
            meant = _meant_for(outputs[0], targets)
            targets = [Target(each.write, outputs[0]) if each.write.step in meant else each for each in targets]
        for output in outputs:
            if output.step and not self._has_own_sink(output, targets):
                writes = self._step_writes(output, output.name in placed)
                targets += [Target(write, output, by_step=True) for write in writes]
        return targets

    @functools.cached_property
    def unwritten_outputs(self) -> list[Dataset]:
        """Those that a write which goes elsewhere may have been meant for."""
        judged = {each.output.name for each in self.targets if each.output}
        return [each for each in self.contract.outputs if each.name not in judged]

    def _has_own_sink(self, output: Dataset, targets: list[Target]) -> bool:
        """Whether one of Beam's sinks is inside a `step:` output, which is then judged by that sink."""
        return any(target.output is output and self.step_outputs.get(target.write.step) is output for target in targets)

    def _step_writes(self, output: Dataset, is_written: bool) -> list[Write]:
        """What a `step:` output is sent. `is_written` if one of Beam's sinks writes at its location too."""
        steps, written = self.plan.steps, {write.step for write in self.plan.writes}
        parts = [at for at, owner in self.step_outputs.items() if owner is output and at not in written]
        entries = [at for at in parts if at in self.sink_steps]
        if not entries:  # it makes its own rows, so those that matter enter the parts that send them out
            entries = [at for at in parts if steps[at].entering] or parts[-1:]
        return [
            Write(at, normalise(output.location), partitions=None, record=steps[at].entering or self._unfed(at))
            for at in entries
            if steps[at].sees_data or not is_written
        ]

    def _unfed(self, step: int) -> Record:
        """The record of a `step:` output that no rows enter."""
        gap, upstream = Gap("a step that no rows enter, so that its own are not seen"), self.upstream(step)
        reads = tuple(self.key_of(read) for read in self.plan.reads if read.step in upstream)
        return Record(Column("", gap=gap), reads=reads, doubt=gap)

    def _target(self, write: Write) -> Target:
        if found := self.outputs_at(write):
            output, match = found[0]
            return Target(write, output, match)
        return Target(write, self.step_outputs.get(write.step), by_step=write.step in self.step_outputs)

    def outputs_at(self, write: Write) -> list[tuple[Dataset, Match]]:
        """An output is declared at the write's location, or else as a pattern that its files' names match."""
        found = self._outputs.find(write.location, write.kind, write.format) if write.location else []
        if write.files:
            prefix = normalise(write.files.partition("-*")[0])
            if not found and (write.kind == FOLDER or prefix.rstrip("-_.") == write.location):
                found = self._outputs.find(prefix, FOLDER, write.format)
            by_name = self._outputs.find(normalise(write.files), FOLDER, write.format)
            found = best_of([*found, *by_name], write.format)
        return best_of(found, text_encoding(write)) if text_encoding(write) else found

    @property
    def rows(self) -> str:
        """Whether row checks `enforce`, `warn` or are `off`. A stream must never fail on a row."""
        settings = self.strictness
        mode = settings.rows or ("warn" if settings.warn_only else "enforce")
        if self.plan.streaming and not (settings.quarantine if mode == "enforce" else settings.rows):
            return "off"
        return mode

    def is_trusted(self, step: int) -> bool:
        return any(names_step(pattern, self.plan.steps[step].label) for pattern in self.strictness.trusted_steps)

    def upstream(self, step: int) -> list[int]:
        """The step and all that feed it, nearest first."""
        found = {step: None}
        pending = [step]
        for at in pending:
            fresh = [each for each in self.plan.steps[at].inputs if each not in found]
            found.update(dict.fromkeys(fresh))
            pending += fresh
        return pending

    def in_full(self, location: str, kind: str) -> str:
        """With --location-root, a contract's relative location is not the job's, though they are spelt alike."""
        return anchored(location, self.place.cwd) if self.place.root and kind != TABLE else location

    @property
    def root_note(self) -> str:
        return f" (relative locations are under {self.place.root})" if self.place.root else ""

    def where(self, site: Site | None) -> str:
        return where(site, self.plan.cwd)

    def why(self, gap: Gap | None) -> str:
        """A gap in words, with its line if it has one."""
        gap = gap or Gap("its elements are not records")
        return f"{gap.reason} ({self.where(gap.site)})" if gap.site else gap.reason

    def flag(
        self,
        level: int,
        code: str,
        step: int | None,
        message: str,
        remedy: str = "",
        site: Site | None = None,
        **details: Any,
    ) -> Flag:
        """A finding about a step, at the step's own line unless a site is given. `details` are `Finding`'s fields."""
        label = None
        if step is not None:
            label, site = self.plan.steps[step].label, site or self.plan.steps[step].site
        file = site and _relative(site.file, self.plan.cwd)
        return Flag(level, Finding(code, message, remedy, label, file, site and site.line, **details), step)

    def flag_dataset(self, level: int, code: str, dataset: Dataset, message: str, remedy: str = "") -> Flag:
        """A finding about a dataset, at its line in the contract."""
        return self.flag(
            level, code, None, message, remedy, Site(self.contract.file, dataset.line), location=dataset.location
        )
