"""Remembers which line of the job applied each step."""

from __future__ import annotations

import dis
import functools
import os
import sys
import weakref
from bisect import bisect_right
from types import CodeType
from typing import Any

import apache_beam
from apache_beam.pipeline import AppliedPTransform

from invaract_launch.plan import Site

_BEAM = os.path.dirname(apache_beam.__file__) + os.sep
_NOT_THE_JOB = (
    _BEAM,
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    "<frozen",
    os.path.join(os.path.dirname(os.__file__), "runpy"),
)
_EXAMPLES = f"{_BEAM}examples{os.sep}"

# Kept here rather than on Beam's objects, which are pickled into the job.
_applied_at: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


@functools.cache
def patch() -> None:
    original = AppliedPTransform.__init__

    @functools.wraps(original)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        _applied_at[self] = _position()

    AppliedPTransform.__init__ = __init__


def _position() -> Any:
    frame: Any = sys._getframe(2)
    while frame is not None:
        code = frame.f_code
        if not code.co_filename.startswith(_NOT_THE_JOB) or code.co_filename.startswith(_EXAMPLES):
            return code, frame.f_lasti
        if code.co_name == "expand_leaf_transform" and (site := _yaml_site(frame)):
            return site
        frame = frame.f_back
    return None


def _yaml_site(frame: Any) -> Site | None:
    line = frame.f_locals.get("spec", {}).get("__line__")
    words = [part for word in sys.argv for part in word.split("=", 1)]
    files = [after for word, after in zip(words, words[1:]) if word in ("--yaml_pipeline_file", "--pipeline_spec_file")]
    return Site(files[0], line) if files and isinstance(line, int) else None


def _resolved(position: Any) -> Site | None:
    if position is None or isinstance(position, Site):
        return position
    code, offset = position
    if dis.opname[code.co_code[offset]] in ("BINARY_OP", "BINARY_OR", "INPLACE_OR"):
        offset -= 2  # in a chain over several lines, `|` has the first line, and its right operand has its own
    offsets, lines = _line_table(code)
    return Site(code.co_filename, lines[bisect_right(offsets, offset) - 1])


@functools.lru_cache(maxsize=64)
def _line_table(code: CodeType) -> Any:
    return list(zip(*((offset, line) for offset, line in dis.findlinestarts(code) if line is not None)))


def site_of(node: Any) -> Site | None:
    return _resolved(_applied_at.get(node))


def caller() -> Site | None:
    return _resolved(_position())
