"""The launcher's half of the guard on a job's start-up code: which data is at stake, and whether it has a verdict."""

from __future__ import annotations

import fnmatch
import glob
import re
from collections.abc import Iterable

from invaract_launch.check.outputs import written_outputs
from invaract_launch.contract.locations import Place, anchored, is_absolute, match, normalise, wildcard_match
from invaract_launch.launcher.session.judging import Judging
from invaract_launch.plan import FOLDER


def is_inside(location: str, path: str, place: Place) -> bool:
    """Whether the path is the location, one of its shards, or anything under it."""
    parts = anchored(path, place.cwd).split("/")
    shapes = [normalise(location) + ending for ending in ("", "-*", ".*")]
    return any(
        match(shape, "/".join(parts[:length]), FOLDER, place) for length in range(len(parts), 1, -1) for shape in shapes
    )


def holds(path: str, location: str, place: Place) -> bool:
    """Whether the path is a folder, a bucket or a pattern that may have the location in it."""
    path, whole = anchored(path, place.cwd).rstrip("/"), anchored(location, anchored(place.root or ".", place.cwd))
    pairs = zip(path.split("/"), whole.split("/"))
    if path.count("/") <= whole.count("/") and all(wildcard_match(b, a) or fnmatch.fnmatchcase(b, a) for a, b in pairs):
        return True
    if is_absolute(normalise(location)):
        return False
    segments = normalise(location).split("/")  # a relative location may be under any root
    is_on_the_way = any(match("/".join(segments[:length]), path, FOLDER, place) for length in range(1, len(segments)))
    return is_on_the_way or bool(glob.glob(f"{glob.escape(path)}/{'/'.join(segments)}*"))


def is_named(location: str, text: str) -> bool:
    """Whether a statement, a name or a bare scheme may mean the location's table, or the dataset that holds it."""
    if re.fullmatch(r"\w+://", text):
        return normalise(location).startswith(text)
    *parents, table = re.split(r"[/.:]", normalise(location).partition("$")[0].lower())
    words = re.findall(r"[\w*-]+", text.lower())
    is_whole_dataset = len(words) <= 2 or not {"schema", "database", "rm", "datasets"}.isdisjoint(words)
    return (
        any(wildcard_match(table, word) for word in words)
        or (is_whole_dataset and words[-1:] == parents[-1:])
        or "$" in text
    )


class Rehearsals:
    def __init__(self, real: Judging) -> None:
        self.real, self.judging = real, Judging(real.configuration)
        self.at_stake: set[str] = set()
        self.is_guess = False  # the rehearsal lacks a script's output, so its pipeline may not be the real one

    def place(self, cwd: str) -> Place:
        return Place(cwd, None, self.real.configuration.settings.location_root)

    def governs(self, paths: Iterable[str], cwd: str) -> bool:
        contract = self.real.contract
        locations = [each.location for each in (*contract.inputs, *contract.outputs)]
        locations += [each.location for case in self.real.cases for each in case.plan.writes if each.location]
        return any(is_inside(location, path, self.place(cwd)) for path in paths for location in locations)

    def must_wait(self, paths: Iterable[str], names: Iterable[str], cwd: str) -> bool:
        """Whether a call touches an output that no passing pipeline is known to write."""
        self.at_stake = self.touched(paths, names, cwd)
        return bool(self.at_stake)

    def touched(self, paths: Iterable[str], names: Iterable[str], cwd: str) -> set[str]:
        place, cleared = self.place(cwd), self.cleared
        return {
            output.name
            for output in self.real.contract.outputs
            if output.name not in cleared
            and (
                any(is_inside(output.location, path, place) or holds(path, output.location, place) for path in paths)
                or any(is_named(output.location, text) for text in names)
            )
        }

    def forget_wrong_guess(self) -> bool:
        """Whether the rehearsal that has just ended was a guess that did not pass."""
        was_guess, self.is_guess = self.is_guess, False
        is_wrong = was_guess and bool(
            not self.judging.cases or self.judging.verdict.violations or self.judging.judge_together().violations
        )
        if is_wrong:
            self.judging = Judging(self.real.configuration)
        return is_wrong

    @property
    def cleared(self) -> set[str]:
        judged = (pair for judging in (self.real, self.judging) for pair in zip(judging.cases, judging.verdicts))
        passed = [case for case, verdict in judged if not verdict.violations]
        if passed and not passed[0].strictness.multi_pipeline:
            return {each.name for each in self.real.contract.outputs}
        return {name for case in passed for name in written_outputs(case)}
