"""Runs a job under the check.

What is imported at the top delays the job's start; the rest is imported while the job loads Beam.
"""

from __future__ import annotations

import contextlib
import os
from typing import Any

from invaract_launch import command_line
from invaract_launch.configuration import Configuration
from invaract_launch.errors import BAD_CONFIGURATION, NOT_CHECKED, ConfigurationError
from invaract_launch.settings import Settings, from_environment
from invaract_launch.supervisor.channel import Channel
from invaract_launch.supervisor.job import Job, signals_held


def run(arguments: list[str]) -> int:
    problems: list[str] = []
    given: dict[str, Any] = from_environment(os.environ, problems)
    settings = Settings({**given, **_result_flag(arguments)})
    try:
        flags, command = command_line.parse(arguments, problems)
        settings = Settings({**given, **flags})
        if problems:
            raise ConfigurationError("\n".join(problems))
        configuration = Configuration({**given, **flags}, command)
        settings = configuration.settings
        if not configuration.command:
            raise ConfigurationError("no command is given; try: invaract-launch --contract c.yaml python -m my_job")
        _clear_outputs(configuration)
        configuration.load()
    except ConfigurationError as error:
        return _never_started(settings, BAD_CONFIGURATION, str(error))
    except Exception as error:
        return _never_started(settings, NOT_CHECKED, f"an internal error ({error!r})")
    with signals_held():
        try:
            channel = Channel(settings.never_stops_the_job)
            job = Job(configuration.command, channel)
        except OSError as error:
            return _never_started(settings, NOT_CHECKED, f"the job could not be started under the check: {error}")
    from invaract_launch.gate import Gate
    from invaract_launch.supervisor.supervise import supervise

    gate = Gate(configuration)
    return gate.conclude(supervise(job, channel, gate, settings.never_stops_the_job, settings.allow_no_pipeline))


def _result_flag(arguments: list[str]) -> dict[str, str]:
    """Where the result goes, even if the command line cannot be parsed."""
    words = [part for word in arguments[: [*arguments, "--"].index("--")] for part in word.split("=", 1)]
    return {"result": after for word, after in reversed([*zip(words, words[1:])]) if word == "--result"}


def _clear_outputs(configuration: Configuration) -> None:
    """Finds out now, not after the job, that a file cannot be written; and leaves no earlier run's result about."""
    settings = configuration.settings
    for path in filter(None, (settings.result, settings.log_file, settings.draft)):
        folder = os.path.dirname(path) or "."
        with contextlib.suppress(OSError):
            os.makedirs(folder, exist_ok=True)
            if path == settings.result and os.path.isfile(path) and not os.path.islink(path):
                os.remove(path)
        if os.path.isdir(path) or not os.access(path if os.path.exists(path) else folder + "/.", os.W_OK):
            if not settings.never_stops_the_job:
                raise ConfigurationError(f"{path}: cannot be written")
            configuration.notices.append(f"{path}: cannot be written")


def _never_started(settings: Settings, code: int, reason: str) -> int:
    from invaract_launch.report.closing import close
    from invaract_launch.report.log import Log
    from invaract_launch.report.result import Result

    return close(Result("not_checked", code, reason), settings, Log(settings))
