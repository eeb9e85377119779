"""Events in upstream's shape."""

from __future__ import annotations

import collections
import contextlib
import getpass
import hashlib
import itertools
import json
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from invaract_launch.check.matching import Case, Target
from invaract_launch.contract.model import Contract
from invaract_launch.plan import Claim, Finding, Plan, State, Verdict
from invaract_launch.report.delivery import Event, Route, as_line, deliver
from invaract_launch.report.log import Log
from invaract_launch.report.result import Result, claim_json
from invaract_launch.shared.redaction import scrubbed
from invaract_launch.shared.settings import Settings

if TYPE_CHECKING:
    from invaract_launch.report.drafts import Drafts


MAX_CLAIMS = 1000
_VERDICTS = {State.PROVED: "Guaranteed", State.CHECKED: "Guaranteed", State.VIOLATED: "Violated"}  # upstream's words


def _data_quality(claim: Claim) -> dict[str, Any]:
    verdict = _VERDICTS.get(claim.state, "NotStaticallyVerifiable")
    return {"field": claim.column, "constraint": claim.claim, "verdict": verdict, **claim_json(claim)}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def event_id(event: Event) -> str:
    """A digest of the event's content, by which a receiver can tell a repeated delivery."""
    content = {key: value for key, value in event.items() if key not in ("eventId", "schemaVersion")}
    return digest(as_line(json.loads(json.dumps(content, sort_keys=True))))


def _finite(value: Any) -> Any:
    """With null for NaN and the infinities, which JSON does not have."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def findings_json(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [{key: value for key, value in each._asdict().items() if value is not None} for each in findings]


def _by_write(case: Case, unchecked: Iterable[Finding]) -> list[list[Finding]]:
    """A claim goes with each write that it is about, or whose input it is about. The first write gets the rest."""
    writes_at_step: dict[str | None, set[int]] = collections.defaultdict(set)
    writes_at_location: dict[str | None, set[int]] = collections.defaultdict(set)
    for at, target in enumerate(case.targets):
        writes_at_step[case.plan.steps[target.write.step].label].add(at)
        for location in _locations_of(case, target):
            writes_at_location[location].add(at)
    claims: list[list[Finding]] = [[] for _ in range(max(1, len(case.targets)))]  # no writes still make one event
    for claim in unchecked:
        writes: Iterable[int]
        if claim.step in writes_at_step:
            writes = writes_at_step[claim.step]
        elif claim.location in writes_at_location:
            writes = writes_at_location[claim.location]
        elif claim.type == "MISSING_INPUT" and not claim.step:  # such an input may feed any write
            writes = range(len(claims))
        else:
            writes = [0]
        for at in writes:
            claims[at].append(claim)
    return claims


def _locations_of(case: Case, target: Target) -> Iterator[str]:
    """A write's declared output, and the reads that feed it, both as found and as declared."""
    if target.output:
        yield target.output.location
    if target.write.record:
        for key in target.write.record.reads:
            yield key
            yield from (dataset.location for dataset in case.inputs_by_key.get(key, ()))


class Events:
    """Publishes one launch's events: some as each pipeline is checked, and a summary at the end."""

    def __init__(
        self,
        settings: Settings,
        contract: Contract | None,
        routes: Sequence[Route],
        log: Log,
        drafts: Drafts | None,
        run_id: str,
    ) -> None:
        self.settings = settings
        self.contract = contract
        self.routes = routes
        self.log = log
        self.drafts = drafts
        self.run_id = run_id
        self.started = _now_ms()
        self.plan: Plan | None = None
        self.statuses: collections.Counter[str] = collections.Counter()
        self.published: set[Finding] = set()

    def _event(self, kind: str, **details: Any) -> Event:
        event = {"eventType": kind, "timestamp": _now_ms(), **details, "metadata": self._metadata(), "job": self._job()}
        return {"schemaVersion": 1, "eventId": event_id(event), **event}

    def _metadata(self) -> Any:
        if self.settings.is_drafting:
            return dict(self.settings.contract_metadata)
        return _finite(self.contract.extensions) if self.contract else {}

    def _job(self) -> dict[str, Any]:
        """What every event says of the launch. What is not known is left out."""
        settings, plan = self.settings, self.plan
        engine_details = {}
        if plan and plan.runner:
            engine_details["runner"] = plan.runner
        if settings.check_only:
            engine_details["checkOnly"] = "true"
        if settings.warn_only:
            engine_details["warnOnly"] = "true"
        job = {
            "engine": "beam-python",
            "engineVersion": plan and plan.beam_version,
            "name": (plan and plan.job_name) or settings.job,
            "runId": self.run_id,
            "jobId": settings.job_id or settings.job,
            "startTimeMs": self.started,
            "engineDetails": engine_details,
            "attributes": dict(settings.job_attributes),
        }
        with contextlib.suppress(KeyError, OSError):
            job["user"] = getpass.getuser()
        return {key: value for key, value in job.items() if value is not None}

    def _validation(
        self,
        status: str,
        findings: Iterable[Finding],
        unchecked: Sequence[Finding] = (),
        claims: Sequence[Claim] = (),
        **details: Any,
    ) -> Event:
        self.statuses[status] += 1
        doubted = {each.location for each in unchecked if each.type == "MISSING_INPUT"}
        inputs = [each for each in self.contract.inputs if each.location in doubted] if self.contract else []
        return self._event(
            "CONTRACT_VALIDATION",
            contract=self.contract.reference if self.contract else scrubbed(self.settings.contract or ""),
            status=status,
            violations=findings_json(findings),
            runId=self.run_id,
            writeKey=None,
            fingerprints=None,
            dataQuality=[_data_quality(each) for each in claims if each.constraint or each.rows is not None],
            claims=list(map(claim_json, claims[:MAX_CLAIMS])),
            roleConformance=[],
            unverifiableInputs=[
                {"inputName": each.name, "inputLocation": each.location, "unknownNodeTypes": ["UnlocatedRead"]}
                for each in inputs
            ],
            unchecked=findings_json(unchecked),
            **details,
        )

    def checked(self, case: Case, verdict: Verdict, settings: Settings) -> None:
        self.settings, self.plan = settings, case.plan
        if self.drafts:
            events = self._inferences(self.drafts, case)
        elif verdict.violations:
            self.published.update(verdict.violations)
            events = [self._validation("FAILED", verdict.violations, verdict.unchecked, verdict.claims)]
        else:
            events = self._passes(case, verdict)
        deliver(events, self.routes, self.log)

    def _passes(self, case: Case, verdict: Verdict) -> list[Event]:
        """An event for each write, after one for the policies that only warn."""
        events = []
        if lenient := [warning for warning in verdict.warnings if warning.type == "ORG_POLICY_VIOLATION"]:
            events.append(self._validation("PASSED", lenient))
        waived = [each for each in verdict.warnings if each.waiver is not None]
        by_output: dict[str | None, list[Claim]] = collections.defaultdict(list)
        for claim in verdict.claims:
            by_output[claim.dataset if claim.side == "output" else None].append(claim)
        for target, unchecked in itertools.zip_longest(case.targets, _by_write(case, verdict.unchecked)):
            location = label = None
            if target:
                location, label = target.write.location, case.plan.steps[target.write.step].label
            claims = by_output[target.output.name] if target and target.output else []
            claims = [*claims, *by_output.pop(None, ())]  # the first event has those of the inputs and rules too
            details = {"writeLocation": location, "writeStep": label, "waived": findings_json(waived)}
            events.append(self._validation("PASSED", (), unchecked, claims, **details))
            waived = []
        return events

    def _inferences(self, drafts: Drafts, case: Case) -> list[Event]:
        """An event for each write's own draft, and then one for the whole draft so far."""
        events = []
        for draft in drafts.per_write(case):
            self.statuses[draft.status] += 1
            events.append(
                self._event(
                    "CONTRACT_INFERENCE",
                    status=draft.status,
                    reason="; ".join(draft.doubts) or None,
                    writeLocation=draft.location,
                    contractYaml=draft.text,
                    contractDigest=draft.text and digest(draft.text),
                    selfCheck=draft.text and ("FAILED" if draft.violations else "PASSED"),
                    selfCheckViolations=findings_json(draft.violations),
                    diagnostics=list(draft.doubts),
                    fingerprints=None,
                )
            )
        merged = drafts.text if drafts.writes else None
        summary = self._event(
            "DRY_RUN_SUMMARY",
            statusCounts=dict(self.statuses) or {"NO_WRITES_OBSERVED": 1},
            mergeStatus="MERGED" if merged else "NO_DRAFTS",
            mergedContractYaml=merged,
            mergedContractDigest=merged and digest(merged),
            mergeConflicts=[],
        )
        return [*events, summary]

    def ended(self, result: Result, settings: Settings) -> None:
        self.settings = settings
        late = [each for each in result.verdict.violations if each not in self.published]
        counted = [each for each in result.verdict.claims if each.rows is not None]
        events = [self._validation("FAILED" if late else "PASSED", late, claims=counted)] if late or counted else []
        if result.outcome == "not_checked":
            events.append(self._validation("NOT_CHECKED", (), reason=result.reason))
        summary = self._event(
            "JOB_SUMMARY",
            runId=self.run_id,
            durationMs=_now_ms() - self.started,
            totalWrites=sum(len(case.targets) for case in result.cases),
            checksPassed=self.statuses["PASSED"],
            checksFailed=self.statuses["FAILED"],
            totalViolations=len(result.verdict.violations),
            outcome=result.outcome,
            exitCode=result.exit_code,
        )
        deliver([*events, summary], self.routes, self.log)


def _now_ms() -> int:
    return int(time.time() * 1000)
