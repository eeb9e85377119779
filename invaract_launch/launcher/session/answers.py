"""Answers the job's hook, and decides how the launch ends."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable
from typing import Any

from invaract_launch.check import trials
from invaract_launch.check.counts import with_counts
from invaract_launch.check.judge import combined
from invaract_launch.check.ledger import completed
from invaract_launch.check.matching import Case, where
from invaract_launch.check.row_plans import constraint_of, row_checks
from invaract_launch.contract.constraints import share
from invaract_launch.errors import CheckNotRun, ConfigurationError
from invaract_launch.launcher.process.supervise import Ending
from invaract_launch.launcher.session import at_stake
from invaract_launch.launcher.session.fence_log import FenceLog, unseen_pipelines
from invaract_launch.launcher.session.judging import Judging
from invaract_launch.launcher.session.outcome import Facts, decide
from invaract_launch.launcher.settings.sources import Configuration
from invaract_launch.plan import WRITE, Briefing, Plan, RowCheck, RowOrders, Site, State, Trial, Verdict
from invaract_launch.report import text
from invaract_launch.report.reporter import Reporter
from invaract_launch.report.result import Result
from invaract_launch.shared import messages
from invaract_launch.shared.internal_errors import describe
from invaract_launch.shared.messages import Action, Answer, Orders
from invaract_launch.shared.settings import Settings


class Session:
    """All that one run of the job's command has told the launcher."""

    def __init__(self, configuration: Configuration, reporter: Reporter) -> None:
        self.configuration, self.reporter = configuration, reporter
        self.judging = Judging(configuration)
        self.fence = FenceLog(os.path.abspath(configuration.folder or "."))
        self.troubles: list[str] = list(filter(None, [configuration.trouble]))
        self.beam_loads = 0
        self._guarded: dict[str, tuple[Case, Verdict]] = {}  # by the run id of their row checks
        self._has_failed_rows = False
        self._on_trial: list[tuple[Case, Verdict]] = []
        self._has_bad_sample = False
        self._refusal_ahead: Answer | None = None
        self._built: dict[str, list[Site | None]] = collections.defaultdict(list)
        self._submitted: collections.Counter[str] = collections.Counter()
        self._handlers: dict[type, Callable[..., Any]] = {
            messages.OrdersWanted: self._orders,
            messages.Built: lambda pipeline, site: self._built[pipeline].append(site),
            messages.Submitted: lambda pipeline: self._submitted.update([pipeline]),
            messages.BriefingWanted: self._brief,
            messages.VerdictWanted: self._judge,
            messages.Spliced: self._spliced,
            messages.RowsCounted: self._counted,
            messages.Tried: self._tried,
            messages.CheckFailed: self.not_checked,
            messages.ChangePlanned: self._weigh_change,
            messages.CallSkipped: self.fence.note_skipped,
            messages.NetworkBlocked: self.fence.note_blocked,
            messages.PossiblyBlocked: self.fence.note_doubt,
        }

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def has_verdict(self) -> bool:
        return bool(self.judging.cases or self.troubles)

    @property
    def is_stopping(self) -> bool:
        return bool(self.troubles) or self._refusal(self.judging.verdict) is not None

    def _refusal(self, verdict: Verdict) -> Answer | None:
        is_refused = verdict.violations and not self.settings.warn_only
        return Answer(Action.REFUSE, text.summary(self.judging.contract, verdict)) if is_refused else None

    def answer(self, message: Any) -> Any:
        """The reply to one message; None if it needs none."""
        try:
            return self._handlers[type(message)](*message)
        except CheckNotRun as error:
            return self.not_checked(str(error))
        except Exception as error:
            return self.not_checked(f"an internal error in the launcher ({describe(error)})")

    def not_checked(self, reason: str) -> Answer:
        if reason not in self.troubles:
            self.troubles.append(str(reason))  # it may have come from the socket
        return Answer(Action.RUN if self.settings.never_stops_the_job else Action.FAIL, reason)

    def _orders(self, job_settings: tuple[tuple[str, str], ...]) -> Orders:
        self.beam_loads += 1
        self.configuration.add_job_settings(dict(job_settings))
        self.reporter.settings = self.settings
        self.reporter.notify(self.configuration.notices)
        return Orders(self.settings.check_only, self.settings.delegate, self.settings.beam_option)

    def _brief(self, outline: Plan) -> Briefing:
        self.fence.stop_clock()
        return self.judging.brief(outline)

    def _judge(self, plan: Plan, is_look_ahead: bool) -> Answer:
        settings = self.settings
        if _only_computes(plan):
            return Answer(Action.RUN)
        if self._refusal_ahead:  # the job went on regardless, without the change that it meant to make
            return self._refusal_ahead
        proceed = Answer(Action.SKIP if settings.check_only else Action.RUN)
        if self.configuration.trouble:
            return proceed
        if settings.check_only and settings.delegate:
            plan = plan._replace(runner=settings.delegate.rpartition(".")[2])
        case, verdict = self.judging.weigh(plan, self.fence.blocked_before_verdict())
        refusal = self._refusal(verdict)
        if is_look_ahead:
            self._refusal_ahead = refusal
            return self._conclude(case, verdict) if refusal else proceed
        if settings.trial and not refusal:
            try:
                orders = self.judging.trial_orders(case, verdict)
            except ConfigurationError as error:
                return self._tried(0, None, str(error))
            self._on_trial.append((case, verdict))
            return Answer(Action.TRY, trial=(len(self._on_trial) - 1, orders))
        if not (refusal or settings.check_only) and (checks := row_checks(case, verdict.claims)):
            run_id = f"{self.reporter.run_id}-{len(self._guarded) + 1}"
            self._guarded[run_id] = case, verdict
            return Answer(Action.GUARD, rows=_row_orders(run_id, checks, case, settings))
        return self._conclude(case, verdict)

    def _conclude(self, case: Case, verdict: Verdict) -> Answer:
        self.judging.record(case, verdict)
        self.reporter.checked(case, verdict)
        return self._refusal(verdict) or Answer(Action.SKIP if self.settings.check_only else Action.RUN)

    def _tried(self, number: int, trial: Trial | None, bad_sample: str | None) -> Answer:
        if trial is None:
            self._has_bad_sample = True
            return self.not_checked(str(bad_sample))
        case, verdict = self.judging.after_trial(*self._on_trial[number], trial)
        self.reporter.tried(trials.summary([(case, trial)]))
        return self._conclude(case, verdict)

    def _spliced(self, run_id: str, failure: str | None) -> Answer:
        case, verdict = self._guarded[run_id]
        if failure:
            self.reporter.notify([f"the row checks could not be added, so the verdict is the static one ({failure})"])
            case, verdict = self.judging.weigh(case.whole_plan, has_rows=False)
        return self._conclude(case, verdict)

    def _counted(self, run_id: str, counts: tuple[tuple[str, int], ...], has_failed: bool) -> None:
        case, verdict = self._guarded[run_id]
        counted = with_counts(case, verdict, dict(counts), is_enforced=has_failed)
        self.judging.verdicts[self.judging.cases.index(case)] = counted
        self._has_failed_rows |= has_failed
        self.reporter.counted(case, verdict, counted)

    def _weigh_change(self, paths: tuple[str, ...], names: tuple[str, ...], cwd: str) -> Answer:
        if self.settings.allow_driver_writes or not at_stake.outputs(self.judging, paths, names, cwd):
            return Answer(Action.RUN)
        return self._refusal(self.judging.verdict) or Answer(Action.LOOK_AHEAD)

    def result(self, ending: Ending) -> Result:
        settings, cases = self.settings, self.judging.cases
        self.fence.stop_clock()
        code = 1 if self.fence.has_stopped_the_job else ending.code
        overall = self.judging.judge_together()
        # A job that failed may not have reached its other pipelines.
        late = overall if code == 0 and not self.troubles else self.judging.left_open()
        if settings.check_only and code > 0 and cases and not self.judging.verdict.violations:
            late = combined([late, self.judging.settled(Verdict(unchecked=(unseen_pipelines(code),)))])
        verdict = combined([self.judging.verdict, late, Verdict(warnings=tuple(self.fence.skipped))])
        facts = Facts(
            code,
            ending.reason,
            "; ".join(self.troubles) or None,
            self._never_run(cases[0].plan.cwd if cases else os.getcwd()),
            has_cases=bool(cases),
            has_violations=bool(verdict.violations),
            is_whole=not overall.violations,
            hindrance=self.fence.hindrance(ending.is_script) if ending.fenced else None,
            has_failed_rows=self._has_failed_rows,
            has_bad_rows=any(
                each.failed is not None and each.state == State.VIOLATED and not constraint_of(each).is_warning
                for each in verdict.claims
            ),
            has_bad_sample=self._has_bad_sample,
            may_have_fallen_back=self.fence.may_have_fallen_back,
        )
        outcome = decide(facts, settings)
        for finding in self.fence.skipped:
            self.reporter.log.warning(text.one_line(finding))
        self.reporter.notify([*(self.judging.idle_exemptions() if cases else ()), *outcome.notices])
        contract = None if settings.is_drafting else self.configuration.contract
        if contract:
            verdict = completed(contract, verdict)
        advice = None
        if (
            ending.is_script
            and cases
            and not self._has_failed_rows
            and not (settings.check_only or settings.check_first)
        ):
            advice = "A script's own commands are not held back. If it clears the output first, pass --check-first."
        result = Result(outcome.name, outcome.code, outcome.reason, contract, verdict, tuple(cases))
        trial = trials.summary(self.judging.trials) if self.judging.trials else None
        return result._replace(fenced=ending.fenced, advice=advice, trial=trial)

    def _never_run(self, cwd: str) -> str | None:
        sites = [where(site, cwd) for key, built in self._built.items() for site in built[self._submitted[key] :]]
        if not sites:
            return None
        places = ", ".join(dict.fromkeys(sites))
        return f"the pipeline built at {places} was never run; use it in a `with` block, or call run()"


def _row_orders(run_id: str, checks: tuple[RowCheck, ...], case: Case, settings: Settings) -> RowOrders:
    is_enforced = case.rows == "enforce"
    folder = settings.quarantine if is_enforced else None
    if folder and "://" not in folder:
        folder = os.path.abspath(folder)
    return RowOrders(run_id, checks, is_enforced, case.plan.streaming, folder, share(settings.max_quarantined or "5%"))


def _only_computes(plan: Plan) -> bool:
    """An eager expression that writes nothing is no pipeline."""
    return (
        plan.eager and not plan.writes and not any(each.kind == WRITE for step in plan.steps for each in step.effects)
    )
