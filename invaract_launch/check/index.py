"""Finds the declared datasets at a location without comparing it to each."""

from __future__ import annotations

from collections.abc import Iterable

from invaract_launch.contract import locations
from invaract_launch.contract.formats import format_of
from invaract_launch.contract.locations import Match, Place, normalise
from invaract_launch.contract.model import Dataset
from invaract_launch.plan import FOLDER, TABLE

Found = list[tuple[Dataset, Match]]


class DatasetIndex:
    def __init__(self, datasets: Iterable[Dataset], place: Place) -> None:
        self._place = place
        self._by_ending: dict[str, list[Dataset]] = {}
        for dataset in datasets:
            endings = {_ending(normalise(each)) for each in _spellings(dataset, None)}
            ending = endings.pop()
            self._by_ending.setdefault("" if "*" in ending or endings else ending, []).append(dataset)

    def find(self, location: str, kind: str, format: str | None) -> Found:
        """The most specific matches."""
        path = location if kind == TABLE else locations.anchored(location, self._place.cwd)
        endings = {"", _ending(path), _ending(path.rpartition("/")[0])}
        found = [
            (dataset, match)
            for ending in sorted(endings)
            for dataset in self._by_ending.get(ending, ())
            for declared in _spellings(dataset, format)
            if (match := locations.match(declared, location, kind, self._place, format == "bigquery"))
        ]
        return best_of(found, format)

    def find_pattern(self, pattern: str, format: str | None) -> Found:
        """A file pattern may be declared as it is, or less any of its last segments that have globs."""
        folder = locations.without_globs(pattern)
        while locations.has_glob(pattern.rpartition("/")[2]):
            if found := self.find(pattern, FOLDER, format):
                return found
            pattern = pattern.rpartition("/")[0]
        return self.find(folder, FOLDER, format)


def best_of(found: Found, format: str | None) -> Found:
    """The most specific. Of those, one in another format is left out if any is in this one."""
    if len(found) < 2:
        return found
    best = max(match.specificity for _, match in found)
    found = [each for each in found if each[1].specificity == best]
    fitting = [each for each in found if each[0].format in (None, format, *format_of(format).satisfies)]
    return sorted(fitting if fitting and format else found, key=lambda each: (each[0].format != format, each[0].line))


def _ending(location: str) -> str:
    return location.partition("$")[0].strip('`"').replace(".", "/").replace(":", "/").rpartition("/")[2].lstrip('`"')


def _spellings(dataset: Dataset, format: str | None) -> list[str]:
    """A job may name the folder above an ODCS path's `dt=*`, or put the catalog's schema before a table's name."""
    if dataset.standard and format_of(dataset.format).is_file and dataset.location.endswith("*"):
        return list(dict.fromkeys([dataset.location, locations.as_declared(dataset.location)]))
    if format != "jdbc" or not dataset.catalog or not dataset.catalog.namespace:
        return [dataset.location]
    database, _, table = dataset.location.rpartition("/")
    return [dataset.location, f"{database}/{dataset.catalog.namespace[-1]}.{table}"]
