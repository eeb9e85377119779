"""Which uses of a variable stand for a row's member, after `x = row[key]` or `for key, x in row.items()`."""

from __future__ import annotations

import ast
from typing import Any

from invaract_launch.analysis.loading.function_info import FunctionInfo


def source_of(function: FunctionInfo, use: Any) -> Any:
    """The expression for the member, if nothing in it has been assigned to since."""
    if function.member_sources is None:
        function.member_sources = {}
        for node in ast.walk(function.node):
            if type(node) is ast.For and (source := _of_items(node)):
                _bind(function.member_sources, node.target.elts[1].id, source, node.body)  # type: ignore[attr-defined]
            for block in (getattr(node, part, None) for part in ("body", "orelse")):
                for at, each in enumerate(block if type(block) is list else ()):
                    if type(each) is ast.Assign and type(each.targets[0]) is ast.Name:
                        _bind(function.member_sources, each.targets[0].id, each.value, block[at + 1 :])  # type: ignore[index]
    return function.member_sources.get(use)


def _of_items(loop: Any) -> Any:
    items, pair = loop.iter, getattr(loop.target, "elts", [])
    if getattr(getattr(items, "func", None), "id", "") == "list" and items.args:
        items = items.args[0]
    is_of_items = getattr(getattr(items, "func", None), "attr", "") == "items"
    return ast.Subscript(items.func.value, pair[0]) if is_of_items and [*map(type, pair)] == [ast.Name] * 2 else None


def _bind(sources: dict[Any, Any], name: str, source: Any, block: list[Any]) -> None:
    """Notes the uses in a block, up to the first statement that assigns to one of the names."""
    if type(source) not in (ast.Subscript, ast.Attribute) and getattr(getattr(source, "func", 0), "attr", "") != "get":
        return
    used = {each.id for each in ast.walk(source) if type(each) is ast.Name}
    for statement in block if name not in used else ():
        names = [each for each in ast.walk(statement) if type(each) is ast.Name]
        if any(type(getattr(each, "ctx", 0)) is ast.Store and each.id in (name, *used) for each in names):
            return
        sources.update((each, source) for each in names if each.id == name)
