"""Bounds the time spent waiting on something outside, which a socket's own timeout does not: a reply can trickle."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable


def run_within(seconds: float, tasks: Iterable[Callable[[], object]], name: str | None = None) -> None:
    """Runs the tasks side by side, and abandons any that is not done in time."""
    deadline = time.monotonic() + seconds
    threads = [threading.Thread(target=task, name=name, daemon=True) for task in tasks]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
