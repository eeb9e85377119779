"""Attribute look-up, done statically so that no property or `__getattr__` of a live object runs."""

from __future__ import annotations

import enum
import functools
import types
from typing import Any

from invaract_launch.analysis.budget import GiveUp
from invaract_launch.analysis.domain.joins import NOT_EMPTY, slot_of
from invaract_launch.analysis.domain.marks import ANSWER, MADE, TEMPORARY
from invaract_launch.analysis.domain.values import (
    EXCEPTION,
    SYMBOLIC,
    AnyValue,
    Const,
    Data,
    Deps,
    Named,
    OneOf,
    Opaque,
    Partial,
    Row,
    Scalar,
    Tagged,
    Tuple,
    Value,
    as_row,
    const,
    incidental,
    indirect,
    tainted,
    type_of,
    without_none,
)
from invaract_launch.analysis.interpreter import bounds, mistakes, records
from invaract_launch.analysis.interpreter.machine import Machine
from invaract_launch.analysis.loading.live import MISSING, class_attribute, public_name
from invaract_launch.plan import ALWAYS, Misread
from invaract_launch.shared.library_calls import RESULT_TYPES, is_array_call, result_type

ROW_METHODS = frozenset(["_asdict", "as_dict", "_replace"])
_PROPERTIES = {
    "year", "month", "day", "hour", "minute", "second", "microsecond", "days", "seconds", "microseconds", "micros",
    "__name__", "netloc", "scheme", "hex", "status_code", *(each for each in RESULT_TYPES if each.startswith("tm_")),
}  # fmt: skip
_METHODS_OF_DATES = ("isoformat", "strftime", "date", "timestamp", "weekday", "total_seconds")
_RECEIPTS = ("status_code", "ok", "reason")


def typed(m: Machine, kind: str, deps: Deps) -> Value:
    """A value of one of the types, as the table of results gives them."""
    marks = MADE if kind.startswith(("date", "time", "decimal")) else deps & {TEMPORARY}
    return m.either([Scalar(each, deps if each != "null" else indirect(deps), marks) for each in kind.split("|")])


def in_full(deps: Deps) -> Deps:
    """With the text that a `UnicodeError` keeps, which its `repr` shows and its message does not."""
    return deps | {each._replace(direct=True, incidental=False) for each in deps if each.quoted and each.computed}


def class_of_unknown(m: Machine, value: Value) -> Value:
    """An exception's class shows nothing of its message."""
    cell = m.open(value)
    is_exception = type(cell) is Opaque and cell.gap.reason == EXCEPTION
    deps = frozenset(each for each in m.deps(value) if not (each.quoted and each.computed))
    return m.unknown("a value's class", (incidental if is_exception else indirect)(deps))


def attribute(m: Machine, holder: Value, name: str) -> Value:
    """`holder.name`."""
    if type(holder) is OneOf:
        return _of_alternatives(m, holder, name)
    cell = m.open(holder)
    if type_of(cell) == "null" and not hasattr(None, name):
        raise mistakes.on_none(m, name)
    if type(cell) is Named:
        return _of_definition(m, cell, name)
    if type(cell) is Opaque:
        return _of_opaque(m, holder, cell, name)
    if type(cell) is Tuple and cell.names:
        return _of_named_tuple(m, holder, cell, name)
    if type(cell) is Tagged and name == "value":
        return cell.value
    if records.is_record(cell, "object"):
        return _of_object(m, holder, cell, name)
    if type(cell) is Row and (found := _of_dict_subclass(m, holder, cell.cls, name)):
        return found
    if type(cell) is Const and isinstance(cell.value, enum.Enum) and name in ("value", "name"):
        return tainted(m.world.lift(getattr(cell.value, f"_{name}_")), cell.deps)
    return _of_builtin(m, holder, cell, name)


def _of_alternatives(m: Machine, holder: OneOf, name: str) -> Value:
    """A None among them raises. The others each get a path of their own if the look-up may run the job's code."""
    usable = without_none(holder)
    m.may_raise(Scalar("boolean", holder.deps))
    cells = [m.open(each) for each in usable.alternatives]
    has_objects = any(type(cell) in (Row, Tuple, Named, Opaque) or type_of(cell) == "struct" for cell in cells)
    if has_objects and not all(map(records.is_record, cells)):
        return m.split(usable, lambda each: attribute(m, each, name))
    if _is_called(m, name):
        return _method(usable, name)
    return m.spread(usable, lambda each: attribute(m, each, name))


def _of_named_tuple(m: Machine, holder: Value, cell: Tuple, name: str) -> Value:
    if name in cell.names:
        return tainted(m.place(cell.items[cell.names.index(name)]), cell.deps)
    if name == "_fields":
        return const(cell.names)
    return _of_object(m, holder, cell, name)


def _of_dict_subclass(m: Machine, holder: Value, cls: Any, name: str) -> Value | None:
    """What the job's own class adds to a dict, if it adds that name."""
    if not isinstance(cls, type) or hasattr({}, name):
        return None
    member = class_attribute(cls, name)
    if member is not MISSING:
        return _bound(m, member, cls, holder)
    if fallback := class_attribute(cls, "__getattr__", None):
        return m.call(m.world.lift(fallback), holder, const(name))
    return None


def _of_opaque(m: Machine, holder: Value, cell: Opaque, name: str) -> Value:
    """An attribute of an object that is not modelled. Unless its type is tabled, it is a part of that object."""
    if name == "__class__" and not cell.unread:
        return class_of_unknown(m, holder)
    if _is_called(m, name):
        return _method(holder, name)
    deps = _deps_of_part(cell, name)
    if name in _PROPERTIES and not cell.unread and not is_array_call(cell.name):
        return Scalar(RESULT_TYPES[name], deps, NOT_EMPTY if name == "__name__" else frozenset())
    if name in ("parts", "suffixes", "anchor"):
        deps -= {TEMPORARY}
    if cell.name and not cell.unread and (found := result_type(f"{cell.name}.{name}", False)):
        return typed(m, found, deps - {TEMPORARY})
    handle = cell.name
    if handle and name == "reference":  # a snapshot is data, but its reference is a handle again
        handle += ".reference()"
    is_window_bound = name in ("start", "end") and cell.gap.reason.endswith("WindowParam")
    return m.place(cell._replace(deps=deps, name=handle, is_part=not is_window_bound))


def _deps_of_part(cell: Opaque, name: str) -> Deps:
    """A response's status shows less than the response does, and an error's text can show more than the error."""
    deps = cell.deps
    if name in _RECEIPTS:
        deps = frozenset(origin for origin in deps if origin.mark != ANSWER)
    if name in ("doc", "object") and cell.gap.reason == EXCEPTION:  # all the text that could not be decoded
        deps |= {origin._replace(direct=True, incidental=False) for origin in deps if not origin.path}
    if name in ("object", "args"):
        deps = in_full(deps)
    return deps


def _of_builtin(m: Machine, holder: Value, cell: Value, name: str) -> Value:
    """An attribute of a dict, a list, text, a number or a date, which is nearly always a method."""
    if _is_called(m, name):
        return _method(holder, name)
    if name in _PROPERTIES:
        return bounds.result_of(name, cell, Scalar(RESULT_TYPES[name], m.deps(holder)))
    if records.is_record(cell) and not hasattr({}, name):
        misread(m, holder, name, f".{name}")
    mistakes.check_unparsed(m, cell, name)
    if name in _METHODS_OF_DATES and type_of(cell) not in (None, "struct"):
        return _method(holder, name)
    if type_of(cell) in ("string", "binary") or type(cell) not in (Data, Scalar):
        return _method(holder, name)
    return m.unknown(f"the attribute '{name}'", m.deps(holder))


def special(m: Machine, holder: Value, name: str, *args: Value) -> Value | None:
    """Calls the method that the job wrote for an operator, as `__contains__`. None if there is no such method."""
    cls = getattr(m.open(holder), "cls", None)
    if cls is None and len(args) == 1:
        mistakes.check_operator(m, name, holder, args[0])
    member = class_attribute(cls, name) if isinstance(cls, type) else None
    is_written = isinstance(member, types.FunctionType) and not member.__code__.co_filename.startswith("<")
    return m.call(m.world.lift(member), m.place(holder), *args) if is_written and m.world.is_own(member) else None


def misread(m: Machine, holder: Value, name: str, spelling: str) -> None:
    """Notes a column that is asked for as an attribute of a dict, or as a key of a row object."""
    cell = m.open(holder)
    slot = None if type(cell) is Tuple else slot_of(as_row(cell), name)
    is_column = name in cell.names if type(cell) is Tuple else slot and slot.presence == ALWAYS
    if is_column and not m.is_caught:
        m.seen.misreads.setdefault((id(m.frame.node), name), Misread(spelling, (name,), m.site, True))


def _is_called(m: Machine, name: str) -> bool:
    """Whether the attribute being read is about to be called, which makes it a method."""
    return bool(m.frame.calling) and m.frame.node in m.function.callees and getattr(m.frame.node, "attr", None) == name


def _method(holder: Value, name: str) -> Value:
    return Partial(Named(f".{name}"), (holder,))


def _set_on_class(m: Machine, cls: type, name: str) -> Value | None:
    """A class attribute that the job's functions store to, as for a client that all instances share."""
    for base in cls.__mro__:
        key = -id(base), name
        m.seen.captured.add(key)
        if key in m.step.unstable:
            return m.place(m.unsettled())
        if key in m.state.variables:
            m.state.variables[key] = m.place(m.state.variables[key])
            return m.state.variables[key]
        if name in vars(base):
            break
    return None


def _of_definition(m: Machine, owner: Named, name: str) -> Value:
    """An attribute of a module, a class or a function. One that is not found is known by its dotted name alone."""
    target, found = owner.target, None
    if target is SYMBOLIC:
        target = m.world.unimported(owner.name) or SYMBOLIC
    if isinstance(target, types.ModuleType):
        found = _of_module(m, target, name)
    elif isinstance(target, type):
        found = _of_class(m, owner, target, name)
    elif target is not SYMBOLIC and name == "__name__":
        found = const(str(target.__name__))
    if found is None and isinstance(target, (types.ModuleType, type)):
        mistakes.check_standard(m, target, name)
    return found or Named(f"{owner.name}.{name}")


def _of_module(m: Machine, module: types.ModuleType, name: str) -> Value | None:
    found = vars(module).get(name, MISSING)
    if found is MISSING and m.world.is_own(module):
        found = m.world.unimported(f"{module.__name__}.{name}") or MISSING
    key = -id(vars(module)), name
    m.seen.captured.add(key)
    if key in m.step.unstable or key in m.state.variables:
        return m.place(m.state.variables.get(key) or m.unsettled())
    return None if found is MISSING else m.world.lift(found)


def _of_class(m: Machine, owner: Named, cls: type, name: str) -> Value | None:
    if name == "__name__":
        return const(cls.__name__)
    if changed := _set_on_class(m, cls, name):
        return changed
    found = class_attribute(cls, "_member_map_", {}).get(name, class_attribute(cls, name))
    if isinstance(found, (staticmethod, classmethod)):
        function = found.__func__
        if m.world.is_own(function) or getattr(function, "__module__", "") == "pydantic.main":
            return _bound(m, found, cls, None)
    if not m.world.is_own(cls) and (callable(found) or hasattr(type(found), "__get__")):
        if cls in (str, bytes, list, set, frozenset) and name != "maketrans":
            return Named(f".{name}")  # `str.lower(text)` has the model of `text.lower()`
        return Named(f"{owner.name}.{name}")
    if name == "_make" and issubclass(cls, tuple):
        return Partial(Named("namedtuple._make"), (owner,))
    return None if found is MISSING else m.world.lift(found)


def _of_object(m: Machine, holder: Value, cell: Value, name: str) -> Value:
    """An attribute of an instance, in Python's order: a property, the instance's own, and then its class's."""
    cls = getattr(cell, "cls", None)
    if isinstance(cls, str):
        return _method(holder, name)
    if name == "__dict__":
        return records.copied(m, holder) if cls is None else _attributes_view(m, holder)
    if name == "__class__" and cls:
        return m.world.lift(cls)
    if cls and (changed := _set_on_class(m, cls, name)):
        own, presence = (None, "") if type(cell) is Tuple else records.find(m, holder, const(name))
        return own if presence == ALWAYS else m.either([own, changed])  # type: ignore[return-value]
    member = class_attribute(cls, name) if cls else MISSING
    if member is MISSING or isinstance(member, types.MemberDescriptorType):  # a slot holds the instance's own value
        return _of_instance_alone(m, holder, cell, cls, name)
    if type(cell) is not Tuple and not isinstance(member, property):
        own, presence = records.find(m, holder, const(name))
        if own is not None:
            return own if presence == ALWAYS else m.either([own, _bound(m, member, cls, holder)])
    if name in ROW_METHODS and not (isinstance(member, types.FunctionType) and m.world.is_own(member)):
        return _method(holder, name)
    return _bound(m, member, cls, holder)


def _of_instance_alone(m: Machine, holder: Value, cell: Value, cls: Any, name: str) -> Value:
    """An attribute that the instance's class does not define."""
    if name in ROW_METHODS:
        return _method(holder, name)
    if type(cell) is not Tuple:
        own, _ = records.find(m, holder, const(name))
        if own is None and cls and class_attribute(cls, "__getattr__", None):
            raise GiveUp(f"'{name}' comes from a __getattr__, which is not read")
        if own is not None or not cls or class_attribute(cls, "__dataclass_fields__", None):
            return records.get(m, holder, const(name))
        mistakes.check_unset(m, cls, name, as_row(cell).fields)
    elif not m.is_caught:
        m.seen.misreads.setdefault((id(m.frame.node), name), Misread(name, cell.names, m.site, True))
    return m.new(Opaque(m.gap(f"the attribute '{name}', which is not set"), unread=True))


def _attributes_view(m: Machine, holder: Value) -> Value:
    """`vars(x)` is the object's own dict: a copy that shares its family lets a change to either show in both."""
    return m.place(m.open(holder)._replace(kind="dict", cls=None))


def _bound(m: Machine, member: Any, cls: Any, holder: AnyValue) -> Value:
    lift = m.world.lift
    if isinstance(member, staticmethod):
        return lift(member.__func__)
    if isinstance(member, classmethod):
        return Partial(lift(member.__func__), (lift(cls),))
    if isinstance(member, (property, functools.cached_property)):
        return m.call(lift(member.fget if isinstance(member, property) else member.func), holder)
    if isinstance(member, functools.singledispatchmethod) and isinstance(member.func, types.FunctionType):
        return Partial(Named("functools.singledispatchmethod()"), (lift(member.dispatcher), holder))
    if isinstance(member, types.FunctionType) or type(member) is type(functools.lru_cache(len)):
        return Partial(lift(member), (holder,))
    return lift(member)


def inherited(m: Machine, name: str) -> Value:
    """`super().name`."""
    function, receiver = m.frame.scope.function, m.frame.scope.receiver
    cls = receiver and getattr(m.open(receiver), "cls", None)
    owners = [base for base in getattr(cls, "__mro__", ()) if function.__qualname__.startswith(f"{base.__qualname__}.")]
    if not owners:
        raise GiveUp("this use of super() is not read")
    member = class_attribute(cls, name, after=owners[0])  # type: ignore[arg-type]
    is_own = isinstance(member, types.FunctionType) and m.world.is_own(member)
    if not is_own and (name == "__init__" or public_name(member).startswith("apache_beam.transforms.core.")):
        return Named("\0nothing")
    return _bound(m, member, cls, receiver)
