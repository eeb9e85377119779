"""Each write against its output."""

from __future__ import annotations

from collections.abc import Iterable

from invaract_launch.check import storage
from invaract_launch.check.case import UNCHECKED, VIOLATION, Case, Flags, Target
from invaract_launch.check.columns import Comparison
from invaract_launch.check.keys import check_keys
from invaract_launch.check.written import written_record
from invaract_launch.contract.locations import may_overlap
from invaract_launch.contract.model import Dataset
from invaract_launch.plan import Column
from invaract_launch.spelling import nearest


def check_writes(case: Case) -> Flags:
    for target in case.targets:
        yield from _location(case, target)
        if target.output and (target.write.location or target.by_step):
            for check in storage.SHARED_CHECKS:
                yield from check(case, target.write, target.output, "OUTPUT", not target.by_step)
            yield from _columns(case, target, target.output)
            yield from storage.check_partitions(case, target)
        yield from storage.check_save_mode(case, target)
        yield from check_keys(case, target)


def _location(case: Case, target: Target) -> Flags:
    write, output, code = target.write, target.output, "OUTPUT_LOCATION_MISMATCH"
    outputs = case.contract.outputs
    if target.by_step and output:
        yield case.flag(
            UNCHECKED,
            code,
            write.step,
            f"that this step writes to {output.location} is taken on the contract's word",
            location=output.location,
        )
    elif target.match:
        if target.match.foreign_root and output:
            root = target.match.foreign_root
            message = f"'{output.name}' is declared at a relative location, which matched under {root}"
            yield case.flag(
                UNCHECKED,
                code,
                write.step,
                message,
                "Declare it in full, or pass --location-root.",
                location=write.location,
            )
        if write.gap:
            yield case.flag(UNCHECKED, code, write.step, case.why(write.gap), location=write.location)
    elif write.location is None or (
        write.computed
        and "*" in write.location
        and any(may_overlap(each.location, write.location, case.place.project) for each in outputs)
    ):
        doubt = (
            case.why(write.gap)
            if write.location is None
            else f"its table is computed as {write.location}, and not every such name is declared"
        )
        remedy = (
            "Fix the destination when the pipeline is built, or compute it from fixed parts and declare a "
            "pattern with '*'. Trusting the step does not let it through."
        )
        yield case.flag(
            VIOLATION,
            "UNVERIFIABLE_WRITE",
            write.step,
            f"where this step writes cannot be told: {doubt}",
            remedy,
            location=write.location,
        )
    else:
        near = output.location if output else nearest(write.location, [each.location for each in outputs[:200]])
        expected = near or ", ".join(each.location for each in outputs[:5]) + ", ..." * (len(outputs) > 5)
        message = f"the step writes to {write.location}, but the contract declares {expected}"
        remedy = (
            f"Write to {near}, or change the output's location in the contract to {write.location}."
            if near
            else f"Write to a declared output, or declare {write.location} as one."
        )
        yield case.flag(
            VIOLATION,
            code,
            write.step,
            message,
            remedy,
            location=write.location,
            expected=expected,
            actual=write.location,
        )


def _columns(case: Case, target: Target, output: Dataset) -> Flags:
    write = target.write
    if not output.fields:
        return
    if write.record and write.record.is_empty and not write.columns:
        message = f"no path through the code sends a row to '{output.name}', so its columns are not checked"
        yield case.flag(UNCHECKED, "MISSING_OUTPUT_FIELD", write.step, message, location=write.location)
        return
    record = written_record(write, output)
    if record.type != "struct" or record.members is None:
        if not (write.needs_records and record.type and "struct" not in record.type):  # that is a shape mismatch
            message = f"'{output.name}' declares columns, and those of this write are not known: {case.why(record.gap)}"
            remedy = (
                "Give the sink a schema, or build each row with constant keys from an input whose columns are declared."
            )
            yield case.flag(
                VIOLATION,
                "UNVERIFIABLE_WRITE",
                write.step,
                message,
                remedy,
                record.gap and record.gap.site,
                location=write.location,
            )
        return
    names = {each.name for each in record.members}
    in_path = [
        key
        for key in storage.partition_keys(write) or ()
        if key in output.partition_keys and key not in names and write.format != "bigquery"
    ]
    record = record._replace(members=(*record.members, *(Column(key, "null", False) for key in in_path)))
    is_text = write.format in ("text", "pubsub", "kafka", "csv", "json", None) or not write.columns
    yield from Comparison(case, write.step, output, write.location, "OUTPUT", bool(write.columns), is_text).run(
        output.fields, record
    )


def written_outputs(case: Case) -> set[str]:
    named = {each.name for write in case.plan.writes for each, _ in case.outputs_at(write)}
    return named | {each.name for each in case.step_outputs.values()}


def check_all_written(cases: Iterable[Case]) -> Flags:
    cases = list(cases)
    case, written = cases[0], {name for each in cases for name in written_outputs(each)}
    outputs = case.contract.outputs
    if len(outputs) == 1 and not outputs[0].step and any(each.plan.writes for each in cases):
        return  # the write's own finding says where it went instead
    for output in outputs:
        if output.name not in written:
            message = (
                f"no step is named '{output.step}', so nothing writes '{output.name}'"
                if output.step
                else f"nothing writes '{output.name}' at {output.location}"
            )
            remedy = f"Write it, or remove '{output.name}' from the contract."
            remedy += "" if output.step else " If the job's own code writes it, add 'step: <label>'."
            remedy += (
                "" if case.strictness.multi_pipeline else " If another pipeline of the job does, pass --multi-pipeline."
            )
            yield case.flag_dataset(VIOLATION, "MISSING_OUTPUT", output, message, remedy)
