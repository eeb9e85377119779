"""Finds a live function's syntax tree, and proves that it is the code that will run."""

from __future__ import annotations

import ast
import contextlib
import os
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, Union

from invaract_launch.analysis.loading.function_info import FunctionInfo

Definition = Union[ast.FunctionDef, ast.Lambda]
MAX_SOURCE_CHARACTERS = 4 << 20


class NoSource(Exception):
    pass


class Sources:
    def __init__(self) -> None:
        self._files: dict[Any, _File] = {}
        self._found: dict[int, tuple[CodeType, Definition]] = {}
        self._given: dict[int, str] = {}
        self._infos: dict[Definition, FunctionInfo] = {}

    def info(self, node: Definition) -> FunctionInfo:
        if node not in self._infos:
            self._infos[node] = FunctionInfo(node)
        return self._infos[node]

    def give(self, function: FunctionType, text: str) -> None:
        """Names the text that the function's module was compiled from, when that is no file."""
        self._given[id(function.__globals__)] = text

    def definition(self, function: FunctionType) -> Definition:
        code = function.__code__
        if id(code) not in self._found:
            self._found[id(code)] = code, self._file(function).find(code)
        return self._found[id(code)][1]

    def _file(self, function: FunctionType) -> _File:
        given = self._given.get(id(function.__globals__))
        key = given or function.__code__.co_filename
        if key not in self._files:
            try:
                self._files[key] = _File(given or _read(key, function.__globals__.get("__loader__")))
            except (OSError, SyntaxError, ValueError):
                raise NoSource(f"there is no source for {function.__code__.co_name}") from None
        return self._files[key]


def is_installed(module: str, file: str) -> bool:
    """Whether an installer put the module's file there: in site-packages, or in a folder given to `pip --target`."""
    if f"-packages{os.sep}" in file:
        return True
    package = module.partition(".")[0]
    folder, found, _ = file.rpartition(f"{os.sep}{package}{os.sep}")
    return bool(found) and package in _installed_in(folder)


@cache
def _installed_in(folder: str) -> frozenset[str]:
    packages: set[str] = set()
    with contextlib.suppress(OSError, ValueError):
        for record in Path(folder).glob("*.dist-info/RECORD"):
            packages.update(line.partition("/")[0] for line in record.read_text().splitlines())
    return frozenset(packages)


def _read(path: str, loader: Any) -> str:
    if hasattr(loader, "get_data"):  # this also reads zip archives
        return decode_source(loader.get_data(path))
    with open(path, "rb") as file:
        return decode_source(file.read())


class _File:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_SOURCE_CHARACTERS:
            raise NoSource("its source file is over the size limit")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tree = ast.parse(text)
            self.compiled = set(_codes(compile(text, "", "exec", dont_inherit=True)))
        self.lines = [number for number, line in enumerate(text.split("\n"), 1) if "def" in line or "lambda" in line]
        self.definitions: dict[tuple[int, str], list[Definition]] = {}
        self._index(self.tree)

    def _index(self, parent: ast.AST) -> None:
        pending = [parent]
        while pending:
            node: Any = pending.pop()
            first = min(each.lineno for each in (node, *node.decorator_list)) if hasattr(node, "decorator_list") else 0
            if isinstance(node, ast.FunctionDef):
                self.definitions.setdefault((first, node.name), []).append(node)
            elif isinstance(node, ast.Lambda):
                self.definitions.setdefault((node.lineno, "<lambda>"), []).append(node)
            elif getattr(node, "end_lineno", None):
                at = bisect_left(self.lines, first or node.lineno)
                if at == len(self.lines) or self.lines[at] > node.end_lineno:
                    continue
            pending.extend(ast.iter_child_nodes(node))

    def find(self, code: CodeType) -> Definition:
        found = self.definitions.get((code.co_firstlineno, code.co_name), [])
        if code not in self.compiled:
            raise NoSource(f"the source of {code.co_name} is not the code that was loaded")
        if len(found) > 1:
            found = [node for node in found if isinstance(node, ast.Lambda) and self._compiles_to(node, code)]
        if not found:
            raise NoSource(f"{code.co_name} is not a plain function")
        return found[0]

    def _compiles_to(self, node: ast.Lambda, code: CodeType) -> bool:
        """Tells lambdas on one line apart by compiling each alone, under the imports that shape its bytecode."""
        module: Any = ast.parse(f"def _({', '.join(code.co_freevars)}): return 0")
        module.body[0].body[0].value = node
        pending, imports = list(self.tree.body), []
        while pending:
            statement = pending.pop()
            if isinstance(statement, (ast.Import, ast.ImportFrom)) and getattr(statement, "module", "") != "__future__":
                imports.append(statement)
            elif isinstance(statement, (ast.If, ast.Try, ast.With, ast.ExceptHandler)):
                pending.extend(ast.iter_child_nodes(statement))  # type: ignore[arg-type]
        module.body[:0] = imports
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            (wrapper,) = _inner(compile(module, "", "exec", dont_inherit=True))
        return _fingerprint(_inner(wrapper)[-1]) == _fingerprint(code)


def _inner(code: CodeType) -> list[CodeType]:
    return [each for each in code.co_consts if isinstance(each, CodeType)]


def _codes(code: CodeType) -> Iterator[CodeType]:
    for each in _inner(code):
        yield each
        yield from _codes(each)


def _fingerprint(code: CodeType) -> tuple[Any, ...]:
    # Before 3.11, a nested function's qualified name is a constant of its parent.
    constants = [
        _fingerprint(each) if isinstance(each, CodeType) else (type(each), each)
        for each in code.co_consts
        if not (isinstance(each, str) and "<locals>" in each)
    ]
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags & 0x2F
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, arguments, constants
