"""What a generator used when it was read ahead, to tell whether a later change would have altered its run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from invaract_launch.analysis.budget import spend
from invaract_launch.analysis.domain.aliases import Change
from invaract_launch.analysis.domain.states import Attempt, serials
from invaract_launch.analysis.domain.traversal import remapped
from invaract_launch.analysis.domain.values import NO_FAMILY, Data, Family, Items, Opaque, Row, Value, as_row

DISTURBED = "a generator whose data changes before it has finished"
Member = tuple[Any, ...]
WHOLE = object()  # in place of a key: all of an object, and all that is inside it


class Lazy:
    def __init__(self, attempt: Attempt) -> None:
        self.since = self.owns_since = next(serials)  # it also owns what the generators that it consumes make
        self.attempt = attempt  # how it can raise
        self.family = NO_FAMILY  # of its iterator
        self.variables: set[Any] = set()
        self.reads: set[tuple[Member, Any]] = set()
        self.changes: list[Change] = []  # to older objects
        self.stores: list[tuple[Any, Value]] = []  # to older variables
        self.yielded: set[Member] = set()
        self.yielded_at: set[int] = set()
        self.rereads = False  # it goes back to an object that it has yielded
        self.current = NO_FAMILY  # the objects that it is done with, in the item that a loop is at

    def is_in(self, items: Items) -> bool:
        spend(1 + len(self.family) * len(items.family) // 8)
        return any(may_be(each, own) for own in self.family for each in items.family)

    def is_disturbed_by(self, family: Family, keys: set[Any] | None, deep: bool) -> bool:
        """By a change to some keys, or to any, of one of the objects."""
        spend(len(self.reads) // 8)
        changed = family if self.rereads else [each for each in family if not is_within(each, self.current)]
        return any(
            (may_be(each[: len(read)], read) if key is WHOLE else may_be(each, read) and (keys is None or key in keys))
            or (deep and may_be(each, read[: len(each)]))
            for each in changed
            for read, key in self.reads
        )

    def replaced(self, value: Value, by: Callable[[], Opaque]) -> Value:
        """The value with something else in place of the iterator."""
        if type(value) is Items and self.is_in(value):
            return by()._replace(family=value.family)
        return remapped(value, lambda inner: self.replaced(inner, by))


def may_be(member: Member, earlier: Member) -> bool:
    """Whether it is the object that had the earlier name. A loop renames its objects after each round."""
    return member[1:] == earlier[1:] and (member[0] == earlier[0] or 0 < -member[0] < abs(earlier[0]))


def is_within(member: Member, objects: Iterable[Member]) -> bool:
    return any(may_be(member[: len(each)], each) for each in objects)


def changed_keys(before: Value, after: Value) -> set[Any] | None:
    """None if they cannot be named."""
    if not {type(before), type(after)} <= {Row, Data}:
        return None
    old, new = as_row(before), as_row(after)
    if old.rest is not new.rest or old.bases != new.bases:
        return None
    return {key for key in {**old.fields, **new.fields} if old.fields.get(key, WHOLE) is not new.fields.get(key, WHOLE)}
