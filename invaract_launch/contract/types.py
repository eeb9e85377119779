"""Column types: their spellings, and when a found type satisfies a declared one."""

from __future__ import annotations

import functools
import re

from invaract_launch.plan import Column

MAX_TYPE_DEPTH = 50
ANY = "any"
INTEGERS = ("byte", "short", "integer", "long")
FLOATS = ("float", "double")
CONTAINERS = ("array", "map", "struct")
KEYWORDS = (
    *INTEGERS, *FLOATS, *CONTAINERS, ANY,
    *"string boolean decimal date time timestamp timestamp_ntz binary json geography interval".split(),
)  # fmt: skip
ALIASES = {
    alias: keyword
    for keyword, aliases in {
        "byte": "tinyint int8",
        "short": "smallint int16",
        "integer": "int int32",
        "long": "bigint int64",
        "float": "real float32",
        "double": "float64",
        "boolean": "bool",
        "string": "str text varchar char",
        "binary": "bytes",
        "decimal": "dec numeric",
        "timestamp": "timestamp_ltz",
        "timestamp_ntz": "datetime",
        "array": "list",
        "struct": "record",
    }.items()
    for alias in aliases.split()
}
_PHRASES = {
    "double precision": "double",
    "character varying": "string",
    "timestamp with time zone": "timestamp",
    "timestamp without time zone": "timestamp_ntz",
}
_MEMBER_COUNTS = {"array": 1, "map": 2}

_TOKEN = r"`[^`]*(?:``[^`]*)*`|'[^']*'|[\w.$-]+|\S"


@functools.lru_cache(maxsize=1024)  # a wide table has few types
def parse_type(text: str) -> Column:
    """Reads a type such as `array<struct<id:long>>`. Raises ValueError, saying what is wrong."""
    return _TypeParser(text).parse()


class _TypeParser:
    """A recursive descent over the tokens of one type's text."""

    def __init__(self, text: str) -> None:
        self._tokens: list[str] = re.findall(_TOKEN, text)
        self._position = 0

    def parse(self) -> Column:
        parsed = self._type("", 0)
        if (leftover := self._peek()) is not None:
            raise ValueError(f"unexpected '{leftover}'")
        return parsed

    def _type(self, name: str, depth: int) -> Column:
        if depth > MAX_TYPE_DEPTH:
            raise ValueError(f"nested more than {MAX_TYPE_DEPTH} levels deep")
        keyword = self._keyword()
        if self._accept("("):
            precision, scale = self._precision_and_scale(keyword)
            if keyword == "decimal":  # no column shows any other size, such as a varchar's
                return Column(name, f"decimal({int(precision)},{int(scale)})")
        elif keyword in CONTAINERS and self._accept("<"):
            return Column(name, keyword, members=self._members(keyword, depth))
        return Column(name, keyword)

    def _keyword(self) -> str:
        for phrase, keyword in _PHRASES.items():
            if self._accept(*phrase.split()):
                return keyword
        word = self._word("a type").lower()
        return ALIASES.get(word, word)

    def _precision_and_scale(self, keyword: str) -> tuple[str, str]:
        """What follows a `(`, up to its `)`."""
        precision = self._word("a number")
        scale = self._word("a number") if self._accept(",") else "0"
        if not (self._accept(")") and precision.isdecimal() and scale.isdecimal()):
            raise ValueError(f"expected {keyword}(precision, scale)")
        return precision, scale

    def _members(self, container: str, depth: int) -> tuple[Column, ...]:
        """What follows a `<`, up to its `>`. A member's `NOT NULL` and `COMMENT` are skipped."""
        members: list[Column] = []
        while not self._accept(">"):
            if members and not self._accept(","):
                raise ValueError("expected ',' or '>'")
            name = self._word("a member's name") if container == "struct" else ""
            self._accept(":")
            members.append(self._type(name, depth + 1))
            self._accept("not", "null")
            if self._accept("comment"):
                self._word("a comment")
        if container in _MEMBER_COUNTS and len(members) != _MEMBER_COUNTS[container]:
            raise ValueError("expected array<item> or map<key,value>")
        return tuple(members)

    def _peek(self) -> str | None:
        return self._tokens[self._position] if self._position < len(self._tokens) else None

    def _accept(self, *words: str) -> bool:
        """Consumes these words if they come next, in any letter case."""
        end = self._position + len(words)
        if tuple(token.lower() for token in self._tokens[self._position : end]) != words:
            return False
        self._position = end
        return True

    def _word(self, expected: str) -> str:
        """Consumes a token that is not punctuation, and gives it without its backticks."""
        token = self._peek()
        if token is None:
            raise ValueError(f"expected {expected} at the end")
        if token in "<>(),:":
            raise ValueError(f"expected {expected} before '{token}'")
        self._position += 1
        if token.startswith("`"):
            return token[1:-1].replace("``", "`")
        return token


def keyword_of(column: Column) -> str:
    """Its type without a precision; the first, if there are alternatives."""
    return str(column.type).partition("(")[0].partition("|")[0]


def struct_in(column: Column) -> Column | None:
    """The column if it is a struct whose members are known, or the one that it is an array of."""
    while column.type == "array" and column.members:
        column = column.members[0]
    return column if column.type == "struct" and column.members is not None else None


def as_in_bigquery(kind: Column) -> Column:
    """BigQuery has one width of each number, in an array or a struct too: its INTEGER and FLOAT have 64 bits."""
    if kind.type in INTEGERS:
        return kind._replace(type="long")
    if kind.type in FLOATS:
        return kind._replace(type="double")
    return kind._replace(members=tuple(map(as_in_bigquery, kind.members))) if kind.members else kind


def render_type(column: Column) -> str:
    """The column's type as a contract would spell it."""
    if column.type is None:
        return ANY
    if column.type not in CONTAINERS or not column.members or column.rest:
        return column.type.replace("|", " or ")
    if column.type == "struct":
        members = [f"{_quoted(member.name)}:{render_type(member)}" for member in column.members]
    else:
        members = [render_type(member) for member in column.members]
    return f"{column.type}<{','.join(members)}>"


def _quoted(name: str) -> str:
    return name if name.isidentifier() else "`" + name.replace("`", "``") + "`"


def satisfies(found: Column, declared: Column, ordered: bool = True) -> bool | None:
    """Whether every type that the column can have is the declared one. None when that cannot be told."""
    if declared.type == ANY:
        return True
    if found.type is None or declared.type is None:
        return None
    allowed = declared.type.split("|")
    for possible in found.type.split("|"):
        if not any(_counts_as(possible, wanted, found.any_width) for wanted in allowed):
            return False
    return _members_satisfy(found, declared, ordered)


def _members_satisfy(found: Column, declared: Column, ordered: bool) -> bool | None:
    if declared.members is None:
        return True
    if found.members is None:
        return None
    found_members, declared_members = list(found.members), list(declared.members)
    if declared.type == "struct":
        if not ordered:
            found_members.sort(key=_name)
            declared_members.sort(key=_name)
        if list(map(_name, found_members)) != list(map(_name, declared_members)):
            return None if found.rest else False
    answers = [satisfies(member, wanted, ordered) for member, wanted in zip(found_members, declared_members)]
    if False in answers:
        return False
    if None in answers or found.rest:
        return None
    return True


def _name(column: Column) -> str:
    return column.name


def _counts_as(found: str, declared: str, any_width: bool) -> bool:
    """Compares one alternative of each type. With `any_width`, the found number has no width of its own."""
    if found == declared:
        return True
    if declared == "decimal":
        return found.startswith(("decimal", "bignumeric"))
    if not any_width:
        return False
    if found == "decimal":
        return declared.startswith("decimal")
    return any(found in family and declared in family for family in (INTEGERS, FLOATS))
