"""OpenLineage run events: the run's start and end, with schemas, column lineage and the verdict."""

from __future__ import annotations

import copy
import datetime
import logging
import os
import time
import uuid
from collections.abc import Iterable
from typing import Any

from openlineage.client import OpenLineageClient, event_v2
from openlineage.client.uuid import generate_new_uuid

from invaract_launch import __version__
from invaract_launch.check.matching import Case
from invaract_launch.contract.model import Contract
from invaract_launch.contract.registry import is_transient
from invaract_launch.errors import ConfigurationError
from invaract_launch.plan import Verdict
from invaract_launch.report import text
from invaract_launch.report.delivery import Event, Route, Undeliverable, as_line, deliver
from invaract_launch.report.events import findings_json
from invaract_launch.report.lineage_datasets import Datasets, Name
from invaract_launch.report.log import Log
from invaract_launch.report.properties import Properties
from invaract_launch.report.result import Result
from invaract_launch.shared.deadline import run_within
from invaract_launch.shared.settings import Settings

PRODUCER = f"urn:invaract-launch:{__version__}"
_SCHEMAS = {
    "schema": "1-2-0/SchemaDatasetFacet",
    "columnLineage": "1-2-0/ColumnLineageDatasetFacet",
    "jobType": "2-0-4/JobTypeJobFacet",
    "processing_engine": "1-1-1/ProcessingEngineRunFacet",
    "errorMessage": "1-0-1/ErrorMessageRunFacet",
    "parent": "1-1-0/ParentRunFacet",
    "test": "1-0-1/TestRunFacet",
}

logging.getLogger("openlineage").addHandler(logging.NullHandler())  # failures are reported once, by the delivery


class Lineage:
    def __init__(self, settings: Settings, contract: Contract | None, given: dict[str, str], log: Log) -> None:
        self.settings, self.contract, self.given, self.log = settings, contract, Properties(given), log
        self.run_id, self.began = str(generate_new_uuid()), _now()
        self.name = self.given.text("jobName") or settings.job_id or settings.job
        self.held: list[Event] = []
        self.is_started = False
        self.datasets: dict[str, dict[Name, Any]] = {"inputs": {}, "outputs": {}}
        self.failures, self.resting_until = 0, 0.0
        if self.given.text("queue.capacity"):
            log.warning("OpenLineage's queue.capacity is ignored: events are sent at once, and never queued")
        self.client = self._client()
        seconds = self.given.number("shutdownTimeoutMs", 5000) / 1000
        self.route = Route(
            "OpenLineage", self.client and self._emit, None, self.given.retry(), self.given.dead_letter(), seconds
        )

    def _client(self) -> OpenLineageClient | None:
        """None stands for the launcher's log, since the client's console is a logger that nobody hears."""
        if self.given["transport"] == "console":
            return None
        try:
            client = OpenLineageClient(config=self._client_config())
        except Exception as error:  # its own text may quote a URL's password
            raise ConfigurationError(
                f"no events are sent, because the client does not take its settings ({type(error).__name__}). "
                "The URL must start with http:// or https://, and the transport's type must be one that it has"
            ) from None
        if client.transport.kind != "console":
            return client
        if not client.config.transport:
            self.log.warning("OpenLineage has no URL or transport, so its events only go to this log")
        return None

    def _client_config(self) -> dict[str, Any] | None:
        given = self.given
        if given["transport"] != "http":
            return (
                {"transport": {"type": "file", "log_file_path": given.text("path"), "append": True}}
                if given["transport"]
                else None
            )
        key = os.environ.get(given.text("apiKeyEnv") or "OPENLINEAGE_API_KEY", "").strip()
        transport = {
            "type": "http",
            "url": given.text("url"),
            "endpoint": given.text("endpoint") or "api/v1/lineage",
            "timeout": given.number("timeoutMs", 5000) / 1000,
            "retry": {"total": 0},
            "custom_headers": given.headers(),
            "auth": key and {"type": "api_key", "apiKey": key},
            "compression": (given.text("compression") or "").lower() == "gzip" and "gzip",
        }
        return {"transport": {name: value for name, value in transport.items() if value}}

    def _emit(self, event: Event) -> None:
        event = copy.deepcopy(event)  # the client adds facets of its own
        try:
            self.client.emit(  # type: ignore[union-attr]
                event_v2.RunEvent(
                    eventType=event_v2.RunState(event["eventType"]),
                    eventTime=event["eventTime"],
                    producer=PRODUCER,
                    run=event_v2.Run(**event["run"]),
                    job=event_v2.Job(**event["job"]),
                    inputs=[event_v2.InputDataset(**each) for each in event["inputs"]],
                    outputs=[event_v2.OutputDataset(**each) for each in event["outputs"]],
                )
            )
        except OSError as error:
            if status := getattr(getattr(error, "response", None), "status_code", None):
                raise Undeliverable(f"it answered {status}", is_transient(status)) from None
            raise Undeliverable(type(error).__name__, is_transient=True) from None

    def _facets(self, **facets: Any) -> dict[str, Any]:
        disabled = {each.strip() for each in (self.given.text("facets.disabled") or "").split(",")}

        def schema_url(name: str) -> str:
            known = _SCHEMAS.get(name)
            return (
                f"https://openlineage.io/spec/facets/{known}.json#/$defs/{known.partition('/')[2]}"
                if known
                else f"{PRODUCER}:{name}"
            )

        return {
            name: {"_producer": PRODUCER, "_schemaURL": schema_url(name), **facet}
            for name, facet in facets.items()
            if facet and name not in disabled
        }

    def _parent(self) -> dict[str, Any] | None:
        parts = [self.given.text(f"parent.{key}") for key in ("job.namespace", "job.name", "runId")]
        try:
            namespace, name, run = parts if all(parts) else os.environ.get("OPENLINEAGE_PARENT_ID", "").rsplit("/", 2)
            return {"run": {"runId": str(uuid.UUID(run))}, "job": {"namespace": namespace, "name": name}}
        except ValueError:
            return None

    def _event(self, kind: str, case: Case | None, **run_facets: Any) -> Event:
        settings, plan = self.settings, case and case.plan
        self.name = self.name or (plan and plan.job_name) or (self.contract.id if self.contract else "beam-job")
        namespace = (
            settings.open_lineage_namespace
            or self.given.text("namespace")
            or os.environ.get("OPENLINEAGE_NAMESPACE")
            or "default"
        )
        own: dict[str, Any] = {
            "mode": "dryRun" if settings.is_drafting else "enforce",
            "checkOnly": settings.check_only,
            "invaractRunId": self.run_id,
        }
        own.update(jobId=settings.job_id, attributes=dict(settings.job_attributes), **run_facets.pop("totals", {}))
        engine = plan and {"version": plan.beam_version, "name": "beam-python"}
        job_type = {
            "processingType": "STREAMING" if plan and plan.streaming else "BATCH",
            "integration": "INVARACT",
            "jobType": "JOB",
        }
        return {
            "eventType": kind,
            "eventTime": self.began if kind == "START" else _now(),
            "producer": PRODUCER,
            "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
            "run": {
                "runId": self.run_id,
                "facets": self._facets(parent=self._parent(), processing_engine=engine, invaract_run=own, **run_facets),
            },
            "job": {"namespace": namespace, "name": self.name, "facets": self._facets(jobType=job_type)},
            **{
                side: [] if kind == "START" else [{**name._asdict(), "facets": {**found[name]}} for name in found]
                for side, found in self.datasets.items()
            },
        }

    def _add_datasets(self, case: Case, verdict: Verdict) -> None:
        limits = (int(self.given.number(f"{facet}.maxFields", 1000)) for facet in ("schema", "columnLineage"))
        datasets, is_drafting = Datasets(case, *limits), self.settings.is_drafting
        for name, facets in datasets.inputs.items():
            self.datasets["inputs"][name] = self._facets(**facets)
        for name, target, facets in datasets.outputs():
            step, earlier = case.plan.steps[target.write.step].label, self.datasets["outputs"].get(name, {})
            judged = earlier.get("invaract_contract", {})
            has_failed = verdict.violations or judged.get("status") == "FAILED"
            own = [each for each in verdict.violations if each.step == step or each.location == target.write.location]
            facets["invaract_contract"] = {
                "contract": self.contract and self.contract.reference,
                "dataset": target.output and target.output.name,
                "status": "DRY_RUN_INFERRED" if is_drafting else "FAILED" if has_failed else "PASSED",
                "dryRun": is_drafting,
                "violations": [*judged.get("violations", ()), *findings_json(own)],
            }
            for column, traced in earlier.get("columnLineage", {}).get("fields", {}).items():  # written twice
                fields = facets["columnLineage"].setdefault("fields", {})
                sources = fields.setdefault(column, {"inputFields": []})["inputFields"]
                sources += [each for each in traced["inputFields"] if each not in sources]
            self.datasets["outputs"][name] = {**earlier, **self._facets(**facets)}

    def _tests(self, verdict: Verdict, was_checked: bool) -> dict[str, Any] | None:
        if not self.contract or self.settings.is_drafting:
            return None
        blocking = "warn" if self.settings.warn_only else "error"
        levels = (
            ("fail", blocking, verdict.violations),
            ("fail", "warn", verdict.warnings),
            ("skip", "warn", verdict.unchecked),
        )
        tests = [
            {"name": each.type, "status": status, "severity": severity, "description": each.message}
            | {key: str(value) for key in ("expected", "actual") if (value := getattr(each, key))}
            for status, severity, found in levels
            for each in found
        ]
        status = "fail" if verdict.violations else "pass" if was_checked else "skip"
        return {"tests": [{"name": self.contract.reference, "status": status, "severity": blocking}, *tests[:1000]]}

    def _fitted(self, event: Event) -> Event:
        """Sheds the bulky facets, since a server would refuse the whole event and the verdict with it."""
        limit = self.given.number("maxEventBytes", 2**20)
        for facet in ("columnLineage", "schema"):
            if len(as_line(event).encode(errors="replace")) <= limit:
                break
            if [each for each in (*event["inputs"], *event["outputs"]) if each["facets"].pop(facet, None)]:
                self.log.warning(f"OpenLineage's {event['eventType']} is over maxEventBytes, so it has no {facet}")
        return event

    def _deliver(self, events: list[Event]) -> None:
        """A server that keeps failing is left alone for a while, so that a job's every pipeline does not wait."""
        if time.monotonic() < self.resting_until:
            deliver(events, [self.route._replace(send=_not_tried)], self.log)
            return
        lost = deliver(events, [self.route], self.log)
        self.failures = self.failures + lost if lost else 0
        if lost and self.failures >= self.given.number("circuit.failures", 5):
            self.resting_until = time.monotonic() + self.given.number("circuit.cooldownMs", 30000) / 1000

    def _send(self, case: Case | None, events: Iterable[Event], is_failure: bool, is_last: bool) -> None:
        self.held += [*([] if self.is_started else [self._event("START", case)]), *events]
        self.is_started = True
        only_failures = (self.given.text("failuresOnly") or "").lower() == "true"
        at_the_end = (self.given.text("emission") or "").lower() == "endofrun"
        if (is_failure or not only_failures) and (is_last or not at_the_end):
            due = (each for each in self.held if not (at_the_end and each["eventType"] == "RUNNING"))
            self._deliver(list(map(self._fitted, due)))
            self.held = []

    def checked(self, case: Case, verdict: Verdict, settings: Settings) -> None:
        self.settings = settings
        self._add_datasets(case, verdict)
        self._send(
            case,
            [self._event("RUNNING", case, test=self._tests(verdict, True))],
            bool(verdict.violations),
            is_last=False,
        )

    def ended(self, result: Result, settings: Settings) -> None:
        case, failed = result.cases[-1] if result.cases else None, bool(result.code)
        message = (
            text.summary(result.contract, result.verdict)
            if result.outcome == "refused" and result.contract
            else result.reason or f"the job exited {result.exit_code}"
        )
        totals = {
            "outcome": result.outcome,
            "violations": len(result.verdict.violations),
            "writes": len(self.datasets["outputs"]),
        }
        error = failed and {"message": message, "programmingLanguage": "python"}
        event = self._event(
            "FAIL" if failed else "COMPLETE",
            case,
            test=self._tests(result.verdict, not result.reason),
            errorMessage=error,
            totals=totals,
        )
        deadline = time.monotonic() + self.route.seconds
        self._send(case, [event], failed or bool(result.verdict.violations), is_last=True)
        if close := getattr(self.client, "close", None):  # some transports only queue, and the launcher exits at once
            run_within(max(0, deadline - time.monotonic()), [close])


def _not_tried(event: Event) -> None:
    raise Undeliverable("it has failed too often to be tried again yet")


def _now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).isoformat()
