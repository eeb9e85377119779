"""Building text from values, so that a line's cells and a destination's pattern can be read back."""

from __future__ import annotations

import re
import string
from collections.abc import Iterable
from typing import Any

from invaract_launch.analysis.budget import spend
from invaract_launch.analysis.domain.joins import NOT_EMPTY
from invaract_launch.analysis.domain.marks import SILENT
from invaract_launch.analysis.domain.values import (
    EXCEPTION,
    NO_DEPS,
    AnyValue,
    Const,
    Data,
    Json,
    Opaque,
    Scalar,
    Text,
    Tuple,
    Value,
    const,
    tainted,
)
from invaract_launch.analysis.interpreter import mistakes
from invaract_launch.analysis.interpreter.attributes import in_full, special
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.records import get, is_record
from invaract_launch.analysis.interpreter.sequences import as_declared, is_exact, items_of

MAX_PARTS = 20_000
_ONE_EACH = "Give it one value for each place."
_PERCENT = r"%(?:\((\w+)\))?([-+ #0]*\d*(?:\.\d+)?)([a-zA-Z%])"


def text(m: Machine, pieces: Iterable[Any], kind: str = "string") -> Value:
    """The pieces put end to end. They are literal strings, and values to be formatted."""
    parts = _parts(m, pieces, kind)
    spend(len(parts) // 8)
    if kind == "string" and (constant := _as_constant(parts)):
        return constant
    if len(parts) == 1 and _has_message(parts[0]):
        return Scalar(kind, parts[0].deps, NOT_EMPTY)
    visible = [part for part in parts if type(part) is not str or part.strip()]
    if len(visible) == 1 and _is_encoded(visible[0]):  # white space around it does not change what it holds
        return recoded(visible[0], kind)
    if len(parts) > MAX_PARTS:
        return Scalar(kind, m.deps(*(part for part in parts if type(part) is not str)))
    return Text(kind, tuple(parts))


def _parts(m: Machine, pieces: Iterable[Any], kind: str) -> list[Any]:
    """Literal strings and frozen values, with no `Text` among them and no two literals in a row."""
    parts: list[Any] = []
    for piece in pieces:
        for part in [piece] if type(piece) is str else _parts_of_value(m.freeze(piece), kind):
            if type(part) is Const and type(part.value) is str and not part.deps:
                part = part.value
            if type(part) is str and parts and type(parts[-1]) is str:
                parts[-1] += part
            elif part != "":
                parts.append(part)
    return parts


def _parts_of_value(value: Value, kind: str) -> Iterable[Any]:
    if kind == "binary" and type(value) is Const and value.type == "binary":
        return [const(value.value.decode("latin-1"), value.deps)]
    if type(value) is not Text:
        return [value]
    if not value.deps:
        return value.parts
    return [tainted(const(part) if type(part) is str else part, value.deps) for part in value.parts]


def _as_constant(parts: list[Any]) -> Value | None:
    """One string, if every part is a constant and nothing is lost by joining them."""
    literals, deps = [], NO_DEPS
    for part in parts:
        if type(part) is str:
            literals.append(part)
        elif type(part) is Const and type(part.value) in (str, int, float):
            literals.append(str(part.value))
            deps |= part.deps
        else:
            return None
    whole = "".join(literals)
    is_line_of_empty_cells = deps and whole and not whole.strip(",;|\t")
    if is_line_of_empty_cells or len(whole) >= 100_000:
        return None
    return const(whole, deps)


def _has_message(part: Any) -> bool:
    """Whether it is a caught exception that prints as something."""
    return type(part) is Opaque and part.gap.reason == EXCEPTION and SILENT not in part.deps


def _is_encoded(part: Any) -> bool:
    """Whether it is text with a known value inside: JSON, or a line of the input."""
    return type(part) is Json or (type(part) is Data and part.parsed is not None)


def recoded(value: AnyValue, kind: str) -> Value:
    """The same text as str or bytes."""
    if type(value) is Data:
        return value._replace(column=value.column._replace(type=kind), facts=frozenset())
    return value._replace(type=kind)  # type: ignore[no-any-return]


def with_spec(m: Machine, value: Value, spec: str) -> Value:
    """A value under a format specification, which keeps a number a number."""
    if not spec:
        return special(m, value, "__str__") or value
    if type(value) is Const and type(value.value) in (str, int, float) and not re.search(r"\d{4}", spec):
        try:
            return const(format(value.value, spec), value.deps)
        except ValueError:
            pass
    if "%" in spec[:-1]:
        return time_format(m, value, spec)
    numeric = {"d": "long", "i": "long", "f": "double", "e": "double", "g": "double"}.get(spec[-1])
    deps = in_full(m.deps(value)) if spec[-1] in "ra" else m.deps(value)
    return Scalar(numeric if numeric and not set(spec) & set(",%") else "string", deps)


def time_format(m: Machine, moment: Value, template: str) -> Value:
    field, pieces = Scalar("string", m.deps(moment)), re.split(r"((?:%[-_]?.)+)", template)
    return text(m, [field if index % 2 else piece for index, piece in enumerate(pieces)])


def percent_format(m: Machine, template: Const, argument: Value) -> Value:
    values = list(argument.items if type(argument) is Tuple else [argument])
    places = [name for name, _, letter in re.findall(_PERCENT, template.value) if letter != "%"]
    if type(argument) is Tuple and len(places) != len(values) and not any(places) and "*" not in template.value:
        problem = f"a format with {len(places)} places is given {len(values)} values, which raises TypeError"
        raise mistakes.fail(m, problem, _ONE_EACH)
    pieces: list[Any] = []
    position = 0
    for found in re.finditer(_PERCENT, template.value):
        name, flags, letter = found.groups()
        pieces.append(template.value[position : found.start()])
        position = found.end()
        if letter == "%":
            pieces.append("%")
            continue
        if not (is_record(m.open(argument)) if name else values):
            return Scalar("string", m.deps(template, argument))
        value = get(m, argument, const(name)) if name else tainted(values.pop(0), argument.deps)
        pieces.append(with_spec(m, value, "" if letter == "s" and not flags else flags + letter))
    return tainted(text(m, [*pieces, template.value[position:]]), template.deps)


def brace_format(m: Machine, template: Const, call: Call, mapping: Value | None = None) -> Value:
    """`template.format(...)`, or `template.format_map(mapping)`."""
    pieces: list[Any] = []
    position = 0
    try:
        parsed = list(string.Formatter().parse(template.value))
    except ValueError:
        raise m.throw() from None
    for literal, field, spec, conversion in parsed:
        pieces.append(literal)
        if field is None:
            continue
        name, _, key = field.removesuffix("]").partition("[")
        if not name:
            name = str(position)
            position += 1
        value = _field_value(m, call, mapping, name, key)
        if value is None and not (key or mapping or call.spread) and (name.isdecimal() or name.isidentifier()):
            raise mistakes.fail(m, f"the format is given no value for {{{name}}}, which raises an error", _ONE_EACH)
        if value is None or "{" in (spec or ""):
            return Scalar("string", m.deps(template, *call.values, *filter(None, [mapping])))
        pieces.append(with_spec(m, value, conversion if conversion in ("r", "a") else spec or ""))
    return tainted(text(m, pieces), template.deps)


def _field_value(m: Machine, call: Call, mapping: Value | None, name: str, key: str) -> Value | None:
    """What `{name}` or `{name[key]}` stands for, if that can be told."""
    value = call.get(int(name)) if name.isdecimal() else call.kwargs.get(name)
    if value is None and mapping and is_record(m.open(mapping)) and name.isidentifier():
        value = get(m, mapping, const(name))
    if value is None or not key:
        return value
    if key.isidentifier() and is_record(m.open(value)):
        return get(m, value, const(key))
    return None


def joined(m: Machine, separator: Value, values: Value, kind: str = "string") -> Value:
    items = as_declared(items_of(m, values))
    if not is_exact(items):
        return Scalar(kind, m.deps(separator, items))
    if type(separator) is Const and separator.type == "binary":
        separator = separator.value.decode("latin-1")
    return tainted(text(m, [each for item in items.items for each in (separator, item)][1:], kind), items.deps)
