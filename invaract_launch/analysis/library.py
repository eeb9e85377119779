"""Calls into libraries: by a model if there is one, else by the table of effects, else as an unknown call."""

from __future__ import annotations

import builtins
import os
import re
import tempfile

from invaract_launch.analysis import calls_table as table
from invaract_launch.analysis import records
from invaract_launch.analysis.attributes import ANSWER
from invaract_launch.analysis.machine import Call, DeadEnd, Machine
from invaract_launch.analysis.models import MODELS, lists, mappings, scalars, texts  # noqa: F401 (they register)
from invaract_launch.analysis.shapes import patterns
from invaract_launch.analysis.values import (
    NONE,
    Closure,
    Const,
    Data,
    Deps,
    Items,
    Named,
    Opaque,
    Partial,
    Ref,
    Row,
    Scalar,
    Tuple,
    Value,
    children,
    deps_of,
    indirect,
    tainted,
    through,
    type_of,
)
from invaract_launch.plan import LOG, POST, READ, UNKNOWN, WRITE, Effect, Gap, Origin

TEMPORARY = Origin("\0temporary")
keywords = mappings.keywords

_CHANGING_METHODS = frozenset(
    "append extend insert add update pop popitem remove discard clear setdefault sort write".split()
)
_READING_METHODS = frozenset("get items keys values copy split format join replace index group groups".split())


def call(m: Machine, call: Call) -> Value:
    name = call.name
    if name.startswith("."):
        return m.split(call.args[0], lambda receiver: _method(m, call._replace(args=(receiver, *call.args[1:]))))
    result = _modelled(m, call)
    if result is not None:
        return result
    builtin = vars(builtins).get(name)
    if (isinstance(builtin, type) and issubclass(builtin, BaseException)) or name in ("object", "slice"):
        return m.unknown(f"a {name}", m.deps(*call.values))
    if name == "print":
        file = call.kwargs.get("file", NONE)
        if file != NONE:
            return m.call(Named(".write"), file, Tuple(call.args))
    return _by_table(m, call, LOG if name == "print" else table.OPEN if name == "open" else table.kind_of(name))


def _modelled(m: Machine, call: Call) -> Value:
    model = MODELS.get(call.name)
    if model is None or (call.spread and call.name not in ("zip", "max", "min", "itertools.chain", "str.format")):
        return None
    return model(m, call)


def _method(m: Machine, call: Call) -> Value:
    receiver, name = call.args[0], call.name[1:]
    cell = m.open(receiver)
    kind = type(cell)
    if type_of(cell) == "null":
        raise m.throw()
    if kind is Opaque:
        return _on_opaque(m, cell, call)
    if kind is Row and isinstance(cell.cls, str):
        owners = [cell.cls]
    elif kind is Items:
        owners = ["buffer" if cell.kind == "buffer" else "list"]
    elif kind is Tuple or records.is_record(cell, "object"):
        owners = ["object", *(["list"] if kind is Tuple and name in ("index", "count") else [])]
    elif kind is Row or (kind is Data and type_of(cell) in ("struct", "map")):
        owners = ["dict"]
    else:
        owners = {None: ["dict", "str", "list"], "array": ["list"]}.get(type_of(cell), ["str"])
        if type_of(cell) is None and name == "pop" and type_of(call.get(1) or NONE) != "string":
            owners = ["list"]
    for owner in owners:
        result = _modelled(m, call._replace(name=f"{owner}.{name}"))
        if result is not None:
            return result
    if "str" in owners and name not in _CHANGING_METHODS:
        return texts.string_method(m, call)
    if name in ("close", "flush", "most_common") and kind in (Items, Row):
        return m.unknown(f"the result of .{name}()", m.deps(*call.values))
    return call_unknown(m, call._replace(name=f"{name}()"))


def _on_opaque(m: Machine, cell: Opaque, call: Call) -> Value:
    receiver, name = call.args[0], call.name[1:]
    if cell.effect and (name.startswith("write") or name in ("sendall", "communicate", "truncate")):
        m.observe(cell.effect._replace(sends_data=_has_data(m, call.args[1:])), m.deps(*call.values))
        return NONE
    full = call._replace(name=f"{cell.name}.{name}")
    result = _modelled(m, full)
    if result is not None:
        return result
    if name in _CHANGING_METHODS and (not cell.name or table.kind_of(full.name) == table.HARMLESS):
        stored = Tuple(call.values[1:])
        mask = next((each for each in m.briefing.masks if cell.name.startswith(f"{each}(")), None)
        if not cell.name.startswith("apache_beam.metrics"):
            m.write(receiver, lambda old, more: tainted(old, m.deps(more)), masked(m, stored, mask) if mask else stored)
    if cell.unread and name not in _READING_METHODS and name not in table.RESULT_TYPES:
        return call_unknown(
            m, call._replace(name=f"{cell.name}.{name}" if cell.name else f"{name}() on {cell.gap.reason}")
        )
    if cell.unread or not cell.name:
        deps = m.deps(*call.values)
        kind = None if cell.unread and name in _READING_METHODS else table.RESULT_TYPES.get(name)
        m.may_raise(*call.values)
        return Scalar(kind, deps) if kind else m.place(cell._replace(deps=deps))
    return _by_table(m, full, table.kind_of(full.name), receiver)


def call_object(m: Machine, callee: Value, call: Call) -> Value:
    cell = m.open(callee)
    if type(cell) is Opaque and cell.name and table.kind_of(cell.name) == table.HARMLESS:
        return _by_table(m, call._replace(args=(callee, *call.args), name=cell.name), table.HARMLESS, callee)
    name = cell.name or cell.gap.reason if type(cell) is Opaque else "a value"
    return call_unknown(m, call._replace(args=(callee, *call.args), name=name))


def _by_table(m: Machine, call: Call, kind: str, receiver: Value = None) -> Value:
    own = call._replace(args=call.args[1:]) if receiver else call
    verb, target = call.name.rpartition(".")[2], None
    if kind == table.OPEN:
        on_path = receiver and re.search(r"(Path|blob)\(\)", call.name)
        mode = own.get(0 if on_path else 1, "mode")
        modes = patterns(m.freeze(mode)) if mode and not call.name.startswith("apache_beam.io.filesystems") else ["r"]
        kind = UNKNOWN if any("*" in each for each in modes) else table.mode_kind("".join(modes))
    elif kind == table.SQL:
        statement = own.get(0, "query", "sql", "operation", "statement")
        statements = patterns(m.freeze(statement), "\0") if statement else ["\0"]
        kinds = {table.sql_kind(each) for each in statements}
        kind = WRITE if WRITE in kinds else UNKNOWN if UNKNOWN in kinds else READ
    elif kind == table.HTTP:
        method = own.get(0, "method") if verb == "request" else None
        kinds = (
            {table.http_kind(each) if "*" not in each else UNKNOWN for each in patterns(m.freeze(method))}
            if method
            else set()
        )
        has_body = own.get(1, "data") or any(each.dataset == "\0body" for each in m.deps(*own.values))
        kind = next((each for each in (WRITE, POST, UNKNOWN, READ) if each in kinds), POST if has_body else READ)
    if kind == UNKNOWN:
        return call_unknown(m, call)
    m.may_raise(*call.values)
    deps = m.deps(*call.values, *_callbacks(m, call))
    if call.name.startswith("tempfile"):
        deps |= {TEMPORARY}
    if call.name == "urllib.request.Request" and (own.get(1, "data") or own.kwargs.get("method")):
        deps |= {Origin("\0body")}
    if kind in (READ, WRITE) and (call.name == "open" or table.is_file_call(call.name)):
        path = (
            receiver
            if receiver and "Path" in call.name
            else own.get(1 if verb.startswith(("copy", "move", "rename")) else 0, "path", "file")
        )
        if path and _is_temporary(m, path):
            return m.new(Opaque(m.gap("a temporary file"), "tempfile()", deps=deps))
        elif path and len(found := patterns(m.freeze(path))) == 1:
            target = found[0]
    effect = Effect(kind, call.name.replace("()", ""), m.site, (), kind != LOG or _has_data(m, own.values), target)
    if kind != table.HARMLESS and not (kind == READ and receiver and verb.startswith(("read", "fetch"))):
        m.observe(effect, deps)
    if kind in (READ, POST) and not table.is_file_call(call.name) and call.name != "open":
        deps = indirect(deps) | ({Origin(ANSWER, (repr(m.site),))} if kind == POST else frozenset())
    result = table.RESULT_TYPES.get(verb) or (type_of(receiver) if receiver and verb == "replace" else None)
    if result:
        return Scalar(result, deps)
    is_answer = kind in (READ, POST) and verb not in ("open", "query", "execute") and not table.is_http_call(call.name)
    name = (
        ""
        if is_answer or verb in ("json", "loads", "result", "to_dict")
        else "io.open()"
        if call.name == "open"
        else f"{call.name}()"
    )
    name = re.sub(r"(\.[\w]+\(\)){4,}$", lambda found: found[1], name)
    return m.new(
        Opaque(m.gap(f"the result of {effect.call}()"), name, effect=effect if kind == WRITE else None, deps=deps)
    )


def _is_temporary(m: Machine, path: Value) -> bool:
    folders = {tempfile.gettempdir(), "/tmp"}
    return TEMPORARY in m.deps(path) or all(os.path.dirname(each) in folders for each in patterns(m.freeze(path)))


def _has_data(m: Machine, values: tuple[Value, ...]) -> bool:
    return any(type(each) is not Const or each.deps for each in values)


def _callbacks(m: Machine, call: Call) -> list[Value]:
    """What the job's own functions give, and do, when a library is handed them."""

    def functions(value: Value) -> list[Value]:
        inner = value.callee if type(value) is Partial else value
        is_own = type(inner) is Closure or (
            type(inner) is Named and callable(inner.target) and m.world.is_own(inner.target)
        )
        if is_own and not isinstance(getattr(inner, "target", None), type):
            return [value]
        return [each for child in children(value) for each in functions(child)] if type(value) is Tuple else []

    results = []
    for function in (each for value in call.values for each in functions(value)):
        argument = Opaque(m.gap(f"what {call.name} passes"), deps=m.deps(*call.values))
        try:
            results.append(
                m.paths([lambda: m.apply(function, Call((), spread=argument)), lambda: NONE], frozenset(), True)
            )  # noqa: B023
        except DeadEnd:
            pass
    return results


def call_unknown(m: Machine, call: Call, gap: Gap | None = None) -> Value:
    gap = gap or m.gap(f"a call to {call.name.removesuffix('()')}, which is not read")
    m.may_raise(*call.values)
    deps = through(gap, m.deps(*call.values, *_callbacks(m, call)))
    m.observe(Effect(UNKNOWN, gap.reason, gap.site), deps)
    for value in call.values:
        m.forget(value, gap, deps)
    m.may_raise()
    aliases = frozenset().union(
        *(m.open(each).family for each in call.values if type(each) is Ref and type(m.open(each)) is Opaque)
    )
    result = m.new(Opaque(gap, unread=True, deps=deps))
    m.state.heap[result.address] = m.open(result)._replace(family=m.open(result).family | aliases)
    return m.place(m.freeze(result))


def masked(m: Machine, value: Value, mask: str) -> Value:
    """A mask's result: it still comes from its sources, but no longer shows them."""

    def cover(deps: Deps) -> Deps:
        return frozenset(each._replace(masks=tuple(sorted({*each.masks, mask})), gap=None) for each in deps)

    m.effects = {key: each for key, each in m.effects.items() if each.kind != UNKNOWN or each.site != m.site}
    frozen = m.freeze(value)
    deps = cover(deps_of(frozen))
    if type(frozen) is Opaque:
        return m.new(frozen._replace(deps=deps, unread=False))
    kinds = {type_of(each) for each in getattr(frozen, "alternatives", [frozen])} - {"null"}
    if len(kinds) == 1 and not kinds & {None, "struct", "array", "map"}:
        return Scalar(str(kinds.pop()), deps)
    return m.unknown(f"the result of {mask}()", deps)
