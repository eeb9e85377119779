"""Runs a job under the check.

What is imported at the top delays the job's start; the rest is imported while the job loads Beam.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from typing import Any

from invaract_launch import command_line
from invaract_launch.configuration import Configuration
from invaract_launch.errors import BAD_CONFIGURATION, NOT_CHECKED, ConfigurationError
from invaract_launch.settings import Settings, from_environment
from invaract_launch.supervisor.channel import Channel
from invaract_launch.supervisor.job import Job, signals_held


def run(arguments: list[str]) -> int:
    problems: list[str] = []
    given: dict[str, Any] = {**from_environment(os.environ, problems), **_result_flag(arguments)}

    def configure() -> Configuration:
        flags, command = command_line.parse(arguments, problems)
        given.update(flags)
        if problems:
            raise ConfigurationError("\n".join(problems))
        return Configuration(given, command)

    return launch(configure, given)


def launch(configure: Callable[[], Configuration], fallback: dict[str, Any]) -> int:
    """`fallback` holds the settings to report by if there turns out to be no configuration."""
    configuration = None
    try:
        configuration = configure()
        if not configuration.command:
            raise ConfigurationError("no command is given; try: invaract-launch --contract c.yaml python -m my_job")
        _clear_outputs(configuration)
        configuration.load()
        return _supervised(configuration)
    except ConfigurationError as error:
        code, reason = BAD_CONFIGURATION, str(error)
    except Exception as error:
        code, reason = NOT_CHECKED, str(error) if isinstance(error, OSError) else f"an internal error ({error!r})"
    from invaract_launch.report.reporter import Reporter
    from invaract_launch.report.result import Result

    reporter = (
        Reporter(configuration.settings, None, configuration.routes, configuration.lineage)
        if configuration
        else Reporter(Settings(fallback))
    )
    return reporter.end(Result("not_checked", code, reason))


def _supervised(configuration: Configuration) -> int:
    settings = configuration.settings
    if configuration.policy_verdict.violations or (
        settings.reject_unchecked and configuration.policy_verdict.unchecked
    ):
        from invaract_launch.gate import Gate
        from invaract_launch.supervisor.supervise import Ending

        gate = Gate(configuration)
        if gate.is_stopping:
            return gate.conclude(Ending(0))
    with signals_held():
        channel = Channel(_kind_of_gate(settings))
        try:
            job = Job(configuration.command, channel, configuration.folder)
        except BaseException:
            channel.remove()
            raise
    from invaract_launch.gate import Gate
    from invaract_launch.supervisor.supervise import supervise

    with signals_held():  # threads that start now must leave signals to this one
        gate = Gate(configuration)
    return gate.conclude(supervise(job, channel, gate, settings.never_stops_the_job, settings.allow_no_pipeline))


def _kind_of_gate(settings: Settings) -> str:
    if settings.never_stops_the_job:
        return "advisory"
    if settings.allow_driver_writes:
        return "unguarded"
    return "check-only" if settings.check_only else "multi-gate" if settings.multi_pipeline else "gate"


def _result_flag(arguments: list[str]) -> dict[str, str]:
    """Where the result goes, even if the command line cannot be parsed."""
    words = [part for word in arguments[: [*arguments, "--"].index("--")] for part in word.split("=", 1)]
    own = next(
        (at for at in range(1, len(words)) if not (words[at].startswith("-") or words[at - 1].startswith("-"))),
        len(words),
    )
    paths = [after for word, after in zip(words[:own], words[1:own]) if word == "--result"]
    return {"result": paths[-1]} if paths and words[0].startswith("-") else {}


def _clear_outputs(configuration: Configuration) -> None:
    """Finds out now, not after the job, that a file cannot be written; and leaves no earlier run's result about."""
    settings = configuration.settings
    for path in filter(None, (settings.result, settings.log_file, settings.draft, *settings.report)):
        folder = os.path.dirname(path) or "."
        with contextlib.suppress(OSError):
            os.makedirs(folder, exist_ok=True)
            if path == settings.result and os.path.isfile(path) and not os.path.islink(path):
                os.remove(path)
        if os.path.isdir(path) or not os.access(path if os.path.exists(path) else folder + "/.", os.W_OK):
            if not settings.never_stops_the_job:
                raise ConfigurationError(f"{path}: cannot be written")
            configuration.notices.append(f"{path}: cannot be written")
