"""Beam labels a step with the `str` of whatever it was given that has no name. That may hold a password."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from invaract_launch.pipeline.beam_names import captured, function_name

_TAKE_A_CALLABLE = r"(?:Flat)?Map(?:Tuple)?|Filter|_?Combine\w+"
_SECRET_PARAMETER = r"(?i)pass|pwd|pin|secret|token|key|cred|auth|dsn|conn"


class _Name:
    """An argument that tells steps apart, as in `Load(orders)`."""

    def __init__(self, text: str) -> None:
        self.__name__ = text


def _is_a_name(argument: Any, function: Any) -> bool:
    """A plain name or path, with no long run that could be a token, for a parameter that is not called a secret."""
    code = getattr(function, "__code__", None)
    parameter = code.co_varnames[1] if code and code.co_argcount > 1 else "secret"
    is_plain = (
        type(argument) is str and re.fullmatch(r"[\w./:*-]+", argument) and not re.search(r"[^\W_]{20}", argument)
    )
    return bool(is_plain and not re.search(_SECRET_PARAMETER, parameter))


def _given(transform: Any) -> Iterator[Any]:
    attributes = getattr(transform, "__dict__", {})
    if type(transform).__name__ == "_PTransformFnPTransform":
        yield from (_Name(each) if _is_a_name(each, attributes["_fn"]) else each for each in attributes["_args"][:1])
    for given in map(attributes.get, ("fn", "_fn", "_combine_fn", "_fanout_fn")):
        if "CallableWrapper" in type(given).__name__:
            given = vars(given)["_fn"]
        wrapped = captured(given, "fn") if function_name(given) else None
        if callable(given):
            yield given if wrapped is None else wrapped


def _is_named(given: Any) -> bool:
    return hasattr(given, "__name__") or hasattr(given, "default_label") or isinstance(given, (int, float, type(None)))


def _described(given: Any) -> str:
    kind: Any = type(given)
    if isinstance(given, functools.partial):
        name = getattr(given.func, "__name__", None)
        return f"functools.partial({f'<function {name}>' if name else _described(given.func)}, …)"
    if kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__:
        return f"<{kind.__module__}.{kind.__qualname__} object>"
    return f"{kind.__name__}(…)" if callable(given) else "…"


def without_secrets(label: str, transforms: Iterable[Any]) -> str:
    """`label` is one step's own part of a label, and `transforms` are that step and all that are in it."""
    transforms = list(transforms)
    given = [each for transform in transforms for each in _given(transform)]
    nameless = [each for each in given if not _is_named(each)]
    functions = (each._fn for each in transforms if type(each).__name__ == "_PTransformFnPTransform")
    heads = "|".join([_TAKE_A_CALLABLE, *(re.escape(getattr(each, "__name__", "_")) for each in functions)])
    names = (getattr(each, "__name__", type(each).__name__) for each in given if _is_named(each))
    safe = "|".join([r"<lambda at [^>]*>", r"\w*CallableWrapper\w+", *map(re.escape, names)])
    # A repr may have anything in it, so all that follows its start goes.
    fanout = f"(?:{safe}), fanout="
    found = re.search(rf"(?:^|\|)(?:{heads})\((?:{fanout}(?!\d+\))|(?!{fanout}))(?!(?:{safe})\))", label)
    return f"{label[: found.end()]}{_described(nameless[0])})" if nameless and found else label
