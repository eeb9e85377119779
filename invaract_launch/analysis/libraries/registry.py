"""How a model is registered for the names of the calls that it stands for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Optional

from invaract_launch.analysis.domain.values import Value
from invaract_launch.analysis.interpreter.machine import Call, Machine

Model = Callable[[Machine, Call], Optional[Value]]
MODELS: dict[str, Model] = {}


def model(names: str) -> Callable[[Model], Model]:
    """Registers a function for the names. It returns None for a call that it does not cover."""

    def register(function: Model) -> Model:
        for name in names.split():
            if MODELS.setdefault(name, function) is not function:
                raise ValueError(f"{name} has two models")
        return function

    return register
