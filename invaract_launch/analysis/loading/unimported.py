"""The job's modules that only its functions import, so that nothing has loaded them yet.

Importing one would run it. Instead its plain definitions and constants are rebuilt from its source, and any other name
in it stands for something that is not read.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import re
import sys
import types
import warnings
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import resolve_name
from typing import Any

from invaract_launch.records import NamedTuple
from invaract_launch.shared.library_calls import library_of

_PURE_CALLS = {"re.compile": re.compile, "frozenset": frozenset, "set": set, "tuple": tuple}
_DECORATORS: dict[str, Any] = {
    **{each.__name__: each for each in (staticmethod, classmethod, property)},
    **dict.fromkeys(["lru_cache", "cache"], lambda function: function),
}


class Imported(NamedTuple):
    """A module, or a name in one, to be looked up when it is used."""

    module: str
    name: str | None = None


class Made(NamedTuple):
    """What a module's own code makes when it is imported; `call` names the library call, if it is one."""

    name: str
    call: str | None = None


def locate(name: str) -> Any:
    """A module's spec, found without importing its parents."""
    parent = name.rpartition(".")[0]
    if not parent:
        return PathFinder.find_spec(name)
    if parent in sys.modules:
        path = vars(sys.modules[parent]).get("__path__")
    else:
        path = getattr(locate(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name.rpartition(".")[2], list(path)) if path else None


def blank(name: str) -> types.ModuleType | None:
    """An empty module for a name, if it has Python source and is no known library's."""
    spec = None if library_of(name) else locate(name)
    if spec is None or not (spec.origin is None or isinstance(spec.loader, SourceFileLoader)):
        return None
    module = types.ModuleType(name)
    module.__file__ = spec.origin or next(iter(spec.submodule_search_locations))
    module.__package__ = name if spec.submodule_search_locations else name.rpartition(".")[0]
    module.__loader__ = spec.loader if spec.origin else None
    return module


def fill(module: types.ModuleType) -> None:
    """Gives a blank module the definitions in its source."""
    loader, namespace = module.__loader__, vars(module)
    if not isinstance(loader, SourceFileLoader):
        return
    text = loader.get_data(loader.path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        body, code = ast.parse(text).body, compile(text, loader.path, "exec", dont_inherit=True)
    namespace.update(_definitions(body, code, namespace))


def _definitions(body: list[Any], code: types.CodeType, namespace: dict[str, Any]) -> dict[str, Any]:
    """The names that a module's or a class's body binds. Those that it would take a run to know are `Made`."""
    found: dict[str, Any] = {}
    codes = {(each.co_name, each.co_firstlineno): each for each in code.co_consts if isinstance(each, types.CodeType)}
    for node in body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            continue
        try:
            found.update(_bound(node, codes, collections.ChainMap(found, namespace), namespace))
        except (ValueError, TypeError, KeyError, ImportError, re.error):
            for each in [node] if isinstance(node, (ast.FunctionDef, ast.ClassDef)) else ast.walk(node):
                name = getattr(each, "id", None) or getattr(each, "asname", None) or getattr(each, "name", None)
                is_read = isinstance(getattr(each, "ctx", None), ast.Load)
                if name and (not is_read or isinstance(found.get(name), (dict, list, set))):
                    found[name] = Made(name)
    return found


def _bound(node: Any, codes: dict[Any, types.CodeType], known: Any, namespace: dict[str, Any]) -> dict[str, Any]:
    """The names that one statement binds. Raises ValueError if it would have to be run to tell."""
    if isinstance(node, ast.Import):
        return dict(map(_imported_module, node.names))
    if isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), namespace["__package__"])
        return {alias.asname or alias.name: Imported(module, alias.name) for alias in node.names}
    if isinstance(node, ast.FunctionDef):
        return {node.name: _function(node, codes, known, namespace)}
    if isinstance(node, ast.ClassDef) and not (node.bases or node.keywords or node.decorator_list):
        members = _definitions(node.body, codes[node.name, node.lineno], namespace)
        return {node.name: type(node.name, (), {**members, "__module__": namespace["__name__"]})}
    if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
        (target,) = node.targets if isinstance(node, ast.Assign) else [node.target]
        if isinstance(target, ast.Name):
            return {target.id: _value(node.value, known)}
    raise ValueError


def _imported_module(alias: ast.alias) -> tuple[str, Imported]:
    """`import a.b` binds the package `a`, while `import a.b as c` binds the module itself."""
    if alias.asname:
        return alias.asname, Imported(alias.name)
    package = alias.name.partition(".")[0]
    return package, Imported(package)


def _function(node: ast.FunctionDef, codes: dict[Any, types.CodeType], known: Any, namespace: dict[str, Any]) -> Any:
    """What a `def` makes, built from its compiled code."""
    first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
    defaults = tuple(_value(default, known) for default in node.args.defaults)
    function: Any = types.FunctionType(codes[node.name, first_line], namespace, None, defaults)
    keywords = zip(node.args.kwonlyargs, node.args.kw_defaults)
    function.__kwdefaults__ = {parameter.arg: _value(default, known) for parameter, default in keywords if default}
    for decorator in reversed(node.decorator_list):
        name = ast.unparse(getattr(decorator, "func", decorator)).removeprefix("functools.")
        function = _DECORATORS[name](function)
    return function


def _value(node: Any, known: Any) -> Any:
    """The object that a simple expression gives. Raises ValueError or KeyError for any other."""
    if isinstance(node, ast.Name):
        return known[node.id]
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node)
    first, *rest = ast.unparse(node.func).split(".")
    origin = known.get(first, Imported(first))
    call = ".".join([*filter(None, origin), *rest]) if type(origin) is Imported else ""
    if call in _PURE_CALLS:
        with contextlib.suppress(ValueError):
            return _PURE_CALLS[call](*map(ast.literal_eval, node.args))  # type: ignore[operator]
    if library_of(call) and call != "open":
        return Made(call, call)
    raise ValueError
