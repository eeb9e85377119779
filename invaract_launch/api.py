"""The same check in process, for a job's own tests."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from invaract_launch.analysis.transforms.tracing import read_pipeline
from invaract_launch.check import trials
from invaract_launch.check.judge import combined
from invaract_launch.check.ledger import completed
from invaract_launch.errors import CheckNotRun, ConfigurationError, ContractViolation
from invaract_launch.hooks.session import collection_paused
from invaract_launch.launcher.session.judging import Judging
from invaract_launch.launcher.settings.sources import Configuration
from invaract_launch.pipeline import sites
from invaract_launch.plan import Claim, Finding
from invaract_launch.report import text
from invaract_launch.shared.internal_errors import describe
from invaract_launch.shared.settings import parse_all, texts_of

sites.patch()  # steps applied from now on are reported with their lines

_ENFORCING = {"infer": False, "draft": None, "warn_only": False}  # whatever a platform file says
_LAUNCH_ONLY = (*_ENFORCING, "result", "report", "beam_option", "delegate")


class PipelineVerdict(NamedTuple):
    violations: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    unchecked: tuple[Finding, ...]
    explanation: str  # empty when there are no violations
    claims: tuple[Claim, ...] = ()
    trial: dict[str, Any] | None = None  # as in the result file

    def __bool__(self) -> bool:
        """Or `assert check_pipeline(...)` would always pass."""
        return not self.violations

    def raise_for_violations(self) -> None:
        __tracebackhide__ = True  # pytest then shows the test's own line
        if self.violations:
            raise ContractViolation(self.explanation)


def check_pipeline(pipeline: Any, contract: str | os.PathLike[str], **settings: Any) -> PipelineVerdict:
    """Checks a built pipeline without running it, and publishes nothing.

    The settings are the launcher's, as in `trusted_steps=["Notify*"]`. Raises CheckNotRun if a setting or the
    contract is wrong, or the pipeline cannot be read.
    """
    problems: list[str] = []
    values = parse_all(texts_of({**settings, "contract": contract}), str, problems)
    problems += [f"{name} is a way of launching, and does not apply here" for name in _LAUNCH_ONLY if values.get(name)]
    if not hasattr(pipeline, "transforms_stack"):
        problems.append(f"the first argument must be a beam.Pipeline, not a {type(pipeline).__name__}")
    if problems:
        raise ConfigurationError("\n".join(problems))
    configuration = Configuration(values, [], _ENFORCING)
    configuration.load(publishes=False)
    judging = Judging(configuration)
    try:
        with collection_paused():
            survey, plan = read_pipeline(pipeline, pipeline.runner, judging.brief)
        case, verdict = judging.weigh(plan)
        if configuration.settings.trial and not verdict.violations:
            from invaract_launch.trial.running import try_rows

            case, verdict = judging.after_trial(case, verdict, try_rows(survey, judging.trial_orders(case, verdict)))
        judging.record(case, verdict)
    except CheckNotRun:
        raise
    except Exception as error:
        raise CheckNotRun(f"the pipeline could not be read ({describe(error)})") from error
    verdict = combined([judging.verdict, judging.left_open()])
    explanation = text.refusal(judging.contract, judging.cases, verdict) if verdict.violations else ""
    claims = completed(judging.contract, verdict).claims
    trial = trials.summary(judging.trials) if judging.trials else None
    return PipelineVerdict(verdict.violations, verdict.warnings, verdict.unchecked, explanation, claims, trial)
