"""Events in upstream's shape."""

from __future__ import annotations

import collections
import contextlib
import getpass
import hashlib
import json
import math
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from invaract_launch.check.matching import Case
from invaract_launch.contract.model import Contract
from invaract_launch.plan import Finding, Plan, Verdict
from invaract_launch.report.delivery import Event, Route, as_line, deliver
from invaract_launch.report.log import Log
from invaract_launch.report.result import Result
from invaract_launch.shared.settings import Settings
from invaract_launch.shared.spelling import scrubbed

if TYPE_CHECKING:
    from invaract_launch.report.drafts import Drafts


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def event_id(event: Event) -> str:
    content = {key: value for key, value in event.items() if key not in ("eventId", "schemaVersion")}
    return digest(as_line(json.loads(json.dumps(content, sort_keys=True))))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def findings_json(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [{key: value for key, value in each._asdict().items() if value is not None} for each in findings]


def _by_write(case: Case, unchecked: Iterable[Finding]) -> list[list[Finding]]:
    """A claim goes with each write that it is about, or whose input it is about. The first write gets the rest."""
    at_step: dict[str | None, set[int]] = {}
    at_location: dict[str | None, set[int]] = {}
    for at, target in enumerate(case.targets):
        write = target.write
        at_step.setdefault(case.plan.steps[write.step].label, set()).add(at)
        keys = write.record.reads if write.record else ()
        inputs = (each for key in keys for each in case.inputs_by_key.get(key, ()))
        for location in (*keys, *(each.location for each in (target.output, *inputs) if each)):
            at_location.setdefault(location, set()).add(at)
    found: list[list[Finding]] = [[] for _ in case.targets] or [[]]
    for each in unchecked:
        is_unplaced = each.type == "MISSING_INPUT" and not each.step  # such an input may feed any write
        owners = at_step.get(each.step) or at_location.get(each.location)
        for at in owners or range(len(found) if is_unplaced else 1):
            found[at].append(each)
    return found


class Events:
    def __init__(
        self, settings: Settings, contract: Contract | None, routes: Sequence[Route], log: Log, drafts: Drafts | None
    ) -> None:
        self.settings, self.contract, self.routes, self.log, self.drafts = settings, contract, routes, log, drafts
        self.run_id, self.started = str(uuid.uuid4()), int(time.time() * 1000)
        self.plan: Plan | None = None
        self.statuses: collections.Counter[str] = collections.Counter()
        self.published: set[Finding] = set()

    def _event(self, kind: str, **details: Any) -> Event:
        settings, plan = self.settings, self.plan
        engine = {
            "runner": plan and plan.runner,
            "checkOnly": settings.check_only and "true",
            "warnOnly": settings.warn_only and "true",
        }
        job = {
            "engine": "beam-python",
            "engineVersion": plan and plan.beam_version,
            "name": (plan and plan.job_name) or settings.job,
            "runId": self.run_id,
            "jobId": settings.job_id or settings.job,
            "startTimeMs": self.started,
            "engineDetails": {key: value for key, value in engine.items() if value},
            "attributes": dict(settings.job_attributes),
        }
        with contextlib.suppress(KeyError, OSError):
            job["user"] = getpass.getuser()
        if settings.is_drafting:
            metadata = dict(settings.contract_metadata)
        else:
            metadata = _finite(self.contract.extensions) if self.contract else {}
        event = {"eventType": kind, "timestamp": int(time.time() * 1000), **details, "metadata": metadata}
        event["job"] = {key: value for key, value in job.items() if value is not None}
        return {"schemaVersion": 1, "eventId": event_id(event), **event}

    def _validation(
        self, status: str, findings: Iterable[Finding], unchecked: Sequence[Finding] = (), **details: Any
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
            dataQuality=[],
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
            events = [self._validation("FAILED", verdict.violations, verdict.unchecked)]
        else:
            lenient = [each for each in verdict.warnings if each.type == "ORG_POLICY_VIOLATION"]
            events = [self._validation("PASSED", lenient)] if lenient else []
            writes: list[Any] = [(case.plan.steps[each.write.step].label, each.write.location) for each in case.targets]
            for (label, location), own in zip(writes or [(None, None)], _by_write(case, verdict.unchecked)):
                events.append(self._validation("PASSED", (), own, writeLocation=location, writeStep=label))
        deliver(events, self.routes, self.log)

    def _inferences(self, drafts: Drafts, case: Case) -> list[Event]:
        events = []
        for each in drafts.per_write(case):
            self.statuses[each.status] += 1
            events.append(
                self._event(
                    "CONTRACT_INFERENCE",
                    status=each.status,
                    reason="; ".join(each.doubts) or None,
                    writeLocation=each.location,
                    contractYaml=each.text,
                    contractDigest=each.text and digest(each.text),
                    selfCheck=each.text and ("FAILED" if each.violations else "PASSED"),
                    selfCheckViolations=findings_json(each.violations),
                    diagnostics=list(each.doubts),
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
        events = [self._validation("FAILED", late)] if late else []
        if result.outcome == "not_checked":
            events.append(self._validation("NOT_CHECKED", (), reason=result.reason))
        summary = self._event(
            "JOB_SUMMARY",
            runId=self.run_id,
            durationMs=int(time.time() * 1000) - self.started,
            totalWrites=sum(len(case.targets) for case in result.cases),
            checksPassed=self.statuses["PASSED"],
            checksFailed=self.statuses["FAILED"],
            totalViolations=len(result.verdict.violations),
            outcome=result.outcome,
            exitCode=result.exit_code,
        )
        deliver([*events, summary], self.routes, self.log)
