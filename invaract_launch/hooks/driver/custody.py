"""The job's half of `gate.custody`, for a process that cannot be rehearsed, and for the job that follows it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import sys
import threading
from collections.abc import Iterable
from typing import Any

from invaract_launch.hooks import driver
from invaract_launch.hooks.client import Launcher
from invaract_launch.hooks.driver import guard, state
from invaract_launch.plan import SKIP, Answer
from invaract_launch.shared.socket_names import ENFORCING, HELD, STARTER, beside

# These take a file's name away, and leave its content alone. So does gzip, but it refuses a file with two names.
_ONLY_UNLINKS = frozenset(
    "rm rmdir unlink mv find sed rsync remove rename replace rmtree move "
    "delete_file delete_dir delete_dir_contents".split()
)


def _launchers() -> list[Launcher]:
    """With no time limit: there may be a million files to keep. A launcher that dies closes the connection."""
    return [Launcher(each, None) for each in state.gates if os.path.basename(each) in ENFORCING]


def _ask(launcher: Launcher, *message: Any) -> Answer:
    answer: Answer = launcher.ask(Answer, "custody", launcher.address, *message)
    guard.undecided([(launcher, answer)])
    return answer


def keep(call: guard.Call, paths: Iterable[str], searched: Iterable[str] = ()) -> None:
    is_overwritten = call.name.rpartition(".")[2] not in _ONLY_UNLINKS
    paths = tuple(paths)
    guard.before_use(call, paths)  # a held command may need one of them, such as its key
    pid = os.getpid() if state.pid else os.getppid()  # a stand-in's shell becomes the program
    for launcher in _launchers():
        _ask(launcher, "keep", paths, tuple(searched), driver.cwd(), call.name, is_overwritten, pid)


def note_lost(call: guard.Call, paths: Iterable[str], names: Iterable[str]) -> None:
    for launcher in _launchers():
        _ask(launcher, "lost", tuple(paths), tuple(names), driver.cwd(), call.name)


def hold(command: str, paths: Iterable[str], names: Iterable[str], deletes: bool) -> bool:
    details = tuple(paths), tuple(names), driver.cwd(), command, deletes
    return any(_ask(each, "hold", *details).action == SKIP for each in _launchers())


def make_way(call: guard.Call, paths: Iterable[str], names: Iterable[str]) -> None:
    """Runs the held commands that a call must come after. Under a Beam job, a rehearsal may refuse it first."""
    for launcher in _launchers():
        answer = _ask(launcher, "uses", tuple(paths), tuple(names), driver.cwd())
        if answer.action == SKIP:
            if answer.message and ("apache_beam" in sys.modules or STARTER in os.environ):
                driver.load(guard.REHEARSAL).rehearse(call, [launcher], insists=False)
            _release(launcher, call.name)


def before_unseen(call: guard.Call) -> None:
    """There is no rehearsal, which would repeat what that library does."""
    for launcher in _launchers() if guard.is_holding() else ():
        if _ask(launcher, "uses", (), (guard.ANYTHING,), driver.cwd()).action == SKIP:
            _release(launcher, call.name)


def _release(launcher: Launcher, cause: str | None) -> None:
    from invaract_launch.held import Held

    with contextlib.ExitStack() as stack:
        try:  # a second job must not start while the first is still clearing the way
            fcntl.flock(stack.enter_context(open(beside(launcher.address, HELD), "rb")), fcntl.LOCK_EX)
        except FileNotFoundError:
            return
        while (answer := _ask(launcher, "next", cause)).action == SKIP:
            if failure := Held.decode(answer.message).run():
                guard.undecided([(launcher, launcher.ask(Answer, "failed", failure))])
            _ask(launcher, "done")


def settle() -> None:
    """With every verdict in, and before the runner has the pipeline."""
    state.passing.add(threading.get_ident())
    try:
        for launcher in _launchers():
            _release(launcher, None)
        for launcher in _launchers():
            _ask(launcher, "drop")
    finally:
        state.passing.discard(threading.get_ident())
