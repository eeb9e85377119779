"""Takes upstream Invaract's options out of a job's arguments. Both sides use it."""

from __future__ import annotations

from collections.abc import Sequence

PREFIX = "invaract_"

_RUNNERS = ("invaract_beam.InvaractRunner", "invaract_beam.runner.InvaractRunner")


def is_runner(name: object) -> bool:
    return isinstance(name, str) and name in _RUNNERS


def extract(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The job's own arguments, and the settings that were among them."""
    kept: list[str] = []
    settings: dict[str, str] = {}
    pending = list(arguments)[::-1]
    while pending:
        word = pending.pop()
        flag, equals, value = word.partition("=") if isinstance(word, str) else ("", "", "")
        takes_next = not equals and bool(pending) and not str(pending[-1]).startswith("--")
        if takes_next:
            value = pending[-1]
        if flag.startswith(f"--{PREFIX}"):
            settings[flag.removeprefix(f"--{PREFIX}")] = value if equals or takes_next else "true"
        elif not (flag == "--runner" and is_runner(value)):
            kept.append(word)
            continue
        if takes_next:
            pending.pop()
    return kept, settings
