"""How a launch ends: its outcome and exit code, from what was checked and how the job itself ended."""

from __future__ import annotations

from typing import NamedTuple

from invaract_launch.errors import NOT_CHECKED, REFUSED
from invaract_launch.shared.settings import Settings


class Facts(NamedTuple):
    code: int  # the job's own; minus the signal, if one ended it
    failure: str | None  # why it never started
    troubles: str | None  # why a check could not be made
    never_run: str | None  # a pipeline that was built and then left
    has_cases: bool
    has_violations: bool
    is_whole: bool  # nothing is missing, over all of its pipelines


class Outcome(NamedTuple):
    name: str
    code: int
    reason: str | None = None
    notices: tuple[str, ...] = ()


def decide(facts: Facts, settings: Settings) -> Outcome:
    if facts.has_violations and not settings.warn_only:
        return Outcome("refused", REFUSED, facts.troubles)
    reason = facts.troubles or facts.failure or (None if facts.has_cases else _why_no_pipeline(facts, settings))
    notices = (facts.never_run,) if facts.never_run and facts.has_cases and not facts.has_violations else ()
    if reason:
        is_failure = facts.troubles or (facts.code == 0 and not settings.allow_no_pipeline)
        code = NOT_CHECKED if is_failure and not settings.never_stops_the_job else facts.code
        return Outcome("not_checked", code, reason, notices)
    name = "inferred" if settings.is_drafting else "warned" if facts.has_violations else "passed"
    if settings.check_only and facts.code > 0 and facts.is_whole:
        ignored = (
            f"the job exited {facts.code} after its check; "
            "under --check-only its output does not exist, so that is ignored"
        )
        return Outcome(name, 0, None, (*notices, ignored))
    return Outcome(name, facts.code, None, notices)


def _why_no_pipeline(facts: Facts, settings: Settings) -> str:
    if facts.code != 0:
        return "the job ended before it ran a pipeline"
    if facts.never_run:
        return facts.never_run
    advice = "" if settings.allow_no_pipeline else "; if that is expected, pass --allow-no-pipeline"
    return f"the job ran no pipeline{advice}"
