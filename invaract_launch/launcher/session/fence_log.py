"""What the fence skipped or blocked during a check, and what that means for the verdict."""

from __future__ import annotations

import os
import threading

from invaract_launch.launcher.process.job import kill_descendants
from invaract_launch.plan import Finding, Site
from invaract_launch.shared import redaction

MAX_CALLS = 1000
SECONDS_AFTER_BLOCK = 20  # cloud clients retry for minutes
WAYS_OUT = (
    "A check may write only in its own TMPDIR, and has no network. Pass --allow-write PATH or --allow-network for "
    "what the job needs, or --allow-driver-writes to check it unfenced"
)


def unseen_pipelines(code: int) -> Finding:
    message = f"the job exited {code} after its check, so any pipeline that it builds later has not been seen"
    return Finding("UNSEEN_PIPELINES", message, "Check it with the output in place that its later code reads.")


class FenceLog:
    def __init__(self, folder: str) -> None:
        self._folder = folder + "/"
        self.skipped: dict[Finding, None] = {}
        self.may_have_fallen_back = False  # a pipeline was built after a blocked call
        self.has_stopped_the_job = False
        self._blocked: dict[Finding, None] = {}
        self._is_in_doubt = False
        self._clock: threading.Timer | None = None

    def _finding(self, code: str, message: str, site: Site | None) -> Finding:
        return Finding(code, message, file=site and site.file.removeprefix(self._folder), line=site and site.line)

    def note_skipped(self, call: str, target: str | None, site: Site | None) -> None:
        target = target and redaction.address(target).removeprefix(self._folder)
        message = f"{call}{f' on {target}' if target else ''} was skipped, because this run only checks"
        if len(self.skipped) < MAX_CALLS:
            self.skipped[self._finding("SKIPPED_DRIVER_WRITE", message, site)._replace(location=target)] = None

    def note_blocked(self, site: Site | None) -> None:
        message = "a network call was blocked, so the job may have built another pipeline than it would in a real run"
        if len(self._blocked) < MAX_CALLS:
            finding = self._finding("BLOCKED_DRIVER_CALL", message, site)
            self._blocked[finding._replace(remediation="Pass --allow-network.")] = None
        if not self._clock:
            self._clock = threading.Timer(SECONDS_AFTER_BLOCK, self._stop_the_job)
            self._clock.daemon = True
            self._clock.start()

    def note_doubt(self, is_so: bool) -> None:
        self._is_in_doubt = is_so

    def _stop_the_job(self) -> None:
        self.has_stopped_the_job = True
        kill_descendants(os.getpid())

    def stop_clock(self) -> None:
        if self._clock:
            self._clock.cancel()
        self._clock = None

    def blocked_before_verdict(self) -> tuple[Finding, ...]:
        self.may_have_fallen_back = bool(self._blocked)
        return tuple(self._blocked)

    def hindrance(self, is_script: bool) -> str | None:
        """Why the fence may be what ended the job. None for a Python that plainly failed by itself."""
        if self._blocked:
            first = next(iter(self._blocked))
            place = f" at {first.file}:{first.line}" if first.file else ""
            late = f", and the job was stopped {SECONDS_AFTER_BLOCK} seconds later" if self.has_stopped_the_job else ""
            return f"A network call{place} was blocked{late}. {WAYS_OUT}"
        return f"The fence may have stopped it. {WAYS_OUT}" if is_script or self.skipped or self._is_in_doubt else None
