"""Takes passwords, tokens and row values out of text that is to be shown. Both sides must spell the rest alike."""

from __future__ import annotations

import re
from collections.abc import Iterable

_LOOKS_LIKE_A_VALUE = re.compile(r".*@.*\..*|[-+]?[\d.]+|\d+[-/.:]\d+[-/.:]\d+.*|\w+://.*")


def scrubbed(text: str) -> str:
    """A dataset's location, without its user name and password, or a signed query."""
    if not any(mark in text for mark in "@?;"):
        return text
    text = re.sub(r"(?i);\s*(?:password|pwd)=.*|(?<=jdbc:oracle:thin:)[^@]+(?=@)", "", text)
    # In `host:8020/a@b` the "@" is a path's, and `box@account` is how Azure names a container.
    return re.sub(r"(?<=://)[^/:]*:(?!\d+/).*@|\?\w+=.*", "", text)


def endpoint(url: str) -> str:
    """The URL of a service that a setting names, without a login or a query."""
    scheme, _, rest = url.partition("://")
    login, _, rest = rest.rpartition("@")
    is_clear = not any(mark in login for mark in "/?#")  # or else the "@" may be in a token, after the host
    return f"{scheme}://{rest.partition('?')[0] if is_clear else '...'}"


def host(url: str) -> str:
    return re.split("[/#]", endpoint(url))[2]


def address(text: str) -> str:
    """What a job's own call names. The path of a web address goes too, since a webhook's is its secret."""
    return host(text) if re.match(r"(?i)(http|ws)s?://", text) else scrubbed(text)


def program(word: str) -> str:
    """A variable, or a whole command line, that was given as a program's name."""
    start = word.partition("=")[0].partition(" ")[0]
    return word if start == word else f"{word[: len(start) + 1]}…"


def may_be_data(header: Iterable[str], declared: Iterable[str]) -> bool:
    """Whether a file's first line may be a row, and so must never be shown."""
    cells, names = [cell.strip().lower() for cell in header], {name.lower() for name in declared}
    return names.isdisjoint(cells) and (bool(names) or any(map(_LOOKS_LIKE_A_VALUE.fullmatch, cells)))
