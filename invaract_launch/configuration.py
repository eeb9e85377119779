"""Gathers the settings from their sources, and loads the files that they name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from invaract_launch import upstream
from invaract_launch.contract.load import load_contract
from invaract_launch.contract.model import Contract
from invaract_launch.errors import ConfigurationError
from invaract_launch.settings import Settings, from_job


class Configuration:
    def __init__(self, given: Mapping[str, Any], command: list[str]) -> None:
        self.notices: list[str] = []
        self.platform = dict(given)
        self.command, job_settings = upstream.extract(command)
        self.values = {**from_job(job_settings, self.platform, self.notices), **self.platform}
        runner = dict(self.values.get("beam_option", ())).get("runner")
        self.settings = Settings({"delegate": runner, **self.values})
        if upstream.is_runner(self.settings.delegate):
            raise ConfigurationError("the delegate must be the runner that the job is to run on, not Invaract's own")
        self.contract: Contract | None = None
        self.trouble: str | None = None  # why no check can be made, when that must not stop the job

    def load(self) -> None:
        try:
            self._load()
        except ConfigurationError as error:
            if not self.settings.never_stops_the_job:
                raise
            self.trouble = str(error)

    def _load(self) -> None:
        settings = self.settings
        if settings.is_drafting:
            try:  # it lends the draft its inputs' columns and tags
                self.contract = load_contract(settings.contract) if settings.contract else None
            except ConfigurationError as error:
                self.notices.append(f"the draft is made without the contract: {error}")
            return
        if not settings.contract:
            raise ConfigurationError("no contract is given; pass --contract FILE, or --draft FILE to have one drafted")
        self.contract = load_contract(settings.contract)

    def add_job_settings(self, given: Mapping[str, str]) -> None:
        """Upstream's options that reach Beam from a script or from code. By now the contract is settled."""
        late = from_job(given, {"contract": "(drafted)", **self.values}, self.notices)
        self.settings = Settings({**vars(self.settings), **late})
