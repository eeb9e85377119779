"""What the job's functions do besides making rows: side effects, last steps, and reads of absent columns."""

from __future__ import annotations

from collections.abc import Iterator

from invaract_launch.check.matching import UNCHECKED, VIOLATION, WARNING, Case, Flags
from invaract_launch.check.written import traced_record
from invaract_launch.plan import LOG, READ, UNKNOWN, WRITE, Column, Effect, Misread, Step
from invaract_launch.shared.spelling import fold, nearest


def _describe(case: Case, effect: Effect) -> str:
    at = f" ({case.where(effect.site)})" if effect.site else ""
    if effect.kind == UNKNOWN:
        return (
            f"has {effect.call}{at}" if effect.call.startswith("a call") else f"is not read in full: {effect.call}{at}"
        )
    verb = {WRITE: "writes", READ: "looks data up", LOG: "prints or logs its rows"}[effect.kind]
    return f"{verb}{f' to {effect.target}' if effect.target and effect.kind == WRITE else ''} through {effect.call}{at}"


def outlets(case: Case) -> Iterator[tuple[int, Step, list[Effect]]]:
    """The steps that may send data where the contract cannot see, with the calls that do."""
    ends = {each.step for each in case.plan.reads} | {each.step for each in case.plan.writes}
    for at, step in enumerate(case.plan.steps):
        if step.last and at not in ends:
            effects = [
                each
                for each in step.effects
                if (each.sources and not each.target if each.kind == READ else each.sends_data)
            ]
        else:
            effects = [each for each in step.effects if each.kind == WRITE]
        if effects and step.sees_data:
            yield at, step, sorted(effects, key=lambda each: each.kind != WRITE)


def check_effects(case: Case) -> Flags:
    judged = set()
    written = {each.step for each in case.plan.writes}
    for at, step, effects in outlets(case):
        judged.add(at)
        if at in case.step_outputs or at in case.step_inputs:
            continue
        is_last, trusted = step.last and at not in written, case.is_trusted(at)
        label = step.label if "," not in step.label else step.label.partition(",")[0] + "*"
        remedy = (
            f"Write through one of Beam's sinks, or declare an output with 'step: {step.label}'. If it moves no "
            f"data that the contract governs, pass --trusted-steps '{label}'."
        )
        for effect in effects[:1] if is_last else effects:
            message = f"this {'last ' * is_last}step {_describe(case, effect)}" + (
                ", and is trusted" if trusted else ", where the contract cannot see"
            )
            code = "UNVERIFIABLE_WRITE" if is_last else "UNDECLARED_SIDE_EFFECT"
            yield case.flag(
                WARNING if trusted else VIOLATION,
                code,
                at,
                message,
                "" if trusted else remedy,
                None if is_last else effect.site,
                location=effect.target,
            )
    for at, step in enumerate(case.plan.steps):
        doubts = [
            each
            for each in step.effects
            if each.kind != LOG and not (at in judged and (step.last or each.kind == WRITE))
        ]
        if doubts and not (at in case.step_outputs or at in case.step_inputs or case.is_trusted(at)):
            more = f", and {len(doubts) - 1} more" if len(doubts) > 1 else ""
            yield case.flag(
                UNCHECKED,
                "UNDECLARED_SIDE_EFFECT",
                at,
                f"this step {_describe(case, doubts[0])}{more}",
                site=doubts[0].site,
            )


def check_analysis(case: Case) -> Flags:
    """A fault of ours leaves a step unknown, and that must not look like a pass."""
    for at, step in enumerate(case.plan.steps):
        if step.internal_error:
            message = f"invaract-launch failed while it read this step ({step.internal_error})"
            remedy = (
                "The fault is not the job's. Report it with the traceback that INVARACT_LAUNCH_DEBUG=true prints. "
                f"Meanwhile, pass --trusted-steps '{step.label}' to let the step go unchecked."
            )
            yield case.flag(UNCHECKED if case.is_trusted(at) else VIOLATION, "INTERNAL_ERROR", at, message, remedy)


def _defaulted(column: Column, key: str) -> Iterator[Column]:
    """The innermost columns that only ever hold the default for the key."""
    for member in column.members or ():
        inner = list(_defaulted(member, key)) if member.type == "struct" else []
        yield from inner or [member] * (member.default_for == key)


def _misspelt_default(case: Case, at: int, misread: Misread) -> Flags:
    """Reading an absent key with a default is legal, so only a written column that it leaves empty proves a fault."""
    name, meant = misread.name, str(misread.meant)
    writes = (each for each in case.targets if misread.proved and at in case.upstream(each.write.step))
    emptied = [
        column.name
        for each in writes
        for column in _defaulted(traced_record(each.write, each.output), name)
        # A column that is named after the absent key shows that the key is spelt as its author meant.
        if fold(column.name) == fold(meant) or (misread.drops_meant and column.name != name)
    ]
    if emptied or misread.drops_meant:
        lack = "its rows do not have" if misread.proved else "the input does not declare"
        message = f"the code looks for '{name}', which {lack}; they have '{meant}'"
        message += f", so '{emptied[0]}' only ever gets the default" if emptied else ""
        level, remedy = VIOLATION if emptied else WARNING, f"Read '{meant}' instead."
        yield case.flag(level, "UNKNOWN_COLUMN_READ", at, message, remedy, misread.site, column=name)


def check_functions(case: Case) -> Flags:
    for at, step in enumerate(case.plan.steps):
        for misread in step.misreads:
            name, present, site, proved = misread[:4]
            if misread.meant:
                yield from _misspelt_default(case, at, misread)
                continue
            if name in (f".{''.join(present)}", f"[{''.join(present)!r}]"):
                rows, fix = ("dicts", f"[{present[0]!r}]") if name[0] == "." else ("objects", f".{present[0]}")
                message, remedy = f"the code reads row{name}, but its rows are {rows}", f"Read row{fix} instead."
                yield case.flag(VIOLATION, "UNKNOWN_COLUMN_READ", at, message, remedy, site, column=present[0])
                continue
            meant = nearest(name, present)
            has = (
                f"they have {', '.join(present[:12])}{', ...' * (len(present) > 12)}"
                if present
                else "they have no columns"
            )
            message = (
                f"the code reads '{name}', which "
                f"{'its rows do not have' if proved else 'the input does not declare'}; {has}"
            )
            remedy = (
                f"Read '{meant}' instead."
                if meant
                else f"Keep '{name}' in the steps before this one, or stop reading it."
                if proved
                else f"Declare '{name}' in the input's schema."
            )
            yield case.flag(
                VIOLATION if proved else WARNING, "UNKNOWN_COLUMN_READ", at, message, remedy, site, column=name
            )
        if step.faults:
            from invaract_launch.check.bad_values import check_faults

            yield from check_faults(case, at)
        if step.mixes_yield_and_return:
            message = "the function uses both yield and return with a value; Python drops what it returns"
            yield case.flag(
                WARNING,
                "OUTPUT_SHAPE_MISMATCH",
                at,
                message,
                "Yield the value, then return.",
                step.mixes_yield_and_return,
            )
