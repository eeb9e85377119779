"""Answers the job's hook, and decides how the launch ends."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable
from typing import Any

from invaract_launch.check.judge import combined
from invaract_launch.check.matching import where
from invaract_launch.errors import ConfigurationError
from invaract_launch.launcher.process.supervise import Ending
from invaract_launch.launcher.session.judging import Judging
from invaract_launch.launcher.session.outcome import Facts, decide
from invaract_launch.launcher.session.rehearsals import Rehearsals
from invaract_launch.launcher.settings.sources import Configuration
from invaract_launch.plan import FAIL, REFUSE, RUN, SETTLE, SKIP, WRITE, Answer, Finding, Orders, Plan, Site, Verdict
from invaract_launch.report import text
from invaract_launch.report.reporter import Reporter
from invaract_launch.report.result import Result
from invaract_launch.shared.internal_errors import describe
from invaract_launch.shared.settings import Settings

MAX_SKIPPED_CALLS = 1000


class Gate:
    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.judging = Judging(configuration)
        self.rehearsals = Rehearsals(self.judging)
        self.reporter = Reporter(
            configuration.settings, configuration.contract, configuration.routes, configuration.lineage
        )
        self.troubles: list[str] = list(filter(None, [configuration.trouble]))
        self.beam_loads = 0
        self._loads_before_rehearsal = 0
        self._rehearsed_refusal = Verdict()
        self._refused_in_rehearsal: Plan | None = None
        self._custody: Any = None  # few launches need one
        self._skipped: dict[Finding, None] = {}
        self._built: dict[str, list[Site | None]] = {}
        self._submitted: collections.Counter[str] = collections.Counter()
        self._handlers: dict[str, Callable[..., Any]] = {
            "orders": self._orders,
            "built": lambda key, site: self._built.setdefault(key, []).append(site),
            "submitted": lambda key: self._submitted.update([key]),
            "outline": self.judging.brief,
            "check": self._check,
            "failed": self.not_checked,
            "governs": lambda paths, _, cwd: Answer(SKIP if self.rehearsals.governs(paths, cwd) else RUN),
            "skipped": self._note_skipped,
            "destroys": self._destroys,
            "rehearse": self._rehearse,
            "rehearsed": self._rehearsed,
            "guessing": lambda: setattr(self.rehearsals, "is_guess", True),
            "custody": self._ask_custody,
        }
        self.reporter.begin(configuration.notices)

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def has_verdict(self) -> bool:
        return bool(self.judging.cases or self.troubles)

    @property
    def is_stopping(self) -> bool:
        return bool(self.troubles) or self._refusal() is not None

    def _refusal(self, verdict: Verdict | None = None) -> Answer | None:
        """For one pipeline's verdict, or else for all so far."""
        verdict = verdict or combined([self.judging.verdict, self._rehearsed_refusal])
        is_refused = verdict.violations and not self.settings.warn_only
        return Answer(REFUSE, text.summary(self.judging.contract, verdict)) if is_refused else None

    def answer(self, message: Any) -> Any:
        """The reply to one message; None if it needs none."""
        try:
            verb, *details = message
            return self._handlers[verb](*details)
        except ConfigurationError as error:
            return self.not_checked(str(error))
        except Exception as error:
            return self.not_checked(f"an internal error in the launcher ({describe(error)})")

    def not_checked(self, reason: str) -> Answer:
        if reason not in self.troubles:
            self.troubles.append(str(reason))  # it may have come from the socket
        return Answer(RUN if self.settings.never_stops_the_job else FAIL, reason)

    def _orders(self, job_settings: tuple[tuple[str, str], ...]) -> Orders:
        self.beam_loads += 1
        self.configuration.add_job_settings(dict(job_settings))
        self.reporter.settings = self.settings
        self.reporter.notify(self.configuration.notices)
        return Orders(self.settings.check_only, self.settings.delegate, self.settings.beam_option)

    def _check(self, plan: Plan) -> Answer:
        settings = self.settings
        if _only_computes(plan):
            return Answer(RUN)
        if plan == self._refused_in_rehearsal and (refusal := self._refusal()):  # the job went on regardless
            return refusal
        proceed = Answer(SKIP if settings.check_only else RUN, SETTLE if self._custody else "")
        if self.configuration.trouble:
            return proceed
        if settings.check_only and settings.delegate:
            plan = plan._replace(runner=settings.delegate.rpartition(".")[2])
        case, verdict = self.judging.judge(plan)
        self.reporter.checked(case, verdict)
        return self._refusal(verdict) or proceed

    def _note_skipped(self, call: str, target: str | None, site: Site | None) -> None:
        cwd = os.path.abspath(self.configuration.folder or ".") + "/"
        target, file = target and target.removeprefix(cwd), site and site.file.removeprefix(cwd)
        message = f"{call}{f' on {target}' if target else ''} was skipped, because this run only checks"
        if len(self._skipped) < MAX_SKIPPED_CALLS:
            self._skipped[
                Finding("SKIPPED_DRIVER_WRITE", message, file=file, line=site and site.line, location=target)
            ] = None

    def _destroys(self, paths: tuple[str, ...], names: tuple[str, ...], cwd: str) -> Answer:
        """SKIP asks the job to rehearse first."""
        if self.settings.allow_driver_writes or not self.rehearsals.must_wait(paths, names, cwd):
            return Answer(RUN)
        self._loads_before_rehearsal = self.beam_loads
        return self._refusal() or (Answer(FAIL, self.troubles[0]) if self.troubles else Answer(SKIP))

    def _ask_custody(self, address: str, verb: str, *details: Any) -> Any:
        from invaract_launch.launcher.session.custody import Custody

        self._custody = self._custody or Custody(self, address)
        return self._custody.handlers[verb](*details)

    def _rehearse(self, plan: Plan) -> Answer:
        """Anything but RUN and SKIP ends the rehearsal."""
        if _only_computes(plan):
            return Answer(RUN)
        if self.rehearsals.judging.judge(plan)[1].violations:
            if self.rehearsals.is_guess:
                return Answer(FAIL)
            answer, self._refused_in_rehearsal = self._check(plan), plan
            return answer
        return Answer(SKIP if self.settings.multi_pipeline else FAIL)

    def _rehearsed(self, call: str, site: Site | None, has_beam: bool, code: int | None, can_retry: bool) -> Answer:
        if self.rehearsals.forget_wrong_guess():
            code = None
        if code == 0 and not self.is_stopping:
            self._rehearsed_refusal = self.rehearsals.judging.judge_together()
            if self._rehearsed_refusal.violations:
                self.judging.cases[:] = self.rehearsals.judging.cases
        if self.is_stopping:
            return self._refusal() or Answer(FAIL, self.troubles[0])
        if self.rehearsals.at_stake <= self.rehearsals.cleared or (
            code == 0 and self.settings.allow_no_pipeline and not self.rehearsals.judging.cases
        ):
            return Answer(RUN)
        if code == 0 and not has_beam and self.beam_loads == self._loads_before_rehearsal:
            return Answer(RUN, "not a Beam job")
        if can_retry:
            return Answer(SKIP)
        return self.not_checked(
            f"{call} at {where(site, os.getcwd())} would change the output '{min(self.rehearsals.at_stake)}' before "
            "there is a verdict, and a check-only rehearsal of the job gave none (it has no stdin). Run it with "
            "--check-only to see why, or pass --allow-driver-writes to let such calls go ahead unchecked"
        )

    def conclude(self, ending: Ending) -> int:
        settings, cases, code = self.settings, self.judging.cases, ending.code
        overall = self.judging.judge_together()
        # A job that failed may not have reached its other pipelines.
        if code == 0 and not self.troubles:
            late = overall
        else:
            late = self._rehearsed_refusal if self._rehearsed_refusal.violations else self.judging.left_open()
        verdict = combined([self.judging.verdict, late, Verdict(warnings=tuple(self._skipped))])
        facts = Facts(
            code,
            ending.reason,
            "; ".join(self.troubles) or None,
            self._never_run(cases[0].plan.cwd if cases else os.getcwd()),
            has_cases=bool(cases),
            has_violations=bool(verdict.violations),
            is_whole=not overall.violations,
        )
        outcome = decide(facts, settings)
        if self._custody:
            outcome = self._custody.end(outcome)
        idle = self.judging.idle_exemptions() if cases else []
        for finding in self._skipped:
            self.reporter.log.warning(text.one_line(finding))
        self.reporter.notify([*idle, *outcome.notices])
        contract = None if settings.is_drafting else self.configuration.contract
        return self.reporter.end(Result(outcome.name, outcome.code, outcome.reason, contract, verdict, tuple(cases)))

    def _never_run(self, cwd: str) -> str | None:
        sites = [where(site, cwd) for key, built in self._built.items() for site in built[self._submitted[key] :]]
        if not sites:
            return None
        places = ", ".join(dict.fromkeys(sites))
        return f"the pipeline built at {places} was never run; use it in a `with` block, or call run()"


def _only_computes(plan: Plan) -> bool:
    """An eager expression that writes nothing is no pipeline."""
    return (
        plan.eager and not plan.writes and not any(each.kind == WRITE for step in plan.steps for each in step.effects)
    )
