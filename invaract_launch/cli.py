"""The `invaract-launch` command."""

from __future__ import annotations

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from invaract_launch.errors import BAD_CONFIGURATION, ConfigurationError


def main() -> NoReturn:
    if os.name != "posix":
        print("invaract-launch: Windows is not supported; run it under WSL or in a Linux container", file=sys.stderr)
        sys.exit(BAD_CONFIGURATION)
    for finder in sys.meta_path:  # under another launcher, which takes this process for a job
        if guard := getattr(finder, "marks_invaract_hook", False) and vars(finder)["guard"]:
            guard.interceptor.stop()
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
    name = arguments[0] if arguments else None
    # Each command imports only what it needs, because a job is waiting to start.
    if name == "lint":
        from invaract_launch.launcher.commands.lint import run as command
    elif name == "diff":
        from invaract_launch.launcher.commands.diff import run as command
    elif name == "fleet":
        from invaract_launch.launcher.commands.fleet import run as command
    elif name == "trace":
        from invaract_launch.launcher.commands.trace import run as command
    elif name in ("install-hook", "uninstall-hook"):
        from invaract_launch.launcher.commands.hook import run as command
    else:
        from invaract_launch.launcher.commands.launch import run as command
    try:
        return command(arguments)
    except ConfigurationError as error:
        print(error, file=sys.stderr)
        return BAD_CONFIGURATION
