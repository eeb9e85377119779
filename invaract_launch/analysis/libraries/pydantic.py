"""Pydantic 2's models, as rows. Its compiled schema shows every validator, alias and serialiser that a model has."""

from __future__ import annotations

import types
from typing import Any

from invaract_launch.analysis.domain.aliases import unshared
from invaract_launch.analysis.domain.joins import join, join_all
from invaract_launch.analysis.domain.traversal import deps_of, remapped
from invaract_launch.analysis.domain.values import (
    NONE,
    AnyValue,
    Const,
    Data,
    Json,
    Named,
    Opaque,
    Row,
    Scalar,
    Slot,
    Value,
    alternatives,
    const,
    indirect,
    is_cell,
    is_constant_type,
    many,
    may_be_none,
    tainted,
    type_of,
)
from invaract_launch.analysis.interpreter import records
from invaract_launch.analysis.interpreter.attributes import typed
from invaract_launch.analysis.interpreter.datetimes import TEXT, held_as
from invaract_launch.analysis.interpreter.machine import Call, DeadEnd, Machine, serials
from invaract_launch.analysis.interpreter.records import keywords
from invaract_launch.analysis.interpreter.sequences import any_item, is_filled, items_of, length_deps
from invaract_launch.analysis.loading.live import PYDANTIC_MODEL, public_name
from invaract_launch.plan import ALWAYS, ASSUMED, SOMETIMES, UNSURE
from invaract_launch.records import NamedTuple

Schema = dict[str, Any]
_ANY = {"type": "any"}
_SCALARS = {
    "str": "string", "bool": "boolean", "bytes": "binary", "datetime": "timestamp", "date": "date", "time": "time",
    "timedelta": "interval", "decimal": "decimal",
}  # fmt: skip
_TEXT_IN_JSON = ("binary", "timestamp", "date", "time", "interval", "decimal")
_OTHER_KINDS = "int float uuid any nullable default list dict literal enum model model-fields model-field"
_VALIDATORS = ("function-before", "function-after")
_KINDS = {*_SCALARS, *_OTHER_KINDS.split(), *_VALIDATORS}
# The parts of a schema, and the settings, that can reject a value or respell a string, and do no more.
_PLAIN_KEYS = set(
    "type ref metadata strict frozen cls config model_name default default_factory expected members sub_type gt ge lt "
    "le multiple_of min_length max_length pattern allow_inf_nan max_digits decimal_places microseconds_precision "
    "schema items_schema keys_schema values_schema fields".split()
)
_FOLLOWED_KEYS = {"function", "validation_alias", "serialization_alias"}
_PLAIN_SETTINGS = set(
    "title extra strict frozen populate_by_name validate_by_name validate_by_alias arbitrary_types_allowed "
    "hide_input_in_errors protected_namespaces json_schema_extra str_strip_whitespace str_to_lower str_to_upper".split()
)
_HOOKS = ("model_", "__init__", "__new__", "__setattr__", "__getattr", "__iter__")
_METHODS = (types.FunctionType, classmethod, staticmethod)


class _NotPlain(Exception):
    """The model, or this use of it, is not one that is followed."""


def call(m: Machine, target: Any, given: Call) -> Value | None:
    """A call of a model's class, or of one of `BaseModel`'s methods. None if it is not followed."""
    verb, first = given.name.rpartition(".")[2], m.open(given.get(0))
    if given.spread:
        return None
    before = m.state.fork()
    try:
        if isinstance(target, type):
            return None if given.args else _checked(m, _schema_of(target), keywords(m, given))
        if verb in ("model_dump", "dict", "model_dump_json", "json") and type(first) is Row:
            return _dump(m, given, verb.endswith("json"))
        if verb in ("model_validate", "parse_obj", "model_validate_json", "parse_raw") and len(given.values) == 2:
            schema, source = _schema_of(getattr(first, "target", None)), given.values[1]
            source = m.call(Named("json.loads"), source) if verb.endswith(("json", "raw")) else source
            is_unread = any(getattr(m.open(each), "unread", False) for each in alternatives(source))
            return None if is_unread else _checked(m, schema, source)  # it could be an instance of a subclass
    except _NotPlain:
        m.state = before
    return None


def _schema_of(cls: Any) -> Schema:
    return _resolved(vars(cls).get("__pydantic_core_schema__") if isinstance(cls, type) else None, {})


def _resolved(schema: Any, shared: dict[str, Any]) -> Schema:
    """The schema with its references filled in. One that refers to itself is not plain."""
    kind = schema["type"] if type(schema) is dict else None
    if kind == "definitions":
        definitions = {definition["ref"]: definition for definition in schema["definitions"]}
        return _resolved(schema["schema"], {**shared, **definitions})
    if kind == "definition-ref" and "serialization" not in schema:
        return _resolved(shared.get(schema["schema_ref"]), {**shared, schema["schema_ref"]: None})
    if kind not in _KINDS or not _is_followed(schema):
        raise _NotPlain
    if kind == "model":
        shared = {**shared, "respells": any(name.startswith("str_") for name in schema["cls"].model_config)}
    inner: Schema = {key: _resolved(part, shared) for key, part in schema.items() if key.endswith("schema") and part}
    fields = {name: _resolved(field, shared) for name, field in schema.get("fields", {}).items()}
    return {**schema, **inner, "fields": fields, "is_respelt": kind == "str" and shared.get("respells")}


def _is_followed(schema: Schema) -> bool:
    """Whether all that this level of a schema does to a value is modelled here."""
    if any(value for key, value in schema.items() if key not in _PLAIN_KEYS | _FOLLOWED_KEYS):
        return False
    if schema["type"] == "model":
        return _is_plain(schema["cls"]) and schema["schema"]["type"] == "model-fields"
    if schema["type"] in _VALIDATORS:
        return bool(schema["function"]["type"] == "no-info")  # any other can read the other fields
    return True


def _is_plain(cls: Any) -> bool:
    """Whether a model has no hook or setting that could change what it holds."""
    own = (vars(base) for base in cls.__mro__ if public_name(base) not in (PYDANTIC_MODEL, "object"))
    has_hook = any(name.startswith(_HOOKS) and isinstance(each[name], _METHODS) for each in own for name in each)
    return not has_hook and cls.model_config.keys() <= _PLAIN_SETTINGS and cls.model_config.get("extra") != "allow"


def _checked(m: Machine, schema: Schema, source: Value) -> Value:
    """Validates a whole input, which may fail with an error that quotes it."""
    m.may_raise(source)
    for package in ("pydantic", "pydantic_core"):
        m.may_quote(ValueError, source, package=package)  # for a missing field, it repeats the whole input
    return _validated(m, schema, source)


def _validated(m: Machine, schema: Schema, value: Value) -> Value:
    return m.split(value, lambda each: _converted(m, schema, each))


def _converted(m: Machine, schema: Schema, value: Value) -> Value:
    """What validation makes of one alternative of a value."""
    kind = schema["type"]
    if kind == "function-before":
        return _validated(m, schema["schema"], m.call(m.world.lift(schema["function"]["function"]), value))
    if kind == "function-after":
        return m.call(m.world.lift(schema["function"]["function"]), _validated(m, schema["schema"], value))
    if kind == "any":
        return value
    if kind == "nullable":
        return _to_optional(m, schema, value)
    if kind in ("literal", "enum"):
        return _to_choice(m, schema, value)
    if type_of(m.open(value)) == "null":
        raise DeadEnd  # no other kind takes a None
    if kind == "model":
        return _instance(m, schema, value)
    if kind == "list":
        return _to_list(m, schema, value)
    if kind == "dict":
        return _to_dict(m, schema, value)
    if kind == "uuid":
        return m.new(Opaque(m.gap("a UUID"), "uuid.UUID()", deps=m.deps(value)))
    if kind in ("int", "float"):
        return m.call(Named(kind), value)
    return _to_scalar(m, schema, value)


def _to_optional(m: Machine, schema: Schema, value: Value) -> Value:
    cell = m.open(value)
    if type_of(cell) == "null":
        return value
    converted = _converted(m, schema["schema"], value)
    if type(converted) is Data and type(cell) is Data:
        return converted._replace(column=converted.column._replace(nullable=cell.column.nullable))
    if may_be_none(cell) or type(cell) is Opaque:
        return m.either([converted, Scalar("null")], indirect(m.deps(value)))
    return converted


def _to_choice(m: Machine, schema: Schema, value: Value) -> Value:
    options = schema.get("expected") or schema["members"]
    if schema["type"] == "literal" and not all(map(is_constant_type, options)):
        raise _NotPlain
    return m.either([tainted(m.world.lift(option), m.deps(value)) for option in options], indirect(m.deps(value)))


def _to_list(m: Machine, schema: Schema, value: Value) -> Value:
    items = items_of(m, value)
    item = any_item(m, items)
    if item:
        item = m.freeze(_validated(m, schema.get("items_schema", _ANY), m.place(item)))
    return m.new(many(item, length_deps(items), is_filled(items)))


def _to_dict(m: Machine, schema: Schema, value: Value) -> Value:
    keys, values = schema.get("keys_schema", _ANY), schema.get("values_schema", _ANY)
    if keys["type"] in ("any", "str") and not keys.get("is_respelt") and values["type"] == "any":
        return records.copied(m, value)
    if values["type"] not in (*_SCALARS, "int", "float"):
        raise _NotPlain
    return m.unknown("a model's typed dict", m.deps(value))


def _to_scalar(m: Machine, schema: Schema, value: Value) -> Value:
    """A value that already has the field's type passes through, so that a column stays an exact copy."""
    cell: Value = m.open(value)
    wanted = _SCALARS[schema["type"]]
    if not str(type_of(cell)).startswith(wanted) or schema["is_respelt"] or held_as(m, cell) == TEXT:
        return typed(m, wanted, m.deps(value))
    if type(cell) is Data:
        return cell._replace(column=cell.column._replace(nullable=False))
    return cell


def _instance(m: Machine, schema: Schema, source: Value) -> Value:
    """An instance of the schema's model, filled from a dict."""
    cls = getattr(m.open(source), "cls", None)
    if cls is schema["cls"]:
        return source
    if cls or getattr(m.open(source), "kind", "dict") != "dict":
        raise _NotPlain
    row = source if records.is_record(m.open(source)) else records.copied(m, source)
    fields = {
        name: _field(m, each["schema"], row, _key(m, schema["cls"], row, name, each.get("validation_alias", name)))  # type: ignore[arg-type]
        for name, each in schema["schema"]["fields"].items()
    }
    slots: dict[Any, Slot | None] = {name: Slot(each, site=m.site) for name, each in fields.items()}
    return m.new(Row(slots, kind="object", cls=schema["cls"], site=m.site))


def _key(m: Machine, cls: Any, row: Value, name: str, alias: Any) -> Value:
    """The key that fills a field."""
    settings = cls.model_config
    if alias != name and (type(alias) is not str or settings.get("validate_by_alias") is False):
        raise _NotPlain
    if alias != name and (settings.get("populate_by_name") or settings.get("validate_by_name")):
        value, presence = records.find(m, row, const(alias))
        if value and presence not in (ALWAYS, ASSUMED):
            raise _NotPlain
        return const(alias if value else name)
    return const(alias)


def _fields_of(cls: Any) -> dict[str, Schema]:
    schema = _schema_of(cls)
    while schema["type"] in _VALIDATORS:
        schema = schema["schema"]
    return dict(schema["schema"]["fields"])


def _field(m: Machine, schema: Schema, row: Value, key: Const) -> Value:
    """One field's value: what the row has under `key`, validated, or else the field's default."""
    if schema["type"] != "default":
        return _validated(m, schema, records.get(m, row, key))
    value, presence = records.find(m, row, key)
    if presence == ALWAYS:
        return _validated(m, schema["schema"], value)
    factory = schema.get("default_factory")
    default = m.call(m.world.lift(factory)) if factory else m.world.lift(schema["default"])
    default = m.place(unshared(m.freeze(default), serials))  # it is copied, and not validated
    if value is None:
        return default
    if default == NONE and presence != SOMETIMES:  # as for `dict.get`
        default = Scalar("null")
    runs = [lambda: _validated(m, schema["schema"], value), lambda: default]
    return m.paths(runs, indirect(m.deps(records.has(m, row, key))))


def _classes(schema: Schema) -> set[Any]:
    """The models that a schema names, at any depth."""
    inner = [*schema["fields"].values(), *(each for key, each in schema.items() if key.endswith("schema") and each)]
    return {schema.get("cls")}.union(*map(_classes, inner))


class _DumpOptions(NamedTuple):
    """How a model, and the models inside it, are to be dumped."""

    classes: set[Any]  # the models that the schema names; a subclass's instance may be dumped differently
    as_text: bool
    json_types: bool  # mode="json"
    exclude_none: bool
    by_alias: bool


def _dump(m: Machine, given: Call, as_text: bool) -> Value:
    """`model_dump`, or with `as_text`, `model_dump_json`."""
    instance, kwargs = m.freeze(given.args[0]), given.kwargs
    options = _DumpOptions(
        classes=_classes(_schema_of(instance.cls)),
        as_text=as_text,
        json_types=_constant(kwargs.get("mode", NONE)) == "json",
        exclude_none=_constant(kwargs.get("exclude_none", NONE)),
        by_alias=_constant(kwargs.get("by_alias", NONE)),
    )
    if kwargs.keys() - {"mode", "exclude_none", "by_alias", "include", "exclude", "indent"}:
        raise _NotPlain
    row: AnyValue = _dumped(m, instance, options)

    keys = _dumped_keys(instance.cls, options)
    names = _names(m, kwargs["include"]) if "include" in kwargs else set(keys)
    if "exclude" in kwargs:
        names -= _names(m, kwargs["exclude"])
    kept = {keys.get(name) for name in names}
    row = row._replace(fields={key: slot for key, slot in row.fields.items() if key in kept})
    return Json("string", row) if as_text else m.place(unshared(row, serials))


def _dumped_keys(cls: Any, options: _DumpOptions) -> dict[str, str]:
    """The key that each field is dumped under, by the field's name."""
    fields = _fields_of(cls)
    if options.by_alias:
        return {name: field.get("serialization_alias", name) for name, field in fields.items()}
    return {name: name for name in fields}


def _dumped(m: Machine, value: Value, options: _DumpOptions) -> Value:
    """A frozen value with each model in it turned into a dict."""
    if (options.as_text or options.json_types) and type(value) is Opaque and value.name.startswith("uuid."):
        return Scalar("string", value.deps)
    if options.json_types and (converted := _in_json_types(m, value)):
        return converted
    if type(value) is not Row or value.kind != "object":
        return remapped(value, lambda part: _dumped(m, part, options))
    if value.cls is None or value.cls not in options.classes:
        raise _NotPlain
    fields: dict[Any, Slot | None] = {}
    for name, key in _dumped_keys(value.cls, options).items():
        if slot := value.fields.get(name):
            slot = slot._replace(value=_dumped(m, slot.value, options))
            fields[key] = _unless_none(slot) if options.exclude_none else slot
    return value._replace(fields=fields, kind="dict", cls=None)


def _in_json_types(m: Machine, value: Value) -> Value | None:
    """What `mode="json"` puts in place of a value. None if it leaves the value alone."""
    if type(value) is Const and value.type == "other":
        raise _NotPlain
    if type(value) is Data and is_cell(value):  # a date may be anywhere inside it
        return Opaque(m.gap("untyped data that a model turns into JSON's types"), deps=deps_of(value))
    if str(type_of(value)).startswith(_TEXT_IN_JSON):
        return join(Scalar("string", deps_of(value)), Scalar("null") if may_be_none(value) else None)  # type: ignore[no-any-return]
    return None


def _unless_none(slot: Slot) -> Slot | None:
    """A field as `exclude_none` leaves it. None if it is always left out."""
    choices = alternatives(slot.value)
    present = [each for each in choices if type_of(each) != "null"]
    if len(present) == len(choices) and not any(may_be_none(each) or type(each) is Opaque for each in present):
        return slot
    if not present:
        return None
    return slot._replace(value=tainted(join_all(present), slot.value.deps), presence=UNSURE)


def _constant(value: Value) -> Any:
    if type(value) is not Const or value.deps:
        raise _NotPlain
    return value.value


def _names(m: Machine, value: Value) -> set[Any]:
    """The fields that an `include` or `exclude` argument names."""
    items = m.open(value)
    if getattr(items, "kind", "") not in ("set", "list") or items.rest or items.presences or items.deps:
        raise _NotPlain
    return set(map(_constant, items.items))
