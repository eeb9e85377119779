"""For Airflow's `BeamRunPythonPipelineOperator`. Importing this imports neither Airflow nor Beam."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from invaract_launch.errors import BAD_CONFIGURATION, BAD_ROWS, NOT_CHECKED, REFUSED, ConfigurationError
from invaract_launch.shared.settings import flag_of, parse_all, texts_of

ENTRY_SCRIPT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "starts", "entry.py")


def py_options(
    contract: str | os.PathLike[str] | None = None, *, python_flags: Sequence[str] = (), **settings: Any
) -> list[str]:
    """The operator's `py_options`, which put the job under the launcher with or without `py_requirements`.

    The settings are the launcher's, as in `warn_only=True`. It is quiet unless told otherwise, because one early
    line on stderr can hang the operator. `python_flags` are for the job's own Python, as in `["-u"]`.
    """
    problems: list[str] = []
    texts = texts_of({"quiet": True, "contract": contract, **settings})
    values = parse_all(texts, str, problems)
    if problems:
        raise ConfigurationError("\n".join(problems))
    flags = [
        flag_of(name) if value is True else f"{flag_of(name)}={text}"
        for name, value in values.items()
        for text in texts[name]
    ]
    return [ENTRY_SCRIPT, f"--launcher-python={sys.executable}", *flags, "--", *python_flags]


def _exit_code(error: BaseException) -> int | None:
    found = re.search(r"(?:return|exit) code (\d+)", str(error))
    return int(found[1]) if found else None


class _Launch:
    """Stands for the hook's `start_python_pipeline`. It too returns at a job's id, but a thread reads on."""

    def __init__(self, start: Callable[..., None]) -> None:
        self._start, self._ended = start, threading.Event()
        self._error: Exception | None = None

    def __call__(self, *, is_dataflow_job_id_exist_callback: Callable[[], bool] | None = None, **given: Any) -> None:
        threading.Thread(target=self._run, kwargs=given, daemon=True).start()
        has_id = is_dataflow_job_id_exist_callback or bool
        while not has_id() and not self._ended.wait(0.1):
            pass
        if self._error and not has_id():
            raise self._error

    def _run(self, **given: Any) -> None:
        try:
            self._start(**given)
        except Exception as error:
            self._error = error
        self._ended.set()

    def raise_if_stopped(self, may_wait: Callable[[], bool]) -> None:
        if not self._ended.is_set() and may_wait():
            self._ended.wait()
        if self._error and _exit_code(self._error) in (REFUSED, NOT_CHECKED, BAD_ROWS):
            raise self._error


class FailOnRefusal:
    """Put first among an operator's bases, it fails the task at once on exit 80, 82 or 83, which no retry mends."""

    def execute(self, context: Mapping[str, Any]) -> Any:
        try:
            return super().execute(context)  # type: ignore[misc]
        except Exception as error:
            if _exit_code(error) not in (REFUSED, BAD_CONFIGURATION, BAD_ROWS):
                raise
            import airflow.exceptions

            raise airflow.exceptions.AirflowFailException(
                f"invaract-launch stopped the job; its log says why. {error}"
            ) from error

    def execute_on_dataflow(self: Any, context: Mapping[str, Any]) -> Any:
        """The operator leaves the process at the first job's id, and would miss a later pipeline's refusal."""

        def is_done() -> bool:  # while a job runs, as a streaming one does for good, the process may be waiting for it
            place = {name: getattr(self.dataflow_config, name) for name in ("project_id", "location")}
            job = self.dataflow_hook.get_job(job_id=self.dataflow_job_id, **{k: v for k, v in place.items() if v})
            return bool(job.get("currentState") == "JOB_STATE_DONE")

        launch = self.beam_hook.start_python_pipeline = _Launch(self.beam_hook.start_python_pipeline)
        result = super().execute_on_dataflow(context)  # type: ignore[misc]
        launch.raise_if_stopped(is_done)
        return result
