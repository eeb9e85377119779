"""Makes sure that the analysis ends.

Work is counted, for each step and for the whole pipeline, so that verdicts repeat. A clock stands behind the count,
for work that the count misses. It measures this thread's CPU, so a busy machine changes no verdict.
"""

from __future__ import annotations

import math
import threading
import time

STEP_OPERATIONS = 120_000  # each step that runs out of them leaves the later ones a quarter as many
LEAST_STEP_OPERATIONS = 8_000
PIPELINE_OPERATIONS = 2_000_000
PIPELINE_OPERATIONS_PER_STEP = 20_000
LAST_OPERATIONS = 1_000  # enough to follow a read or a write once the pipeline's count is spent
OPERATIONS_BETWEEN_STEPS = 2_000_000
STEP_SECONDS = 5.0
PIPELINE_SECONDS = 20.0
PIPELINE_SECONDS_PER_STEP = 0.1
_OPERATIONS_BETWEEN_LOOKS = 256  # at the clock


class GiveUp(Exception):
    """The code cannot be read; the message says why."""


class BudgetSpent(GiveUp):
    pass


class _Budget(threading.local):
    used = 0
    allowed = OPERATIONS_BETWEEN_STEPS
    next_look = 0
    deadline = math.inf
    step: int | None = None
    step_operations = STEP_OPERATIONS
    pipeline_operations: float = math.inf
    pipeline_deadline = math.inf

    def __init__(self) -> None:
        self.shares: dict[int, int] = {}  # by step, so that a repeated walk gets as far as the first did


_budget = _Budget()


def start_pipeline(steps: int) -> None:
    _budget.used = 0
    _budget.shares = {}
    _budget.step_operations = STEP_OPERATIONS
    _budget.pipeline_operations = PIPELINE_OPERATIONS + PIPELINE_OPERATIONS_PER_STEP * steps
    _budget.pipeline_deadline = time.thread_time() + PIPELINE_SECONDS + PIPELINE_SECONDS_PER_STEP * steps


def start_step(step: int) -> None:
    """Gives a step's code its share of what the pipeline has left."""
    renew()
    now = time.thread_time()
    is_spent = _budget.pipeline_operations <= 0 or now > _budget.pipeline_deadline
    _budget.step = step
    _budget.allowed = LAST_OPERATIONS if is_spent else _budget.shares.setdefault(step, _budget.step_operations)
    _budget.deadline = now + STEP_SECONDS


def renew() -> None:
    """Gives a fresh count to the work between steps, which must be done however little is left."""
    _budget.pipeline_operations -= _budget.used
    _budget.used = _budget.next_look = 0
    _budget.step = None
    _budget.allowed = OPERATIONS_BETWEEN_STEPS
    _budget.deadline = math.inf


def is_ample() -> bool:
    """Whether the step can afford work that only sharpens a result."""
    return _budget.used < _budget.allowed * 2 // 3


def spend(operations: int = 1) -> None:
    _budget.used += operations
    if _budget.used < _budget.next_look:
        return
    if _budget.used > _budget.allowed or time.thread_time() > _budget.deadline:
        if _budget.step is not None and _budget.allowed > LAST_OPERATIONS:
            _budget.shares[_budget.step] = LAST_OPERATIONS
            _budget.step_operations = max(_budget.step_operations // 4, LEAST_STEP_OPERATIONS)
        renew()  # for whatever makes the step unknown
        raise BudgetSpent("the code is too long to follow")
    _budget.next_look = min(_budget.used + _OPERATIONS_BETWEEN_LOOKS, _budget.allowed + 1)
