"""One hooked process: its launchers, their orders, and their verdict on a pipeline."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Iterator
from typing import Any

from invaract_launch.errors import CheckNotRun, ConfigurationError, ContractViolation
from invaract_launch.fence.guard import Guard
from invaract_launch.pipeline.own_code import digest_of_own_code
from invaract_launch.plan import Briefing, RowOrders, Site, TrialOrders
from invaract_launch.shared import messages
from invaract_launch.shared.client import Launcher
from invaract_launch.shared.internal_errors import describe
from invaract_launch.shared.messages import Action, Answer, Orders


class Session:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self.launchers = [Launcher(address) for address in guard.gates]  # outermost first
        self.job_settings: dict[str, str] = {}
        self.orders = Orders()
        self._surgeries: list[Any] = []
        self._trouble: dict[Launcher, str] = {}

    def refresh_orders(self) -> None:
        """Asks again whenever the job's own options turn out to hold `--invaract_*` settings."""
        given = []
        for launcher in self.launchers:
            try:
                given.append(launcher.ask(Orders, messages.OrdersWanted(tuple(self.job_settings.items()))))
            except CheckNotRun as error:
                self._trouble[launcher] = str(error)
        self.orders = Orders(
            bool(self.guard.fork) or any(each.check_only for each in given),
            next((each.delegate for each in given if each.delegate), None),
            tuple(option for each in reversed(given) for option in each.beam_options),
        )

    def note_built(self, pipeline: Any, site: Site | None) -> None:
        self._tell(messages.Built(_key(pipeline), site))

    def _tell(self, message: object) -> None:
        if not self.guard.fork:
            for launcher in self.launchers:
                launcher.tell(message)

    def may_run(self, pipeline: Any, runner: Any, eager: bool = False) -> list[Any] | None:
        """What must watch the run, for the counts of its row checks; None under check-only.

        Raises if any launcher refuses the pipeline or cannot check it.
        """
        self._tell(messages.Submitted(_key(pipeline)))
        for surgery in reversed(self._surgeries):
            if surgery.pipeline is pipeline:  # it is being run again
                surgery.undo()
        watchers: list[Any] = []
        with collection_paused():
            found = [self._answer(launcher, pipeline, runner, eager) for launcher in self.launchers]
            answers = [
                self._guard_rows(launcher, pipeline, survey, answer.rows, watchers) if answer.rows else answer
                for launcher, (survey, answer) in zip(self.launchers, found)
            ]
        answers = [
            self._try_rows(launcher, survey, *answer.trial) if answer.trial else answer
            for launcher, (survey, _), answer in zip(self.launchers, found, answers)
        ]
        return watchers if self._obey(answers) else None

    def _try_rows(self, launcher: Launcher, survey: Any, number: int, orders: TrialOrders) -> Answer:
        from invaract_launch.trial.running import try_rows

        try:
            try:
                report = messages.Tried(number, try_rows(survey, orders, self._stand_down))
            except ConfigurationError as error:
                report = messages.Tried(number, None, str(error))
            return launcher.ask(Answer, report)
        except CheckNotRun as error:
            return self._give_up(launcher, str(error))
        except Exception as error:
            return self._give_up(launcher, f"the trial could not be made ({describe(error)})")

    def _stand_down(self) -> None:
        """In a trial's fork the kernel alone fences, and no launcher hears of the calls, which may quote rows."""
        self.guard.interceptor.is_on = False
        self.guard.policy.launchers = []

    def _guard_rows(
        self, launcher: Launcher, pipeline: Any, survey: Any, orders: RowOrders, watchers: list[Any]
    ) -> Answer:
        from invaract_launch.rows.results import Counts
        from invaract_launch.rows.splicing import splice
        from invaract_launch.rows.surgery import Surgery

        def report(counts: dict[str, int], has_failed: bool) -> None:
            launcher.tell(messages.RowsCounted(orders.run_id, tuple(counts.items()), has_failed))

        surgery, failure = Surgery(pipeline), None
        try:
            splice(surgery, survey, orders)
            watchers.append(Counts(orders.run_id, report))
            self._surgeries.append(surgery)
        except Exception as error:
            surgery.undo()
            failure = describe(error)
        try:
            return launcher.ask(Answer, messages.Spliced(orders.run_id, failure))
        except CheckNotRun as error:
            return self._give_up(launcher, str(error))

    def may_run_unchecked(self, reason: str) -> bool:
        return self._obey([self._give_up(launcher, reason) for launcher in self.launchers])

    def _answer(self, launcher: Launcher, pipeline: Any, runner: Any, eager: bool) -> tuple[Any, Answer]:
        try:
            if launcher in self._trouble:
                raise CheckNotRun(self._trouble[launcher])
            from invaract_launch.analysis.transforms.tracing import read_pipeline

            survey, plan = read_pipeline(
                pipeline, runner, lambda outline: launcher.ask(Briefing, messages.BriefingWanted(outline)), eager
            )
            if self.guard.fork and self.guard.fork.was_misled:
                os._exit(0)
            plan = plan._replace(code_sha256=digest_of_own_code())
            return survey, launcher.ask(Answer, messages.VerdictWanted(plan, is_look_ahead=bool(self.guard.fork)))
        except CheckNotRun as error:
            return None, self._give_up(launcher, str(error))
        except Exception as error:
            import apache_beam

            return None, self._give_up(
                launcher, f"the pipeline could not be read on Beam {apache_beam.__version__} ({describe(error)})"
            )

    def _give_up(self, launcher: Launcher, reason: str) -> Answer:
        return Answer(Action.FAIL) if self.guard.fork else launcher.give_up(reason)

    def _obey(self, answers: list[Answer]) -> bool:
        if self.guard.fork:  # the launcher has the look-ahead's verdict, and nothing more of the job may run
            os._exit(0)
        for action, error in ((Action.REFUSE, ContractViolation), (Action.FAIL, CheckNotRun)):
            for answer in answers:
                if answer.action == action:
                    raise error(answer.message)
        return all(answer.action == Action.RUN for answer in answers)


def _key(pipeline: Any) -> str:
    return f"{os.getpid()}:{id(pipeline)}"


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    """A full collection walks all of Beam, which takes longer than the whole check."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            if not gc.get_freeze_count():  # this moves what the check loaded to the oldest generation, with no walk
                gc.freeze()
                gc.unfreeze()
            gc.enable()
