"""Typed access to a YAML document that collects every problem, each with its line."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from invaract_launch.contract.files import fetch
from invaract_launch.contract.yaml_tree import Node, parse
from invaract_launch.errors import ConfigurationError
from invaract_launch.records import NamedTuple
from invaract_launch.shared.spelling import BOOLEANS, fold, nearest, suggestion

if TYPE_CHECKING:
    import datetime


class Problem(NamedTuple):
    """An error or a warning, at its line of a file."""

    file: str
    line: int
    message: str
    ignored: bool = False  # something that the author wrote has no effect

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class Reader:
    """One parsed file, and the problems found in it so far."""

    def __init__(self, content: bytes, name: str) -> None:
        self.name, self.content = name, content
        self.root, duplicates = parse(content, name)
        self.errors = [Problem(name, *duplicate) for duplicate in duplicates]
        self.warnings: list[Problem] = []

    def error(self, line: int, message: str) -> None:
        self.errors.append(Problem(self.name, line, message))

    def warn(self, line: int, message: str, ignored: bool = False) -> None:
        self.warnings.append(Problem(self.name, line, message, ignored))

    def finish(self) -> tuple[Problem, ...]:
        """The warnings, unless there are errors: then all of them are raised together."""
        if self.errors:
            notes = [warning._replace(message=f"warning: {warning.message}") for warning in self.warnings]
            raise ConfigurationError("\n".join(map(str, sorted({*self.errors, *notes}))))
        return tuple(sorted(set(self.warnings)))

    def top(self, what: str, known: Collection[str], strict: bool = False) -> Section:
        """The file's outermost mapping. `what` is its name in messages."""
        if not isinstance(self.root.value, dict):
            raise ConfigurationError(f"{self.name}:{self.root.line}: {what} must be a mapping of keys to values")
        return Section(self, self.root, what, known, strict)


def open_reader(name: str, beam_flags: Sequence[str] = ()) -> Reader:
    return Reader(fetch(name, beam_flags), name)


@functools.lru_cache(maxsize=1024)  # a wide table repeats its keys for every field
def _spelling_of(key: str, known: tuple[str, ...]) -> tuple[str, str | None]:
    """The known key that it is in another letter case, or else ""; and the one that it is nearest to."""
    if key in known:
        return key, None
    for name in known:
        if fold(name) == fold(key):
            return name, None
    return "", nearest(key, known)


class Section:
    """One mapping. Its known keys match in any letter case; an unknown one is an error only if `strict`."""

    def __init__(self, reader: Reader, node: Node, what: str, known: Collection[str], strict: bool = False) -> None:
        self.reader = reader
        self.what = what  # its name in messages, such as "this field"
        self.line = node.line
        self.nodes: dict[str, Node] = node.value
        self.unknown: dict[str, Node] = {}
        for key in node.value:
            if key not in known:
                self._sort_keys(tuple(known), strict)
                break

    def _sort_keys(self, known: tuple[str, ...], strict: bool) -> None:
        """Respells the known keys, and moves the others to `unknown`."""
        written, self.nodes = self.nodes, {}
        for key, value in written.items():
            self._add(key, value, known, strict)

    def _add(self, key: str, value: Node, known: tuple[str, ...], strict: bool) -> None:
        name, meant = _spelling_of(key, known)
        if name in self.nodes:
            self.reader.error(value.key_line, f"duplicate key '{name}' (also on line {self.nodes[name].key_line})")
        elif name:
            self.nodes[name] = value
        else:
            self.unknown[key] = value
            if strict:
                self.reader.error(value.key_line, f"{self.what} has an unknown key '{key}'{suggestion(key, known)}")
            elif meant and key not in _STANDARD_KEYS:
                self.reader.warn(
                    value.key_line, f"unknown key '{key}' is ignored; did you mean '{meant}'?", ignored=True
                )

    def __contains__(self, key: str) -> bool:
        """Whether the key has a value. One that is written with none is only in `nodes`."""
        return key in self.nodes and not self.nodes[key].is_null

    def line_of(self, key: str | None) -> int:
        return self.nodes[key].key_line if key and key in self.nodes else self.line

    def error(self, key: str | None, message: str) -> None:
        self.reader.error(self.line_of(key), message)

    def warn(self, key: str | None, message: str, ignored: bool = False) -> None:
        self.reader.warn(self.line_of(key), message, ignored)

    def raw(self, key: str) -> str | None:
        """A scalar's text, with its spaces."""
        node = self.nodes.get(key)
        if node is None or node.is_null:
            return None
        if isinstance(node.value, str):
            return node.value
        self.error(key, f"'{key}' must be text, not a list or mapping")
        return None

    def text(self, key: str) -> str | None:
        """A scalar's text, stripped; None if that leaves nothing."""
        return (self.raw(key) or "").strip() or None

    def required(self, key: str) -> str:
        """As `text`, but if there is none it reports an error and gives an empty string."""
        node = self.nodes.get(key)
        if node and type(node.value) is str and not node.is_null and (text := node.value.strip()):
            return text
        if key not in self or self.raw(key) is not None:  # `raw` reports a list or a mapping
            self.error(key, f"{self.what} has no '{key}'")
        return ""

    def flag(self, key: str) -> bool | None:
        if key not in self.nodes or (text := self.text(key)) is None:
            return None
        if text.lower() not in BOOLEANS:
            self.error(key, f"'{key}' must be true or false, not '{text}'")
        return BOOLEANS.get(text.lower())

    def integer(self, key: str) -> int | None:
        text = self.text(key)
        try:
            return None if text is None else int(text)
        except ValueError:
            self.error(key, f"'{key}' must be a whole number, not '{text}'")
            return None

    def date(self, key: str) -> datetime.date | None:
        import datetime  # few files hold a date, and the job is waiting to start

        text = self.text(key)
        found = re.fullmatch(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)([T ].*)?", text or "")
        with contextlib.suppress(ValueError):
            if found:
                return datetime.date(int(found[1]), int(found[3]), int(found[4]))
        if text:
            self.error(key, f"'{key}' must be a date with the year first, such as 2027-06-30, not '{text}'")
        return None

    def choice(self, key: str, choices: Iterable[str]) -> str | None:
        """The one of `choices` that the value spells, in any letter case."""
        text = self.text(key)
        chosen = next((each for each in choices if fold(each) == fold(text or "")), None)
        if text and not chosen:
            self.error(key, f"'{key}' must be one of {', '.join(choices)}, not '{text}'{suggestion(text, choices)}")
        return chosen

    def texts(self, key: str, single: bool = False) -> tuple[str, ...] | None:
        """A list of text; with `single`, a lone value counts as a list of one."""
        if key not in self:
            return None
        node = self.nodes[key]
        items = [node] if single and isinstance(node.value, str) else node.value
        if not isinstance(items, list) or any(not isinstance(item.value, str) or item.is_null for item in items):
            self.error(key, f"'{key}' must be a list of text, such as [a, b]")
            return None
        return tuple(item.value for item in items)

    def tags(self, key: str, single: bool = False) -> tuple[str, ...]:
        """Sensitivity tags, in lower case so that `PII` on a field is a rule's `pii`."""
        return tuple(dict.fromkeys(each.strip().lower() for each in self.texts(key, single) or ()))

    def mapping(self, key: str) -> dict[str, Node]:
        """The entries under a key, where the author chooses their names."""
        if key not in self.nodes:
            return {}
        entries = self.nodes[key].value
        if not isinstance(entries, dict):
            self.error(key, f"'{key}' must be a mapping of keys to values")
            return {}
        return entries

    def section(self, key: str, known: Collection[str], strict: bool = False) -> Section | None:
        """The mapping under a key."""
        if key not in self:
            return None
        node = self.nodes[key]
        if not isinstance(node.value, dict):
            self.error(key, f"'{key}' must be a mapping of keys to values")
            return None
        return Section(self.reader, node, f"'{key}'", known, strict)

    def sections(self, key: str, what: str, known: Collection[str], strict: bool = False) -> Iterator[Section]:
        """The mappings in the list under a key."""
        if key not in self.nodes:
            return
        items = self.nodes[key].value
        if not isinstance(items, list):
            self.error(key, f"'{key}' must be a list; start each entry with '- ', or write [] for none")
            return
        for item in items:
            if isinstance(item.value, dict):
                yield Section(self.reader, item, what, known, strict)
            else:
                self.reader.error(item.line, f"each entry of '{key}' must be a mapping of keys to values")

    def optional_sections(self, key: str, what: str, known: Collection[str]) -> Iterator[Section]:
        """As `sections`, but a key with no value is an empty list and not an error."""
        if key in self:
            yield from self.sections(key, what, known)


# Open Data Contract Standard keys, which people carry over and which look like misspellings of ours.
_STANDARD_KEYS = frozenset(
    ["roles", "role", "tags", "title", "team", "kind", "name", "price", "items", "enum", "unique"]
)


def refuse_older_specification(reader: Reader) -> None:
    """Names the format that ODCS replaced, instead of listing every key that such a file lacks."""
    keys = reader.root.value
    if isinstance(keys, dict) and "dataContractSpecification" in keys and "outputs" not in keys:
        raise ConfigurationError(
            f"{reader.name}:{keys['dataContractSpecification'].line}: this file is in the older Data Contract "
            f"Specification, which is not read. Convert it to ODCS with datacontract-cli: "
            f"datacontract export odcs {reader.name}"
        )
