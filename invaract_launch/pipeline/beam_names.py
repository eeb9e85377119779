"""Tells Beam's own transforms, sources and sinks from anything that only looks like them."""

from __future__ import annotations

import functools
import sys
from typing import Any

_PREFIX = "apache_beam."
# A subclass that defines only these still does what its base does.
_HARMLESS = frozenset(["__init__", "__repr__", "__str__", "display_data", "default_label", "annotations"])


def is_beams(module: str) -> bool:
    return module.startswith(_PREFIX) and not module.startswith(f"{_PREFIX}examples")


def builtin_name(instance: Any) -> str | None:
    """`io.textio.WriteToText`, for that class or a subclass that changes nothing of its behaviour."""
    cls: Any = type(instance)
    name = _class_name(cls)
    attributes = getattr(instance, "__dict__", {})
    if name == "transforms.ptransform._PTransformFnPTransform":
        return function_name(instance._fn)
    return None if "expand" in attributes else name


@functools.lru_cache(maxsize=1024)
def _class_name(cls: type) -> str | None:
    for index, base in enumerate(cls.__mro__):
        if is_beams(base.__module__) and _is_defined_there(base):
            own = {name for each in cls.__mro__[:index] for name, member in vars(each).items() if callable(member)}
            changed = {name for name in own - _HARMLESS if hasattr(base, name)}
            return None if changed else f"{base.__module__.removeprefix(_PREFIX)}.{base.__qualname__}"
    return None


def _is_defined_there(cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    if "<locals>" in cls.__qualname__:
        return all(
            member.__globals__ is vars(module) for member in vars(cls).values() if hasattr(member, "__globals__")
        )
    return functools.reduce(lambda owner, name: getattr(owner, name, None), cls.__qualname__.split("."), module) is cls  # type: ignore[comparison-overlap]


def function_name(function: Any) -> str | None:
    """`transforms.core.Map.<locals>.<lambda>`, for a function whose code is Beam's."""
    module = getattr(function, "__globals__", {}).get("__name__", "")
    return f"{module.removeprefix(_PREFIX)}.{function.__qualname__}" if is_beams(module) else None


def captured(function: Any, name: str) -> Any:
    """A variable of a closure; None if it has none of that name."""
    names = getattr(getattr(function, "__code__", None), "co_freevars", ())
    return function.__closure__[names.index(name)].cell_contents if name in names else None
