"""Operations that are certain to raise an error wherever they are reached, each with the words that explain it.

A mistake ends its path. `transforms/failures.py` decides whether that refuses the job.
"""

from __future__ import annotations

import ast
import collections
from typing import Any

from invaract_launch.analysis.domain.values import (
    FLOATS,
    INTEGERS,
    AnyValue,
    Const,
    Data,
    Items,
    Json,
    Row,
    Scalar,
    Text,
    Tuple,
    Value,
    type_of,
)
from invaract_launch.analysis.interpreter.machine import Call, DeadEnd, Machine
from invaract_launch.analysis.interpreter.observations import Mistake

TEXT, BYTES, NUMBER, LIST, TUPLE, DICT = "text", "bytes", "a number", "a list", "a tuple", "a dict"
# The classes that each kind of value may stand for.
_CLASSES: dict[str, tuple[type, ...]] = {
    TEXT: (str,),
    BYTES: (bytes, bytearray),
    LIST: (list, set, collections.deque),
    TUPLE: (tuple,),
    DICT: (collections.OrderedDict, collections.Counter, collections.defaultdict),
}
_PYTHON_2_METHODS = {"iteritems": "items()", "iterkeys": "keys()", "itervalues": "values()", "has_key": "__contains__"}
_TAKE_TEXT = "split rsplit strip lstrip rstrip replace startswith endswith find rfind partition rpartition".split()
_ARITHMETIC = {"__add__": "+", "__sub__": "-", "__truediv__": "/", "__floordiv__": "//"}
_ORDERINGS = {"__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}
_DECODE = "Decode the bytes first, with .decode()."
CONVERT = "Convert the text first, with int(...) or float(...)."
CHECK_STEP = "Check what the line or the step before gives it."


def fail(m: Machine, problem: str, remedy: str, in_spelling: bool = False) -> DeadEnd:
    """Ends the path at a mistake. One that is `in_spelling` fails whatever the values are."""
    if not m.frame.is_speculating:
        is_proved = in_spelling and _is_reached_by_rows(m)
        found = Mistake(problem, remedy, m.site, in_spelling, is_proved, m.is_caught)
        m.seen.mistakes[m.frame.node] = found if is_proved else m.seen.mistakes.get(m.frame.node, found)
    return m.throw()


def _is_reached_by_rows(m: Machine) -> bool:
    """Whether only the rows' own values choose this path, and no error is on its way or would be handled."""
    tests = [deps for _, _, deps in m.state.conditions]
    is_chosen_by_rows = all(deps and not any(origin.gap for origin in deps) for deps in tests)
    return is_chosen_by_rows and not m.frame.attempts and not m.seen.raising


def spelt(node: Any) -> str:
    """An expression as the job has it, cut short."""
    words = ast.unparse(node) if isinstance(node, ast.expr) else "the value"
    return words if len(words) <= 60 else f"{words[:57]}..."


def kind_of(m: Machine, value: AnyValue) -> str | None:
    """What a value is sure to be, unless it is None. An array that a library gave may pass for a fraction."""
    cell = m.open(value)
    if type(cell) is Items:
        return None if cell.kind == "buffer" else LIST
    if type(cell) is Tuple:
        return None if cell.cls or cell.names else TUPLE
    if type(cell) is Row:
        return DICT if cell.kind == "dict" and not cell.cls else None
    if type(cell) is Const and type(cell.value) not in (str, bytes, int, float):
        return None
    kind = type_of(cell)
    if kind in INTEGERS[1:] or (kind in FLOATS and type(cell) is not Scalar):
        return NUMBER
    if kind == "binary" and type(cell) is Data and not cell.parsed:  # JSON gives such a column as text
        return None
    return {"string": TEXT, "binary": BYTES}.get(str(kind))


def _is_never_bytes(m: Machine, value: Value) -> bool:
    """A piece of an unknown value, or a line of a file that the job opens, is only taken for text."""
    if type(value) is Data:
        return not m.world.opens_inputs
    return type(value) in (Const, Json) or (type(value) is Text and str in map(type, value.parts))


def check_operator(m: Machine, method: str, left: Value, right: Value) -> None:
    """An operator on built-in values, by the name of its special method."""
    a, b = kind_of(m, left), kind_of(m, right)
    node = m.frame.node
    if method == "__getitem__" and a in (LIST, TUPLE, TEXT, BYTES) and type_of(right) == "string":
        remedy = "Parse it first, as with json.loads(...)." if a in (TEXT, BYTES) else "Index it by position, or loop."
        problem = f"{spelt(node)} looks a name up in {a}, which raises TypeError"
        raise fail(m, problem, f"{remedy} {CHECK_STEP}")
    if method == "__getitem__" and a == NUMBER:
        raise fail(m, f"{spelt(node)} indexes a number, which raises TypeError", CHECK_STEP)
    if method == "__contains__" and a == BYTES and type(right) is Const and b == TEXT:
        raise fail(m, f"{spelt(node)} looks for text in bytes, which raises TypeError", _DECODE)
    sign = _ARITHMETIC.get(method) or _ORDERINGS.get(method)
    if sign and {a, b} == {TEXT, NUMBER}:
        remedy = CONVERT if sign != "+" else f"{CONVERT} To join them as text, convert the number with str(...)."
        raise fail(m, f"'{sign}' between {a} and {b} raises TypeError", remedy)
    if sign and {a, b} == {TEXT, BYTES} and _is_never_bytes(m, left if a == TEXT else right):
        raise fail(m, f"'{sign}' between {a} and {b} raises TypeError", _DECODE)


def check_method(m: Machine, call: Call) -> None:
    """A method of a built-in value, whose name starts with a dot and whose first argument is the receiver."""
    receiver, name, argument = call.args[0], call.name[1:], call.get(1)
    kind = kind_of(m, receiver)
    if not call.is_written or kind not in _CLASSES:
        return
    if kind == BYTES and name in _TAKE_TEXT and type(argument) is Const and argument.type == "string":
        raise fail(m, f".{name}() of bytes is given text, which raises TypeError", _DECODE)
    if any(hasattr(cls, name) for cls in _CLASSES[kind]):
        return
    if name == "decode" and kind == TEXT and _is_never_bytes(m, receiver):
        raise fail(m, ".decode() is called on text, which raises AttributeError", "It is text already: drop the call.")
    if name in _PYTHON_2_METHODS:
        remedy = "Test with 'in' instead." if name == "has_key" else f"Call .{_PYTHON_2_METHODS[name]} instead."
        raise fail(m, f".{name}() is a method of Python 2, and raises AttributeError", remedy)
    if name != "decode" and any(hasattr(cls, name) for cls in (str, list, dict)):
        raise fail(m, f".{name}() is called on {kind}, which raises AttributeError", CHECK_STEP)


def on_none(m: Machine, name: str) -> DeadEnd:
    remedy = "Give it a value first. If a function gives it, check that the function has a return."
    return fail(m, f".{name} is asked of None, which raises AttributeError", remedy)
