"""Dicts, and the objects that stand for rows: named tuples, dataclasses and Beam's rows."""

from __future__ import annotations

import dataclasses
from fnmatch import fnmatchcase
from typing import Any

from invaract_launch.analysis.domain.aliases import unshared
from invaract_launch.analysis.domain.joins import excused
from invaract_launch.analysis.domain.rows import is_promised
from invaract_launch.analysis.domain.shapes import patterns
from invaract_launch.analysis.domain.traversal import deps_of, remapped
from invaract_launch.analysis.domain.values import (
    NO_DEPS,
    NONE,
    SIDE_KEYS,
    Const,
    Data,
    Items,
    Named,
    OneOf,
    Opaque,
    Partial,
    Row,
    Scalar,
    Slot,
    Text,
    Tuple,
    Value,
    as_row,
    const,
    family_of,
    incidental,
    indirect,
    may_be_none,
    tainted,
    type_of,
)
from invaract_launch.analysis.interpreter import records
from invaract_launch.analysis.interpreter.attributes import attribute
from invaract_launch.analysis.interpreter.loops import for_each
from invaract_launch.analysis.interpreter.machine import Call, Machine, serials
from invaract_launch.analysis.interpreter.operators import subscript
from invaract_launch.analysis.interpreter.sequences import any_item, blurred, items_of, unpacked, view
from invaract_launch.analysis.libraries import model
from invaract_launch.analysis.libraries.builtins.scalars import CLASSES, by_column_type
from invaract_launch.analysis.loading.live import MISSING, class_attribute
from invaract_launch.plan import ALWAYS, ASSUMED, SOMETIMES

_ATTRS = ("attr", "attrs", "attr._funcs", "attr._make", "attr._next_gen")


def keywords(m: Machine, call: Call, kind: str = "dict") -> Value:
    """A call's keyword arguments as a row."""
    row = m.new(
        Row({key: Slot(each, site=m.site) for key, each in call.kwargs.items() if key != "**"}, kind=kind, site=m.site)
    )
    if "**" in call.kwargs:
        named, row = row, records.copied(m, call.kwargs["**"], kind)
        records.update(m, row, named)
    return row


def _merge(m: Machine, row: Value, source: Value) -> None:
    cell = m.open(source)
    if (
        type(cell) in (Items, Tuple)
        or type_of(cell) == "array"
        or (type(cell) is OneOf and type(m.open(cell.alternatives[0])) is Items)
    ):
        for_each(m, source, lambda pair: records.put(m, row, *unpacked(m, pair, 2)))
    else:
        records.update(m, row, source)


@model("dict.update")
def _update(m: Machine, call: Call) -> Value:
    for source in call.args[1:]:
        _merge(m, call.args[0], source)
    if call.kwargs:
        records.update(m, call.args[0], keywords(m, call))
    return NONE


@model("dict collections.OrderedDict collections.defaultdict")
def _dict(m: Machine, call: Call) -> Value:
    default, args = (call.get(0), call.args[1:]) if call.name.endswith("defaultdict") else (None, call.args)
    row = m.new(Row({}, default=default and m.freeze(default), site=m.site))
    _update(m, call._replace(args=(row, *args)))
    return row


def of_subclass(m: Machine, cls: type, call: Call) -> Value:
    """An instance of the job's own kind of dict, if that only adds methods."""
    added = {name for base in cls.__mro__[:-2] for name in vars(base)} - {"__doc__"}
    if not all(map(m.world.is_own, cls.__mro__[:-2])) or added & {*dir(dict), "__missing__"} or call.spread:
        return None
    row = m.new(Row({}, cls=cls, site=m.site))
    _update(m, call._replace(args=(row, *call.args)))
    return row


@model("collections.ChainMap")
def _chained(m: Machine, call: Call) -> Value:
    """Only where it is copied at once: one that is kept shares every change with its dicts."""
    return _dict(m, Call(call.args[::-1], name="dict")) if getattr(m.node, "is_drained", False) else None


@model("collections.Counter")
def _counter(m: Machine, call: Call) -> Value:
    row = m.new(Row({}, default=Named("int")))
    for source in (*call.args, *([keywords(m, call)] if call.kwargs else [])):
        items, deps = items_of(m, source), m.deps(source)
        key = any_item(m, items) or Scalar("string")
        is_counts = records.is_record(m.open(source))
        key = Scalar(type_of(key) or "string", deps_of(key)) if type(key) in (Const, OneOf) else m.place(key)
        records.put(m, row, key, Scalar("long", deps if is_counts else indirect(deps)))
    return row


@model("dict.most_common")
def _most_common(m: Machine, call: Call) -> Value:
    pairs = view(m, call.args[0], lambda *pair: Tuple(pair))
    return m.new(blurred(m, pairs, False, incidental(m.deps(*call.values)))._replace(padded=True))


@model("dataclasses.fields")
def _fields(m: Machine, call: Call) -> Value:
    cell = m.open(call.args[0])
    cls = cell.target if type(cell) is Named else getattr(cell, "cls", None)
    if not (isinstance(cls, type) and dataclasses.is_dataclass(cls)):
        return None
    fields = ((const(each.name), m.world.lift(each.type)) for each in dataclasses.fields(cls))
    return Tuple(tuple(Tuple(each, ("name", "type"), "dataclasses.Field()") for each in fields))


@model("typing.get_type_hints")
def _hints(m: Machine, call: Call) -> Value:
    cls = getattr(call.args[0], "target", None)
    if not isinstance(cls, type):
        return None
    hints = {name: hint for base in cls.__mro__[::-1] for name, hint in vars(base).get("__annotations__", {}).items()}
    unknown = m.freeze(m.unknown("a type hint", NO_DEPS))
    return m.new(
        Row({name: Slot(m.world.lift(hint) if type(hint) is type else unknown) for name, hint in hints.items()})
    )


@model("dict.fromkeys")
def _from_keys(m: Machine, call: Call) -> Value:
    row = m.new(Row({}, site=m.site))
    for_each(m, call.args[0], lambda key: records.put(m, row, key, call.get(1) or NONE))
    return row


@model("dict.get dict.pop dict.setdefault")
def _get(m: Machine, call: Call) -> Value:
    holder, key, default = call.args[0], call.args[1], call.get(2)
    if call.name == "dict.pop" and default is None:
        value = records.get(m, holder, key)
    else:
        if call.name == "dict.setdefault":
            value, presence, mark = *records.find(m, holder, key), NO_DEPS
        else:
            value, presence, mark = records.find_or_default(m, holder, key)
        if value is None:
            value = tainted(default or NONE, m.deps(key) | mark)
        elif presence != ALWAYS:
            chosen_by = indirect(m.deps(records.has(m, holder, key)))
            if default is None or default == NONE:
                # Only a key that the code itself sometimes leaves out makes the None a plain one.
                default = NONE if presence == SOMETIMES else Scalar("null")
            if presence == ASSUMED and (is_promised(value) or not may_be_none(m.open(value))):
                default = excused(NONE if type_of(default) == "null" else default)
            value = m.either([value, default], chosen_by)
    if call.name == "dict.pop":
        records.remove(m, holder, key)
    elif call.name == "dict.setdefault":
        records.put(m, holder, key, value)
    return value


@model("dict.keys dict.values dict.items")
def _view(m: Machine, call: Call) -> Value:
    picks = {"keys": lambda key, _: key, "values": lambda _, value: value, "items": lambda *pair: Tuple(pair)}
    items, gap = view(m, call.args[0], picks[call.name[5:]]), getattr(m.open(call.args[0]), "gap", None)
    return m.new(items._replace(kind="side") if gap and gap.reason == SIDE_KEYS else items)


@model("dict.clear")
def _clear(m: Machine, call: Call) -> Value:
    m.write(call.args[0], lambda cell, _: Row({}, default=getattr(cell, "default", None), family=family_of(cell)))
    return NONE


@model("dict.copy list.copy copy.copy")
def _copy(m: Machine, call: Call) -> Value:
    def copy(value: Value) -> Value:
        cell = m.open(value)
        if type(cell) is Data and type_of(cell) in ("struct", "map", None):
            return m.new(as_row(cell))
        return m.new(items_of(m, value)) if type_of(cell) == "array" else m.new(cell) if cell is not value else value

    return m.split(call.args[0], copy)


@model("copy.deepcopy")
def _deep_copy(m: Machine, call: Call) -> Value:
    return m.place(unshared(m.freeze(call.args[0]), serials))


def as_dict(m: Machine, value: Value) -> Value:
    cell = m.open(value)
    if type(cell) is Tuple and cell.names:
        fields = {name: Slot(each, site=m.site) for name, each in zip(cell.names, cell.items)}
        return m.new(Row(dict(fields), site=m.site, deps=cell.deps))
    if type(cell) is Data and cell.kind == "object":
        return m.new(as_row(cell)._replace(kind="dict"))
    return records.copied(m, value) if type(cell) in (Row, Opaque) else None


@model("object._asdict object.as_dict")
def _as_dict(m: Machine, call: Call) -> Value:
    return as_dict(m, call.args[0])


def _field_names(cls: Any) -> list[str]:
    """Of a dataclass, or of an attrs class."""
    if not isinstance(cls, type):
        return []
    return [
        *class_attribute(cls, "__dataclass_fields__", ()),
        *(each.name for each in class_attribute(cls, "__attrs_attrs__", ())),
    ]


@model(" ".join(f"{module}.{verb}" for module in ("dataclasses", *_ATTRS) for verb in ("asdict", "astuple")))
def _unpacked_object(m: Machine, call: Call) -> Value:
    def plain(value: Value) -> Value:
        value = remapped(value, plain)
        if type(value) is not Row or not (names := _field_names(value.cls)):
            return value
        fields: Any = {name: slot for name in names if (slot := value.fields.get(name))}
        if call.name.endswith("astuple"):
            return Tuple(tuple(slot.value for slot in fields.values()), deps=value.deps)
        return value._replace(kind="dict", cls=None, fields=fields)

    if len(call.values) > 1 and call.name != "dataclasses.asdict":
        return None
    return m.place(unshared(plain(m.freeze(call.values[0])), serials))


@model(" ".join(f"{module}.evolve" for module in _ATTRS))
def _evolve(m: Machine, call: Call) -> Value:
    cls = getattr(m.open(call.get(0)), "cls", None)
    fields = class_attribute(cls, "__attrs_attrs__", ()) if isinstance(cls, type) else ()
    if not fields or "**" in call.kwargs:
        return None
    kept = {each.alias: attribute(m, call.args[0], each.name) for each in fields if each.init}
    return m.apply(m.world.lift(cls), Call((), {**kept, **call.kwargs}))


@model("vars")
def _vars(m: Machine, call: Call) -> Value:
    return attribute(m, call.args[0], "__dict__") if call.args else None


@model("object._replace dataclasses.replace")
def _replace(m: Machine, call: Call) -> Value:
    cell = m.open(call.args[0])
    if type(cell) is Tuple and "**" not in call.kwargs:
        return cell._replace(items=tuple(call.kwargs.get(name, each) for name, each in zip(cell.names, cell.items)))
    if type(cell) not in (Row, Data) or hasattr(getattr(cell, "cls", None), "__post_init__"):
        return None
    row = m.new(as_row(cell))
    records.update(m, row, keywords(m, call))
    return row


@model("namedtuple._make")
def _make(m: Machine, call: Call) -> Value:
    return m.call(call.args[0], *unpacked(m, call.args[1], len(call.args[0].target._fields)))


@model("apache_beam.pvalue.Row types.SimpleNamespace")
def _row(m: Machine, call: Call) -> Value:
    return keywords(m, call, "object")


def _has_attribute(m: Machine, holder: Value, name: str) -> bool | None:
    cell = m.open(holder)
    cls = getattr(cell, "cls", None)
    if isinstance(cls, type) and class_attribute(cls, name) is not MISSING:
        return True
    if records.is_record(cell, "object") or (type(cell) is Tuple and cell.names):
        if name == "_asdict" and cls is None:
            return True
        return name in cell.names or None if type(cell) is Tuple else None
    if type(cell) is Tuple:
        return hasattr((), name)
    if type(cell) is Row or type_of(cell) == "struct":
        return hasattr({}, name) and (type(cell) is Row or cell.column.nullable is False or None)
    plain = CLASSES.get(type_of(cell))
    return (
        None
        if plain is None
        else hasattr(plain, name) and (type(cell) is not Data or cell.column.nullable is False or None)
    )


@model("getattr")
def _getattr(m: Machine, call: Call) -> Value:
    holder, name, default = call.args[0], call.args[1], call.get(2)
    if type(name) is OneOf and all(type(each) is Const for each in name.alternatives) and default is None:
        return m.split(name, lambda each: attribute(m, holder, each.value))
    cell = m.open(holder)
    if type(name) is Text and type(name.parts[0]) is str and type(cell) is Row and isinstance(cell.cls, type):
        names = {*cell.fields, *(each for base in cell.cls.__mro__ for each in vars(base))}
        found = sorted(each for each in names if any(fnmatchcase(each, one) for one in patterns(name)))
        if not cell.rest and "__getattr__" not in names:  # as in `getattr(self, f"on_{kind}")`
            m.may_raise(name)
            return m.either([*(attribute(m, holder, each) for each in found), default], indirect(m.deps(name)))
    known = _has_attribute(m, holder, name.value) if type(name) is Const else None
    if default is None or known:
        return attribute(m, holder, name.value) if type(name) is Const else None
    if known is False:
        return default
    if records.is_record(cell, "object") and (type(name) is Const or not getattr(cell, "cls", None)):
        return _get(m, call._replace(name="dict.get"))
    return m.unknown("getattr with a default", m.deps(*call.args))


@model("hasattr")
def _hasattr(m: Machine, call: Call) -> Value:
    def test(holder: Value) -> Value:
        known = _has_attribute(m, holder, name.value) if type(name) is Const else None
        if known is not None:
            return const(known)
        if type(name) is Const and records.is_record(m.open(holder), "object"):
            return records.has(m, holder, name)
        answer = type(name) is Const and by_column_type(m, m.open(holder), lambda each: hasattr(each, name.value))
        return answer or Scalar("boolean", indirect(m.deps(holder, name)))

    name = call.args[1]
    return m.spread(call.args[0], test)


@model("setattr object.__setattr__")
def _setattr(m: Machine, call: Call) -> Value:
    if not records.is_record(m.open(call.args[0]), "object"):
        return None
    records.put(m, *call.args)
    return NONE


@model("operator.itemgetter operator.attrgetter")
def _getter(m: Machine, call: Call) -> Value:
    return Partial(Named(f"{call.name}()"), (Tuple(call.args),)) if call.spread is None else None


@model("operator.itemgetter() operator.attrgetter()")
def _got(m: Machine, call: Call) -> Value:
    keys, holder = call.args
    if "item" in call.name:
        values = [subscript(m, holder, key) for key in keys.items]
    elif all(type(key) is Const and key.value.isidentifier() for key in keys.items):
        values = [attribute(m, holder, key.value) for key in keys.items]
    else:
        return None
    return values[0] if len(values) == 1 else Tuple(tuple(values))


@model("operator.methodcaller")
def _method_caller(m: Machine, call: Call) -> Value:
    return Partial(Named("operator.methodcaller()"), (Tuple(call.args),), tuple(call.kwargs.items()))


@model("operator.methodcaller()")
def _method_called(m: Machine, call: Call) -> Value:
    (name, *args), holder = call.args[0].items, call.args[1]
    if type(name) is not Const or type_of(m.open(holder)) not in ("string", "binary", "struct"):
        return None
    return m.apply(Named(f".{name.value}"), Call((holder, *args), call.kwargs))


@model("functools.partial")
def _partial(m: Machine, call: Call) -> Value:
    return None if call.spread else Partial(call.args[0], call.args[1:], tuple(call.kwargs.items()))
