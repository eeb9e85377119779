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

_TOKEN = r"`[^`]*(?:``[^`]*)*`|'[^']*'|[\w.$-]+|\S"


@functools.lru_cache(maxsize=1024)  # a wide table has few types
def parse_type(text: str) -> Column:
    """Raises ValueError, saying what is wrong."""
    tokens = re.findall(_TOKEN, text)[::-1]
    parsed = _parse(tokens, "", 0)
    if tokens:
        raise ValueError(f"unexpected '{tokens[-1]}'")
    return parsed


def _parse(tokens: list[str], name: str, depth: int) -> Column:
    def take(*words: str) -> bool:
        found = [token.lower() for token in tokens[: -len(words) - 1 : -1]] == list(words)
        if found:
            del tokens[-len(words) :]
        return found

    def word(what: str) -> str:
        if not tokens or tokens[-1] in "<>(),:":
            raise ValueError(f"expected {what}" + (f" before '{tokens[-1]}'" if tokens else " at the end"))
        token = tokens.pop()
        return token[1:-1].replace("``", "`") if token[0] == "`" else token

    if depth > MAX_TYPE_DEPTH:
        raise ValueError(f"nested more than {MAX_TYPE_DEPTH} levels deep")
    keyword = next((each for words, each in _PHRASES.items() if take(*words.split())), None) or word("a type").lower()
    keyword = ALIASES.get(keyword, keyword)
    members: list[Column] | None = None
    if take("("):
        precision, scale = word("a number"), word("a number") if take(",") else "0"
        if not (take(")") and precision.isdecimal() and scale.isdecimal()):
            raise ValueError(f"expected {keyword}(precision, scale)")
        if keyword == "decimal":
            keyword = f"decimal({int(precision)},{int(scale)})"
    elif keyword in CONTAINERS and take("<"):
        members = []
        while not take(">"):
            if members and not take(","):
                raise ValueError("expected ',' or '>'")
            member = word("a member's name") if keyword == "struct" else ""
            take(":")
            members.append(_parse(tokens, member, depth + 1))
            take("not", "null")
            if take("comment"):
                word("a comment")
        if len(members) != {"array": 1, "map": 2}.get(keyword, len(members)):
            raise ValueError("expected array<item> or map<key,value>")
    return Column(name, keyword, members=None if members is None else tuple(members))


def keyword_of(column: Column) -> str:
    """Its type without a precision; the first, if there are alternatives."""
    return str(column.type).partition("(")[0].partition("|")[0]


def struct_in(column: Column) -> Column | None:
    """The column if it is a struct whose members are known, or the one that it is an array of."""
    while column.type == "array" and column.members:
        column = column.members[0]
    return column if column.type == "struct" and column.members is not None else None


def render_type(column: Column) -> str:
    if column.type is None:
        return ANY
    if column.type not in CONTAINERS or not column.members or column.rest:
        return column.type.replace("|", " or ")
    named = column.type == "struct"
    members = (f"{_quoted(each.name)}:{render_type(each)}" if named else render_type(each) for each in column.members)
    return f"{column.type}<{','.join(members)}>"


def _quoted(name: str) -> str:
    return name if name.isidentifier() else "`" + name.replace("`", "``") + "`"


def satisfies(found: Column, declared: Column, ordered: bool = True) -> bool | None:
    """Whether every type that the column can have is the declared one. None when that cannot be told."""
    if declared.type == ANY:
        return True
    if found.type is None or declared.type is None:
        return None
    if not all(_same(each, declared.type, found.any_width) for each in found.type.split("|")):
        return False
    if declared.members is None:
        return True
    if found.members is None:
        return None
    wanted, members = declared.members, found.members
    if declared.type == "struct":
        if not ordered:
            wanted, members = tuple(sorted(wanted, key=_name)), tuple(sorted(members, key=_name))
        if list(map(_name, wanted)) != list(map(_name, members)):
            return None if found.rest else False
    answers = [satisfies(member, each, ordered) for member, each in zip(members, wanted)]
    if False in answers:
        return False
    return None if None in answers or found.rest else True


def _name(column: Column) -> str:
    return column.name


def _same(found: str, declared: str, any_width: bool) -> bool:
    return any(
        found == each
        or (each == "decimal" and found.startswith(("decimal", "bignumeric")))
        or (any_width and any(found in kin and each in kin for kin in (INTEGERS, FLOATS)))
        or (any_width and found == "decimal" and each.startswith("decimal"))
        for each in declared.split("|")
    )
