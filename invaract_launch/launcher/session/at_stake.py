"""Which declared outputs a change by the job's own code would touch, before they have a verdict."""

from __future__ import annotations

import fnmatch
import glob
import re
from collections.abc import Iterable

from invaract_launch.check.outputs import written_outputs
from invaract_launch.contract.locations import Place, anchored, is_absolute, match, normalise, wildcard_match
from invaract_launch.contract.model import Dataset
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
    """Whether a statement or a name may mean the location's table, or the dataset that holds it."""
    *parents, table = re.split(r"[/.:]", normalise(location).partition("$")[0].lower())
    words = re.findall(r"[\w*-]+", text.lower())
    is_whole_dataset = len(words) <= 2 or not {"schema", "database", "rm", "datasets"}.isdisjoint(words)
    names_the_dataset = is_whole_dataset and words[-1:] == parents[-1:]
    return names_the_dataset or "$" in text or any(wildcard_match(table, word) for word in words)


def outputs(judging: Judging, paths: Iterable[str], names: Iterable[str], cwd: str) -> list[Dataset]:
    """Those that the change touches, and that no pipeline which has passed is known to write."""
    settings = judging.configuration.settings
    passed = [case for case, verdict in zip(judging.cases, judging.verdicts) if not verdict.violations]
    if passed and not settings.multi_pipeline:
        return []
    settled = {name for case in passed for name in written_outputs(case)}
    place = Place(cwd, None, settings.location_root)

    def is_touched(location: str) -> bool:
        by_path = any(is_inside(location, path, place) or holds(path, location, place) for path in paths)
        return by_path or any(is_named(location, text) for text in names)

    return [each for each in judging.contract.outputs if each.name not in settled and is_touched(each.location)]
