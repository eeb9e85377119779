"""Whether code that is not read could make a `TaggedOutput`. Only code that knows of Beam can."""

from __future__ import annotations

import builtins
import importlib.util
import sys
import types
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from invaract_launch.analysis.loading.live import STANDARD_LIBRARY, World, public_name
from invaract_launch.shared.library_calls import library_of

_DEFINITIONS = (types.FunctionType, types.ModuleType, type)


def may_tag(world: World, called: Iterable[Any]) -> bool:
    """`called` holds definitions, and the names of library calls. The job's own are followed by the names they use."""
    pending, seen = list(called), set[int]()
    spaces: list[Any] = []  # the job's modules and classes that were reached
    names: set[str] = set()
    while pending:
        each = pending.pop()
        if isinstance(each, str) or not world.is_own(each):
            if _knows_beam(each if isinstance(each, str) else public_name(each)):
                return True
        elif isinstance(each, types.FunctionType):
            names.update(_names_in(each.__code__))
            spaces += [each.__globals__, *({"": cell.cell_contents} for cell in each.__closure__ or ())]
            names.update(["", each.__qualname__.partition(".")[0]])  # its closure, and its class
        else:
            parts = each.__mro__ if isinstance(each, type) else [each]
            spaces += (vars(part) for part in parts if world.is_own(part))
            pending += (part for part in parts if not world.is_own(part) and not _is_beams(part))
            names.update(["__init__", "__call__", "__iter__", "__next__"])
        if "TaggedOutput" in names:
            return True
        if not pending:
            found = (_definition(space[name]) for space in (sys.modules, *spaces) for name in names if name in space)
            reached = {id(one): one for one in found if id(one) not in seen}
            seen.update(reached)
            pending += reached.values()
    return False


def _is_beams(base: type) -> bool:
    """A DoFn inherits nothing that makes a tagged value."""
    return public_name(base).startswith("apache_beam.")


def _definition(member: Any) -> Any:
    if isinstance(member, (staticmethod, classmethod, types.MethodType)):
        member = member.__func__
    return member if isinstance(member, _DEFINITIONS) else type(member)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, types.CodeType) else ()


def _knows_beam(name: str) -> bool:
    package = name.partition(".")[0]
    if not package.isidentifier() or hasattr(builtins, package) or library_of(name):
        return False
    return package in ("apache_beam", "__main__") or _mentions_beam(package)


@cache
def _mentions_beam(package: str) -> bool:
    try:
        spec = importlib.util.find_spec(package)
        if spec is None:
            return True  # only the workers have it
        places = [*(spec.submodule_search_locations or ()), *([str(spec.origin)] if spec.has_location else [])]
        folders = [each for each in places if "-packages" in each or not each.startswith(STANDARD_LIBRARY)]
        files = (file for each in map(Path, folders) for file in (each.rglob("*.py") if each.is_dir() else [each]))
        return any(b"apache_beam" in file.read_bytes() for file in files)
    except (ImportError, OSError, ValueError):
        return True
