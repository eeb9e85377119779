"""A finding's source line, with whatever could be a password masked."""

from __future__ import annotations

import functools
import os
import re
import tokenize
from collections.abc import Container

MASK = "•••"
_STRINGS = ("STRING", "FSTRING_MIDDLE", "TSTRING_MIDDLE")


@functools.lru_cache(maxsize=64)
def _lines(path: str) -> tuple[list[str], dict[int, list[tokenize.TokenInfo]]]:
    """The whole file is tokenised, because a line alone does not show that it is inside a string."""
    with tokenize.open(path) as file:
        lines = file.readlines()
    secrets: dict[int, list[tokenize.TokenInfo]] = {}
    for token in tokenize.generate_tokens(iter([*lines, ""]).__next__):
        if tokenize.tok_name[token.type] in (*_STRINGS, "COMMENT"):
            for number in range(token.start[0], token.end[0] + 1):
                secrets.setdefault(number, []).append(token)
    return lines, secrets


def masked_line(folder: str, file: str | None, number: int | None, shown: Container[str]) -> str | None:
    """Strings other than those in `shown` are masked, and comments dropped. None for anything but Python source."""
    if not (file and number and file.endswith(".py")):
        return None
    try:
        lines, secrets = _lines(os.path.join(folder, file))
        line = lines[number - 1]
    except (OSError, SyntaxError, ValueError, IndexError, tokenize.TokenError, StopIteration):
        return None
    for token in reversed(secrets.get(number, [])):
        quoted = re.fullmatch(r"(['\"])(.*)\1", token.string)
        if not (quoted and quoted[2] in shown):
            start, end = (
                token.start[1] if token.start[0] == number else 0,
                token.end[1] if token.end[0] == number else len(line),
            )
            line = (
                line[:start] + {tokenize.COMMENT: "", tokenize.STRING: f'"{MASK}"'}.get(token.type, MASK) + line[end:]
            )
    return line.strip()[:400]
