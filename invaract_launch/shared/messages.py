"""What the job's hook says to a launcher, and what it is answered."""

from __future__ import annotations

from enum import Enum

from invaract_launch.plan import Plan, RowOrders, Site, Trial, TrialOrders
from invaract_launch.records import NamedTuple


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


class Spliced(NamedTuple):
    """Follows an answer of `GUARD`. The answer to this one is final."""

    run_id: str
    failure: str | None  # why the graph was left untouched


class RowsCounted(NamedTuple):
    run_id: str
    counts: tuple[tuple[str, int], ...]
    has_failed: bool


class Tried(NamedTuple):
    """Follows an answer of `TRY`. The answer to this one is final."""

    number: int
    trial: Trial | None
    bad_sample: str | None = None  # why there was none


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
    GUARD = "guard"  # the pipeline passes if its row checks can be added
    TRY = "try"  # the pipeline passes unless its trial finds a fault
    LOOK_AHEAD = "look ahead"  # the planned change is to an output that has no verdict yet
    REFUSE = "refuse"
    FAIL = "fail"  # no check could be made


class Answer(NamedTuple):
    action: Action
    message: str = ""
    rows: RowOrders | None = None
    trial: tuple[int, TrialOrders] | None = None  # with its number
