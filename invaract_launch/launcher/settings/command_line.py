"""The help text, and the parser that the subcommands share."""

from __future__ import annotations

import argparse
import functools
from typing import Any, NoReturn

from invaract_launch import __version__
from invaract_launch.errors import ConfigurationError
from invaract_launch.shared.settings import SETTINGS, SWITCH, flag_of

_USAGE = """invaract-launch [OPTIONS] [--] COMMAND [ARG...]
       invaract-launch lint FILE... | diff OLD NEW | fleet --config FILE | trace --config FILE COLUMN
       invaract-launch install-hook | uninstall-hook"""
_DESCRIPTION = "Checks an Apache Beam Python job against a data contract before any runner gets it."
_EPILOG = """Each option is also a variable: --check-only is INVARACT_LAUNCH_CHECK_ONLY=true.
Exit codes: the job's own; 80 refused; 81 not checked; 82 bad settings or contract; 83 bad rows."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # A fixed width spares the import that finding the terminal's needs.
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


def describe(flag: str) -> None:
    """Prints the help or the version, and exits."""
    parser = Parser(prog="invaract-launch", usage=_USAGE, description=_DESCRIPTION, epilog=_EPILOG)
    parser.add_argument("--version", action="version", version=f"invaract-launch {__version__}")
    add_settings(parser)
    parser.parse_args([flag])
