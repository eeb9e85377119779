"""Every model. Importing a library's file registers its models, so a new file needs only its name here."""

# ruff: noqa: F401

from invaract_launch.analysis.libraries import (
    beam,
    collections,
    contextlib,
    copy,
    csv,
    dataclasses,
    datetime,
    functools,
    futures,
    importlib,
    io,
    itertools,
    json,
    numpy,
    operator,
    os,
    pandas,
    pyarrow,
    re,
    sys,
    typing,
    urllib,
)
from invaract_launch.analysis.libraries.builtins import lists, mappings, scalars, sets, texts
from invaract_launch.analysis.libraries.registry import MODELS

__all__ = ["MODELS"]
