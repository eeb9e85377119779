"""Brings a row check's counts back from the runner: from its metrics after a pass, or its error after a failure."""

from __future__ import annotations

import base64
import contextlib
import functools
import json
import logging
import re
from collections.abc import Callable, Iterator
from typing import Any

from apache_beam.metrics import MetricsFilter

from invaract_launch.errors import ContractViolation
from invaract_launch.rows.steps import MARKER, NAMESPACE

# A runner's exception may hold another error than ours, which it has only logged.
_RUNNERS_LOGS = (
    "",
    "apache_beam.runners.portability.portable_runner",
    "apache_beam.runners.dataflow.dataflow_runner",
)


class Counts:
    """`report` is given the counts, and whether the verdict failed, at most once."""

    def __init__(self, run_id: str, report: Callable[[dict[str, int], bool], None]) -> None:
        self._failure = re.compile(rf"{MARKER}:{re.escape(run_id)}:([\w=-]+):")
        self._report, self._is_reported = report, False
        self._token: str | None = None

    def of_run(self, run: Callable[[], Any]) -> Any:
        with self._watching():
            result = run()
        wait = getattr(result, "wait_until_finish", None)

        @functools.wraps(wait or run)
        def wait_until_finish(*args: Any, **kwargs: Any) -> Any:
            with self._watching():
                state = wait(*args, **kwargs)  # type: ignore[misc]
            self._collect(result, state)
            return state

        with contextlib.suppress(AttributeError):
            result.wait_until_finish = wait and wait_until_finish
        self._collect(result, getattr(result, "_state", None))  # asking a remote runner would be a call of our own
        return result

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            with contextlib.suppress(Exception):
                self._search(record.getMessage())
        return True

    def _search(self, text: str) -> None:
        if found := self._failure.search(text):
            self._token = found[1]

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        for name in _RUNNERS_LOGS:
            logging.getLogger(name).addFilter(self)
        try:
            yield
        except Exception as error:
            self._search(f"{error} {error.__cause__ or error.__context__}")
            if not self._token:
                raise
            self._collect(None, None)
            raise ContractViolation("the rows break the contract; invaract-launch says how when the job ends") from None
        finally:
            for name in _RUNNERS_LOGS:
                logging.getLogger(name).removeFilter(self)

    def _collect(self, result: Any, state: Any) -> None:
        if self._is_reported or not (self._token or state == "DONE"):
            return
        self._is_reported = True
        with contextlib.suppress(Exception):  # a runner may have no metrics; the claims then stay guarded
            self._report(self._from_token() if self._token else _from_metrics(result), bool(self._token))

    def _from_token(self) -> dict[str, int]:
        return dict(json.loads(base64.urlsafe_b64decode(str(self._token))))


def _from_metrics(result: Any) -> dict[str, int]:
    counts: dict[str, int] = {}
    for counter in result.metrics().query(MetricsFilter().with_namespace(NAMESPACE))["counters"]:
        name = counter.key.metric.name
        counts[name] = counts.get(name, 0) + counter.committed
    return counts
