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
        if flag.startswith(f"--{PREFIX}"):
            settings[flag[len(PREFIX) + 2 :]] = pending.pop() if takes_next else value if equals else "true"
        elif flag == "--runner" and is_runner(pending[-1] if takes_next else value):
            del pending[len(pending) - takes_next :]
        else:
            kept.append(word)
    return kept, settings
