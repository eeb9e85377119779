"""The `invaract-launch` command."""

from __future__ import annotations

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from invaract_launch.errors import BAD_CONFIGURATION, ConfigurationError

_COMMANDS = {"lint": "lint", "diff": "diff", "fleet": "fleet", "install-hook": "hook", "uninstall-hook": "hook"}


def main() -> NoReturn:
    if os.name != "posix":
        print("invaract-launch: Windows is not supported; run it under WSL or in a Linux container", file=sys.stderr)
        sys.exit(BAD_CONFIGURATION)
    if guard := sys.modules.get("invaract_launch.hooks.driver"):  # under another launcher, which takes this for a job
        guard.set_mode(guard.OFF)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(50_000)  # a start makes many objects and no garbage
    code = run(sys.argv[1:])
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    if code < 0:  # end as the job did; as PID 1 that has no effect
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(128 - code if code < 0 else code)  # the interpreter's own clean-up would only add to the job's time


def run(arguments: list[str]) -> int:
    """The exit code, or minus the signal to end by."""
    if not arguments or arguments[0] not in _COMMANDS:
        from invaract_launch.launcher.commands.launch import run as launch

        return launch(arguments)
    import importlib

    try:
        return int(
            importlib.import_module(f"invaract_launch.launcher.commands.{_COMMANDS[arguments[0]]}").run(arguments)
        )
    except ConfigurationError as error:
        print(error, file=sys.stderr)
        return BAD_CONFIGURATION
