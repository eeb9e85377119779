"""What a write does to existing rows. It stands apart from `sql`, so that a job with no SQL never loads sqlglot."""

from __future__ import annotations

from invaract_launch.plan import Gap
from invaract_launch.records import NamedTuple


class Changes(NamedTuple):
    """What a write does to the rows that its table already has. Names are in lower case."""

    updated: tuple[str, ...] = ()
    merged_on: tuple[str, ...] | None = None  # None if it is no merge
    deletes_all: bool = False
    unseen: str | None = None  # why the table, not the job, decides what is matched or changed
    unread: Gap | None = None
