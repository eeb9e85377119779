"""The launcher's own arguments."""

from __future__ import annotations

import argparse
import functools
from typing import Any, NoReturn

from invaract_launch import __version__
from invaract_launch.errors import ConfigurationError
from invaract_launch.settings import SETTINGS, SWITCH, flag_of, parse_all
from invaract_launch.spelling import suggestion

_USAGE = """invaract-launch [OPTIONS] [--] COMMAND [ARG...]
       invaract-launch lint FILE... | diff OLD NEW | fleet --config FILE | install-hook | uninstall-hook"""
_DESCRIPTION = "Checks an Apache Beam Python job against a data contract before any runner gets it."
_EPILOG = """Each option is also a variable: --check-only is INVARACT_LAUNCH_CHECK_ONLY=true.
Exit codes: the job's own; 80 refused; 81 not checked; 82 bad settings or contract."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # A fixed width spares every launch the import that finding the terminal's needs.
        formatter = functools.partial(argparse.RawDescriptionHelpFormatter, width=110, max_help_position=34)
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)

    def error(self, message: str) -> NoReturn:
        raise ConfigurationError(f"{message}; see {self.prog} --help")


def add_settings(parser: Parser) -> None:
    for name, setting in SETTINGS.items():
        how: Any = (
            {"action": "append_const", "const": "true"}
            if setting.kind == SWITCH
            else {"action": "append", "metavar": setting.value_name}
        )
        parser.add_argument(flag_of(name), help=setting.help, default=argparse.SUPPRESS, **how)


def parse(arguments: list[str], problems: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The settings given as flags, and the job's command."""
    parser = Parser(prog="invaract-launch", usage=_USAGE, description=_DESCRIPTION, epilog=_EPILOG)
    parser.add_argument("--version", action="version", version=f"invaract-launch {__version__}")
    add_settings(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    given, unknown = parser.parse_known_args(arguments)
    for flag in (word.partition("=")[0] for word in unknown):
        if flag == "--dry-run":
            problems.append("there is no --dry-run: --check-only checks and runs nothing; --infer drafts a contract")
        else:
            problems.append(f"unknown option {flag}{suggestion(flag, map(flag_of, SETTINGS))}")
    command = vars(given).pop("command")
    return parse_all(vars(given), flag_of, problems), command[1:] if command[:1] == ["--"] else command
