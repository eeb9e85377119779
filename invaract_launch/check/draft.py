"""Drafts the contract that a job would pass."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from invaract_launch.check.analysis_inputs import tagged_columns
from invaract_launch.check.matching import Case, declarable, text_encoding
from invaract_launch.check.steps import outlets
from invaract_launch.check.storage import csv_options, overwrite_mode, partition_keys
from invaract_launch.check.written import name_key, traced_record, written_record
from invaract_launch.contract.locations import without_globs
from invaract_launch.contract.model import Dataset
from invaract_launch.contract.types import ANY, parse_type, render_type
from invaract_launch.plan import ALWAYS, ASSUMED, SOMETIMES, Column, Gap, Origin, Read, Write

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_TIME = r"(?:[T _-]?\d\d(?:[:._-]?\d\d){0,2}(?:[._-]?\d{3}|[._-]?\d{6})?(?:Z|\+\d\d:?\d\d)?)?"
_STAMPS = (  # what differs from one run to the next
    r"[\da-f]{8}-?[\da-f]{4}-?4[\da-f]{3}-?[89ab][\da-f]{3}-?[\da-f]{12}",  # a random UUID
    rf"{_YEAR}([-_.]?){_MONTH}\1{_DAY}{_TIME}",
    rf"{_DAY}([-_.]){_DAY}\1{_YEAR}{_TIME}",
    r"1[7-9]\d{8}(?:\.\d+|(?:\d{3}){0,3})",  # time since the epoch
)
_CSV_DEFAULTS = {"quote": '"', "escape": "", "encoding": "utf-8", "nullValue": ""}
Entry = dict[str, Any]


class Sketch(NamedTuple):
    """One read or write as a dataset, before those at one location are merged."""

    entry: Entry
    sources: frozenset[str] = frozenset()  # for a write, the locations of its inputs
    doubts: tuple[str, ...] = ()
    location: str | None = None


def _pattern(location: str) -> str:
    host, path = re.split(r"(^\w+://[^/]*|^)", location, maxsplit=1)[1:]  # a bucket's name is no stamp
    folders = rf"(?<![^/]){_YEAR}/{_MONTH}/{_DAY}(?:/\d\d){{0,3}}(?![^/])"
    path = re.sub(folders, lambda found: re.sub(r"\d+", "*", found[0]), path)
    for stamp in _STAMPS:
        path = re.sub(rf"(?<![\da-zA-Z]){stamp}(?![\da-zA-Z])", "*", path)
    path = re.sub(r"(?<=^/tmp/tmp)[a-z\d_]{8}(?![a-z\d_])", "*", path)  # as `tempfile` names them
    return host + re.sub(r"\b(year|month|day|hour|minute)=\d+", r"\1=*", path)


def _by_step(case: Case, step: int) -> Entry:
    label = re.sub(r"(<lambda at [^:>]+:)\d+", r"\1*", case.plan.steps[step].label)
    return {"location": f"step://{_name(label.partition('/')[0], whole=True)}-{step}", "step": label}


def _type_text(column: Column) -> str:
    def plain(each: Column) -> Column:
        if each.type in (None, "null") or "|" in str(each.type):
            return Column(each.name)
        is_fixed = each.members and all(member.presence in (ALWAYS, ASSUMED) for member in each.members)
        return each._replace(members=tuple(map(plain, each.members or ())) if is_fixed else None)

    text = render_type(plain(column))
    with contextlib.suppress(ValueError):  # a contract cannot spell every type of Arrow's
        if render_type(parse_type(text)) == text:
            return text
    return ANY


def _fields(columns: Iterable[Column], tags_of: Any, unfilled: frozenset[str] = frozenset()) -> list[Entry]:
    fields = []
    for column in (each for each in columns if each.name.strip()):
        required = column.presence in (ALWAYS, ASSUMED) and column.name not in unfilled
        field: Entry = {
            "name": column.name,
            "type": _type_text(column),
            "required": required,
            "nullable": column.nullable is not False,
        }
        if column.type == "struct" and column.members:
            optional = frozenset(each.name for each in column.members if each.nullable or each.type == "array")
            field.update(type="struct", properties=_fields(column.members, tags_of, optional))
        elif tags := tags_of(column):
            field["sensitivityTags"] = tags
        fields.append(field)
    return fields


def _csv(step: Read | Write) -> Entry | None:
    options: Entry = {key: value for key, value in csv_options(step).items() if value != _CSV_DEFAULTS.get(key)}
    return options | ({"header": options["header"] == "true"} if "header" in options else {}) or None


def sketch_read(case: Case, read: Read, whole: Read, lent: Dataset | None) -> Sketch:
    """`whole` is the read with its whole pattern, and `lent` is its input in the contract, if one was given."""
    location, fields = declarable(whole), lent.fields if lent else ()
    if lent and (read.location != whole.location or without_globs(str(location)) == location):
        location = read.location
    if location is None:
        return Sketch(_by_step(case, read.step), doubts=(f"a read shows no location: {case.why(read.gap)}",))
    tags = {field.name: list(field.tags) for field in fields}
    entry: Entry = {"location": _pattern(case.in_full(location, read.kind)), "format": read.format}
    if read.format == "csv":
        entry["csv"] = _csv(read)
    if read.columns:
        given = {each.name for each in read.columns}
        own = (each for each in read.stored or read.columns if each.name in given)
        entry["fields"] = _fields(own, lambda column: tags.get(column.name))
    elif fields:
        entry["fields"] = list(map(_declared, fields))
    return Sketch(entry, doubts=() if read.columns else (f"the read of {read.location} shows no columns",))


def _declared(field: Any) -> Entry:
    entry = {"name": field.name, "type": field.type_text, "required": field.required, "nullable": field.nullable}
    more = {"sensitivityTags": list(field.tags), "properties": list(map(_declared, field.properties))}
    return entry | {key: value for key, value in more.items() if value}


class _Tags:
    """The inputs' sensitivity tags, which follow the data into a draft's outputs."""

    def __init__(self, case: Case) -> None:
        self._under: dict[tuple[str, ...], list[tuple[Origin, tuple[str, ...]]]] = {}  # a dataset, or a column of it
        for source, tags in tagged_columns(case):
            for key in ((source.dataset,), (source.dataset, source.path[0])):
                self._under.setdefault(key, []).append((source, tags))

    def of(self, column: Column) -> list[str]:
        shown = (each for each in column.sources if each.direct and not each.masks)
        near = ((each, *tagged) for each in shown for tagged in self._under.get((each.dataset, *each.path[:1]), ()))
        return sorted({tag for each, source, tags in near if each.covers(source) for tag in tags})


def sketch_write(case: Case, write: Write, inputs: dict[str, Sketch], tags: _Tags) -> Sketch:
    record, traced = written_record(write), traced_record(write)
    location = write.location and case.in_full(write.location, write.kind)
    entry: Entry = {"location": _pattern(location)} if location else _by_step(case, write.step)
    entry.update(format=text_encoding(write) or write.format, saveMode=write.save_mode)
    if entry["format"] == "csv":
        entry["csv"] = _csv(write)

    doubts = [] if write.location else [case.why(write.gap)]
    if record.type == "struct" and record.members:
        key = name_key(write)
        filled = {key(each.name) for each in traced.members or () if each.presence != SOMETIMES}
        is_closed = write.needs_records and traced.type == "struct" and not traced.rest
        entry["fields"] = _fields(
            record.members,
            tags.of,
            frozenset(each.name for each in record.members if is_closed and key(each.name) not in filled),
        )
        keys = partition_keys(write) or ()
        if len(keys) == 1 and len(entry["fields"]) > 1:
            entry["fields"] = [
                {**each, "partitioned": True} if each["name"] in keys and "<" not in each["type"] else each
                for each in entry["fields"]
            ]
            if write.save_mode == "overwrite" and any("partitioned" in each for each in entry["fields"]):
                entry["partitionOverwriteMode"] = overwrite_mode(write)
    else:
        doubts.append(f"the write to {entry['location']} shows no columns")
    sources = [inputs[key] for key in write.record.reads if key in inputs] if write.record else []
    doubts += [doubt for each in sources for doubt in each.doubts]
    return Sketch(entry, frozenset(each.entry["location"] for each in sources), tuple(doubts), write.location)


def sketches(case: Case) -> tuple[list[Sketch], list[Sketch]]:
    """The pipeline's reads, and its writes. A step that sends data out by itself counts as a write, last."""
    informative = {read.location for read in case.plan.reads if read.format}
    reads = [
        (case.key_of(read), sketch_read(case, read, whole, found[0][0] if found else None))
        for (read, found), whole in zip(case.read_inputs, case.whole_reads)
        if read.format or not read.location or read.location not in informative
    ]
    writes = [*sorted(case.plan.writes, key=lambda write: write.location is None)]
    written = {write.step for write in writes}
    writes += [
        Write(
            at,
            None,
            gap=Gap(f"the step '{step.label}' sends data out by itself"),
            record=step.entering and step.entering._replace(shape=step.entering.shape if step.last else Column("")),
        )
        for at, step, _ in outlets(case)
        if not case.is_trusted(at) and at not in written
    ]
    by_key, tags = dict(reads), _Tags(case)
    return [each for _, each in reads], [sketch_write(case, write, by_key, tags) for write in writes]


def _name(location: str, whole: bool = False) -> str:
    parts = [
        each for each in location.split("/") if re.search(r"[a-zA-Z0-9]", each) and not re.fullmatch(r"\w+=\*", each)
    ] or [""]
    last = parts[-1] if whole else parts[-1].rsplit(".", 1)[0] if "/" in location else parts[-1].rpartition(".")[2]
    last = re.sub(r"-\d+$", "", last) if location.startswith("step://") else last
    return re.sub(r"[^a-z0-9]+", "_", last.lower()).strip("_") or "dataset"


def _merged(entries: list[Entry]) -> Entry:
    """What holds for every read, or every write, at one location."""
    merged = {
        key: value
        for key, value in entries[0].items()
        if value is not None and all(each.get(key) == value for each in entries)
    }
    if "fields" not in merged and all("fields" in each for each in entries):
        by_name: dict[str, list[Entry]] = {}
        for field in (field for each in entries for field in each["fields"]):
            by_name.setdefault(field["name"], []).append(field)
        loosest = {"type": ANY, "required": False, "nullable": True}
        merged["fields"] = [
            {
                "name": name,
                **loosest,
                **_merged(found if len(found) == len(entries) else [*found, {**found[0], "required": False}]),
            }
            for name, found in by_name.items()
        ]
    return merged


def _datasets(found: list[Sketch]) -> dict[str, tuple[Entry, list[Sketch]]]:
    by_location: dict[str, list[Sketch]] = {}
    for each in found:
        by_location.setdefault(each.entry["location"], []).append(each)
    datasets, taken = {}, dict[str, int]()
    for location, group in by_location.items():
        name = base = _name(location)
        while name in taken:
            taken[base] += 1
            name = f"{base}_{taken[base]}"
        taken[name] = 1
        entry = {"name": name, **_merged([each.entry for each in group])}
        if "fields" in entry:
            entry["schema"] = {"fields": entry.pop("fields")}
        datasets[location] = entry, group
    return datasets


def assemble(reads: list[Sketch], writes: list[Sketch], job: str | None, extensions: dict[str, str]) -> Entry:
    inputs, outputs = _datasets(reads), _datasets(writes)
    for entry, group in outputs.values():
        if len({each.sources for each in group}) == 1:
            entry["derivedFrom"] = [
                found["name"] for location, (found, _) in inputs.items() if location in group[0].sources
            ]
    name = re.sub(r"[^A-Za-z0-9._-]", "_", job or "inferred_contract")
    draft: Entry = {"id": name if name[0].isalpha() else f"job_{name}", "version": "0.1.0", "status": "draft"}
    draft.update(inputs=[each for each, _ in inputs.values()], outputs=[each for each, _ in outputs.values()])
    return {**draft, "extensions": extensions} if extensions else draft


def as_yaml(draft: Entry) -> str:
    import yaml

    class Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
        def ignore_aliases(self, data: Any) -> bool:
            return True

    return yaml.dump(draft, Dumper=Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=1000)
