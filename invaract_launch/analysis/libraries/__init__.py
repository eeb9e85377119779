"""Models of library calls whose results matter: one small function each, listed by the call's public name.

A method is named for its receiver's kind: `dict.get`, `list.append`, `str.split`.
"""

from __future__ import annotations

from collections.abc import Callable

from invaract_launch.analysis.domain.values import Value
from invaract_launch.analysis.interpreter.machine import Call, Machine

Model = Callable[[Machine, Call], Value]
MODELS: dict[str, Model] = {}


def model(names: str) -> Callable[[Model], Model]:
    """Registers a function for the names. It returns None for a call that it does not cover."""

    def register(function: Model) -> Model:
        MODELS.update(dict.fromkeys(names.split(), function))
        return function

    return register
