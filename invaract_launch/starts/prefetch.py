"""Uses the job's wait for the launcher to read the check's bytecode. None of it runs until it is imported."""

from __future__ import annotations

import os
from _frozen_importlib import ModuleSpec  # `importlib.machinery` has the same classes, and costs more than they save
from _frozen_importlib_external import SourceFileLoader

from invaract_launch.hints import Any

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_FIRST = ("invaract_launch.hooks.survey", "invaract_launch.hooks.tracing", "invaract_launch.hooks.install")


class _Loaded(SourceFileLoader):
    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        self._code = super().get_code(name)

    def get_code(self, _: Any) -> Any:
        return self._code


def fetch(specs: dict[str, ModuleSpec], is_waiting: Any) -> None:
    """Fills `specs`, for the bootstrap's finder to hand out, with what every check imports, while `is_waiting()`."""
    pending, seen = [*reversed(_FIRST)], set()
    while pending and is_waiting():
        name = pending.pop()
        path = f"{_ROOT}/{name.replace('.', '/')}.py"
        if name not in seen and os.path.isfile(path):
            seen.add(name)
            loader = _Loaded(name, path)
            specs[name] = ModuleSpec(name, loader, origin=path)
            specs[name].has_location = True
            pending += (each for each in loader.get_code(name).co_names if each.startswith("invaract_launch."))
