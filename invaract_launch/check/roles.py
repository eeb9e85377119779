"""Whether each input plays the role that its `type` gives it."""

from __future__ import annotations

from collections.abc import Iterator

from invaract_launch.check.data_exits import Outlet, column_outlets, if_read_unseen
from invaract_launch.check.matching import UNCHECKED, VIOLATION, Case, Flag, Flags
from invaract_launch.check.rules import unverifiable
from invaract_launch.contract.model import Dataset
from invaract_launch.plan import Origin

CODE = "ROLE_CONSISTENCY_VIOLATION"


def check_roles(case: Case) -> Flags:
    """A CONTROL input may only steer, and any other is expected to reach an output's columns."""
    controls = [dataset for dataset in case.contract.inputs if dataset.role == "CONTROL"]
    if not case.strictness.role_consistency:
        for dataset in controls:
            message = f"{_claim(dataset)} is not checked"
            yield case.flag_dataset(UNCHECKED, CODE, dataset, message, "Pass --role-consistency.")
        return
    for dataset in controls:
        yield from if_read_unseen(case, dataset, _claim(dataset))
    reached = set()
    for dataset, source, outlet in _flows(case):
        reached.add(dataset.name)
        if dataset.role == "CONTROL":
            yield _copied(case, dataset, source, outlet)
    read = {dataset.name: dataset for datasets in case.inputs_by_key.values() for dataset in datasets}
    for name, dataset in read.items():
        if dataset.role not in (None, "CONTROL") and name not in reached:
            message = f"'{name}' is a {dataset.role} but reaches no output column, so its role cannot be determined"
            yield case.flag_dataset(UNCHECKED, CODE, dataset, message)


def _flows(case: Case) -> Iterator[tuple[Dataset, Origin, Outlet]]:
    """Each way in which an input's values reach a written column."""
    for target in case.targets:
        for outlet in column_outlets(target):
            for source in outlet.sources:
                if source.direct:
                    yield from ((dataset, source, outlet) for dataset in case.inputs_by_key.get(source.dataset, ()))


def _claim(dataset: Dataset) -> str:
    return f"that the CONTROL input '{dataset.name}' only steers"


def _copied(case: Case, dataset: Dataset, source: Origin, outlet: Outlet) -> Flag:
    if source.gap:
        return unverifiable(case, outlet.step, _claim(dataset), source.gap)
    message = f"'{dataset.name}' is a CONTROL input, but its data reaches {outlet.name}"
    remedy = f"Use '{dataset.name}' only to filter or join, or give it another type in the contract."
    details = {"column": outlet.column, "location": source.dataset}
    return case.flag(VIOLATION, CODE, outlet.step, message, remedy, outlet.site, **details)
