"""The arguments of a launch. The job is waiting to start, so argparse is only loaded to print the help."""

from __future__ import annotations

from typing import Any

from invaract_launch.shared.settings import SETTINGS, SWITCH, flag_of, parse_all
from invaract_launch.shared.spelling import suggestion

_NAMES = {flag_of(name): name for name in SETTINGS}


def parse(arguments: list[str], problems: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The settings given as flags, and the job's command. The good flags are kept even if others are wrong."""
    pending, texts = list(arguments), dict[str, list[str]]()
    while pending and pending[0].startswith("-") and (word := pending.pop(0)) != "--":
        flag, equals, value = word.partition("=")
        name = _NAMES.get(flag)
        has_next = not equals and bool(pending) and not pending[0].startswith("--")
        if word in ("-h", "--help", "--version"):
            from invaract_launch.launcher.settings.command_line import describe

            describe(word)
        elif name is None:
            problems.append(_unknown(flag))
            if has_next and len(pending) > 1 and pending[1].startswith("--"):
                pending.pop(0)  # its value, since more flags follow
        elif SETTINGS[name].kind == SWITCH:
            texts.setdefault(name, []).append((value.strip() or "(nothing)") if equals else "true")
        elif equals or has_next:
            texts.setdefault(name, []).append(value if equals else pending.pop(0))
        else:
            problems.append(f"{flag} needs a value, as in {flag} {SETTINGS[name].value_name}")
    return parse_all(texts, flag_of, problems), pending


def _unknown(flag: str) -> str:
    if flag == "--dry-run":
        return "there is no --dry-run: --check-only checks and runs nothing; --infer drafts a contract"
    return f"unknown option {flag}{suggestion(flag, _NAMES)}"
