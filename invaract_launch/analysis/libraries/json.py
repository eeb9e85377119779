"""Writing and parsing JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator

from invaract_launch.analysis.domain.aliases import unshared
from invaract_launch.analysis.domain.joins import join
from invaract_launch.analysis.domain.marks import AS_TEXT, MADE, WRITTEN_AS, new_mark
from invaract_launch.analysis.domain.rows import known_slots, spelt_out, unnamed_values
from invaract_launch.analysis.domain.states import DeadEnd
from invaract_launch.analysis.domain.traversal import deps_of, remapped
from invaract_launch.analysis.domain.values import (
    EXCEPTION,
    NONE,
    AnyValue,
    Const,
    Data,
    Items,
    Json,
    Named,
    OneOf,
    Opaque,
    Partial,
    Row,
    Scalar,
    Tuple,
    Value,
    as_items,
    as_row,
    data,
    indirect,
    is_cell,
    listed,
    may_be_none,
    tainted,
    type_of,
)
from invaract_launch.analysis.interpreter import records
from invaract_launch.analysis.interpreter.attributes import attribute
from invaract_launch.analysis.interpreter.datetimes import NOT_IN_JSON, OBJECT, TEXT, as_object, held_as, is_uuid
from invaract_launch.analysis.interpreter.machine import Call, Machine, serials
from invaract_launch.analysis.libraries.builtins.texts import is_raw
from invaract_launch.analysis.libraries.registry import model
from invaract_launch.plan import ALWAYS, ASSUMED, NOT_JSON, Column, Fault, Gap

# What each library writes of the values that the standard one rejects.
_TAKES = {
    "orjson": ("date", "time", "UUID", "enum", "dataclass"),
    "simplejson": ("decimal", "binary"),
    "ujson": ("decimal", "object", "dataclass"),
}
MAX_CONVERSIONS = 4
_PRINTED = ("date", "time", "decimal")
_CUSTOM = "an object written by a custom JSON encoder"
_OBJECTS = {  # by why the analysis knows no more of them
    EXCEPTION: "exception", "an exception's class": "class", "a value's class": "class",
    "a DoFn's TimestampParam": "Timestamp", "a DoFn's WindowParam": "Timestamp",
}  # fmt: skip
_Rejected = tuple[str, str, bool]  # a column's name, its type, and whether every row has such a value


@model("json.dumps simplejson.dumps ujson.dumps orjson.dumps")
def _to_json(m: Machine, call: Call) -> Value | None:
    is_fast = call.name.startswith("orjson")
    value, takes = m.freeze(call.get(0, "obj")), _TAKES.get(call.name.partition(".")[0], ())
    default = (call.get(1, "default") if is_fast else call.kwargs.get("default")) or NONE
    encoder = call.kwargs.get("cls", NONE)
    cls = getattr(encoder, "target", None)
    own = [vars(each) for each in getattr(cls, "__mro__", ()) if m.world.is_own(each)]
    if any("encode" in each or "iterencode" in each for each in own):
        return None
    if default == NONE and any("default" in each for each in own):
        default = attribute(m, m.new(Row({}, kind="object", cls=cls)), "default")
    if default != NONE:
        value = _converted(m, value, default, takes, MAX_CONVERSIONS)
    if default == NONE and (encoder != NONE or "**" in call.kwargs):
        value = _without_objects(m, value)
    elif not m.frame.is_speculating and "skipkeys" not in call.kwargs:
        _note_rejected(m, value, takes, is_printed=getattr(default, "name", None) == "str")
    m.may_raise(value)
    layout = [new_mark(WRITTEN_AS, "layout", "indent=")] if call.kwargs.get("indent", NONE) != NONE else []
    return Json("binary" if is_fast else "string", value, frozenset(layout))


@model("json.encoder.JSONEncoder.default")
def _no_default(m: Machine, call: Call) -> Value:
    raise m.throw()


def _converted(m: Machine, value: Value, default: Value, takes: tuple[str, ...], rounds: int) -> Value:
    """With what `default` gives for each part that JSON does not have. A part that it fails on stays as it is."""
    is_printed, held = getattr(default, "name", None) == "str", held_as(m, value)
    what = _foreign(value) or (str(type_of(value)) if held and held != TEXT else None)
    if type(value) is Opaque and not what:
        if is_printed:
            return Scalar("string", value.deps) if value.name.startswith(("pathlib.", "ipaddress.")) else value
        m.paths([lambda: m.call(default, m.place(value)), lambda: NONE], value.deps, True)  # for its effects
        return value
    if what is None or what.startswith(takes):
        if isinstance(value, (Data, Row)) and is_cell(value) and not is_printed and any(_rejected(m, value, "")):
            value = as_items(value) if type_of(value) == "array" else spelt_out(as_row(value))
        return remapped(value, lambda each: _converted(m, each, default, takes, rounds), frozenset())
    if is_printed and what.startswith(_PRINTED):  # it keeps its type, which is how a contract names it
        return value
    before = m.state.fork()
    try:
        result = m.freeze(m.call(default, m.place(as_object(value))))
    except DeadEnd:
        m.state = before
        return value
    result = tainted(result, indirect(value.deps))
    result = (
        _converted(m, result, default, takes, rounds - 1) if rounds else Opaque(m.gap(_CUSTOM), deps=deps_of(result))
    )
    return join(result, Scalar("null", indirect(deps_of(value))) if may_be_none(value) else None)


def _note_rejected(m: Machine, value: Value, takes: tuple[str, ...], is_printed: bool) -> None:
    """The call is proved to fail only if it does so each time that it is reached."""
    found = [each for each in _rejected(m, value, "") if not each[1].startswith(takes)]
    found = [each for each in found if each[1] == "key" or not is_printed]
    call = NOT_JSON, id(m.frame.node)
    if not any(is_sure for *_, is_sure in found):
        m.seen.faults.update(
            {key: each._replace(proved=False) for key, each in m.seen.faults.items() if each and key[0] == call}
        )
        m.seen.faults[call] = None
    for name, kind, is_sure in found:
        m.seen.faults.setdefault(
            (call, name), Fault(NOT_JSON, m.site, is_sure and call not in m.seen.faults, name, kind)
        )


def _rejected(m: Machine, value: AnyValue, name: str) -> Iterator[_Rejected]:
    """A None, or an empty list, does not excuse a column: the first row that fills it fails."""
    if type(value) is OneOf:
        found = [list(_rejected(m, each, name)) for each in value.alternatives if type_of(each) != "null"]
        always = all(any(is_sure for *_, is_sure in each) for each in found)
        yield from ((at, what, is_sure and always) for each in found for at, what, is_sure in each)
    elif what := _foreign(value):
        yield name, what, True
    elif type(value) is Row or type_of(value) == "struct":
        row = as_row(value)
        for key, slot in known_slots(row).items():
            inner = _rejected(m, slot.value, f"{name}.{key}" if name else str(key))
            yield from ((at, what, is_sure and slot.presence in (ALWAYS, ASSUMED)) for at, what, is_sure in inner)
        if type(row.keys) is Tuple or (row.keys and held_as(m, row.keys) == OBJECT):
            yield name, "key", True
        for each in unnamed_values(row) if row.rest else ():
            yield from _rejected(m, each, name)
    elif isinstance(value, (Items, Tuple)) or (type_of(value) in ("array", "map") and value.column.members):
        items: AnyValue = as_items(value) if type(value) is Data else value
        for each in filter(None, [*items.items, getattr(items, "rest", None)]):
            yield from _rejected(m, each, name)
    elif (held := held_as(m, value)) and held != TEXT:
        yield name, str(type_of(value)), held == OBJECT


def _foreign(value: Value) -> str | None:
    """What it is, if JSON has no such thing whatever it holds."""
    if type(value) is Items:
        return "set" if value.is_set else value.kind if value.kind in ("view", "iterator") else None
    if type(value) is Row and value.kind == "object" and isinstance(value.cls, type):
        return "dataclass" if hasattr(value.cls, "__dataclass_fields__") else "object"
    if type(value) is Opaque:
        return "UUID" if is_uuid(value) else None if value.is_part or value.unread else _OBJECTS.get(value.gap.reason)
    if type(value) is Partial and value.args:
        return "method" if str(type_of(value.args[0])).startswith(("string", *_PRINTED)) else None
    return "enum" if type(value) is Const and value.type == "other" else None


def _without_objects(m: Machine, value: Value) -> Value:
    if records.is_record(value, "object"):
        return Opaque(m.gap(_CUSTOM), deps=deps_of(value))
    return remapped(value, lambda each: _without_objects(m, each))


@model("json.loads simplejson.loads ujson.loads orjson.loads ast.literal_eval")
def _from_json(m: Machine, call: Call) -> Value | None:
    def parse(source: AnyValue) -> Value:
        if type(source) is Json:
            return m.place(tainted(unshared(_as_json(source.value), serials), source.deps))
        unknown = Column("", gap=m.gap("JSON whose columns no input declares"))
        if type(source) is Const and source.type in ("string", "binary") and call.name == "json.loads" and not hooks:
            try:
                return m.place(tainted(unshared(m.world.summary([json.loads(source.value)]), serials), source.deps))
            except ValueError:
                raise m.throw() from None
        m.world.parsed.update(each.dataset for each in getattr(source, "origins", ()) if is_raw(source))
        if is_raw(source) and source.parsed.type == "struct" and not source.parsed.members:
            unknown = Column("", gap=source.parsed.rest)  # it may as well be a list of records
        elif is_raw(source) and source.parsed.type == "struct":
            record = (_with_decimals(source.parsed) if hooks else source.parsed)._replace(name=source.column.name)
            return m.place(data(record, source.origins, (next(serials),), deps=source.deps))
        if type(source) is Data:
            return m.place(data(unknown, source.origins, (next(serials),), deps=source.deps))
        return m.unknown("JSON parsed from computed text", m.deps(source))

    hooks = {key: getattr(each, "name", None) for key, each in call.kwargs.items() if key != "strict"}
    hooks = {key: name for key, name in hooks.items() if name not in ("dict", "collections.OrderedDict")}
    m.may_raise(call.args[0])
    return m.split(call.args[0], parse) if hooks in ({}, {"parse_float": "decimal.Decimal"}) else None


def _with_decimals(column: Column) -> Column:
    members = column.members and tuple(map(_with_decimals, column.members))
    if str(column.type).startswith(("float", "double", "decimal")):
        return column._replace(type="decimal", any_width=True)
    return column._replace(members=members)


def _as_json(value: AnyValue) -> Value:
    """What comes back when a value is written and parsed again."""
    value = remapped(value, _as_json, frozenset())
    if str(type_of(value)).startswith(NOT_IN_JSON) or (type(value) is Data and is_cell(value)):
        return tainted(value._replace(excludes=value.excludes - MADE) if type(value) is Scalar else value, AS_TEXT)
    if type(value) is Row and value.bases:
        value = value._replace(bases=tuple(map(_as_json, value.bases)))  # type: ignore[arg-type]
    if _foreign(value) in ("set", "view", "iterator"):
        return value._replace(is_set=False, kind="set")  # type: ignore[no-any-return]
    if _foreign(value) in ("UUID", "enum", "dataclass", "object"):
        return Opaque(Gap("an object that was written as JSON and parsed again"), deps=deps_of(value))
    if type(value) is Row and not all(isinstance(key, str) for key in value.fields):
        return Opaque(Gap("JSON with keys that are not strings"), deps=deps_of(value))
    return listed(value.items, deps=value.deps) if type(value) is Tuple else value


@model("json.load")
def _load(m: Machine, call: Call) -> Value:
    whole = m.call(Named(".read"), call.args[0])
    return m.apply(Named("json.loads"), Call((whole,), call.kwargs))


@model("json.dump pickle.dump yaml.dump yaml.safe_dump")
def _dump(m: Machine, call: Call) -> Value:
    value, stream = call.get(0, "obj", "data"), call.get(1, "fp", "file", "stream")
    encoded: Value = Scalar("binary" if call.name == "pickle.dump" else "string", m.deps(value))
    if call.name == "json.dump":
        encoded = m.apply(Named("json.dumps"), Call((value,), call.kwargs))
    if stream is None:
        return encoded
    m.call(Named(".write"), stream, encoded)
    return NONE
