"""The places where a value can leave the job: output columns, logs and services."""

from __future__ import annotations

from collections.abc import Iterator

from invaract_launch.check.matching import UNCHECKED, Case, Flags, Target
from invaract_launch.check.rules import unverifiable
from invaract_launch.contract.locations import may_overlap, may_reach
from invaract_launch.contract.model import Dataset, Field, tagged
from invaract_launch.contract.types import struct_in
from invaract_launch.plan import LEFT_FILE, LOG, READ, TABLE, UNKNOWN, Column, Effect, Gap, Origin, Read, Site, Write
from invaract_launch.records import NamedTuple


class Outlet(NamedTuple):
    """One place where values leave the job, with the input columns that they come from."""

    step: int
    name: str
    sources: tuple[Origin, ...]
    site: Site | None = None
    tags: frozenset[str] = frozenset()  # those that the contract allows there
    column: str | None = None
    doubt: Gap | None = None  # why it is not certain that the values leave here


def column_outlets(target: Target) -> Iterator[Outlet]:
    """A write's columns, and what it sends beside them."""
    write, output = target.write, target.output
    yield from _in_column(write, target.written, output.fields if output else (), "", frozenset())
    if write.record and write.record.beside:
        part = "name" if write.computed or write.kind != TABLE else "key or attributes"
        yield Outlet(write.step, f"the {part} of {_place(write)}", write.record.beside)


def _place(write: Write, path: str = "") -> str:
    place = write.location or "its output"
    return f"'{path}' of {place}" if path else place


def _in_column(
    write: Write, column: Column, fields: tuple[Field, ...], path: str, tags: frozenset[str]
) -> Iterator[Outlet]:
    """The column at that dotted path, or its members. An array's items are told apart only if they have tags."""
    has_tags = bool(fields) and any(tagged(fields))
    record = struct_in(column) if column.type == "struct" or has_tags else None
    if record is None or record.rest:
        unnamed = record or column
        sources = record.sources if record else column.all_sources
        # With no names to go by, the value may well be in the column that is tagged for it.
        doubt = (unnamed.gap or unnamed.rest) if has_tags else None
        yield Outlet(write.step, _place(write, path), sources, column.site, tags, path or None, doubt)
    if record is None:
        return
    declared = {field.name: field for field in fields}
    prefix = f"{path}." if path else ""
    for member in record.members or ():
        if field := declared.get(member.name):
            yield from _in_column(write, member, field.properties, prefix + member.name, tags.union(field.tags))
        else:
            yield from _in_column(write, member, (), prefix + member.name, tags)


def all_outlets(case: Case) -> Iterator[Outlet]:
    """Each write's columns and its choice of rows, then each call that may send data out."""
    for target in case.targets:
        write = target.write
        yield from column_outlets(target)
        if write.record:
            steering = tuple(origin._replace(direct=False) for origin in write.record.steering)
            yield Outlet(write.step, f"which rows reach {write.location}", steering)
    for at, step in enumerate(case.plan.steps):
        for effect in step.effects:
            if effect.kind == READ and effect.call == "open":
                continue
            sources = _unjudged(case, at, effect)
            if effect.kind == UNKNOWN:
                yield Outlet(at, "code that is not read", sources, effect.site, doubt=Gap(effect.call, effect.site))
            elif effect.kind == LEFT_FILE:
                yield Outlet(at, f"a temporary file that nothing removes ({effect.call})", sources, effect.site)
            elif effect.kind == LOG:
                yield Outlet(at, f"a log ({effect.call})", sources, effect.site)
            else:
                yield Outlet(at, f"a service or file ({effect.call})", sources, effect.site)


def _unjudged(case: Case, step: int, effect: Effect) -> tuple[Origin, ...]:
    """A `step:` output is judged by the columns that enter it. That leaves its logs, side inputs and own reads."""
    output = case.step_outputs.get(step)
    if output is None or effect.kind == LOG:
        return effect.sources
    records = (each.write.record for each in case.targets if each.output is output)
    entered = [each for record in records if record for each in record.shape.all_sources if each.direct]

    def has_entered(source: Origin) -> bool:
        return any(each.covers(source) and (source.masks or not each.masks) for each in entered)

    return tuple(each for each in effect.sources if each.direct and not has_entered(each))


def if_read_unseen(case: Case, dataset: Dataset, rule: str) -> Flags:
    """A read that is no declared input's may still give this one's rows, and then nothing follows their columns."""
    is_read = any(dataset in datasets for datasets in case.inputs_by_key.values())
    for read in case.undeclared_reads:
        if read.location and _overlaps(case, read, read.location, dataset):
            doubt = Gap(f"that this step reads {read.location}, which may hold rows of '{dataset.name}'")
            remedy = f"Declare {read.location} as an input like '{dataset.name}', or read only what is declared."
            yield unverifiable(case, read.step, rule, doubt, remedy)
        elif not read.location:
            doubt = Gap(f"that this step may read '{dataset.name}': {case.why(read.gap)}")
            label = case.plan.steps[read.step].label
            remedy = f"Read it from a fixed location, or give '{dataset.name}' the key 'step: {label}'."
            flag = unverifiable(case, read.step, rule, doubt, remedy)
            yield (
                flag._replace(level=UNCHECKED) if is_read else flag
            )  # another step reads it, so this one likely does not


def _overlaps(case: Case, read: Read, location: str, dataset: Dataset) -> bool:
    if read.kind != TABLE:
        return may_reach(location, dataset.location, case.place)
    return "*" in location and may_overlap(dataset.location, location, case.place.project)
