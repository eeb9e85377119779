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
    namespaces: list[Any] = [sys.modules]  # and those of the job's modules, classes and closures that are reached
    names: set[str] = set()
    while pending:
        target = pending.pop()
        if isinstance(target, str):
            if _knows_beam(target):
                return True
        elif not world.is_own(target):
            if _knows_beam(public_name(target)):
                return True
        elif isinstance(target, types.FunctionType):
            names.update(_names_in(target.__code__))
            namespaces.append(target.__globals__)
            namespaces += ({"": cell.cell_contents} for cell in target.__closure__ or ())
            names.update(["", target.__qualname__.partition(".")[0]])  # its closure, and its class
        else:
            for part in target.__mro__ if isinstance(target, type) else [target]:
                if world.is_own(part):
                    namespaces.append(vars(part))
                elif not _is_beams(part):
                    pending.append(part)
            names.update(["__init__", "__call__", "__iter__", "__next__"])
        if "TaggedOutput" in names:
            return True
        if not pending:
            pending = _newly_reached(namespaces, names, seen)
    return False


def _newly_reached(namespaces: list[Any], names: set[str], seen: set[int]) -> list[Any]:
    """The definitions that any of the names has in any of the namespaces. Their ids are added to `seen`."""
    found = (_definition(namespace[name]) for namespace in namespaces for name in names if name in namespace)
    reached = {id(definition): definition for definition in found if id(definition) not in seen}
    seen.update(reached)
    return list(reached.values())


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
        if isinstance(inner, types.CodeType):
            yield from _names_in(inner)


def _knows_beam(name: str) -> bool:
    """Whether the package that a dotted name is in could use Beam."""
    package = name.partition(".")[0]
    if not package.isidentifier() or hasattr(builtins, package) or library_of(name):
        return False
    return package in ("apache_beam", "__main__") or _mentions_beam(package)


@cache
def _mentions_beam(package: str) -> bool:
    """Whether any source file of a package names Beam. One that cannot be searched is taken to."""
    try:
        spec = importlib.util.find_spec(package)
        if spec is None:
            return True  # only the workers have it
        places = list(spec.submodule_search_locations or ())
        if spec.has_location:
            places.append(str(spec.origin))
        folders = [each for each in places if "-packages" in each or not each.startswith(STANDARD_LIBRARY)]
        files = (file for each in map(Path, folders) for file in (each.rglob("*.py") if each.is_dir() else [each]))
        return any(b"apache_beam" in file.read_bytes() for file in files)
    except (ImportError, OSError, ValueError):
        return True
