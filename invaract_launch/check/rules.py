"""Judges every write by the contract's rules, which are in `contract.rules`."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from invaract_launch.check.matching import UNCHECKED, VIOLATION, Case, Flag, Flags, Target
from invaract_launch.contract.formats import format_of
from invaract_launch.contract.rules import RULE_TYPES, Breach, Changes, Route, Rule, Unchecked
from invaract_launch.plan import UNKNOWN, WRITE, Column, Gap, Key, Origin, Record, Write

_UNVERIFIABLE = "RULE_UNVERIFIABLE"
_REWRITE = "Rewrite that code with constant keys and plain functions, so that it can be read, or waive this finding."
_RESTATE = "Give the write one plain INSERT, UPDATE, MERGE or DELETE statement, or waive this finding."


def check_rules(case: Case) -> Flags:
    for rule in case.contract.rules:
        if rule.type not in RULE_TYPES and rule.type not in case.contract.custom_rule_types:
            message = f"the rule '{rule.type}' is not one that can be checked here"
            yield case.flag(UNCHECKED, _UNVERIFIABLE, None, message, rule=rule.type)
    known = [rule for rule in case.contract.rules if rule.type in RULE_TYPES]
    judges = [(rule, judge) for rule in known if (judge := RULE_TYPES[rule.type].judge)]
    for target in case.targets if judges else ():
        if target.write.record and target.write.record.is_empty:
            continue
        route = _route(case, target)
        for rule, judge in judges:
            for outcome in judge(route, rule):
                yield _flag(case, target.write, route, rule, outcome)


def unverifiable(case: Case, step: int, rule: str, doubt: Gap, remedy: str = _REWRITE) -> Flag:
    message = f"the rule {rule} cannot be checked, given {case.why(doubt)}"
    return case.flag(VIOLATION, _UNVERIFIABLE, step, message, remedy, doubt.site, rule=rule)


def _flag(case: Case, write: Write, route: Route, rule: Rule, outcome: Breach | Gap | Unchecked) -> Flag:
    code = RULE_TYPES[rule.type].code
    if isinstance(outcome, Unchecked):
        message = f"the rule {rule.type} is not checked: {outcome.reason}"
        return case.flag(UNCHECKED, code, write.step, message, location=write.location, rule=rule.type)
    if isinstance(outcome, Gap):
        return unverifiable(
            case, write.step, rule.type, outcome, _RESTATE if outcome is route.changes.unread else _REWRITE
        )
    step = write.step if outcome.step is None else outcome.step
    if outcome.instead is not None:
        steered = (each.gap for each in route.record.steering if each.gap)
        if doubt := route.record.doubt or _unread_query(case, case.upstream(write.step)) or next(steered, None):
            return unverifiable(case, write.step, rule.type, doubt)
        if unnamed := _unnamed_text(case, outcome.instead):
            reason = f"a part of a line of {unnamed}, whose columns the contract does not declare"
            remedy = f"Declare the columns of {unnamed} in the order that its lines have them."
            return unverifiable(case, step, rule.type, Gap(reason), remedy)
    details = {"location": write.location, "rule": rule.type, "column": outcome.column}
    return case.flag(VIOLATION, code, step, outcome.message, outcome.remedy, outcome.site, **details)


def _route(case: Case, target: Target) -> Route:
    steps = case.upstream(target.write.step)
    makers = [(at, case.queries.get(at) or case.plan.steps[at]) for at in steps]
    groupings = [(at, keys) for at, maker in makers for keys in maker.groupings]
    return Route(
        record=target.write.record or Record(Column(""), doubt=Gap("a write that was not analysed")),
        groupings=groupings,
        joins=[(at, join) for at, maker in makers for join in maker.joins],
        hidden_join=_hidden_join(case, steps, groupings),
        changes=_changes(case, target),
        known_columns=functools.partial(_known_columns, case),
        queried=frozenset(table for query in case.queries.values() for table in query.tables),
    )


def _unread_query(case: Case, steps: list[int]) -> Gap | None:
    for read in case.plan.reads:
        if (read.query or (read.dialect and not read.location)) and read.step in steps:
            reason = read.gap.reason if read.gap else "its row restriction is not read"
            return Gap(reason, case.plan.steps[read.step].site)
    return None


def _unnamed_text(case: Case, used: Iterable[Origin]) -> str | None:
    """An input of which a part of a line is used, with no declared columns to say which part."""
    lines = {case.key_of(read) for read in case.plan.reads if format_of(read.format).has_lines}
    whole = (each.dataset for each in used if not each.path and not each.incidental and each.dataset in lines)
    return next((key for key in whole if not any(each.fields for each in case.inputs_by_key.get(key, ()))), None)


def _hidden_join(case: Case, steps: list[int], groupings: list[tuple[int, tuple[Key, ...]]]) -> Gap | None:
    """Only a step with several inputs can hide a join, or one that is given all the rows of several in one group."""
    pools = set()
    for at, keys in groupings:
        if not any(key.origins for key in keys):
            upstream = set(case.upstream(at))
            if sum(read.step in upstream for read in case.plan.reads) > 1:
                pools.add(at)
    for step in (case.plan.steps[at] for at in steps):
        if len(step.inputs) > 1 or not pools.isdisjoint(step.inputs):
            for effect in step.effects:
                if effect.kind == UNKNOWN:
                    return Gap(effect.call, effect.site)
    return _unread_query(case, steps)


def _known_columns(case: Case, key: str) -> set[str]:
    """An input's own columns, or else those that the contract declares."""
    reads = [read for read in case.plan.reads if case.key_of(read) == key]
    own = {name for read in reads for name in _names(read.stored or read.columns or ())}
    return own or {name for each in case.inputs_by_key.get(key, ()) for name in _names(case.declared_columns(each))}


def _names(columns: Iterable[Column]) -> Iterable[str]:
    for column in columns:
        yield column.name
        yield from (".".join(filter(None, [column.name, name])) for name in _names(column.members or ()))


def _changes(case: Case, target: Target) -> Changes:
    write = target.write
    changes = Changes()
    if write.statement:
        from invaract_launch.check.sql.statements import read_statement

        changes = read_statement(write.statement, write.dialect)
    elif write.by_key or format_of(write.format).writes_by_key:
        changes = Changes(unseen="this sink changes rows by their keys, which only its table knows")
    elif target.by_step and not write.format:
        changes = Changes(unseen="what this step does to the rows already there is not read")
    for at, step in enumerate(case.plan.steps) if case.strictness.trusted_steps and not changes.unseen else ():
        if any(each.kind in (WRITE, UNKNOWN) for each in step.effects) and case.is_trusted(at):
            return changes._replace(unseen=f"the trusted step '{step.label}' may run statements of its own")
    return changes
