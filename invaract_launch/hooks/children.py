"""Keeps the hook in a Python that the job starts with its own environment or flags."""

from __future__ import annotations

import functools
import os
import subprocess
from typing import Any

from invaract_launch.starts.rewrite import before_exec, is_python


def patch(gates: list[str]) -> None:
    original = subprocess.Popen.__init__

    @functools.wraps(original)
    def __init__(self: Any, args: Any, *more: Any, **named: Any) -> None:
        is_plain = (
            isinstance(args, (list, tuple))
            and args
            and not more
            and not named.get("shell")
            and not named.get("executable")
        )
        if is_plain and all(isinstance(each, (str, os.PathLike)) for each in args) and is_python(os.fsdecode(args[0])):
            environment = os.environ if named.get("env") is None else named["env"]
            _, hooked, (named["env"],) = before_exec(args[0], args, (environment,), gates)
            original(self, hooked, **named)
            self.args = args
        else:
            original(self, args, *more, **named)

    subprocess.Popen.__init__ = __init__  # type: ignore[method-assign]
