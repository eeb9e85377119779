"""Runs a job under the check.

What is imported at the top delays the job's start; the rest is imported while the job loads Beam.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from invaract_launch.errors import BAD_CONFIGURATION, NOT_CHECKED, ConfigurationError
from invaract_launch.launcher.process.job import Job, signals_held
from invaract_launch.launcher.settings import flags
from invaract_launch.launcher.settings.sources import Configuration
from invaract_launch.shared import socket_names
from invaract_launch.shared.internal_errors import DEBUG, describe
from invaract_launch.shared.settings import Settings, from_environment


def run(arguments: list[str]) -> int:
    problems: list[str] = []
    variables = from_environment(os.environ, problems)
    given, command = flags.parse(arguments, problems)

    def configure() -> Configuration:
        if problems:
            raise ConfigurationError("\n".join(problems))
        return Configuration({**variables, **given}, command)

    return launch(configure, {**variables, **given})


def launch(configure: Callable[[], Configuration], fallback: dict[str, Any]) -> int:
    """`fallback` holds the settings to report by if there turns out to be no configuration."""
    configuration = job = None
    try:
        configuration = configure()
        if not configuration.command:
            raise ConfigurationError("no command is given; try: invaract-launch --contract c.yaml python -m my_job")
        if configuration.settings.debug:  # the job inherits it
            os.environ[DEBUG] = "true"
        clear_outputs(configuration)
        with signals_held():
            job = Job(configuration.command, _socket_name(configuration.settings), configuration.folder)
        configuration.load()
        return _supervised(configuration, job)
    except ConfigurationError as error:
        return _report(configuration, fallback, BAD_CONFIGURATION, str(error))
    except Exception as error:
        reason = str(error) if isinstance(error, OSError) else f"an internal error ({describe(error)})"
        if not (configuration and configuration.settings.never_stops_the_job):
            return _report(configuration, fallback, NOT_CHECKED, reason)
        if job:
            return _report(configuration, fallback, job.run_unheard(), reason)
        _report(configuration, fallback, None, reason)
        os.chdir(configuration.folder or ".")
        os.execvp(configuration.command[0], configuration.command)
    finally:
        if job:
            job.clean_up()


def _report(configuration: Configuration | None, fallback: dict[str, Any], code: int | None, reason: str) -> int:
    from invaract_launch.report.reporter import Reporter
    from invaract_launch.report.result import Result

    reporter = (
        Reporter(configuration.settings, None, configuration.routes, configuration.lineage)
        if configuration
        else Reporter(Settings(fallback))
    )
    return reporter.end(Result("not_checked", code, reason))


def _supervised(configuration: Configuration, job: Job) -> int:
    if (code := _refused_by_policy(configuration)) is not None:
        return code
    if job.stand_ins:
        job.stand_ins.make([each.location for each in configuration.contract.outputs] if configuration.contract else [])
    job.release()
    from invaract_launch.launcher.process.supervise import supervise
    from invaract_launch.launcher.session.answers import Gate

    with signals_held():  # threads that start now must leave signals to this one
        gate = Gate(configuration)
    settings = configuration.settings
    return gate.conclude(supervise(job, gate, settings.never_stops_the_job, settings.allow_no_pipeline))


def _refused_by_policy(configuration: Configuration) -> int | None:
    verdict = configuration.policy_verdict
    if not verdict or not (verdict.violations or (configuration.settings.reject_unchecked and verdict.unchecked)):
        return None
    from invaract_launch.launcher.process.supervise import Ending
    from invaract_launch.launcher.session.answers import Gate

    gate = Gate(configuration)
    return gate.conclude(Ending(0)) if gate.is_stopping else None


def _socket_name(settings: Settings) -> str:
    if settings.never_stops_the_job:
        return socket_names.ADVISORY
    if settings.allow_driver_writes:
        return socket_names.UNGUARDED
    if settings.check_only:
        return socket_names.CHECK_ONLY
    return socket_names.MULTI_GATE if settings.multi_pipeline else socket_names.GATE


def clear_outputs(configuration: Configuration) -> None:
    """Finds out now, not after the job, that a file cannot be written; and leaves no earlier run's result about."""
    settings = configuration.settings
    for path in filter(None, (settings.result, settings.log_file, settings.draft, *settings.report)):
        folder = os.path.dirname(path) or "."
        with suppress(OSError):
            os.makedirs(folder, exist_ok=True)
            if path in (settings.result, *settings.report) and os.path.isfile(path) and not os.path.islink(path):
                os.remove(path)
        if os.path.isdir(path) or not os.access(path if os.path.exists(path) else folder + "/.", os.W_OK):
            if not settings.never_stops_the_job:
                raise ConfigurationError(f"{path}: cannot be written")
            configuration.notices.append(f"{path}: cannot be written")
