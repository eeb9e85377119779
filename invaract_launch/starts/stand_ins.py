"""Stand-ins for the programs that change data, to go first on a shell script's PATH.

A wrapper waits while they are made, so this imports nothing that is not loaded already.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from invaract_launch.shared import socket_names
from invaract_launch.shared.socket_names import HELD, SETTLED, STARTER, beside
from invaract_launch.starts.rewrite import find

RUN, SKIP, SKIP_AND_READ = 0, 3, 4  # how `hooks.driver.programs.decide` exits; anything else is a failure
FOR_FILES = "rm rmdir unlink shred truncate mv cp rsync find gzip bzip2 xz".split()
FOR_SERVICES = "curl gsutil gcloud bq aws az hdfs hadoop psql mysql mariadb snowsql redis-cli".split()
FOLDER = "invaract-stand-ins"
KEPT = "kept-"  # beside the socket, a link to files that were set aside
_FOR_PATHS = ("dirname", "readlink", "realpath")
_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_DECIDE = f"import sys; sys.path.append({_ROOT!a}); from invaract_launch.hooks.driver.programs import decide; decide"
# The shell starts the real program, so that it gets the environment and signals that it would have had.
_ASK = f"""{{decide}} "$@" </dev/null
case $? in {RUN}) run "$@";; {SKIP}) exit 0;; {SKIP_AND_READ}) exec cat >/dev/null;; esac
exit 1
"""
# `conda activate` changes PATH in place. A version manager's shim looks along it, and would find its stand-in again.
_RUN_SERVICE = """case $PATH in *{folder}:*)
  set -- "$(PATH=${{PATH#*{folder}:}}; command -v {name} || printf %s {real})" "$@"
  PATH=${{PATH%%{folder}:*}}${{PATH#*{folder}:}}; exec "$@";;
esac; exec {real} "$@\""""
# Scripts find a tool's home by `dirname "$(which hadoop)"`.
_SEES_THROUGH = """case $* in *{folder}/*) for word; do
  shift
  case $word in {folder}/*) word=$(PATH={path}; command -v "${{word##*/}}");; esac
  set -- "$@" "$word"
done;; esac
"""
# `rm -rf "$TMPDIR"/*` would take the socket and the stand-ins too. It gets an empty folder in their place.
_SPARES_LAUNCHER = """case $* in *{name}*) for word; do
  shift
  if test "$word" -ef {folder}; then word={folder}/spare; command -p mkdir -p "$word"; fi
  set -- "$@" "$word"
done;; esac
"""
# Spares most calls a Python: no argument's path has a word of an output's in it, and none is a folder or a link.
_IS_FAR = """is_far() (
  start=$PWD left=$# CDPATH=
  for word; do
    left=$((left - 1))
    case $word in /*) ;; *) word=$start/$word;; esac
    test -h "$word" && exit 1
    if test -d "$word"; then {into_folder} || exit 1; word=$word/; fi
    cd -P "${{word%/*}}/" 2>/dev/null
    case $word$PWD in {words}) exit 1;; esac
  done
)
"""
# The compressors refuse a file with two names, and a kept one may have been moved anywhere.
_NONE_IS_KEPT = '(set -- {kept}*; test ! -h "$1") && '
_ONLY_LOOKS = 'case " $* " in *" -delete "*|*"/rm "*|*"/mv "*) ;; *) run "$@";; esac\n'


def _quoted(word: str) -> str:
    return "'" + word.replace("'", "'\\''") + "'"


def _kind(waits: bool) -> str:
    return f"{FOLDER}-{'wait' if waits else 'skip'}"


def without_waiting(path: str) -> str:
    return os.pathsep.join(each for each in path.split(os.pathsep) if _kind(True) not in each)


def _telling_word(location: str) -> str:
    """A piece of text that every path in the location has."""
    segments = [each for each in location.strip().replace("\\", "/").split("/") if each.strip("*")]
    return max(segments[-1].split("*"), key=len) if segments and segments[-1].strip(".") else ""


def _wrote(folder: str, scripts: dict[str, str]) -> bool:
    try:
        os.mkdir(folder, 0o700)
    except OSError:
        return False
    with suppress(OSError):
        for name, script in scripts.items():
            with open(os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
                file.write(os.fsencode(script))
        if all(os.access(os.path.join(folder, name), os.X_OK) for name in scripts):
            return True
    for name in os.listdir(folder):
        os.remove(os.path.join(folder, name))
    os.rmdir(folder)
    return False


class StandIns:
    """They skip a change, or else see that it cannot cost data before there is a verdict."""

    def __init__(self, path: str, gates: list[str], parent: str, waits: bool) -> None:
        self._real_path, self._gates, self._waits = path, gates, waits
        self._folder = os.path.join(parent, f"{_kind(waits)}-{os.urandom(4).hex()}")
        self.path = f"{self._folder}{os.pathsep}{path}"

    def make(self, outputs: Sequence[str] = ()) -> None:
        """`outputs` are the locations at stake, if they are known."""
        words = "|".join(dict.fromkeys(f"*{_quoted(_telling_word(each))}*" for each in outputs))
        names = (*FOR_FILES, *FOR_SERVICES, *_FOR_PATHS, *(() if self._waits else ("mkdir", "touch")))
        found = ((name, find(name, self._real_path.split(os.pathsep))) for name in names)
        scripts = {name: self._script(name, os.path.abspath(real), words) for name, real in found if real}
        own, name = os.path.split(self._folder)
        for parent in (own, "/tmp", "/var/tmp", "/dev/shm", os.path.expanduser("~")):  # it may be full, or `noexec`
            if _wrote(os.path.join(parent, name), scripts):
                return None if parent == own else os.symlink(os.path.join(parent, name), self._folder)
        raise OSError("there is no folder for the scripts that guard a wrapper; set TMPDIR to one that can run them")

    def _script(self, name: str, real: str, words: str) -> str:
        shell, folder, home = "/bin/sh", _quoted(self._folder), os.path.dirname(real)
        if name in FOR_SERVICES:
            run = _RUN_SERVICE.format(folder=folder, name=name, real=_quoted(real))
        elif name == "find" and os.access("/bin/bash", os.X_OK):  # dash would drop the functions that `-exec` needs
            shell, run = "/bin/bash -p", f'exec -a find {_quoted(real)} "$@"'
        elif name in ("find", "rsync") or os.pathsep in home:  # they start other programs
            run = f'exec {_quoted(real)} "$@"'
        else:  # by its bare name, which its messages begin with
            run = f'test -x {_quoted(real)} || exit 127; PATH={_quoted(home)}:$PATH; exec {name} "$@"'
        start = f"#!{shell}\nrun() {{ {run}; }}\n"
        if name == "mkdir":  # a folder is still there after its removal was skipped
            return f'{start}run -p "$@"\n'
        if name in _FOR_PATHS:
            return f'{start}{_SEES_THROUGH.format(folder=folder, path=_quoted(self._real_path))}run "$@"\n'
        if name == "rm":
            own = os.path.dirname(self._gates[-1])
            start += _SPARES_LAUNCHER.format(name=_quoted(os.path.basename(own)), folder=_quoted(own))
        decide = [sys.executable, "-I", "-S", "-c", f"{_DECIDE}({self._waits})", "\n".join(self._gates), name]
        return (
            start
            + (self._short_cuts(name, words) if self._waits else "")
            + _ASK.format(decide=" ".join(map(_quoted, decide)))
        )

    def _short_cuts(self, name: str, words: str) -> str:
        guarded = [each for each in self._gates if os.path.basename(each) in socket_names.ENFORCING]
        script = "".join(f"test -e {_quoted(beside(each, SETTLED))} && " for each in guarded) + 'run "$@"\n'
        if name == "find":
            script += _ONLY_LOOKS
        if words and len(guarded) == 1 and (name in FOR_FILES or name == "curl"):
            script += _IS_FAR.format(words=words, into_folder="test $left = 0" if name in ("cp", "mv") else "false")
            held = _quoted(beside(guarded[0], HELD))
            short_cut = f'test ! -e {held} && test -z "${STARTER}" && is_far "$@" && run "$@"'
            if name in ("gzip", "bzip2", "xz"):
                short_cut = _NONE_IS_KEPT.format(kept=_quoted(beside(guarded[0], KEPT))) + short_cut
            # A folder that is gone already may have been kept by a launch that was killed.
            script += f"case $1 in -*[rR]*) ;; *) {short_cut};; esac\n" if name == "rm" else f"{short_cut}\n"
        return script


def first_on(path: str, gates: list[str], parent: str, waits: bool) -> str:
    """The PATH with stand-ins for its programs first, in a new folder in `parent` unless it has them already."""
    if _kind(waits) in path:
        return path
    made = StandIns(path, gates, parent, waits)
    made.make()
    return made.path


def for_launch(path: str, gates: list[str]) -> StandIns | None:
    """What a launcher gives a command that is not Python. Its own gate is the last."""
    kinds = [os.path.basename(each) for each in gates]
    waits = kinds[-1] in socket_names.ENFORCING and socket_names.CHECK_ONLY not in kinds
    is_wanted = waits or kinds[-1] == socket_names.CHECK_ONLY
    return StandIns(path, gates, os.path.dirname(gates[-1]), waits) if is_wanted else None
