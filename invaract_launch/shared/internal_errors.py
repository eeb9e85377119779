"""How a fault of our own is told: by its class and our line, since its text may quote the job's data."""

from __future__ import annotations

import os

DEBUG = "INVARACT_LAUNCH_DEBUG"
_PACKAGE = __file__[: __file__.rindex("invaract_launch") + len("invaract_launch/")]


def describe(error: BaseException) -> str:
    """`KeyError at invaract_launch/check/case.py:12`. With the debug setting, it also prints the traceback."""
    import traceback

    if os.environ.get(DEBUG, "").lower() in ("true", "yes", "on", "1"):
        traceback.print_exception(type(error), error, error.__traceback__)
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename.startswith(_PACKAGE):
            place = f" at invaract_launch/{frame.f_code.co_filename.removeprefix(_PACKAGE)}:{line}"
    return f"{type(error).__name__}{place}"
