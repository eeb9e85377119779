"""Runs a function's syntax tree over abstract values."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any


def on_first_use(module: str) -> Callable[[], Any]:
    """Few jobs need all of the interpreter, and each launch pays for what is imported."""
    return cache(lambda: import_module(f"{__package__}.{module}"))
