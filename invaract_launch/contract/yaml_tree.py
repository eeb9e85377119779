"""A YAML file as a tree that keeps line numbers and scalars' own text."""

from __future__ import annotations

from typing import Any

import yaml

from invaract_launch.errors import ConfigurationError

MAX_DEPTH = 100
MAX_NODES = 2_000_000  # counted with aliases expanded

_LONGEST_NUMBER = 100  # Python refuses to print a much longer one
_TOO_MANY = f"more than {MAX_NODES:,} values, with aliases expanded"
_NULLS = frozenset(["", "~", "null", "Null", "NULL"])
_UNSEEN = {"\t": "indent with spaces, not tabs", "\xa0": "replace the no-break space with a plain one"}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Node:
    """A scalar (str), a list of nodes, or a mapping (dict of nodes)."""

    __slots__ = ("is_null", "key_line", "line", "quoted", "value")

    def __init__(self, value: Any, line: int, quoted: bool = False) -> None:
        self.value = value
        self.line = self.key_line = line
        self.quoted = quoted
        self.is_null: bool = not quoted and type(value) is str and value in _NULLS

    def plain(self) -> Any:
        """As JSON data, with unquoted booleans and numbers resolved."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        if self.quoted or len(self.value) > _LONGEST_NUMBER:
            return self.value
        loader: Any = yaml.SafeLoader("")
        tag = loader.resolve(yaml.ScalarNode, self.value, (True, False))
        if tag.endswith((":null", ":bool", ":int", ":float")) and ":" not in self.value:
            try:
                return loader.construct_object(yaml.ScalarNode(tag, self.value))
            except ValueError:
                pass
        return self.value


def parse(content: bytes, name: str) -> tuple[Node, list[tuple[int, str]]]:
    """The file's one document, and the duplicate keys in it as (line, problem)."""
    builder = _Builder(name)
    try:
        documents = builder.documents(content)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        opened = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        near = b"".join(content.split(b"\n")[max(line - 2, 0) : line])
        hint = next((f"; {advice}" for unseen, advice in _UNSEEN.items() if unseen.encode() in near), "")
        raise ConfigurationError(f"{name}:{line}: not valid YAML: {error.problem}{opened}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise ConfigurationError(f"{name}:{line}: not UTF-8 text ({error.reason}); save the file as UTF-8") from None
    if not documents:
        raise ConfigurationError(f"{name}:1: the file is empty")
    if len(documents) > 1:
        raise ConfigurationError(f"{name}:{documents[1].line}: a second YAML document; the file must hold only one")
    return documents[0], builder.duplicates


class _Builder:
    """Builds the tree from the parser's events, so that the limits apply before anything can overflow."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.duplicates: list[tuple[int, str]] = []
        self._anchors: dict[str, tuple[Node, int, int]] = {}  # each with its count of values, and its depth
        self._count = self._deepest = 0

    def documents(self, content: bytes) -> list[Node]:
        """The root of each document that is not empty."""
        self._next: Any = _LOADER(content).get_event
        roots = []
        while (event := self._next()) is not None:
            if isinstance(event, yaml.NodeEvent):
                roots.append(self._node(event, 0))
        return [root for root in roots if not root.is_null]

    def _fault(self, event: Any, problem: str) -> ConfigurationError:
        return ConfigurationError(f"{self.name}:{event.start_mark.line + 1}: {problem}")

    def _node(self, event: Any, level: int) -> Node:
        self._count += 1
        if self._count > MAX_NODES:
            raise self._fault(event, _TOO_MANY)
        kind, line = type(event), event.start_mark.line + 1
        if event.anchor:
            return self._alias(event, level) if kind is yaml.AliasEvent else self._anchored(event, level)
        if kind is yaml.ScalarEvent:
            return Node(event.value, line, bool(event.style or event.tag))
        if level >= self._deepest:
            self._reach(event, level + 1)
        if kind is yaml.MappingStartEvent:
            return Node(self._mapping(level + 1), line)
        items = []
        while type(item := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._node(item, level + 1))
        return Node(items, line)

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._fault(event, f"nested more than {MAX_DEPTH} levels deep")
        self._deepest = max(self._deepest, depth)

    def _anchored(self, event: Any, level: int) -> Node:
        """Builds a node with an anchor, and notes its size and depth for the aliases that will repeat it."""
        anchor, event.anchor = event.anchor, None
        count, deepest, self._deepest = self._count, self._deepest, level
        node = self._node(event, level)
        self._anchors[anchor] = node, self._count - count, self._deepest - level
        self._reach(event, deepest)
        return node

    def _alias(self, event: Any, level: int) -> Node:
        if event.anchor not in self._anchors:
            raise self._fault(event, f"the alias *{event.anchor} has no anchor before it")
        node, count, depth = self._anchors[event.anchor]
        self._reach(event, level + depth)
        self._count += count
        if self._count > MAX_NODES:
            raise self._fault(event, _TOO_MANY)
        return Node(node.value, event.start_mark.line + 1, node.quoted)

    def _mapping(self, level: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while (kind := type(event := self._next())) is not yaml.MappingEndEvent:
            is_plain = kind is yaml.ScalarEvent and not event.anchor  # as nearly all are, so it gets no node
            key = event.value if is_plain else self._node(event, level).value
            if type(key) is not str:
                raise self._fault(event, "a key must be text; quote values that start with {")
            value = self._node(self._next(), level)
            value.key_line = event.start_mark.line + 1
            if key == "<<" and is_plain and not event.style:
                for source in value.value if isinstance(value.value, list) else [value]:  # the first one wins
                    if not isinstance(source.value, dict):
                        raise self._fault(event, "'<<' can merge only mappings")
                    merged.update({name: node for name, node in source.value.items() if name not in merged})
            elif key in own:
                self.duplicates.append((value.key_line, f"duplicate key '{key}' (also on line {own[key].key_line})"))
            else:
                own[key] = value
        return {**merged, **own} if merged else own
