"""The rule types: what each needs from the contract, its code, and the function that judges one write by it.

Reading a contract imports this module, which delays the job. So it works on plain data, and `check.rules` gathers that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from invaract_launch.plan import Gap, Join, Key, Origin, Record, Site

SENSITIVE_FLOW = "forbid_sensitive_flow"


class Rule(NamedTuple):
    type: str
    columns: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()


class Changes(NamedTuple):
    """What a write does to the rows that its table already has. Names are in lower case."""

    updated: tuple[str, ...] = ()
    merged_on: tuple[str, ...] | None = None  # None if it is no merge
    deletes_all: bool = False
    unseen: str | None = None  # why the table, not the job, decides what is matched or changed
    unread: Gap | None = None


class Route(NamedTuple):
    """All that happens on the way to one write. Groupings and joins come with their steps, nearest first."""

    record: Record
    groupings: list[tuple[int, tuple[Key, ...]]]
    joins: list[tuple[int, Join]]
    hidden_join: Gap | None  # code that is not read, and is placed to pair the rows of two inputs
    changes: Changes
    known_columns: Callable[[str], set[str]]  # of an input; empty if they are not known
    queried: frozenset[str]  # the inputs that SQL reads, in which a name has no letter case


class Breach(NamedTuple):
    message: str
    remedy: str
    step: int | None = None  # by default, the write
    site: Site | None = None
    column: str | None = None
    # For something that was not found: the columns that were used instead. Unread code may then have kept the rule.
    instead: tuple[Origin, ...] | None = None


class Unchecked(NamedTuple):
    reason: str


Outcomes = Iterator["Breach | Gap | Unchecked"]  # a gap refuses the job, as RULE_UNVERIFIABLE
Judge = Callable[[Route, Rule], Outcomes]


class RuleType(NamedTuple):
    code: str
    keys: tuple[str, ...]  # the lists that it takes; it cannot do without the first
    judge: Judge | None  # None for one that is about the whole pipeline


RULE_TYPES = {SENSITIVE_FLOW: RuleType("RULE_SENSITIVE_FLOW_VIOLATION", ("tags", "masks"), None)}


def rule_type(name: str, code: str, *keys: str) -> Callable[[Judge], Judge]:
    def register(judge: Judge) -> Judge:
        RULE_TYPES[name] = RuleType(code, keys, judge)
        return judge

    return register


def _is_column(route: Route, origin: Origin, column: str, or_member: bool = False) -> bool:
    """A member goes by its whole path: `address.state` is not `state`."""
    name = origin.column
    if origin.dataset in route.queried:
        name, column = name.lower(), column.lower()
    return name == column or (or_member and name.startswith(f"{column}."))


def _is_exact(key: Key) -> bool:
    return key.exact and not any(each.computed for each in key.origins)


def _copies(route: Route, key: Key, column: str) -> bool:
    return _is_exact(key) and bool(key.origins) and all(_is_column(route, each, column) for each in key.origins)


def _render(key: Key) -> str:
    names = " or ".join(sorted({each.column or "the whole row" for each in key.origins if each.direct}))
    if not names:
        return "a constant"
    return names if _is_exact(key) else f"a value computed from {names}"


def _or_rename(columns: Iterable[str], used: Iterable[Origin]) -> str:
    """A further remedy, for a rule that may have meant a struct's member."""
    members = sorted({each.column for each in used for column in columns if each.column.endswith(f".{column}")})
    return f" If the rule means '{members[0]}', name it so in the contract." if members else ""


@rule_type("required_filter_columns", "RULE_REQUIRED_FILTER_COLUMNS_VIOLATION", "columns")
def _filter_columns(route: Route, rule: Rule) -> Outcomes:
    filtered, steering = route.record.filtered, route.record.steering
    for column in rule.columns:
        if any(_is_column(route, each, column, or_member=True) for each in filtered):
            continue
        message = f"rows can reach this write without a test of '{column}' that could drop them"
        if any(_is_column(route, each, column, or_member=True) and not each.incidental for each in steering):
            message += "; one route has such a test, but another skips it or brings back the rows that it drops"
        remedy = f"Filter on '{column}' on every route to this write.{_or_rename([column], filtered)}"
        yield Breach(message, remedy, column=column, instead=steering)


@rule_type("required_group_by", "RULE_REQUIRED_GROUP_BY_VIOLATION", "columns")
def _group_by(route: Route, rule: Rule) -> Outcomes:
    for _, keys in route.groupings:
        if all(any(_copies(route, key, column) for key in keys) for column in rule.columns):
            return
    wanted = ", ".join(rule.columns)
    used = tuple(each for _, keys in route.groupings for key in keys for each in key.origins)
    remedy = f"Group by a key that holds {wanted} unchanged.{_or_rename(rule.columns, used)}"
    if route.groupings:
        step, keys = route.groupings[0]
        yield Breach(
            f"this step groups by {', '.join(map(_render, keys))}, not by {wanted}", remedy, step, instead=used
        )
    else:
        yield Breach(f"nothing on the way to this write groups by {wanted}", remedy, instead=used)


@rule_type("required_join_columns", "RULE_REQUIRED_JOIN_COLUMNS_VIOLATION", "columns")
def _join_columns(route: Route, rule: Rule) -> Outcomes:
    def stands_for(key: Key, column: str) -> bool:
        """A side may use another name if the rule lists that too, or if its input is known to lack this one."""
        if any(_copies(route, key, each) for each in rule.columns):
            return True
        schemas = [names for each in key.origins if (names := route.known_columns(each.dataset))]
        return _is_exact(key) and bool(schemas) and all(column not in names for names in schemas)

    def equates(keys: tuple[Key, ...], column: str) -> bool:
        return any(_copies(route, key, column) for key in keys) and all(stands_for(key, column) for key in keys)

    by_step: dict[int, list[tuple[Key, ...]]] = {}
    for at, join in route.joins:
        by_step.setdefault(at, []).extend(join.equalities)
    for equalities in by_step.values():
        if all(any(equates(keys, column) for keys in equalities) for column in rule.columns):
            return
    wanted = ", ".join(rule.columns)
    used = tuple(each for _, join in route.joins for keys in join.equalities for key in keys for each in key.origins)
    remedy = f"Key both sides of the join by {wanted}, unchanged.{_or_rename(rule.columns, used)}"
    if route.joins:
        step, join = route.joins[0]
        on = " and ".join(" = ".join(map(_render, keys)) for keys in join.equalities) or "nothing"
        yield Breach(f"this step joins on {on}, not on {wanted}", remedy, step, join.site, instead=used)
    else:
        yield Breach(f"nothing on the way to this write joins on {wanted}", remedy, instead=used)


@rule_type("forbid_cross_join", "RULE_CROSS_JOIN_VIOLATION")
def _cross_join(route: Route, rule: Rule) -> Outcomes:
    for step, join in route.joins:
        doubts = [each.gap for keys in join.equalities for key in keys for each in key.origins if each.gap]
        if doubts:
            yield doubts[0]
        elif not join.equalities:
            message = "this step pairs every row of one input with every row of another"
            yield Breach(message, "Join on a key that comes from both sides' rows.", step, join.site)
    if route.hidden_join:
        yield route.hidden_join


def _doubts(changes: Changes) -> Outcomes:
    if changes.unread:
        yield changes.unread
    if changes.unseen:
        yield Unchecked(changes.unseen)


@rule_type("merge_condition", "RULE_MERGE_CONDITION_VIOLATION", "columns")
def _merge_condition(route: Route, rule: Rule) -> Outcomes:
    yield from _doubts(route.changes)
    keys = route.changes.merged_on
    missing = ", ".join(each for each in rule.columns if keys is not None and each.lower() not in keys)
    if missing:
        message = f"the statement matches rows on {', '.join(keys or ()) or 'no column'}, and not on {missing}"
        yield Breach(message, f"Match on {', '.join(rule.columns)} in its ON or ON CONFLICT clause.")


@rule_type("forbid_unconditional_delete", "RULE_UNCONDITIONAL_DELETE")
def _unconditional_delete(route: Route, rule: Rule) -> Outcomes:
    yield from _doubts(route.changes)
    if route.changes.deletes_all:
        yield Breach("the statement deletes every row of its table", "Give it a WHERE clause that tests a column.")


@rule_type("allowed_update_columns", "RULE_DISALLOWED_UPDATE_COLUMN", "columns")
def _update_columns(route: Route, rule: Rule) -> Outcomes:
    yield from _doubts(route.changes)
    allowed = {each.lower() for each in rule.columns}
    for column in route.changes.updated:
        if column not in allowed:
            message = f"the statement updates '{column}', and the contract allows only {', '.join(rule.columns)}"
            yield Breach(message, f"Take '{column}' out of its SET clause, or add it to the rule.", column=column)
