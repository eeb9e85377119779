"""The `os.path` module."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import Const, Scalar, Tuple, Value
from invaract_launch.analysis.interpreter.file_paths import start_of
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.strings import text
from invaract_launch.analysis.libraries.registry import model


@model("os.path.join")
def _path(m: Machine, call: Call) -> Value | None:
    if any(type(each) is Const and str(each.value).startswith("/") for each in call.args[1:]):
        return None
    return text(m, [each for part in call.args for each in ("/", part)][1:])


@model("os.path.split os.path.splitext")
def _path_halves(m: Machine, call: Call) -> Value:
    half = Scalar("string", m.deps(*call.values))
    return Tuple((start_of(m, call.values[0], half), half))
