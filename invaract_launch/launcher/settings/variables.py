"""Fills `${NAME}` and `${NAME:-default}`. A value stays text: it is never filled again, or split."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from invaract_launch.errors import ConfigurationError
from invaract_launch.shared.settings import SETTINGS, flag_of

if TYPE_CHECKING:
    from invaract_launch.contract.model import Contract, Dataset

_REFERENCE = r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}"
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash")


def filled(text: str, given: Mapping[str, str], where: str) -> str:
    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        known: str | None = given.get(name, os.environ.get(name)) or default
        if known is None:
            raise ConfigurationError(f"{where}: the variable {name} is not set; pass --var {name}=VALUE")
        return known

    return re.sub(_REFERENCE, value, text) if "${" in text else text


def in_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those that name files."""
    given, found = dict(values.get("var") or ()), dict(values)
    for name, value in values.items():
        if name == "sample":
            found[name] = tuple((dataset, filled(path, given, "--sample")) for dataset, path in value)
        elif value and SETTINGS[name].is_path and isinstance(value, str):
            found[name] = filled(value, given, flag_of(name))
        elif value and SETTINGS[name].is_path:
            found[name] = tuple(filled(each, given, flag_of(name)) for each in value)
    return found


def in_contract(contract: Contract, given: Mapping[str, str]) -> Contract:
    def located(dataset: Dataset) -> Dataset:
        return dataset._replace(location=filled(dataset.location, given, f"{contract.file}:{dataset.line}"))

    return contract._replace(inputs=tuple(map(located, contract.inputs)), outputs=tuple(map(located, contract.outputs)))


def in_command(command: list[str], given: Mapping[str, str]) -> list[str]:
    """Only the given names are filled. A shell would read a value as code, so it gets them in its environment."""
    if any(
        os.path.basename(word) in _SHELLS and re.fullmatch(r"-\w*c\w*", flag)
        for at, word in enumerate(command)
        for flag in command[at + 1 :]
    ):
        return ["env", *(f"{name}={value}" for name, value in given.items()), *command]
    return [re.sub(_REFERENCE, lambda found: given.get(found[1], found[0]), word) for word in command]
