"""The job's process: started as a shell would start it, with each signal passed on once."""

from __future__ import annotations

import errno
import os
import signal
from contextlib import suppress

from invaract_launch.launcher.process import linux
from invaract_launch.launcher.process.channel import Channel
from invaract_launch.launcher.process.signal_witness import Witness
from invaract_launch.starts.rewrite import hooked_command, hooked_environment, is_interpreter

FORWARDED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


class signals_held:
    """A thread or process started inside keeps them blocked."""

    def __enter__(self) -> None:
        self._before = signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED)

    def __exit__(self, *_: object) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._before)


class Job:
    """Nothing of the job runs until `release`. Must be created with signals held, for its witness."""

    def __init__(self, command: list[str], socket_name: str, folder: str | None) -> None:
        self.program, self.channel = command[0], Channel(socket_name)
        self.code: int | None = None
        self.failure: str | None = None
        self.was_signalled = self._is_released = False
        environment = linux.original_environment()
        gates = [*filter(None, environment.get("INVARACT_GATES", "").split("\n")), self.channel.address]
        environment = hooked_environment({**environment, "INVARACT_GATES": "\n".join(gates)})
        self.stand_ins = None
        is_python = is_interpreter(command[0], environment, folder)
        if not is_python:
            from invaract_launch.starts import stand_ins

            if found := stand_ins.for_launch(environment.get("PATH", os.defpath), gates):
                self.stand_ins, environment["PATH"] = found, found.path
        launcher = os.getpid()
        reaps_itself = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        (self._failures, report), (hold, self._go) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(self._go)
                linux.die_with(launcher)
                signal.signal(signal.SIGCHLD, reaps_itself)
                if folder:
                    os.chdir(folder)
                    environment["PWD"] = os.getcwd()
                _become(command, environment, hold, is_python)
            except OSError as error:
                os.write(report, bytes([error.errno or errno.EINVAL]))
            finally:
                os._exit(127)
        os.close(report)
        os.close(hold)
        self.witness = Witness(self._remove_files)

    def _remove_files(self) -> None:
        self.channel.remove()
        if os.path.isdir(self.channel.folder):
            from invaract_launch.launcher.process import leftovers

            leftovers.clear(self.channel.folder, self.code == 0, self.code is None or self.has_descendants())

    def release(self) -> None:
        self._is_released = True
        linux.adopt_orphans()
        with signals_held(), suppress(BrokenPipeError):
            for number in FORWARDED:
                signal.signal(number, self._forward)
            os.write(self._go, b".")
        if failed := os.read(self._failures, 1):
            is_missing = failed[0] in (errno.ENOENT, errno.ENOTDIR)
            self.failure = _not_started(self.program, "command not found" if is_missing else os.strerror(failed[0]))
            self.code = 127 if is_missing else 126

    def run_unheard(self) -> int:
        """After a fault in the launcher, for a job that nothing may stop. Its hook finds nobody listening."""
        self.channel.remove()
        self.channel.socket.close()
        if not self._is_released:
            self.release()
        return self.wait()

    def clean_up(self) -> None:
        """Also ends a job that was never released."""
        if not self._is_released:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        self.witness.dismiss()
        self._remove_files()
        os.close(self._go)
        os.close(self._failures)

    def _forward(self, number: int, _: object) -> None:
        self.was_signalled = True
        with signals_held(), suppress(OSError):
            if self.code is None and not (self.witness.saw(number) and os.getpgid(self.pid) == os.getpgid(0)):
                os.kill(self.pid, number)

    def wait(self) -> int:
        """The exit code, or minus the signal that ended it. Orphans are reaped on the way."""
        while self.code is None:
            pid, status = os.wait()
            if pid == self.pid:
                self.code = os.waitstatus_to_exitcode(status)
        return self.code

    def has_descendants(self) -> bool:
        """After the job and its witness are gone, whether any process that it left is still alive."""
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return False
        return True


def _not_started(program: str, why: str) -> str:
    """A variable, or a whole command line, that was given as the program may hold a password."""
    word = program.partition("=")[0].partition(" ")[0]
    if word == program or os.path.lexists(program):
        return f"{program}: {why}"
    return f"{program[: len(word) + 1]}…: {why}; put `env` before a variable, and give the command as separate words"


def _become(command: list[str], environment: dict[str, str], hold: int, is_python: bool) -> None:
    """Python can start up while the launcher reads the contract, because the bootstrap waits before the job's code."""
    if is_python:
        os.set_inheritable(hold, True)
        environment["INVARACT_HOLD"] = f"{hold} {os.fstat(hold).st_ino}"
    elif not os.read(hold, 1):
        return
    command = hooked_command(command, environment)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec would pass that on
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, FORWARDED)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    os.execve("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *command], environment)  # a script with no #! line
