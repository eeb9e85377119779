"""Strings and bytes."""

from __future__ import annotations

import textwrap
from typing import Any

from invaract_launch.analysis.domain.joins import NOT_EMPTY
from invaract_launch.analysis.domain.marks import TEMPORARY, WRITTEN_AS, new_mark
from invaract_launch.analysis.domain.traversal import deps_of
from invaract_launch.analysis.domain.values import (
    DOCUMENT,
    NO_DEPS,
    NONE,
    AnyValue,
    Const,
    Data,
    Items,
    Json,
    Scalar,
    Text,
    Tuple,
    Value,
    const,
    data,
    incidental,
    listed,
    many,
    member_of,
    tainted,
    type_of,
)
from invaract_launch.analysis.interpreter.attributes import in_full, typed
from invaract_launch.analysis.interpreter.bounds import result_of
from invaract_launch.analysis.interpreter.file_paths import gives_temporary, is_temporary, start_of
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.none_values import left_empty
from invaract_launch.analysis.interpreter.strings import brace_format, joined, recoded, text, with_spec
from invaract_launch.analysis.libraries.registry import model
from invaract_launch.plan import OTHERS, Column
from invaract_launch.shared.library_calls import RESULT_TYPES

_DECORATION = frozenset("\"' \r\n\ufeff\0")


def is_raw(value: Value | None) -> bool:
    """Whether it is input text that has not been parsed yet."""
    return type(value) is Data and value.parsed is not None


def whole_file(line: AnyValue) -> AnyValue:
    return line._replace(column=line.column._replace(name=DOCUMENT))


def one_line(raw: AnyValue) -> AnyValue:
    return raw._replace(column=raw.column._replace(name=""), facts=frozenset())


@model("str repr format bytes")
def _string(m: Machine, call: Call) -> Value | None:
    value, spec = call.get(0) or const(""), call.get(1) if call.name == "format" else None
    if call.name == "bytes":
        if call.get(1, "encoding"):
            return _recode(m, call._replace(name="str.encode"))
        return Scalar("binary", m.deps(value))
    if call.name == "str" and call.get(1, "encoding"):
        return m.spread(value, lambda each: _recode(m, call._replace(args=(each, *call.args[1:]))))
    if call.name == "repr" or (spec and type(spec) is not Const):
        return Scalar("string", in_full(m.deps(*call.values)), frozenset() if spec else NOT_EMPTY)
    return m.spread(value, lambda each: text(m, [with_spec(m, each, spec.value if spec else "")]))


@model("str.encode str.decode")
def _recode(m: Machine, call: Call) -> Value:
    value, kind = call.args[0], "binary" if call.name == "str.encode" else "string"
    m.may_raise(value)
    codec = str(getattr(call.get(1, "encoding"), "value", "utf")).lower()
    is_total = codec.startswith("utf" if kind == "binary" else ("latin", "iso"))
    if not is_total and call.get(2, "errors") in (None, const("strict")):
        m.may_quote(UnicodeEncodeError if kind == "binary" else UnicodeDecodeError, value)
    if type(value) is Const and value.type == "string":
        value = Text(kind, (value.value,), value.deps)
    elif type(value) in (Json, Text) or is_raw(value):
        value = recoded(value, kind)
    else:
        return Scalar(kind, m.deps(value), getattr(value, "excludes", NO_DEPS) & {TEMPORARY})
    is_known = type(call.get(1, "encoding") or NONE) is Const
    return _in_charset(value, "utf" if kind != "binary" else codec if is_known else "")


def _in_charset(line: Value, codec: str) -> Value:
    """An empty `codec` is one that the job computes."""
    deps = frozenset(each for each in line.deps if (each.mark, *each.path[:1]) != (WRITTEN_AS, "encoding"))
    is_usual = codec.replace("-", "").replace("_", "") in ("utf", "utf8", "ascii")
    return line._replace(deps=deps if is_usual else deps | {new_mark(WRITTEN_AS, "encoding", codec)})


@model("str.strip str.lstrip str.rstrip")
def _strip(m: Machine, call: Call) -> Value:
    value, characters = call.args[0], call.get(1) or const("")
    only_space = type(characters) is Const and characters.type in ("string", "binary") and not characters.value.strip()
    if only_space and (is_raw(value) or isinstance(value, (Json, Text))):
        return value._replace(facts=frozenset()) if is_raw(value) else value  # type: ignore[no-any-return]
    return string_method(m, call)


@model("str.replace str.lower str.upper")
def _respelt(m: Machine, call: Call) -> Value | None:
    """A line keeps its cells when only quotes and spaces change, and built text keeps its literal parts."""
    value, name = call.args[0], call.name[4:]
    given: list[Any] = [getattr(each, "value", None) for each in call.values[1:]]
    if not all(type(each) is str for each in given) or m.deps(*call.values[1:]):
        return None
    if (
        is_raw(value)
        and value.parsed.type == "struct"
        and given
        and set("".join(given)) <= _DECORATION - {value.delimiter}
    ):
        return value._replace(facts=frozenset())  # type: ignore[no-any-return]
    if type(value) is Text and given == ["None", ""]:
        return value._replace(parts=tuple(each if type(each) is str else left_empty(each) for each in value.parts))
    if type(value) is not Text or value.type != "string" or (given and len(given[0]) != 1) or gives_temporary(m, call):
        return None
    parts = (
        getattr(str, name)(each, *given) if type(each) is str else Scalar("string", deps_of(each))
        for each in value.parts
    )
    return tainted(text(m, parts), value.deps)


@model("""textwrap.dedent inspect.cleandoc sqlalchemy.text sqlalchemy.sql.text
       sqlalchemy.sql._elements_constructors.text psycopg2.sql.SQL psycopg.sql.SQL""")
def _same_words(m: Machine, call: Call) -> Value | None:
    """Only a statement's words matter, to tell a read from a write."""
    value = call.args[0]
    if type(value) is Const and value.type == "string":
        if call.name == "inspect.cleandoc":
            return Text("string", (value.value,))
        return const(textwrap.dedent(value.value), value.deps)
    return value if type(value) is Text else None


@model("str.join")
def _join(m: Machine, call: Call) -> Value:
    m.may_raise(call.args[1])
    return m.spread(call.args[1], lambda each: joined(m, call.args[0], each, type_of(call.args[0]) or "string"))


@model("str.format str.format_map")
def _format(m: Machine, call: Call) -> Value:
    template = call.args[0]
    if type(template) is not Const or call.spread or "**" in call.kwargs:
        return Scalar("string", m.deps(*call.values))
    if call.name == "str.format_map":
        return brace_format(m, template, Call(()), call.args[1])
    return brace_format(m, template, call._replace(args=call.args[1:]))


def _kind(whole: Value) -> str:
    """The type of a piece of it."""
    return "binary" if type_of(whole) == "binary" else "string"


def cells_of(m: Machine, line: AnyValue, separator: Value) -> Items:
    """A split line: the contract's columns in order, if it is an input's and is split where the contract says."""
    deps = m.deps(line, separator)
    if is_raw(line) and type(separator) is Const and line.delimiter == separator.value and line.parsed.members:
        record = data(line.parsed, line.origins, line.identity, deps=line.deps)
        cells = [slot.value for name in (*record.members, OTHERS) if (slot := member_of(record, name))]
        *known, rest = (
            each._replace(column=Column(each.column.name, "string", False), parsed=each.column, members={})  # type: ignore[call-arg, union-attr]
            for each in cells
        )
        return listed(known)._replace(rest=rest, padded=True)
    cell: Value = Scalar(_kind(line), deps)
    if is_raw(line):
        field = Column("", gap=m.gap("a field of a line, of no declared type"))
        cell = line._replace(parsed=field, delimiter=None, facts=frozenset())
    return many(cell, incidental(deps), sure=type_of(separator) != "null")._replace(padded=True)


@model("str.split str.rsplit")
def _split(m: Machine, call: Call) -> Value | None:
    line, separator = call.args[0], call.get(1, "sep") or NONE
    if all(type(each) is Const for each in call.values):
        return string_method(m, call)
    if is_raw(line) and getattr(separator, "value", None) in ("\n", "\r\n"):
        return _lines(m, call)
    cells, limit = cells_of(m, line, separator), call.get(2, "maxsplit")
    if call.name == "str.rsplit" and limit == const(1) and is_temporary(m, line):
        return m.new(cells._replace(items=(start_of(m, line, cells.rest),)))
    if limit is not None:
        kept = limit.value if call.name == "str.split" and type(limit) is Const and limit.type == "long" else 0
        remainder = Scalar(type_of(cells.rest) or "string", m.deps(*cells.items[max(kept, 0) :], cells.rest, limit))
        cells = cells._replace(items=cells.items[: max(kept, 0)], rest=remainder)
    return m.new(cells)


@model("str.splitlines")
def _lines(m: Machine, call: Call) -> Value:
    line = call.args[0]
    each = one_line(line) if is_raw(line) else Scalar(_kind(line), m.deps(line))
    return m.new(many(each, incidental(m.deps(line)), sure=call.name != "str.splitlines")._replace(padded=True))


@model("str.partition str.rpartition")
def _partition(m: Machine, call: Call) -> Value:
    part = Scalar(_kind(call.args[0]), m.deps(*call.values))
    return Tuple((start_of(m, call.args[0], part) if call.name == "str.rpartition" else part, part, part))


def string_method(m: Machine, call: Call) -> Value:
    """Any other method of a string: run on constants, else typed by the table."""
    receiver, name = call.args[0], call.name.rpartition(".")[2]
    if all(type(each) is Const and each.type in ("string", "null") for each in call.values) and hasattr(str, name):
        try:
            result = getattr(str, name)(
                *(each.value for each in call.args), **{key: each.value for key, each in call.kwargs.items()}
            )
        except (TypeError, ValueError):
            raise m.throw() from None
        deps = m.deps(*call.values)
        return m.new(listed(map(const, result), deps=deps)) if type(result) is list else const(result, deps)
    m.may_raise(*call.values)
    deps = m.deps(*call.values)
    kind = _result_type(name, type_of(receiver), type_of(call.get(1)))
    if not kind:
        return m.unknown(f"the result of .{name}()", deps)
    return result_of(name, receiver, typed(m, kind, deps if gives_temporary(m, call) else deps - {TEMPORARY}))


def _result_type(method: str, receiver_type: str | None, argument_type: str | None) -> str | None:
    """The type that a method of a string, or of another scalar, gives."""
    if method == "index":
        return "long"
    if method in ("time", "timetz"):
        return "time"
    kind = RESULT_TYPES.get(method)
    if method == "replace" and argument_type == "string":  # of plain data, only a string takes one
        kind = "string"
    elif method in ("replace", "astimezone") and receiver_type:
        kind = receiver_type
    if kind == "string" and receiver_type == "binary" and method != "hex":
        return "binary"
    return kind
