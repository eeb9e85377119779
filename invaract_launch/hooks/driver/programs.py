"""Programs that the job or its wrapper starts, whose command line shows that they change data."""

from __future__ import annotations

import functools
import glob
import os
import re
import shlex
import sys
from typing import Any

from invaract_launch.errors import CheckNotRun, ContractViolation
from invaract_launch.hooks import driver
from invaract_launch.hooks.driver import command_lines as lines
from invaract_launch.hooks.driver import guard, state
from invaract_launch.hooks.driver.guard import Call
from invaract_launch.starts import stand_ins
from invaract_launch.starts.rewrite import before_exec, interpreter_of, is_python

_NOTHING = ["/bin/sh", "-c", ":"]


def _module(name: str) -> Any:
    """A script waits for this module at each of its calls, and most need none of the others."""
    return driver.load(f"{driver.__name__}.{name}")


def _address(url: str) -> tuple[str | None, str]:
    from urllib.parse import quote, urlsplit

    try:
        return urlsplit(url).hostname, url
    except ValueError:  # one of curl's ranges, or no URL at all
        return None, quote(os.fsencode(url), safe=":/?&=")


def _may_curl(call: Call, words: list[str]) -> bool:
    urls = [word for word in words if re.match(r"\w+://", word)] or [f"//{words[-1]}"]
    return all(_module("web").may_send(call, lines.curl_method(words), *_address(url)) for url in urls)


def _paths(changed: list[str], folder: str) -> list[str]:
    patterns = (os.path.normpath(os.path.join(driver.cwd(), folder, os.path.expanduser(each))) for each in changed)
    return [path for each in patterns for path in ([each] if os.path.lexists(each) else glob.glob(each) or [each])]


def _keep_files(call: Call, words: list[str], paths: list[str], folder: str) -> None:
    found = lines.found_by(words, folder) if words[0] == "find" and "-delete" in words else None
    if words[0] == "rsync" and any(word.startswith(("--inplace", "--append")) for word in words):
        call = call._replace(name="rsync --inplace")
    if found is not None:
        _module("custody").keep(call, _paths(found, folder), paths)
    elif words[0] != "touch":
        _module("custody").keep(call, paths)


def _may_change_files(call: Call, words: list[str], paths: list[str], is_alone: bool) -> bool:
    files = _module("files")
    for path in paths:
        if not state.pid:
            files.adopt_if_new(path)
        if not files.may_write(call, path):
            for each in paths if words[0] == "rm" and is_alone and state.pid else ():
                files.note_removed(each)
            return False
    return True


def _may_run(call: Call, words: list[str], folder: Any, environment: Any) -> bool:
    folder, commands = os.fsdecode(folder or "."), list(lines.commands(words))
    is_shell = bool(words) and os.path.basename(words[0]) in lines.SHELLS
    for given in commands:
        program = os.path.basename(given[0])
        command, named = [program, *given[1:]], call._replace(name=program)
        can_wait = lines.is_plain_delete(command) or (program in stand_ins.FOR_FILES and "$" in "".join(command))
        if guard.is_wrapper() and is_shell and can_wait and given[0] == program:
            continue  # its stand-in sees the words as the shell expands them
        is_holding = guard.is_holding()
        may_hold = guard.is_wrapper() and (is_holding or lines.is_plain_delete(command)) and commands == [words]
        if may_hold and _module("holding").is_held(given, folder, environment):
            return False
        if is_holding:
            _module("holding").make_way(named, given, folder, environment)
        if program == "curl" and not _may_curl(call, command):
            return False
        if guard.is_wrapper() and (packed := lines.decompressed_by(command)):
            _module("custody").keep(named, [], _paths(packed, folder))  # it too refuses a file with two names
        changed = lines.changed_by(command, folder)
        if changed is None:
            continue
        named = named if program != "tee" else call._replace(name="a shell's output to a file")
        is_client = program in (*lines.SQL_CLIENTS, "redis-cli")
        remote = [each for each in changed if re.match(r"[\w@.-]+:[^:]", each) and program in lines.COPY_TO_HOSTS]
        remote += [each for each in changed if "://" in each and not is_client]
        if (
            remote
            or not changed
            or (program in lines.CLOUD_TOOLS and not lines.CHANGES_ITS_LAST.intersection(command))
            or program == "bq"
            or is_client
            or (bool(state.pid) and "$" in "".join(changed))
        ):
            if not guard.may_change(named, remote[0] if remote else None, remote, [] if remote else changed):
                return False
        elif guard.is_wrapper():
            _keep_files(named, command, _paths(changed, folder), folder)
        elif not _may_change_files(named, command, _paths(changed, folder), commands == [given]):
            return False
    return True


@functools.cache
def _guarded_path(path: str, mode: int) -> str:
    """In the launcher's folder, because a script may outlive the process that started it."""
    return stand_ins.first_on(path, state.gates, _module("files").launchers_folder(), waits=mode == driver.WAIT)


def _variables(words: list[str], environment: Any) -> dict[str, str]:
    """What guards the programs that a program runs. Python guards itself, and a known one has been judged already."""
    programs = [command[0] for command in lines.commands(words) if not is_python(os.path.basename(command[0]))]
    others = [each for each in programs if os.path.basename(each) not in lines.KNOWN]
    is_shell = bool(programs) and not lines.SHELLS.isdisjoint(map(os.path.basename, [words[0], *others]))
    variables = {}
    if state.mode == driver.SKIP:
        _module("files").reveal()
        runs_others = is_shell or bool(others)
    else:  # `./x` may be in another folder
        runs_others = is_shell or any(each.startswith(".") or interpreter_of(each, environment) for each in others)
        if not guard.is_wrapper():
            variables = _module("rehearsal").as_starter(words)
    if runs_others:
        variables["PATH"] = _guarded_path(os.fsdecode(environment.get("PATH", os.defpath)), state.mode)
    return variables if runs_others or not programs else {}


def _is_left_out(words: list[str], is_heard: bool = False) -> bool:
    return state.is_rehearsal and bool(_module("rehearsal").leaves_out(words, is_heard))


def system(call: Call) -> Any:
    words = ["sh", "-c", os.fsdecode(call.get(0, "command"))]
    if _is_left_out(words) or not _may_run(call, words, None, os.environ):
        return 0
    exports = [f"export {name}={shlex.quote(value)}" for name, value in _variables(words, os.environ).items()]
    return call.replacing(0, "command", "; ".join([*exports, words[2]])).proceed()


def popen(call: Call) -> Any:
    command, is_shell = call.get(1, "args"), call.kwargs.get("shell")
    words = list(map(os.fsdecode, [command] if isinstance(command, (str, bytes, os.PathLike)) else command))
    words = ["sh", "-c", *words] if is_shell else words
    environment = os.environ if (given := call.get(11, "env")) is None else given
    is_heard = call.get(5, "stdout") not in (None, sys.modules["subprocess"].DEVNULL)
    if _is_left_out(words, is_heard) or not _may_run(call, words, call.kwargs.get("cwd"), environment):
        call.replacing(1, "args", ":" if is_shell else _NOTHING).proceed()
        call.args[0].args = command  # the job may log it
        return None
    if variables := _variables(words, environment):
        call = call.replacing(11, "env", {**environment, **variables})
    return call.proceed()


def spawn(call: Call) -> Any:
    """`os.posix_spawn`, `os.posix_spawnp`, and the helper of every `os.spawn*`, which has a mode first."""
    at = int(call.name == "os._spawnvef")
    if len(call.args) < at + 3 or not isinstance(call.args[at + 1], (list, tuple)):
        return call.proceed()  # it raises
    program, arguments, given = call.args[at : at + 3]
    words, environment = list(map(os.fsdecode, [program, *arguments[1:]])), os.environ if given is None else given
    actions = list(call.kwargs.get("file_actions") or ())
    for place, action in enumerate(actions):
        writes = action[0] == os.POSIX_SPAWN_OPEN and action[3] & (os.O_WRONLY | os.O_RDWR)
        if writes and not _module("files").may_write(call, os.path.abspath(os.fsdecode(action[2]))):
            actions[place] = (*action[:2], os.devnull, os.O_RDWR, 0)
            call = call._replace(kwargs={**call.kwargs, "file_actions": actions})
    if _is_left_out(words, bool(actions)) or not _may_run(call, words, None, environment):
        program, arguments = _NOTHING[0], _NOTHING
    else:
        environment = {**environment, **_variables(words, environment)}
        if is_python(words[0]):
            program, arguments, (environment,) = before_exec(program, arguments, (environment,), state.gates)
    rest = [os.execvpe if call.args[4] in (os.execvp, os.execvpe) else os.execve] if at else call.args[3:]
    return call._replace(args=(*call.args[:at], program, arguments, environment, *rest)).proceed()


def decide(waits: bool) -> None:
    """The whole of a process that a stand-in starts, with the gates and its own command line as arguments."""
    state.gates, state.mode, words = sys.argv[1].split("\n"), driver.WAIT if waits else driver.SKIP, sys.argv[2:]
    try:
        # In a rehearsal, a stand-in that skips comes first.
        if (waits and state.is_rehearsal) or _may_run(Call(words[0], None, (), {}), words, None, os.environ):
            sys.exit(stand_ins.RUN)
    except (ContractViolation, CheckNotRun) as error:
        sys.exit(f"invaract-launch: {words[0]} was not run: {error}")
    sys.exit(stand_ins.SKIP_AND_READ if lines.reads_input(words) else stand_ins.SKIP)
