"""What a wrapper destroys before there is a verdict: local files are kept, and remote deletes are held.

A wrapper cannot be rehearsed, because whatever else it does would happen twice.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from invaract_launch.contract.locations import Place, anchored, normalise, without_globs
from invaract_launch.errors import NOT_CHECKED
from invaract_launch.held import Held
from invaract_launch.launcher.session.kept import Kept, is_under, shelves
from invaract_launch.launcher.session.outcome import Outcome
from invaract_launch.launcher.session.rehearsals import Rehearsals, holds, is_inside
from invaract_launch.plan import RUN, SKIP, Answer
from invaract_launch.shared.settings import Settings
from invaract_launch.shared.socket_names import HELD, SETTLED, beside

Texts = tuple[str, ...]
_SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz"}


class Owner(Protocol):
    rehearsals: Rehearsals

    @property
    def settings(self) -> Settings: ...
    @property
    def is_stopping(self) -> bool: ...
    def not_checked(self, reason: str) -> Answer: ...


class _Waiting(NamedTuple):
    command: Held
    outputs: set[str]
    targets: list[str]  # it may clear more than the outputs
    needs: list[str]


def _words(text: str) -> list[str]:
    return re.findall(r"[\w-]+", text.lower())


def _is_used(target: str, paths: Texts, names: Texts, place: Place) -> bool:
    if "://" in target:
        target = without_globs(target)
        wanted = _words(target.partition("://")[2])
        if any(is_inside(f"{target}*", path, place) or holds(path, target, place) for path in paths):
            return True
        wanted = wanted[1:] or wanted  # a request may have the bucket in its host
    else:
        wanted = _words(target.partition("$")[0])[-1:]
    is_pattern = "*" in target
    return any(
        text == "$" or all(each in (text.lower() if is_pattern else _words(text)) for each in wanted) for text in names
    )


def _entry(path: str) -> str:
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _spellings(path: str) -> set[str]:
    """The folder's entry, and what it leads to if it is a link."""
    return {_entry(path), os.path.realpath(path)}


def _moves(call: str, paths: Texts) -> list[tuple[str, str]]:
    """Each source and its destination. A move's paths are its sources, and then as many destinations."""
    entries = list(dict.fromkeys(map(_entry, paths)))
    half = len(entries) // 2
    if call in _SUFFIXES:
        return [(each, each + _SUFFIXES[call]) for each in entries]
    return list(zip(entries[:half], entries[half:])) if call in ("mv", "os.rename", "os.replace") else []


class Custody:
    def __init__(self, owner: Owner, address: str) -> None:
        self._owner, self._address, self._rehearsals = owner, address, owner.rehearsals
        self._locations = {each.name: each.location for each in self._rehearsals.real.contract.outputs}
        self._kept: dict[tuple[str, int], Kept] = {}  # by output and file system
        self._held: list[_Waiting] = []
        self._lost: dict[str, set[str]] = {}  # calls that could not wait, and the outputs that they changed
        self._notices: list[str] = []
        self.handlers: dict[str, Callable[..., Answer]] = {
            "keep": self._keep,
            "hold": self._hold,
            "uses": self._uses,
            "next": self._next,
            "done": self._done,
            "lost": self._note_lost,
            "drop": self._drop,
        }

    def _is_open(self, output: str) -> bool:
        """Whether it still waits for a verdict. The job's own arguments may have loosened the settings."""
        settings = self._owner.settings
        is_loose = (settings.never_stops_the_job and not settings.check_only) or settings.allow_driver_writes
        return not is_loose and output not in self._rehearsals.cleared

    def _at_stake(self, paths: Texts, names: Texts, cwd: str) -> set[str]:
        if not (self._held or any(map(self._is_open, self._locations))):
            with contextlib.suppress(OSError):
                open(beside(self._address, SETTLED), "a").close()
        return set(filter(self._is_open, self._rehearsals.touched(paths, names, cwd)))

    def _homes(self, output: str, cwd: str) -> set[str]:
        """Where a relative location is, for a job that starts here or where the wrapper did."""
        folders = cwd, os.path.abspath(self._rehearsals.real.configuration.folder or ".")
        root = self._owner.settings.location_root or "."
        return {anchored(self._locations[output], anchored(root, each)) for each in folders}

    def _through_links(self, paths: list[str], cwd: str) -> Iterator[str]:
        """The same files as the contract names them, if an output's folder is a link."""
        for home in {without_globs(each) for output in self._locations for each in self._homes(output, cwd)}:
            if "://" not in home and (real := os.path.realpath(home)) != home:
                yield from (home + each[len(real) :] for each in paths if is_under(each, [real]))
                yield from (home for each in paths if is_under(real, [each]))

    def _parts(self, output: str, paths: Texts, cwd: str) -> Iterator[str]:
        """Of the paths and what they hold, that which is in the output."""
        location, place = normalise(self._locations[output]), self._rehearsals.place(cwd)
        segments = location.split("/")
        for path in paths:
            if is_inside(location, path, place):
                yield path
            elif os.path.isdir(path) or "*" in path or not os.path.lexists(path):
                patterns = list(self._homes(output, cwd))
                patterns += [f"{path}/{'/'.join(segments[at:])}" for at in range(len(segments))]
                for pattern in patterns:
                    found = [pattern, *glob.glob(glob.escape(pattern).replace("[*]", "*") + "*")]
                    yield from (each for each in found if holds(path, each, place) and is_inside(location, each, place))

    def _keep(self, paths: Texts, searched: Texts, cwd: str, call: str, is_overwritten: bool, pid: int) -> Answer:
        """`searched` are folders in which the call may also destroy what is put there now."""
        moves = _moves(call, paths)
        avoided = [each for path in paths for each in _spellings(path)]
        folders = [each.folder for each in self._kept.values()]
        paths = tuple({each for each in (*paths, *avoided) if not is_under(each, folders)})
        paths += tuple(self._through_links(avoided, cwd))
        outputs = self._at_stake(paths, (), cwd)
        avoided += [each for path in searched for each in _spellings(path)] if outputs else []
        try:
            for kept in self._kept.values():
                if is_under(kept.folder, avoided) or any(is_under(each, [kept.folder]) for each in avoided):
                    kept.move(shelves(min(kept.roots), [*avoided, *searched, os.path.dirname(kept.folder)]))
                if call in _SUFFIXES:  # it refuses a file with two names, which one that was moved away now has
                    moved = kept.unlink_from((*paths, *searched))
                    kept.expect((first, now + _SUFFIXES[call]) for first, now in moved)
            for output in outputs:
                for path in sorted({each for part in self._parts(output, paths, cwd) for each in _spellings(part)}):
                    if keeper := self._keeper(output, path, avoided, cwd):
                        keeper.keep(path, is_overwritten, pid)
                        keeper.expect(each for each in moves if is_under(path, each[:1]))
        except OSError as error:
            return self._owner.not_checked(
                f"{call} would change the output '{min(outputs or self._locations)}' before there is a verdict, and "
                f"its files could not be kept ({error.strerror or error}). Make room, clear the output in the job "
                "itself, or pass --allow-driver-writes to let such calls go ahead unchecked"
            )
        return Answer(RUN)

    def _keeper(self, output: str, path: str, avoided: list[str], cwd: str) -> Kept | None:
        """None if there is nothing to keep."""
        folder = os.path.dirname(path)
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        key, location, place = (output, os.stat(folder).st_dev), self._locations[output], self._rehearsals.place(cwd)
        if key not in self._kept:
            choices = [each for each in shelves(path, avoided) if not is_inside(location, os.path.dirname(each), place)]
            kept = self._inherited(output, choices, place) or (Kept.new(choices) if os.path.lexists(path) else None)
            if not kept:
                return None
            self._kept[key] = kept
            kept.register(self._address)
        return self._kept[key] if os.path.lexists(path) else None

    def _inherited(self, output: str, choices: list[str], place: Place) -> Kept | None:
        """What a launch that was killed outright had kept. Put back any earlier, it could end up among new files."""
        homes = [os.path.realpath(each) for each in self._homes(output, place.cwd)]
        for kept in Kept.abandoned(choices):
            if not os.path.isdir(kept.files):
                kept.drop()
            elif any(all(is_inside(home, root, place) for root in kept.roots) for home in homes):
                if not kept.is_superseded:
                    return kept
                self._notices.append(
                    f"a launch that was killed left earlier files of the output '{output}' in {kept.files}; "
                    f"remove {kept.folder} if they are not needed"
                )
        return None

    def _in_the_way(self, paths: Texts, names: Texts, cwd: str) -> set[str]:
        """The outputs whose held commands must come before a call."""
        place = self._rehearsals.place(cwd)
        used = (
            each
            for each in self._held
            if any(_is_used(target, paths, names, place) for target in each.targets)
            or any(is_under(file, paths) for file in each.needs)
        )
        return {output for each in used for output in each.outputs}

    def _hold(self, paths: Texts, names: Texts, cwd: str, command: str, deletes: bool) -> Answer:
        """SKIP if it is held. One that does not delete only takes its turn after one that does."""
        outputs = self._in_the_way(paths, names, cwd) | (self._at_stake(paths, names, cwd) if deletes else set())
        if not any(map(self._is_open, outputs)):
            return Answer(RUN)
        held, tables = Held.decode(command), [each for each in names[-1:] if " " not in each]
        remote = (self._locations[each] for each in outputs)
        open(beside(self._address, HELD), "a").close()
        self._held.append(_Waiting(held, outputs, [*paths, *tables, *remote], held.needs))
        return Answer(SKIP)

    def _uses(self, paths: Texts, names: Texts, cwd: str) -> Answer:
        """SKIP if held commands must run first; it says so if they have no verdict yet."""
        outputs = set() if self._owner.is_stopping else self._in_the_way(paths, names, cwd)
        self._rehearsals.at_stake = set(filter(self._is_open, outputs)) or self._rehearsals.at_stake
        return Answer(SKIP, "open" * any(map(self._is_open, outputs))) if outputs else Answer(RUN)

    def _next(self, cause: str | None) -> Answer:
        """A command to run now. For a `cause` all are due; else, those up to the last that has a verdict."""
        if not any(cause or not all(map(self._is_open, each.outputs)) for each in self._held):
            return Answer(RUN)
        first = self._held[0]
        self._lost[f"{first.command.shown}, which had to come before {cause or 'a pipeline'},"] = first.outputs
        return Answer(SKIP, first.command.encode())

    def _done(self) -> Answer:
        del self._held[0]
        if not self._held:
            os.remove(beside(self._address, HELD))
        return Answer(RUN)

    def _note_lost(self, paths: Texts, names: Texts, cwd: str, call: str) -> Answer:
        self._lost.setdefault(call, set()).update(self._at_stake(paths, names, cwd))
        return Answer(RUN)

    def _drop(self) -> Answer:
        for key in [each for each in self._kept if not self._is_open(each[0])]:
            kept = self._kept.pop(key)
            for (other, _), wider in self._kept.items():  # one output may be inside another
                wider.forget(kept.roots if len(self._locations[other]) < len(self._locations[key[0]]) else ())
            kept.drop()
        return Answer(RUN)

    def end(self, outcome: Outcome) -> Outcome:
        """A launch that succeeds has all its wrapper's effects. Any other has as few as can be."""
        if outcome.code == 0 and not self._owner.settings.check_only:
            while self._held and not (failure := self._held[0].command.run()):
                del self._held[0]
            if not self._held:
                for kept in self._kept.values():
                    kept.drop()
                return outcome._replace(notices=(*outcome.notices, *self._notices))
            outcome = Outcome("not_checked", NOT_CHECKED, failure, outcome.notices)
        return outcome._replace(notices=(*outcome.notices, *self._notices, *self._undo()))

    def _undo(self) -> Iterator[str]:
        for (output, _), kept in self._kept.items():
            try:
                among = ", among files that were made since" if kept.has_newcomers else ""
                if kept.put_back():
                    yield f"the output '{output}' was changed before a verdict; its files were put back{among}"
            except OSError as error:
                kept.disown()
                yield f"the output '{output}' could not all be put back ({error}); the rest is in {kept.files}"
        for each in self._held:
            yield f"{each.command.shown} was held for a verdict, and was not carried out"
        for call, outputs in self._lost.items():
            for output in sorted(filter(self._is_open, outputs)):
                yield f"{call} ran before there was a verdict, and any change to the output '{output}' stands"
