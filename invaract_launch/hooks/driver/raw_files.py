"""`io.FileIO`. Libraries register, pickle and compare that class, so only the job's own code gets a stand-in for it."""

from __future__ import annotations

import functools
import io
from typing import Any

from invaract_launch.hooks import driver
from invaract_launch.hooks.driver import files, guard
from invaract_launch.hooks.driver.guard import Call

_FileIO = vars(io)["_io"].FileIO


@functools.cache
def _stand_in() -> Any:
    initialise = driver._method("raw_files.initialise", "io.FileIO", _FileIO.__init__)
    driver._replace(_FileIO, "__init__", initialise)  # only subclasses come this way
    stand_in = driver.Intercepted("files.open_file", "io.FileIO", _FileIO)
    vars(stand_in)["__init__"] = initialise
    return stand_in


def for_caller(frame: Any) -> Any:
    return _stand_in() if guard.is_the_jobs(frame) else _FileIO


def initialise(call: Call) -> Any:
    return files.open_file(call._replace(original=functools.partial(call.original, call.args[0]), args=call.args[1:]))
