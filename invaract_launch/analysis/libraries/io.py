"""Files in memory, and what is read from or written to any open file."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import (
    Items,
    Opaque,
    Scalar,
    Value,
    const,
    listed,
    many,
    type_of,
)
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.sequences import any_item, append, is_buffer, items_of
from invaract_launch.analysis.interpreter.strings import joined, recoded
from invaract_launch.analysis.libraries.builtins.texts import is_raw, one_line, whole_file
from invaract_launch.analysis.libraries.registry import model


@model("io.StringIO io.BytesIO pyarrow.lib.BufferOutputStream pyarrow.BufferOutputStream")
def _buffer(m: Machine, call: Call) -> Value:
    empty = [] if call.name == "io.StringIO" else [const(b"")]  # so that its content is known to be bytes
    return m.new(listed(call.args[:1] or empty, "buffer"))


@model("buffer.write buffer.writestr")
def _write(m: Machine, call: Call) -> Value:
    append(m, call.args[0], m.freeze(call.args[-1]))
    return Scalar("long", m.deps(call.args[-1]))


@model("buffer.getvalue buffer.read buffer.getbuffer")
def content(m: Machine, call: Call) -> Value:
    items = items_of(m, call.args[0])
    if not items.items and is_raw(items.rest):
        return whole_file(items.rest)  # type: ignore[no-any-return]
    is_binary = any(type_of(each) == "binary" for each in (*items.items, items.rest))
    return joined(m, const(""), call.args[0], "binary" if is_binary else "string")


@model("buffer.readline buffer.readlines")
def _lines(m: Machine, call: Call) -> Value:
    whole = content(m, call)
    line = one_line(whole) if is_raw(whole) else Scalar(type_of(whole) or "string", m.deps(whole))
    return m.new(many(line)) if call.name.endswith("s") else line


@model("buffer.seek buffer.tell buffer.truncate buffer.close buffer.flush")
def _no_data(m: Machine, call: Call) -> Value:
    return Scalar("long")


@model("io.TextIOWrapper codecs.iterdecode")
def _as_text(m: Machine, call: Call) -> Value | None:
    stream = m.open(call.args[0])
    if type(stream) is Items and is_raw(line := any_item(m, stream)):
        return m.new(many(recoded(line, "string"), stream.deps, kind="buffer"))
    m.world.guessed_types.add("binary")  # what it gives is still described as the bytes that it decodes
    return call.args[0] if type(stream) is Opaque or is_buffer(m, call.args[0]) else None
