"""What a library call that has no model does, by the table of effects, and what it gives."""

from __future__ import annotations

import functools
import os
import re

from invaract_launch.analysis.domain.joins import NOT_EMPTY
from invaract_launch.analysis.domain.marks import ANSWER, HTTP_METHOD, MATCHED, MATCHED_COLUMN, TEMPORARY, new_mark
from invaract_launch.analysis.domain.traversal import children
from invaract_launch.analysis.domain.values import (
    FALSE,
    NO_DEPS,
    NONE,
    Closure,
    Const,
    Data,
    Deps,
    Named,
    Opaque,
    Partial,
    Ref,
    Scalar,
    Tuple,
    Value,
    const,
    indirect,
    through,
    type_of,
)
from invaract_launch.analysis.interpreter import file_paths
from invaract_launch.analysis.interpreter.attributes import in_full, typed
from invaract_launch.analysis.interpreter.file_paths import texts
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.sequences import is_buffer, opened
from invaract_launch.plan import LOG, POST, READ, UNKNOWN, WRITE, Effect, Gap, Origin
from invaract_launch.shared import library_calls as table

FRAME = "pandas.DataFrame()"
_SCRATCH_HANDLE = "tempfile()"
_NUMBERS = ("byte", "short", "integer", "long", "float", "double")


def _by_mode(m: Machine, call: Call, is_method: bool) -> str:
    is_of_a_file = is_method and re.search(r"^pathlib|(Path|blobs?)\(\)", call.name)
    mode = call.get(0 if is_of_a_file else 2 if call.name == "numpy.memmap" else 1, "mode", "flag", "flags")
    if call.name.startswith("apache_beam.io.filesystems"):
        return READ
    if call.name.startswith(("shelve", "dbm")) or call.name.endswith("HDFStore"):
        return READ if mode == const("r") else WRITE
    if call.name == "os.open" and type(mode) is Const:
        return WRITE if mode.value & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) else READ
    modes = texts(m, mode) if mode else ["r"]
    return UNKNOWN if any("*" in each for each in modes) else table.mode_kind("".join(modes).partition(":")[0])


def _by_statement(m: Machine, call: Call, is_method: bool) -> str:
    statement = call.get(
        0 if is_method or call.name.startswith("duckdb") else 1, "query", "sql", "operation", "statement"
    )
    if statement and ".select()" in getattr(m.open(statement), "name", ""):
        return READ
    kinds = {table.sql_kind(each) for each in texts(m, statement, "\0")}
    return next(each for each in (WRITE, UNKNOWN, READ) if each in kinds)


def _by_method(m: Machine, call: Call, is_method: bool) -> str:
    stated = [each.path[0] for each in m.deps(*call.values[:1]) if each.mark == HTTP_METHOD]
    methods = stated if call.name.startswith("urllib.") else texts(m, call.get(0, "method"))
    kinds = {UNKNOWN if "*" in each else table.http_kind(each) for each in methods}
    has_body = (call.get(1, "data") or NONE) != NONE
    return next((each for each in (WRITE, POST, UNKNOWN, READ) if each in kinds), POST if has_body else READ)


_DECIDED_BY = {table.OPEN: _by_mode, table.SQL: _by_statement, table.HTTP: _by_method}


def by_table(m: Machine, call: Call, kind: str, receiver: Value | None = None) -> Value:
    own = call._replace(args=call.args[1:]) if receiver else call
    verb, target, is_opening = call.name.rpartition(".")[2], None, kind == table.OPEN
    if kind == UNKNOWN and not table.is_client_call(call.name):
        return call_unknown(m, call)
    if kind in _DECIDED_BY:
        kind = _DECIDED_BY[kind](m, own, bool(receiver))
    m.may_raise(*call.values)
    deps = (m.deps(*call.values, *_callbacks(m, call)) - {TEMPORARY}) | _markers(m, call)
    if m.frame.attempts and (error := table.quoting_error(call.name)):
        m.may_quote(error, *own.values[:1], own.get(0, "instance") or NONE, package=call.name.partition(".")[0])
    if m.frame.handling and _shows_error(call, verb):
        deps = deps.union(*m.frame.handling.values())
    if m.frame.handling and any(type(each) is Const and "%r" in str(each.value) for each in call.args):
        deps = in_full(deps)
    if m.world.scratch and (
        call.name.startswith(_SCRATCH_HANDLE)
        or (kind in (READ, WRITE, POST) and any(file_paths.may_be_temporary(m, each) for each in call.values))
    ):
        deps |= m.world.scratch
    if call.name == "sqlite3.connect" and file_paths.is_temporary(m, call.get(0, "database")):
        return _temporary_file(m, deps)
    if file_paths.is_maker(call.name):
        kind, deps = _of_temporary(m, call, deps)
    elif (is_opening or kind in (READ, WRITE)) and table.names_files(call.name):
        paths = file_paths.touched(own, receiver)
        opens = is_opening or table.is_one_of(verb, table.OPENERS)
        if result := _without_files(m, own, paths[-1], kind, deps, opens):
            return result
        if all(file_paths.is_temporary(m, each) for each in paths):
            if opens and kind != READ:
                return _temporary_file(m, deps)
            m.world.scratch |= through(m.gap("a temporary file"), deps - {TEMPORARY})
            kind, deps = table.HARMLESS, deps | m.world.scratch | ({TEMPORARY} if opens or kind != READ else NO_DEPS)
        found = texts(m, paths[-1])
        target = found[0] if len(found) == 1 and found[0].strip("*/") else None
    effect = Effect(kind, call.name.replace("()", ""), m.site, (), kind != LOG or has_data(m, own.values), target)
    if kind == UNKNOWN:  # of a library that leaves its arguments alone
        m.observe(effect._replace(call=f"a call to {effect.call}, which may or may not write"), deps)
    elif kind != table.HARMLESS and not (kind == READ and receiver and verb.startswith(("read", "fetch"))):
        m.observe(effect, deps)
    elif call.name.startswith("apache_beam.metrics.metric.Metrics.") and deps:  # its name is published
        m.observe(effect._replace(kind=LOG, sends_data=False), deps)
    if kind == LOG and not table.is_one_of(verb, "write* *context*"):
        return NONE
    writing = effect._replace(kind=WRITE) if kind == WRITE or (is_opening and kind == UNKNOWN) else None
    return _result(m, call, kind, deps, writing)


def _without_files(m: Machine, call: Call, path: Value, kind: str, deps: Deps, opens: bool) -> Value | None:
    """The result of a call that turns out to be about text, a buffer, a log or one of the input's files."""
    verb = call.name.rpartition(".")[2]
    if not path or path == NONE:
        gives_text = verb in table.TEXT_WITHOUT_A_PATH and not call.spread and "**" not in call.kwargs
        return Scalar("binary" if verb in ("to_parquet", "to_orc") else "string", deps) if gives_text else None
    file = m.open(path)
    if is_buffer(m, path) or (type(file) is Opaque and file.effect and file.effect.kind == LOG):
        if kind != READ:
            m.call(Named(".write"), path, Scalar("binary", deps))
        return path if opens or verb[0].isupper() else m.unknown("data read from a buffer", deps)
    if opens and kind == READ and type(file) is Data and file.column.name == MATCHED_COLUMN and len(file.origins) == 1:
        return m.new(opened(m.world.matched[next(iter(file.origins)).path]))
    return None


def _temporary_file(m: Machine, deps: Deps) -> Value:
    gap = m.gap("a temporary file")
    m.world.scratch |= through(gap, deps - {TEMPORARY})
    return m.new(Opaque(gap, _SCRATCH_HANDLE, deps=deps | m.world.scratch | {TEMPORARY}))


def _of_temporary(m: Machine, call: Call, deps: Deps) -> tuple[str, Deps]:
    """What `tempfile` leaves in the job's own folder is data. Any other folder may be a scratch disk."""
    folder = file_paths.lasting_folder(m, call)
    if folder and not any(each.startswith(("/", "*")) for each in texts(m, folder)):
        return WRITE, deps
    return UNKNOWN if folder else table.HARMLESS, deps | {TEMPORARY}


def _result(m: Machine, call: Call, kind: str, deps: Deps, writing: Effect | None) -> Value:
    name, verb, is_array = call.name.replace("()", ""), call.name.rpartition(".")[2], table.is_array_call(call.name)
    if kind in (READ, POST) and not table.is_file_call(call.name):
        deps = indirect(deps) | ({new_mark(ANSWER, repr(m.site))} if kind == POST else NO_DEPS)
    if kind in (READ, POST, UNKNOWN):
        deps |= _content_of_matches(m.gap(f"a file that is read through {name}()"), deps)
    is_elementwise = is_array and not all(type_of(each) in _NUMBERS for each in call.values)
    if result := table.result_type(call.name, not is_elementwise):
        return Scalar(result, deps, NOT_EMPTY) if verb == "format_exc" else typed(m, result, deps)
    gap = m.gap(f"the result of {name}()")
    if is_array:  # which of its columns and rows a frame keeps is not followed
        deps = through(gap, deps)
    if table.is_client_call(call.name) and table.is_one_of(verb, table.FRAME_MAKERS):
        handle = FRAME
    elif table.is_one_of(verb, "json loads result to_dict safe_load read* fetch* download*") and not is_array:
        handle = ""
    else:
        handle = "io.open()" if call.name == "open" else f"{call.name}()"
        handle = re.sub(r"(\.[\w]+\(\)){5,}$", lambda found: found[1], handle)
    return m.new(Opaque(gap, handle, effect=writing, deps=deps))


def _markers(m: Machine, call: Call) -> Deps:
    """What later calls need to know about this one's result."""
    if file_paths.gives_temporary(m, call):
        return frozenset([TEMPORARY])
    if call.name != "urllib.request.Request":
        return NO_DEPS
    implied = const("GET" if (call.get(1, "data") or NONE) == NONE else "POST")
    return frozenset(new_mark(HTTP_METHOD, each) for each in texts(m, call.kwargs.get("method", implied)))


def _shows_error(call: Call, verb: str) -> bool:
    """Whether it takes the message of the error being handled, without being passed it."""
    wants_traceback = call.kwargs.get("exc_info", NONE) not in (NONE, FALSE)
    return wants_traceback or verb in ("exception", "format_exc", "print_exc")


def _content_of_matches(gap: Gap, deps: Deps) -> Deps:
    """Code that is given the path of an input's file can get at all of its columns."""
    return frozenset(Origin(name, gap=gap) for each in deps if each.mark == MATCHED for name in each.path)


def has_data(m: Machine, values: tuple[Value, ...]) -> bool:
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
        run = functools.partial(m.apply, function, Call((), spread=argument))
        results.append(m.paths([run, lambda: NONE], frozenset(), True))
    return results


def call_unknown(m: Machine, call: Call, gap: Gap | None = None, cause: Gap | None = None) -> Value:
    """`cause` is why the receiver is not known, which says more about the result than this call does."""
    gap = gap or m.gap(f"a call to {call.name.removesuffix('()')}, which is not read")
    m.may_raise(*call.values)
    deps = through(gap, m.deps(*call.values, *_callbacks(m, call)))
    deps |= _content_of_matches(gap, deps)
    m.observe(Effect(UNKNOWN, gap.reason, gap.site), deps)
    for value in call.values:
        m.forget(value, gap, deps)
    m.may_raise()
    aliases = frozenset().union(
        *(m.open(each).family for each in call.values if type(each) is Ref and type(m.open(each)) is Opaque)
    )
    result = m.new(Opaque(cause or gap, unread=True, deps=deps))
    m.state.heap[result.address] = m.open(result)._replace(family=m.open(result).family | aliases)
    return m.place(m.freeze(result))
