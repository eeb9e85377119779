"""One hooked process: its launchers, their orders, and their verdict on a pipeline."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Iterator
from typing import Any

from invaract_launch.errors import CheckNotRun, ContractViolation
from invaract_launch.hooks.client import Launcher
from invaract_launch.hooks.driver import guard, load, state
from invaract_launch.plan import FAIL, REFUSE, RUN, SETTLE, SKIP, Answer, Briefing, Orders
from invaract_launch.shared.internal_errors import describe


class Session:
    def __init__(self, addresses: list[str]) -> None:
        self.launchers = [Launcher(address) for address in addresses]  # outermost first
        self.job_settings: dict[str, str] = {}
        self.orders = Orders()
        self._trouble: dict[Launcher, str] = {}

    def refresh_orders(self) -> None:
        """Asks again whenever the job's own options turn out to hold `--invaract_*` settings."""
        given = []
        for launcher in self.launchers:
            try:
                given.append(launcher.ask(Orders, "orders", tuple(self.job_settings.items())))
            except CheckNotRun as error:
                self._trouble[launcher] = str(error)
        self.orders = Orders(
            state.is_rehearsal or any(each.check_only for each in given),
            next((each.delegate for each in given if each.delegate), None),
            tuple(option for each in reversed(given) for option in each.beam_options),
        )

    def tell(self, verb: str, pipeline: Any, *details: Any) -> None:
        for launcher in self.launchers if not state.is_rehearsal else ():
            launcher.tell(verb, f"{os.getpid()}:{id(pipeline)}", *details)

    def may_run(self, pipeline: Any, runner: Any, eager: bool = False) -> bool:
        """False under check-only. Raises if any launcher refuses the pipeline or cannot check it."""
        self.tell("submitted", pipeline)
        with collection_paused():
            answers = [self._answer(launcher, pipeline, runner, eager) for launcher in self.launchers]
        return self._obey(answers)

    def may_run_unchecked(self, reason: str) -> bool:
        return self._obey([launcher.give_up(reason) for launcher in self.launchers])

    def _answer(self, launcher: Launcher, pipeline: Any, runner: Any, eager: bool) -> Answer:
        try:
            if launcher in self._trouble:
                raise CheckNotRun(self._trouble[launcher])
            from invaract_launch.analysis.transforms.tracing import read_pipeline

            _, plan = read_pipeline(pipeline, runner, lambda outline: launcher.ask(Briefing, "outline", outline), eager)
            return launcher.ask(Answer, "rehearse" if state.is_rehearsal else "check", plan)  # type: ignore[no-any-return]
        except CheckNotRun as error:
            return launcher.give_up(str(error))
        except Exception as error:
            import apache_beam

            return launcher.give_up(
                f"the pipeline could not be read on Beam {apache_beam.__version__} ({describe(error)})"
            )

    def _obey(self, answers: list[Answer]) -> bool:
        if state.is_rehearsal and any(each.action not in (RUN, SKIP) for each in answers):
            load(guard.REHEARSAL).end()
        for answer in answers:
            if answer.action == REFUSE:
                raise ContractViolation(answer.message)
        for answer in answers:
            if answer.action not in (RUN, SKIP):
                raise CheckNotRun(
                    answer.message if answer.action == FAIL else "invaract-launch gave a malformed answer"
                )
        may_run = all(answer.action == RUN for answer in answers)
        if may_run and (RUN, SETTLE) in answers:
            load(guard.CUSTODY).settle()
        return may_run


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
