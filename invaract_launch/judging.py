"""The pipelines of one job, judged under its configuration."""

from __future__ import annotations

from invaract_launch.check.briefing import brief
from invaract_launch.check.case import Case, Strictness
from invaract_launch.check.judge import combined, judge_job, judge_pipeline
from invaract_launch.configuration import Configuration
from invaract_launch.contract.model import Contract
from invaract_launch.plan import Briefing, Plan, Verdict

NO_CONTRACT = Contract("inferred_contract", (0, 1, 0), (), ())


class Judging:
    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.contract = configuration.contract or NO_CONTRACT
        if configuration.settings.is_drafting:  # a contract only lends the draft its inputs' columns and tags
            self.contract = self.contract._replace(
                outputs=(), inputs=tuple(each for each in self.contract.inputs if not each.step)
            )
        self.cases: list[Case] = []
        self.verdicts: list[Verdict] = []

    @property
    def verdict(self) -> Verdict:
        return combined(self.verdicts)

    def _case(self, plan: Plan) -> Case:
        settings = self.configuration.settings
        return Case(plan, self.contract, Strictness(*(getattr(settings, name) for name in Strictness._fields)))

    def brief(self, outline: Plan) -> Briefing:
        return brief(self._case(outline), self.configuration.settings.is_drafting)

    def judge(self, plan: Plan) -> tuple[Case, Verdict]:
        case = self._case(plan)
        verdict = Verdict() if self.configuration.settings.is_drafting else judge_pipeline(case)
        self.cases.append(case)
        self.verdicts.append(verdict)
        return case, verdict

    def judge_together(self) -> Verdict:
        """What --multi-pipeline leaves for the end."""
        return judge_job(self.cases)
