"""The places where a value can leave the job: output columns, logs and services."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from invaract_launch.check.matching import UNCHECKED, Case, Flags, Target
from invaract_launch.check.rules import unverifiable
from invaract_launch.contract.locations import may_overlap, may_reach
from invaract_launch.contract.model import Dataset, Field, tagged
from invaract_launch.contract.types import struct_in
from invaract_launch.plan import LOG, READ, TABLE, UNKNOWN, Column, Effect, Gap, Origin, Read, Site


class Outlet(NamedTuple):
    step: int
    name: str
    sources: tuple[Origin, ...]
    site: Site | None = None
    tags: frozenset[str] = frozenset()
    column: str | None = None
    doubt: Gap | None = None


def column_outlets(target: Target) -> Iterator[Outlet]:
    write, output = target.write, target.output
    place = write.location or "its output"

    def outlets(column: Column, fields: tuple[Field, ...], path: str, tags: frozenset[str]) -> Iterator[Outlet]:
        """An array's items are told apart only if the contract has tags for them."""
        has_tags = bool(fields) and any(tagged(fields))
        record = struct_in(column) if column.type == "struct" or has_tags else None
        if record is None or record.rest:
            own = record or column
            # With no names to go by, the value may well be in the column that is tagged for it.
            doubt = (own.gap or own.rest) if has_tags else None
            name, sources = f"'{path}' of {place}" if path else place, own.sources if record else column.all_sources
            yield Outlet(write.step, name, sources, column.site, tags, path or None, doubt)
        if record is None:
            return
        declared, prefix = {field.name: field for field in fields}, f"{path}." if path else ""
        for member in record.members or ():
            field = declared.get(member.name)
            member_tags = tags.union(field.tags) if field and field.tags else tags
            yield from outlets(member, field.properties if field else (), prefix + member.name, member_tags)

    yield from outlets(target.written, output.fields if output else (), "", frozenset())
    if write.record and write.record.beside:
        part = "name" if write.computed or write.kind != TABLE else "key or attributes"
        yield Outlet(write.step, f"the {part} of {place}", write.record.beside)


def all_outlets(case: Case) -> Iterator[Outlet]:
    for target in case.targets:
        write = target.write
        yield from column_outlets(target)
        if write.record:
            steering = tuple(each._replace(direct=False) for each in write.record.steering)
            yield Outlet(write.step, f"which rows reach {write.location}", steering)
    for at, step in enumerate(case.plan.steps):
        for effect in step.effects:
            if effect.kind == UNKNOWN:
                name, doubt = "code that is not read", Gap(effect.call, effect.site)
            else:
                name, doubt = f"{'a log' if effect.kind == LOG else 'a service or file'} ({effect.call})", None
            if effect.kind != READ or effect.call != "open":
                yield Outlet(at, name, _unjudged(case, at, effect), effect.site, doubt=doubt)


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
            level, finding = unverifiable(case, read.step, rule, doubt, remedy)
            yield UNCHECKED if is_read else level, finding  # another step reads it, so this one is likely not to


def _overlaps(case: Case, read: Read, location: str, dataset: Dataset) -> bool:
    if read.kind != TABLE:
        return may_reach(location, dataset.location, case.place)
    return "*" in location and may_overlap(dataset.location, location, case.place.project)
