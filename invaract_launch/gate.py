"""Answers the job's hook, and decides how the launch ends."""

from __future__ import annotations

import collections
import os
from typing import Any

from invaract_launch.check.case import where
from invaract_launch.check.judge import combined
from invaract_launch.configuration import Configuration
from invaract_launch.errors import NOT_CHECKED, REFUSED, ConfigurationError
from invaract_launch.judging import Judging
from invaract_launch.plan import FAIL, REFUSE, RUN, SKIP, WRITE, Answer, Orders, Plan, Site
from invaract_launch.report import text
from invaract_launch.report.closing import close, write_result
from invaract_launch.report.drafts import Drafts
from invaract_launch.report.log import Log
from invaract_launch.report.result import Result
from invaract_launch.settings import Settings
from invaract_launch.supervisor.supervise import Ending


class Gate:
    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.log = Log(configuration.settings)
        self.drafts = Drafts(configuration.settings, self.log)
        self.judging = Judging(configuration)
        self.troubles: list[str] = list(filter(None, [configuration.trouble]))
        self.beam_is_loaded = False
        self._built: dict[str, list[Site | None]] = {}
        self._submitted: collections.Counter[str] = collections.Counter()
        self._noticed: set[str] = set()
        self._show_notices()
        write_result(Result("not_checked", None, "the launcher ended before the job did"), self.settings, self.log)

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def has_verdict(self) -> bool:
        return bool(self.judging.cases or self.troubles)

    @property
    def is_stopping(self) -> bool:
        return bool(self.troubles) or any(verdict.violations for verdict in self.judging.verdicts)

    def _show_notices(self) -> None:
        for notice in self.configuration.notices:
            if notice not in self._noticed:
                self._noticed.add(notice)
                self.log.warning(notice)

    def answer(self, message: Any) -> Any:
        """The reply to one message; None if it needs none."""
        handlers: dict[str, Any] = {
            "orders": self._orders,
            "built": lambda key, site: self._built.setdefault(key, []).append(site),
            "submitted": lambda key: self._submitted.update([key]),
            "outline": self.judging.brief,
            "check": self._check,
            "failed": self.not_checked,
        }
        try:
            verb, *details = message
            return handlers[verb](*details)
        except ConfigurationError as error:
            return self.not_checked(str(error))
        except Exception as error:
            return self.not_checked(f"an internal error in the launcher ({type(error).__name__}: {error})")

    def not_checked(self, reason: str) -> Answer:
        if reason not in self.troubles:
            self.troubles.append(str(reason))
        return Answer(RUN if self.settings.never_stops_the_job else FAIL, reason)

    def _orders(self, job_settings: tuple[tuple[str, str], ...]) -> Orders:
        self.beam_is_loaded = True
        self.configuration.add_job_settings(dict(job_settings))
        self._show_notices()
        return Orders(self.settings.check_only, self.settings.delegate, self.settings.beam_option)

    def _check(self, plan: Plan) -> Answer:
        settings = self.settings
        if (
            plan.eager
            and not plan.writes
            and not any(each.kind == WRITE for step in plan.steps for each in step.effects)
        ):
            return Answer(RUN)
        proceed = Answer(SKIP if settings.check_only else RUN)
        if self.configuration.trouble:
            return proceed
        if settings.check_only and settings.delegate:
            plan = plan._replace(runner=settings.delegate.rpartition(".")[2])
        case, verdict = self.judging.judge(plan)
        if settings.is_drafting:
            self.drafts.add(case)
        elif verdict.violations and not settings.warn_only:
            return Answer(REFUSE, text.summary(case.contract, verdict))
        else:
            text.announce(self.log, [case], verdict, settings)
        return proceed

    def conclude(self, ending: Ending) -> int:
        settings, cases = self.settings, self.judging.cases
        verdict, code = self.judging.verdict, ending.code
        is_complete = bool(cases)
        if cases and settings.multi_pipeline and not settings.is_drafting:
            overall = self.judging.judge_together()
            is_complete = not overall.violations
            if code == 0 and not self.troubles:  # a job that failed may not have reached its other pipelines
                verdict = combined([verdict, overall])
                if overall.violations and settings.warn_only:
                    text.announce(self.log, cases, overall, settings)
        never_run = self._never_run(cases[0].plan.cwd if cases else os.getcwd())
        reason = "; ".join(self.troubles) or ending.reason
        if not cases and not reason:
            reason = never_run or ("the job ran no pipeline" if code == 0 else "the job ended before it ran a pipeline")
            reason += "; if that is expected, pass --allow-no-pipeline" * (
                code == 0 and not settings.allow_no_pipeline and not never_run
            )
        elif never_run and not verdict.violations:
            self.log.warning(never_run)
        if verdict.violations and not settings.warn_only:
            outcome, code = "refused", REFUSED
        elif reason:
            is_failure = self.troubles or (code == 0 and not settings.allow_no_pipeline)
            outcome, code = "not_checked", NOT_CHECKED if is_failure and not settings.never_stops_the_job else code
        else:
            outcome = "inferred" if settings.is_drafting else "warned" if verdict.violations else "passed"
            if settings.check_only and code > 0 and is_complete:
                self.log.warning(
                    f"the job exited {code} after its check; under --check-only its output does not exist, so that is ignored"
                )
                code = 0
        self.drafts.finish()
        contract = None if settings.is_drafting else self.configuration.contract
        return close(Result(outcome, code, reason, contract, verdict, tuple(cases)), settings, self.log)

    def _never_run(self, cwd: str) -> str | None:
        sites = [where(site, cwd) for key, built in self._built.items() for site in built[self._submitted[key] :]]
        return (
            f"the pipeline built at {', '.join(dict.fromkeys(sites))} was never run; use it in a `with` block, or call run()"
            if sites
            else None
        )
