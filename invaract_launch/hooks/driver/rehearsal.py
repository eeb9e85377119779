"""Gets a verdict before anything is destroyed, by running the job's Python as a check-only run."""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import functools
import json
import os
import signal
import stat
import subprocess
import sys
import threading
import zlib
from collections.abc import Callable

from invaract_launch.hooks import driver
from invaract_launch.hooks.client import Launcher
from invaract_launch.hooks.driver import files, guard, state
from invaract_launch.hooks.driver.processes import of_process
from invaract_launch.plan import SKIP, Answer
from invaract_launch.shared.socket_names import STARTER
from invaract_launch.starts.rewrite import before_exec

SECONDS = 600


def _digest(words: list[str]) -> str:
    return f"{zlib.crc32(ascii(words).encode()):08x}"


def as_starter(words: list[str]) -> dict[str, str]:
    return {STARTER: json.dumps([state.pid, sys.executable, state.started_in[0], _digest(words)])}


def leaves_out(words: list[str], is_heard: bool) -> bool:
    """Whether this is a rehearsal that the command asked for. It is half done, and must not be repeated."""
    is_waiting = os.environ.get(driver.REHEARSAL) == _digest(words)
    for launcher in map(Launcher, state.gates) if is_waiting and is_heard else ():
        launcher.tell("guessing")
    return is_waiting


def rehearse(call: guard.Call, launchers: list[Launcher], insists: bool = True) -> bool:
    """Raises unless the call may go ahead. Returns False in a fork that is to carry on as the rehearsal.

    Unless it `insists`, having no verdict does not stop the call.
    """
    is_job = "apache_beam" in sys.modules
    is_helper = STARTER in os.environ and not is_job
    can_fork = insists and os.getpid() == state.pid and threading.current_thread() is threading.main_thread()
    attempts: list[Callable[[], int | None]] = [
        *[_restart_self] * bool(state.pid),  # a stand-in has no start of its own
        *(functools.partial(_restart_starter, in_full) for in_full in (False, True)[: 1 + insists] if is_helper),
        *[_fork] * can_fork,
    ]
    for attempt in attempts or [lambda: None]:
        code = attempt()
        if state.is_rehearsal:
            return False
        facts = call.name, guard.site(), is_job or is_helper, code, not insists or attempt in attempts[:-1]
        answers = [(each, each.ask(Answer, "rehearsed", *facts)) for each in launchers]
        if not (launchers := guard.undecided(answers)):
            break
    if any(answer.message for _, answer in answers if answer.action != SKIP):
        guard.other_programs.add(state.pid)
    return True


def _restart_self() -> int | None:
    words = getattr(sys, "orig_argv", None) or of_process(os.getpid(), "cmdline")  # Python 3.9
    return _restart([sys.executable, *words[1:]], *state.started_in)


def _restart_starter(in_full: bool) -> int | None:
    pid, python, folder, digest = json.loads(os.environ[STARTER])
    try:
        words, variables = of_process(pid, "cmdline"), of_process(pid, "environ")
    except OSError:
        return None
    environment = dict(each.partition("=")[::2] for each in variables)
    return _restart([python, *words[1:]], folder, environment, "1" if in_full else digest)


def _restart(command: list[str], folder: str, environment: dict[str, str], mark: str = "1") -> int | None:
    """The exit code; None if there is none."""
    environment = {**environment, driver.REHEARSAL: mark, "INVARACT_GATES": "\n".join(state.gates)}
    _, command, (environment,) = before_exec(command[0], command, (environment,), state.gates)
    nowhere = subprocess.DEVNULL
    try:
        return subprocess.run(
            command, cwd=folder, env=environment, stdin=nowhere, stdout=nowhere, stderr=nowhere, timeout=SECONDS
        ).returncode
    except (OSError, subprocess.TimeoutExpired):
        return None


def _fork() -> int | None:
    """For a job that cannot start twice, say because it holds a lock. A fork lacks its threads and connections."""
    with contextlib.suppress(OSError):
        if pid := os.fork():
            os.waitpid(pid, 0)
            return None
        try:
            _become_rehearsal()
        except BaseException:
            os._exit(1)
    return None


def _become_rehearsal() -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(SECONDS)
    _let_go_of_descriptors()
    os.environ[driver.REHEARSAL] = "1"
    state.mode, state.is_rehearsal, state.pid = driver.SKIP, True, os.getpid()
    files.disown_all()
    atexit.register(end)  # it runs first, so none of the job's own handlers do
    if "apache_beam" in sys.modules:
        driver.load("invaract_launch.hooks.offline").patch()


def _let_go_of_descriptors() -> None:
    """A fork shares its offsets and connections with the job, which must find them as it left them."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for number in map(int, os.listdir("/proc/self/fd")):
        try:
            is_file = stat.S_ISREG(os.fstat(number).st_mode)
        except OSError:  # the listing's own
            continue
        if is_file and fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            with open(f"/proc/self/fd/{number}", "rb", buffering=0) as again:
                again.seek(os.lseek(number, 0, os.SEEK_CUR))
                os.dup2(again.fileno(), number)
        else:
            os.dup2(nowhere, number)


def end() -> None:
    """With the verdict in, nothing more of the job may run: not its handlers, nor what it does at exit."""
    files.remove_leftovers()
    files.clean_up()
    os._exit(0)
