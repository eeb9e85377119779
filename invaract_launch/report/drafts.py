"""Keeps the draft of a job's contract up to date as its pipelines are seen."""

from __future__ import annotations

import os

from invaract_launch.check import draft
from invaract_launch.check.case import Case
from invaract_launch.report.files import write_atomically
from invaract_launch.report.log import Log
from invaract_launch.settings import Settings


class Drafts:
    def __init__(self, settings: Settings, log: Log) -> None:
        self.settings, self.log = settings, log
        self.reads: list[draft.Sketch] = []
        self.writes: list[draft.Sketch] = []
        self.pipelines = 0
        self.name: str | None = None
        self._existed = bool(settings.draft and os.path.exists(settings.draft))

    @property
    def text(self) -> str:
        note = "# The job runs several pipelines: check it with --multi-pipeline.\n" * (self.pipelines > 1)
        if any("step" in each.entry for each in (*self.reads, *self.writes)):
            note += "# A step:// location stands in for one that cannot be seen. Replace it with the real one.\n"
        return note + draft.as_yaml(draft.assemble(self.reads, self.writes, self.name, {}))

    def add(self, case: Case) -> None:
        """Saves the draft at once, because a streaming job never exits."""
        reads, writes = draft.sketches(case)
        self.reads += reads
        self.writes += writes
        self.pipelines += 1
        self.name = self.name or case.plan.job_name
        path = self.settings.draft
        if not writes:
            return
        if path and not self._existed:
            try:
                write_atomically(path, self.text)
                self.log.info(f"drafted {path}", outcome="inferred")
                return
            except OSError as error:
                self.log.error(f"{path}: cannot be written: {error.strerror}")
        elif path:
            self.log.warning(f"{path} exists and is left alone; remove it to have it drafted again")
        self.log.info(f"the draft contract:\n{self.text}", outcome="inferred")

    def finish(self) -> None:
        if self.pipelines and not self.writes:
            self.log.warning("the job writes nothing, so there is no contract to draft")
