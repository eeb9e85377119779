"""How a launch ends: its outcome and exit code, from what was checked and how the job itself ended."""

from __future__ import annotations

from invaract_launch.errors import BAD_CONFIGURATION, BAD_ROWS, NOT_CHECKED, REFUSED
from invaract_launch.records import NamedTuple
from invaract_launch.shared.settings import Settings


class Facts(NamedTuple):
    code: int  # the job's own; minus the signal, if one ended it
    failure: str | None  # why it never started
    troubles: str | None  # why a check could not be made
    never_run: str | None  # a pipeline that was built and then left
    has_cases: bool
    has_violations: bool
    is_whole: bool  # nothing is missing, over all of its pipelines
    hindrance: str | None = None  # how the fence may have ended the job
    has_failed_rows: bool = False  # a row check stopped a pipeline
    has_bad_rows: bool = False  # or would have, but for --rows warn
    may_have_fallen_back: bool = False  # it built its pipeline after a call that the fence blocked
    has_bad_sample: bool = False


class Outcome(NamedTuple):
    name: str
    code: int
    reason: str | None = None
    notices: tuple[str, ...] = ()


def decide(facts: Facts, settings: Settings) -> Outcome:
    if facts.has_bad_sample:
        return Outcome("not_checked", BAD_CONFIGURATION, facts.troubles)
    if facts.has_failed_rows:
        return Outcome("refused", BAD_ROWS, facts.troubles)
    if facts.has_violations and not settings.warn_only:
        if facts.may_have_fallen_back:
            doubt = f"the pipeline breaks its contract, but a real run may build another. {facts.hindrance}"
            return Outcome("not_checked", NOT_CHECKED, doubt)
        return Outcome("refused", REFUSED, facts.troubles)
    reason = facts.troubles or facts.failure or (None if facts.has_cases else _why_no_pipeline(facts, settings))
    notices = (facts.never_run,) if facts.never_run and facts.has_cases and not facts.has_violations else ()
    if reason:
        is_hindered = facts.hindrance and not (facts.troubles or facts.failure or facts.never_run) and facts.code >= 0
        if is_hindered and (facts.code or not settings.allow_no_pipeline):
            return Outcome("not_checked", NOT_CHECKED, f"{reason} (exit {facts.code}). {facts.hindrance}")
        is_failure = facts.troubles or (facts.code == 0 and not settings.allow_no_pipeline)
        code = NOT_CHECKED if is_failure and not settings.never_stops_the_job else facts.code
        return Outcome("not_checked", code, reason, notices)
    name = "inferred" if settings.is_drafting else "warned" if facts.has_violations or facts.has_bad_rows else "passed"
    if settings.check_only and facts.code > 0 and facts.is_whole:
        ignored = (
            f"the job exited {facts.code} after its check, so any later pipeline has not been seen; "
            "under --check-only its output does not exist, so that is no failure"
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
