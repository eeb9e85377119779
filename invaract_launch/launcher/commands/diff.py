"""Compares two versions of a contract, and fails if the version's bump is too small for the change."""

from __future__ import annotations

import os

from invaract_launch.contract.compatibility import BREAKING, LEVELS, PATCH, bump, changes
from invaract_launch.contract.load import Sources, load_contract
from invaract_launch.errors import REFUSED
from invaract_launch.launcher.settings.command_line import Parser
from invaract_launch.report.terminal import say
from invaract_launch.shared.settings import SETTINGS, VARIABLE_PREFIX, flag_of

_SETTINGS = ("registry_url", "registry_token_env", "odcs_server")


def run(arguments: list[str]) -> int:
    parser = Parser(prog="invaract-launch diff", description=__doc__)
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    for name in _SETTINGS:
        parser.add_argument(
            flag_of(name), help=SETTINGS[name].help, default=os.environ.get(VARIABLE_PREFIX + name.upper())
        )
    given = parser.parse_args(arguments[1:])
    sources = Sources(**{name: getattr(given, name) for name in _SETTINGS})
    old, new = (load_contract(name, sources, needs_locations=False) for name in (given.old, given.new))
    found = sorted(changes(old, new), key=lambda each: -each.level)
    for change in found:
        say(f"{LEVELS[change.level]:8}  {change.path}: {change.description}")
    level = found[0].level if found else PATCH
    if bump(old, new) >= level:
        say(
            f"{old.reference} to {new.reference} is enough for "
            f"{f'a {LEVELS[level]} change' if found else 'this: nothing breaks or is added'}"
        )
        return 0
    major, minor, _ = old.version
    needed = f"{major + 1}.0.0" if level == BREAKING else f"{major}.{minor + 1}.0"
    say(f"{old.reference} to {new.reference} is too small a bump for a {LEVELS[level]} change; make it {needed}")
    return REFUSED
