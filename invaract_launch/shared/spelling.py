"""The ways that people spell things, and the name that a misspelt one was meant to be."""

from __future__ import annotations

from collections.abc import Iterable

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
SWITCH_WORDS = {**BOOLEANS, "1": True, "0": False}


def fold(name: str) -> str:
    """A name without its letter case and word separators."""
    return name.lower().replace("_", "").replace("-", "")


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name within one edit (two, if it is longer than four characters)."""
    word = fold(name)
    letters = set(word)  # an edit brings or takes at most one
    alike = ((fold(each), each) for each in known)
    near = ((_edits(word, folded), each) for folded, each in alike if len(letters.difference(folded)) <= 2)
    return min(((n, each) for n, each in near if n <= (2 if len(each) > 4 else 1)), default=(0, None))[1]


def suggestion(name: str, known: Iterable[str]) -> str:
    meant = nearest(name, known)
    return f"; did you mean '{meant}'?" if meant else ""


def _edits(a: str, b: str, budget: int = 3) -> int:
    """Insertions, deletions, changes and swaps from a to b, counted no further than the budget."""
    if a == b or budget == 1 or abs(len(a) - len(b)) >= budget:
        return 0 if a == b else budget
    same = next((i for i, (x, y) in enumerate(zip(a, b)) if x != y), min(len(a), len(b)))
    a, b = a[same:], b[same:]
    if not (a and b):
        return len(a) + len(b)
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[1::-1]:
        rests.append((a[2:], b[2:]))
    return 1 + min(_edits(x, y, budget - 1) for x, y in rests)
