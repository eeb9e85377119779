"""Stays with the job's command from its start to the launch's report."""

from __future__ import annotations

import copy
import os

from invaract_launch.launcher.process.job import Job, kill_descendants, signals_held
from invaract_launch.launcher.process.supervise import Ending, supervise
from invaract_launch.launcher.session.answers import Session
from invaract_launch.launcher.settings.sources import Configuration
from invaract_launch.report.reporter import Reporter
from invaract_launch.report.result import Result
from invaract_launch.shared.settings import Settings

_SILENT = {"quiet": True, "result": None, "log_file": None}


def _reporter(configuration: Configuration) -> Reporter:
    with signals_held():  # threads that start now must leave signals to this one
        reporter = Reporter(configuration.settings, configuration.contract, configuration.routes, configuration.lineage)
    reporter.begin(configuration.notices)
    return reporter


def _watch(job: Job, session: Session) -> Result:
    settings = session.settings
    if not job.is_released:
        if session.is_stopping and not settings.never_stops_the_job:  # the contract breaks the policy
            return session.result(Ending(0))
        job.release()
    return session.result(supervise(job, session, settings.never_stops_the_job, settings.allow_no_pipeline))


def run_to_end(configuration: Configuration, job: Job) -> int:
    reporter = _reporter(configuration)
    return reporter.end(_watch(job, Session(configuration, reporter)))


def check_first(configuration: Configuration) -> int | None:
    """Makes a fenced check of the whole command, unseen. Gives an exit code only if the real one is not to start."""
    check = copy.copy(configuration)
    check.notices = []
    check.settings = Settings({**vars(check.settings), **_SILENT, "check_only": True, "allow_driver_writes": False})
    try:
        with signals_held():
            job = Job(check.command, check.settings, check.folder, is_silent=True)
    except OSError as error:
        configuration.notices.append(f"--check-first made no check: {error}")
        return None
    try:
        session = Session(check, Reporter(check.settings))
        result = _watch(job, session)
        while job.has_descendants():
            kill_descendants(os.getpid())
    finally:
        job.clean_up()
        job.restore_signals()
    if job.signal:
        return _reporter(configuration).end(Result("not_checked", -job.signal, "it was stopped during --check-first"))
    if result.outcome == "refused":
        reporter = _reporter(configuration)
        for case, verdict in zip(session.judging.cases, session.judging.verdicts):
            if verdict.violations:
                reporter.checked(case, verdict)
        return reporter.end(result)
    if result.outcome == "not_checked":
        configuration.notices.append(f"--check-first gave no verdict, so the command is started: {result.reason}")
    return None
