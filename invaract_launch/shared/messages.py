"""What the job's hook says to a launcher, and what it is answered."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from invaract_launch.plan import Plan, Site


class OrdersWanted(NamedTuple):
    """Beam has been imported, or the job's options hold `--invaract_*` settings. The answer is `Orders`."""

    job_settings: tuple[tuple[str, str], ...]


class Orders(NamedTuple):
    """The settings that act inside the job."""

    check_only: bool = False
    delegate: str | None = None
    beam_options: tuple[tuple[str, str], ...] = ()


class Built(NamedTuple):
    pipeline: str
    site: Site | None


class Submitted(NamedTuple):
    pipeline: str


class BriefingWanted(NamedTuple):
    """The answer is a `Briefing`."""

    outline: Plan


class VerdictWanted(NamedTuple):
    plan: Plan
    is_look_ahead: bool = False  # only a refusal counts


class CheckFailed(NamedTuple):
    """sitecustomize.py spells this one out too."""

    reason: str


class ChangePlanned(NamedTuple):
    """The job is about to destroy these files, or tables that these texts may name."""

    paths: tuple[str, ...]
    names: tuple[str, ...]
    cwd: str


class CallSkipped(NamedTuple):
    call: str
    target: str | None
    site: Site | None


class NetworkBlocked(NamedTuple):
    site: Site | None


class PossiblyBlocked(NamedTuple):
    """The fence may have stopped something that the hook cannot see."""

    is_so: bool = True


class Action(Enum):
    RUN = "run"  # the pipeline, or the planned change
    SKIP = "skip"  # the pipeline has been checked, and that is all
    LOOK_AHEAD = "look ahead"  # the planned change is to an output that has no verdict yet
    REFUSE = "refuse"
    FAIL = "fail"  # no check could be made


class Answer(NamedTuple):
    action: Action
    message: str = ""
