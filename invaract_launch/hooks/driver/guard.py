"""Decides whether one intercepted call goes ahead."""

from __future__ import annotations

import _thread
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from invaract_launch.errors import CheckNotRun, ContractViolation
from invaract_launch.hooks import driver
from invaract_launch.hooks.client import Launcher
from invaract_launch.hooks.driver import state
from invaract_launch.plan import REFUSE, RUN, SKIP, Answer, Site
from invaract_launch.shared import socket_names

REHEARSAL = f"{driver.__name__}.rehearsal"  # modules which few launches need
CUSTODY = f"{driver.__name__}.custody"
_NOT_THE_JOB = (os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(os.path.dirname(__file__))), "<frozen")
_rehearsing = threading.Lock()
# As names of what a call uses. A statement may reach any table, through a view or a trigger.
ANYTHING, ANY_DATABASE = "$", "any-database"
other_programs = {0}  # processes that no verdict will ever be about; a stand-in has no number


class Call(NamedTuple):
    name: str
    original: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def get(self, position: int, *names: str) -> Any:
        return (
            self.args[position]
            if position < len(self.args)
            else next((self.kwargs[each] for each in names if each in self.kwargs), None)
        )

    def replacing(self, position: int, name: str, value: Any) -> Call:
        if position < len(self.args):
            return self._replace(args=(*self.args[:position], value, *self.args[position + 1 :]))
        return self._replace(kwargs={**self.kwargs, name: value})

    def proceed(self) -> Any:
        """Makes the call, and with it whatever it does inside."""
        return self.original(*self.args, **self.kwargs)

    def proceed_watched(self) -> Any:
        """Makes the call, and still looks at the calls that it makes."""
        state.passing.discard(_thread.get_ident())
        return self.proceed()


class Skipped:
    """What a skipped call returns: empty, finished, and willing to be used in any way."""

    state = "DONE"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self

    __getitem__ = __enter__ = __call__

    def __exit__(self, *error: object) -> None:
        return None

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __len__(self) -> int:
        return 0

    __int__ = __hash__ = __len__

    def __eq__(self, other: object) -> bool:
        return not other

    def __format__(self, spec: str) -> str:
        return "(skipped)"

    def done(self) -> bool:
        return True


def callers() -> Iterator[Any]:
    frame: Any = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_called_by(module: str) -> bool:
    """Whether the call comes from inside that module of the standard library, on the job's behalf."""
    for frame in callers():
        if frame.f_globals.get("__name__", "").partition(".")[0] == module:
            return True
        if not frame.f_code.co_filename.startswith(_NOT_THE_JOB):
            break
    return False


def is_the_jobs(frame: Any) -> bool:
    package = (getattr(sys.modules.get("__main__"), "__package__", None) or "__main__").partition(".")[0]
    file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
    is_library = file.startswith(_NOT_THE_JOB) or "-packages" in file
    return module.partition(".")[0] in (package, "__main__") or not is_library


def site() -> Site | None:
    frames = (each for each in callers() if each.f_code.co_filename != "<string>" and is_the_jobs(each))
    return next((Site(each.f_code.co_filename, each.f_lineno) for each in frames), None)


def is_wrapper() -> bool:
    """Whether a call must wait for a verdict, in a process that may well not be the job."""
    return state.mode == driver.WAIT and "apache_beam" not in sys.modules


def is_holding() -> bool:
    held = (socket_names.beside(each, socket_names.HELD) for each in state.gates)
    return state.mode == driver.WAIT and any(map(os.path.exists, held))


def before_use(call: Call, paths: Iterable[str] = (), names: Iterable[str] = ()) -> None:
    """A call must find a store as the wrapper's held commands leave it."""
    if is_holding():
        driver.load(CUSTODY).make_way(call, paths, names)


def _ask(verb: str, paths: Iterable[str], names: Iterable[str] = ()) -> list[tuple[Launcher, Answer]]:
    launchers = [each for each in map(Launcher, state.gates) if not each.is_advisory]
    return [(each, each.ask(Answer, verb, tuple(paths), tuple(names), driver.cwd())) for each in launchers]


def is_governed(*paths: str) -> bool:
    """Whether any location is in one that the contract declares, or that a pipeline writes."""
    return any(answer.action != RUN for _, answer in _ask("governs", paths))


def skip(call: Call, target: str | None) -> None:
    for launcher in map(Launcher, state.gates) if not state.is_rehearsal else ():
        launcher.tell("skipped", call.name, target, site())


def stopped(call: Call) -> PermissionError:
    return PermissionError(f"invaract-launch: {call.name} would change data under --check-only, and cannot be skipped")


def may_change(call: Call, target: str | None, paths: Iterable[str] = (), names: Iterable[str] = ()) -> bool:
    """False if the call is to be skipped. `target` is shown to the user; `paths` and `names` are what it touches."""
    if state.mode == driver.SKIP:
        skip(call, target)
        return False
    paths, names = tuple(paths), tuple(names)
    if is_wrapper() and paths and not names and not any("://" in each or each[0] != "/" for each in paths):
        driver.load(CUSTODY).keep(call, paths)
        return True
    with _rehearsing:
        waiting = undecided(_ask("destroys", paths, names))
        can_rehearse = not is_wrapper() or state.pid not in other_programs or socket_names.STARTER in os.environ
        if waiting and can_rehearse and not driver.load(REHEARSAL).rehearse(call, waiting):
            return False
        if waiting and is_wrapper():
            driver.load(CUSTODY).note_lost(call, paths, names)
    before_use(call, paths, names)
    return True


def undecided(answers: list[tuple[Launcher, Answer]]) -> list[Launcher]:
    """The launchers that want a rehearsal. Raises if one forbids the call."""
    for _, answer in answers:
        if answer.action not in (RUN, SKIP):
            raise (ContractViolation if answer.action == REFUSE else CheckNotRun)(answer.message)
    return [launcher for launcher, answer in answers if answer.action == SKIP]
