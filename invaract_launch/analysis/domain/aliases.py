"""Objects that may be one and the same: a change to one may show in the others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from invaract_launch.analysis.budget import spend
from invaract_launch.analysis.domain.joins import Joiner, join
from invaract_launch.analysis.domain.rows import with_slot
from invaract_launch.analysis.domain.traversal import LEAVES, deps_of, families_in, remapped
from invaract_launch.analysis.domain.values import (
    NO_DEPS,
    NONE,
    AnyValue,
    Data,
    Deps,
    Family,
    Items,
    Json,
    OneOf,
    Opaque,
    Ref,
    Row,
    Text,
    Tuple,
    Value,
    as_items,
    as_row,
    family_of,
    incidental,
    is_cell,
    member_of,
    picked_by,
    type_of,
)
from invaract_launch.plan import OTHERS, Gap
from invaract_launch.records import NamedTuple

Edit = Callable[[Value, AnyValue], Value]  # from a cell and an argument, which may be None

_NAMELESS = LEAVES - {Json, Text}


class Change(NamedTuple):
    """An edit, with its frozen argument, that was made to one object of a family."""

    family: Family
    edit: Edit
    argument: Value | None
    deep: bool = False  # it reaches the objects inside too
    control: Deps = NO_DEPS  # what decides whether it is made, and to which object

    def reaches(self, objects: Family) -> bool:
        """Whether it may change one of the objects, or anything inside one."""
        if any(prefix in objects for each in self.family for prefix in prefixes(each)):
            return True
        return self.deep and any(prefix in self.family for each in objects for prefix in prefixes(each))

    def applies_to(self, cell: Value) -> bool:
        family = family_of(cell)
        if type(cell) is Opaque:  # it stands for whatever is inside it too
            return self.reaches(family)
        if self.deep:
            return any(prefix in self.family for each in family for prefix in prefixes(each))
        return not family.isdisjoint(self.family)


def is_handle(cell: Value) -> bool:
    return type(cell) is Opaque and bool(cell.name)


def forgetting(gap: Gap, deps: Deps) -> Edit:
    """The edit that code which was not read may make. `deps` covers all that the code was given."""

    def edit(cell: Value, _: Value) -> Value:
        return cell if is_handle(cell) else Opaque(gap, unread=True, family=families_in(cell), deps=deps)

    return edit


def weakened(value: Value, change: Change, control: Deps = NO_DEPS) -> Value:
    """The value, allowing for the change to have been made to any object in it that may be the changed one."""
    kind = type(value)
    if kind in LEAVES or kind is Ref:
        return value
    if kind is Data and not is_cell(value):
        return value
    spend(1 + len(control) // 32)
    if picked := picked_by(value):
        control |= picked  # what picked a container also picked the objects in it
    is_changed = kind in (Row, Data, Items, Opaque) and change.applies_to(value)
    if not is_changed:
        value = remapped(value, lambda inner: weakened(inner, change, control))
    if not (is_changed and change.deep):
        bases: tuple[Data, ...] = (value,) if type(value) is Data else getattr(value, "bases", ())
        for base in bases:
            depth = len(base.identity)
            for key in {each[depth] for each in change.family if len(each) > depth and each[:depth] == base.identity}:
                value = _with_changed_member(value, base, key, change, control)
    if not is_changed:
        return value
    changed = change.edit(value, change.argument)
    if kind is Data and (type_of(value), type(changed)) in (("array", Row), ("struct", Items), ("map", Items)):
        return value  # the copies made in one loop share a family, but a list is never a dict
    return without_itself(Joiner(incidental(control | change.control), weak=True).cells(value, changed), change)


def without_itself(cell: Value, change: Change) -> Value:
    """A changed cell, with nothing known of the objects in it that may be the cell itself: they could nest for ever."""

    def cut(inner: Value) -> Value:
        if not is_cell(inner) or not change.applies_to(inner):
            return remapped(inner, cut)
        if is_handle(inner):
            return inner
        deps = deps_of(inner) | deps_of(change.argument or NONE) | incidental(change.control)
        gap = inner.gap if type(inner) is Opaque else Gap("an object that may hold itself")
        return Opaque(gap, unread=True, family=families_in(inner), deps=deps)

    return remapped(cell, cut)


def _with_changed_member(cell: Value, base: Data, key: str, change: Change, control: Deps) -> Value:
    slot = member_of(base, key)
    if slot is None or key in getattr(cell, "fields", ()) or type(cell) not in (Data, Row):
        return cell
    member = weakened(slot.value, change, control)
    if key != OTHERS:
        return with_slot(as_row(cell), key, slot._replace(value=member))
    if type(cell) is Data and cell.column.type in ("array", None):
        return as_items(cell)._replace(rest=member)
    row = as_row(cell)
    return row._replace(rest=join(row.rest, member))


def shared_between(values: Iterable[Value]) -> set[tuple[Any, ...]]:
    """The objects that more than one of the frozen values may hold. Input data holds its members too."""
    held = [families_in(each) for each in values]
    holders = Counter(member for members in held for member in members)
    return {
        member
        for members in held
        for member in members
        if any(holders[prefix] > (prefix in members) for prefix in prefixes(member))
    }


def same_objects(family: Family, held: Iterable[tuple[Any, ...]], first_serial: int) -> Iterator[tuple[Any, ...]]:
    """The members of a family, from an earlier walk, that are among or inside the objects that a step holds.

    The step's own objects are numbered anew in each walk, so they are matched by where they were made.
    """
    for own in held:
        for member in family:
            is_new = abs(own[0]) >= first_serial and abs(member[0]) >= first_serial
            if (is_new or own[0] == member[0]) and all(a == b for a, b in zip(own[1:], member[1:])):
                yield (own[0], *member[1:])


def prefixes(member: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    """An object's identity, and those of the input records that it is inside."""
    return [member[:length] for length in range(1, len(member) + 1)]


def renamed(value: AnyValue, rename: Callable[[tuple[Any, ...]], tuple[Any, ...]]) -> AnyValue:
    """The value with every family's members renamed."""
    if type(value) is Data:  # a plain column too, or each round of a loop would add another copy of it
        identity = rename(value.identity)
        return value if identity == value.identity else value._replace(identity=identity)
    if type(value) is Json:  # what a text was made of, for the same reason
        return value._replace(value=renamed(value.value, rename))
    if type(value) is Text:
        return value._replace(parts=tuple(each if type(each) is str else renamed(each, rename) for each in value.parts))
    value = remapped(value, lambda inner: renamed(inner, rename), _NAMELESS)
    if not is_cell(value):
        return value
    if type(value) is Row and (bases := tuple(renamed(base, rename) for base in value.bases)) != value.bases:
        value = value._replace(bases=bases)
    family = frozenset(map(rename, value.family))
    return value if family == value.family else value._replace(family=family)


def as_any_item(value: Value) -> Value:
    """The value as any one of many elements, none of which is part of another."""
    return renamed(value, lambda member: member if OTHERS in member else (*member, OTHERS))  # type: ignore[no-any-return]


def one_of_many(item: AnyValue) -> AnyValue:
    """An equal value made of new parts: a join takes the very same part on both its sides for one value."""
    spend()
    kind = type(item)
    if kind is Row:
        fields = {key: slot and slot._replace(value=one_of_many(slot.value)) for key, slot in item.fields.items()}
        bases = tuple(map(one_of_many, item.bases))
        return item._replace(fields=fields, bases=bases, rest=item.rest and one_of_many(item.rest))
    if kind is Tuple or kind is Items:
        item = item._replace(items=tuple(map(one_of_many, item.items)))
        return item._replace(tallies=dict(item.tallies)) if kind is Items else item
    if kind is OneOf:
        return item._replace(alternatives=tuple(map(one_of_many, item.alternatives)))
    return item._replace()


def unshared(value: AnyValue, serials: Iterator[int]) -> AnyValue:
    """The value as a copy that no earlier object is part of, as after encoding."""
    value = remapped(value, lambda inner: unshared(inner, serials))
    if not is_cell(value):
        return value
    if type(value) is Data:
        return value._replace(identity=(next(serials),))
    if type(value) is Row:
        value = value._replace(bases=tuple(unshared(base, serials) for base in value.bases))
    return value._replace(family=frozenset([(next(serials),)]))
