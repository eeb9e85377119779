"""The abstract values. All are immutable; a mutable object is a `Ref` to a cell in the state's heap.

A value with no `Ref` in it is frozen. Cells carry a family: two cells that share a member of it may be one object.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, Union, final

from invaract_launch.analysis.budget import spend
from invaract_launch.analysis.domain.terms import UNCONDITIONALLY, Term, When
from invaract_launch.plan import ALWAYS, OTHERS, UNSURE, Column, Effect, Gap, Origin, Site
from invaract_launch.records import NamedTuple

if TYPE_CHECKING:
    from typing_extensions import TypeGuard

Deps = frozenset[Origin]
Family = frozenset[tuple[Any, ...]]
Facts = frozenset[tuple[str, Any, bool]]  # tests against constants that a value has been through, with their outcomes
IS_TRUE: Facts = frozenset([("bool", None, True)])
REQUEST = "ReadFromBigQueryRequest()"  # as the class of a tuple
NO_DEPS: Deps = frozenset()
NO_FAMILY: Family = frozenset()
ANY_TAG = "\0any"
DOCUMENT = "\0document"  # the name of a whole file, and of the JSON parsed from one
EXCEPTION = "an exception"  # the reason why a caught one is not known
SIDE_KEYS = "a side input's keys"
SYMBOLIC = object()
INTEGERS = ("boolean", "byte", "short", "integer", "long")
FLOATS = ("float", "double")


_Class = TypeVar("_Class", bound=type)


def _equal(a: Any, b: Any) -> bool:
    return type(a) is type(b) and tuple.__eq__(a, b)


def _unequal(a: Any, b: Any) -> bool:
    return type(a) is not type(b) or tuple.__ne__(a, b)


def _distinct(cls: _Class) -> _Class:
    """Named tuples are quick to make and copy, but two with equal members are equal whatever their classes."""
    for name, method in (("__eq__", _equal), ("__ne__", _unequal)):
        setattr(cls, name, method)
    return cls


@final
@_distinct
class Const(NamedTuple):
    type: str  # keeps 1 and True apart
    value: Any
    deps: Deps = NO_DEPS


@final
@_distinct
class Scalar(NamedTuple):
    """An immutable value of a known type. The type "null" is a None that the code does not write plainly."""

    type: str
    deps: Deps = NO_DEPS
    excludes: frozenset[Any] = frozenset()  # constants that it cannot be
    facts: Facts = frozenset()
    term: tuple[int, Term] | None = None  # how it is computed, if that is pure, and the only run in which that holds


@final
@_distinct
class Data(NamedTuple):
    """An exact copy of input data: a record, a column, or a line of text."""

    column: Column
    members: dict[str, Column]
    origins: Deps
    identity: tuple[Any, ...]  # a member's identity extends its parent's
    kind: str = "dict"  # how records give their members: "dict" or "object"
    parsed: Column | None = None  # for raw text: what it holds
    delimiter: str | None = None
    facts: Facts = frozenset()
    deps: Deps = NO_DEPS


@final
@_distinct
class Text(NamedTuple):
    """A string (or bytes) made of literal pieces and formatted frozen values."""

    type: str
    parts: tuple[Any, ...]
    deps: Deps = NO_DEPS


@final
@_distinct
class Json(NamedTuple):
    type: str
    value: Value
    deps: Deps = NO_DEPS


@final
@_distinct
class Tuple(NamedTuple):
    items: tuple[Value, ...]
    names: tuple[str, ...] = ()
    cls: Any = None
    deps: Deps = NO_DEPS


@final
@_distinct
class Tagged(NamedTuple):
    tag: str
    value: Value
    deps: Deps = NO_DEPS


@final
@_distinct
class Named(NamedTuple):
    """A live function, class or module, or a name inside a library that is not imported yet."""

    name: str
    key: int = 0  # compared before `target`, whose own __eq__ must not run
    target: Any = SYMBOLIC
    deps: Deps = NO_DEPS


@final
@_distinct
class Closure(NamedTuple):
    """A function defined inside the code being read."""

    node: Any
    scope: Any
    defaults: tuple[tuple[str, Value], ...]
    deps: Deps = NO_DEPS


@final
@_distinct
class Partial(NamedTuple):
    callee: Value
    args: tuple[Value, ...]
    kwargs: tuple[tuple[str, Value], ...] = ()
    deps: Deps = NO_DEPS


@final
@_distinct
class OneOf(NamedTuple):
    alternatives: tuple[Value, ...]
    deps: Deps = NO_DEPS  # what chose among them
    none: When = UNCONDITIONALLY  # if a plain None is among them


@final
@_distinct
class Ref(NamedTuple):
    address: int
    deps: Deps = NO_DEPS


class Slot(NamedTuple):
    value: Value
    presence: str = ALWAYS
    site: Site | None = None
    absent: When = UNCONDITIONALLY  # if it is there only sometimes


@final
@_distinct
class Row(NamedTuple):
    """A dict, or an object's attributes."""

    fields: dict[Any, Slot | None]  # None hides a key of the bases
    bases: tuple[Data, ...] = ()  # input records whose other members pass through
    rest: Value | None = None  # the frozen value of keys that are not constants
    keys: Value | None = None
    gap: Gap | None = None  # where such a key was set
    kind: str = "dict"
    cls: Any = None  # the job's class, or the name of a modelled library class
    default: Value | None = None  # a defaultdict's factory; for a matched file, its content
    family: Family = NO_FAMILY
    site: Site | None = None
    picked_by: Deps = NO_DEPS  # what decides which member of its family it is
    made: When = UNCONDITIONALLY  # if other paths gave rows with other keys
    deps: Deps = NO_DEPS


class Tally(NamedTuple):
    """Whether a list has elements of one output tag, and which tests decide that."""

    sure: bool
    marks: frozenset[int] = frozenset()
    gate: Deps = NO_DEPS


@final
@_distinct
class Items(NamedTuple):
    """A list, set or iterator: known items, then any number that are like `rest`."""

    items: tuple[Value, ...]
    rest: Value | None = None
    tallies: dict[str | None, Tally] = {}
    kind: str = "list"
    presences: tuple[str, ...] = ()  # given when not every item is sure to be there
    padded: bool = False  # a split line: taken to be as long as the code expects
    is_set: bool = False  # a list of a set's items has the kind "set" too, as their order is not known
    family: Family = NO_FAMILY
    picked_by: Deps = NO_DEPS
    deps: Deps = NO_DEPS


@final
@_distinct
class Opaque(NamedTuple):
    """Any object that is not modelled: a library's handle, or the result of code that was not read."""

    gap: Gap
    name: str = ""  # the library call that gave it
    unread: bool = False  # its methods may do anything
    effect: Effect | None = None  # what writing to it does
    family: Family = NO_FAMILY
    is_part: bool = False  # it was taken out of the object that `gap` describes
    deps: Deps = NO_DEPS


Value = Union[Const, Scalar, Data, Text, Json, Tuple, Tagged, Named, Closure, Partial, OneOf, Ref, Row, Items, Opaque]
Cell = Union[Row, Items, Opaque, Data]  # what a `Ref` can point to
SameValue = TypeVar("SameValue", bound=Value)  # a function that takes and gives one keeps its class
AnyValue = Any  # a value whose class or presence the code knows, but cannot show to the type checker

_CONSTANT_TYPES = {type(None): "null", bool: "boolean", int: "long", float: "double", str: "string", bytes: "binary"}
CELL_TYPES = (None, "struct", "array", "map")
NONE, TRUE, FALSE = Const("null", None), Const("boolean", True), Const("boolean", False)


def const(value: Any, deps: Deps = NO_DEPS) -> Value:
    if type(value) is tuple:
        return Tuple(tuple(map(const, value)), deps=deps)
    if type(value) is float and value != value:
        return Scalar("double", deps)
    return Const(_CONSTANT_TYPES.get(type(value), "other"), value, deps)


def is_literal(value: Value, wanted: bool | None) -> bool:
    """Whether it is that very constant, whatever it depends on."""
    return type(value) is Const and value.value is wanted


def is_constant_type(value: Any) -> bool:
    return type(value) in _CONSTANT_TYPES


def data(column: Column, origins: Deps, identity: tuple[Any, ...], kind: str = "dict", deps: Deps = NO_DEPS) -> Data:
    members = {member.name: member for member in column.members or ()} if column.type == "struct" else {}
    return Data(column, members, origins, identity, kind, None, None, frozenset(), deps)


def member_of(record: Data, key: Any) -> Slot | None:
    """A member of input data; OTHERS asks for an array's item or any member that is not known by name."""
    whole = record.column
    column = record.members.get(key)
    if column is None:
        if whole.type == "struct" and whole.members is not None and not whole.rest:
            return None
        unknown = Column(str(key), gap=whole.rest or whole.gap or Gap(f"'{whole.name}' has no declared members"))
        inner = whole.members[-1] if whole.members and whole.type != "struct" else unknown
        column = inner._replace(presence=UNSURE)
    step = key if isinstance(key, str) else OTHERS
    origins = frozenset(column.sources or [each._replace(path=(*each.path, step)) for each in record.origins])
    return Slot(data(column, origins, (*record.identity, step), record.kind, record.deps), column.presence)


def is_open(record: Data) -> bool:
    return record.column.type != "struct" or record.column.members is None or record.column.rest is not None


def is_cell(value: Value | None) -> TypeGuard[Cell]:
    if type(value) is Data:
        return value.column.type in CELL_TYPES
    return type(value) is Row or type(value) is Items or type(value) is Opaque


def family_of(cell: AnyValue) -> Family:
    family: Family = frozenset([cell.identity]) if type(cell) is Data else cell.family
    return family


def picked_by(cell: Value) -> Deps:
    """What may decide which object a cell is."""
    return cell.deps | getattr(cell, "picked_by", NO_DEPS)


def may_be_none(value: Value | None) -> bool:
    return type(value) is Data and value.column.nullable is not False


def rejoined(a: Data, b: Data) -> Data | None:
    """One column again, after a test has told its values apart."""
    a, b = (b, a) if a.column.type == "null" else (a, b)
    x, y = a.column, b.column
    is_same = y.type == "null" or (a.origins == b.origins and x == y._replace(nullable=x.nullable))
    if not is_same or (x == y and a.facts == b.facts) or a.parsed != b.parsed or is_cell(a):
        return None
    facts = a.facts if y.type == "null" else a.facts & b.facts
    among = [[values for test, values, holds in each.facts - facts if test == "In" and holds] for each in (a, b)]
    if all(among):
        facts |= {("In", frozenset.intersection(*among[0]) | frozenset.intersection(*among[1]), True)}
    nullable = x.nullable if x.nullable == y.nullable else x.nullable or y.nullable or None
    return a._replace(column=x._replace(nullable=nullable), facts=facts)


def as_row(cell: AnyValue) -> Row:
    return cell if isinstance(cell, Row) else Row({}, (cell,), kind=cell.kind, family=family_of(cell))


def as_items(cell: AnyValue) -> Items:
    if isinstance(cell, Items):
        return cell
    item = member_of(cell, OTHERS)
    return many(item and item.value, incidental(cell.origins) | cell.deps)._replace(family=family_of(cell))


def alternatives(value: AnyValue) -> tuple[Value, ...]:
    return value.alternatives if type(value) is OneOf else (value,)


def without_none(choice: OneOf) -> OneOf:
    """The alternatives that are left for an operation that raises on None."""
    return choice._replace(alternatives=tuple([each for each in choice.alternatives if type_of(each) != "null"]))


def by_member(pair: Tuple) -> OneOf | None:
    """A tuple for each kind of record that its first member with several can be, so that a test tells them apart."""
    for at, item in enumerate(pair.items):
        if type(item) is OneOf and any(type(each) in (Tuple, Ref) for each in item.alternatives):
            before, after = pair.items[:at], pair.items[at + 1 :]
            cases = (pair._replace(items=(*before, tainted(each, item.deps), *after)) for each in item.alternatives)
            return OneOf(tuple(cases), item.deps)
    return None


def tags_of(value: Value) -> set[str | None]:
    return {each.tag if type(each) is Tagged else None for each in alternatives(value)}


def tallied(
    tallies: dict[str | None, Tally], value: Value, mark: int = 0, sure: bool = True
) -> dict[str | None, Tally]:
    """The tallies after one more element."""
    tags = tags_of(value)
    chosen_by = value.deps if len(tags) > 1 else NO_DEPS
    tallies = dict(tallies)
    for tag in tags:
        old = tallies.get(tag, Tally(False))
        tallies[tag] = Tally(old.sure or (sure and len(tags) == 1), old.marks | {mark}, old.gate | chosen_by)
    return tallies


def listed(values: Iterable[Value], kind: str = "list", deps: Deps = NO_DEPS) -> Items:
    items = tuple(values)
    tallies: dict[str | None, Tally] = {}
    for item in items:
        if type(item) in (Tagged, OneOf) or None not in tallies or not tallies[None].sure:
            tallies = tallied(tallies, item)
    return Items(items, None, tallies, kind, is_set=kind == "set", deps=deps)


def many(item: Value | None, deps: Deps = NO_DEPS, sure: bool = False, kind: str = "list") -> Items:
    return Items((), item, {} if item is None else tallied({}, item, sure=sure), kind, deps=deps)


def tainted(value: SameValue, deps: Deps) -> SameValue:
    return value if deps <= value.deps else value._replace(deps=value.deps | deps)  # type: ignore[return-value]


@lru_cache(maxsize=1024)
def indirect(deps: Deps) -> Deps:
    return frozenset([each._replace(direct=False) if each.direct else each for each in deps]) if deps else deps


@lru_cache(maxsize=1024)
def incidental(deps: Deps) -> Deps:
    return frozenset(each._replace(direct=False, incidental=True) for each in deps)


def through(gap: Gap, deps: Deps) -> Deps:
    """The same dependencies, after code that was not read."""
    spend(len(deps) // 8)
    return frozenset(each if each.gap else each._replace(gap=gap) for each in deps)


def type_of(value: Value | None) -> str | None:
    if type(value) is Data:
        return value.column.type
    return value.type if isinstance(value, (Const, Scalar, Text, Json)) else None
