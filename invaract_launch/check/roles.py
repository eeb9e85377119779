"""Whether each input plays the role that its `type` gives it."""

from __future__ import annotations

from invaract_launch.check.data_exits import Outlet, column_outlets, if_read_unseen
from invaract_launch.check.matching import UNCHECKED, VIOLATION, Case, Flag, Flags
from invaract_launch.check.rules import unverifiable
from invaract_launch.contract.model import Dataset
from invaract_launch.plan import Origin

CODE = "ROLE_CONSISTENCY_VIOLATION"


def check_roles(case: Case) -> Flags:
    for dataset in (each for each in case.contract.inputs if each.role == "CONTROL"):
        if case.strictness.role_consistency:
            yield from if_read_unseen(case, dataset, _claim(dataset))
        else:
            yield case.flag_dataset(
                UNCHECKED, CODE, dataset, f"{_claim(dataset)} is not checked", "Pass --role-consistency."
            )
    if not case.strictness.role_consistency:
        return
    reached = set()
    for outlet in (each for target in case.targets for each in column_outlets(target)):
        for source in (each for each in outlet.sources if each.direct):
            for dataset in case.inputs_by_key.get(source.dataset, ()):
                reached.add(dataset.name)
                if dataset.role == "CONTROL":
                    yield _copied(case, dataset, source, outlet)
    for dataset in {each.name: each for datasets in case.inputs_by_key.values() for each in datasets}.values():
        if dataset.role not in (None, "CONTROL") and dataset.name not in reached:
            message = (
                f"'{dataset.name}' is a {dataset.role} but reaches no output column, so its role cannot be determined"
            )
            yield case.flag_dataset(UNCHECKED, CODE, dataset, message)


def _claim(dataset: Dataset) -> str:
    return f"that the CONTROL input '{dataset.name}' only steers"


def _copied(case: Case, dataset: Dataset, source: Origin, outlet: Outlet) -> Flag:
    if source.gap:
        return unverifiable(case, outlet.step, _claim(dataset), source.gap)
    message = f"'{dataset.name}' is a CONTROL input, but its data reaches {outlet.name}"
    remedy = f"Use '{dataset.name}' only to filter or join, or give it another type in the contract."
    details = {"column": outlet.column, "location": source.dataset}
    return case.flag(VIOLATION, CODE, outlet.step, message, remedy, outlet.site, **details)
