"""The statement that a write runs for each row: the columns that it fills, and what it does to existing rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from invaract_launch.check.changes import Changes
from invaract_launch.check.sql.clauses import always_holds
from invaract_launch.check.sql.queries import parse_one
from invaract_launch.plan import Gap

_BY_KEYS = "the statement matches rows by the keys of its table, which it does not name"


def inserted_columns(sql: str, dialect: str | None) -> list[tuple[str, bool]] | None:
    """For `INSERT INTO t (a, b) VALUES (?, now())`: each column, and whether it takes the next parameter as it is."""
    try:
        tree = parse_one(sql, dialect)
        names, (row,) = tree.this.expressions, tree.expression.expressions
        is_plain = isinstance(tree, exp.Insert) and isinstance(row, exp.Tuple) and len(names) == len(row.expressions)
    except Exception:  # any other statement
        return None
    if not is_plain:
        return None
    columns = [(name.name, isinstance(each, exp.Placeholder)) for name, each in zip(names, row.expressions)]
    return columns if sum(is_given for _, is_given in columns) == len(list(tree.find_all(exp.Placeholder))) else None


def read_statement(sql: str, dialect: str | None) -> Changes:
    if re.match(r"(?i)\s*replace\s", sql):  # sqlglot does not read MySQL's REPLACE
        return Changes(unseen=_BY_KEYS)
    try:
        return _changes(parse_one(sql, dialect))
    except Exception:  # whatever sqlglot cannot read, or reads in a way that we do not expect
        return Changes(unread=Gap("a statement that is not one standard INSERT, UPDATE, MERGE or DELETE"))


def _changes(tree: Any) -> Changes:
    if not isinstance(tree, (exp.Insert, exp.Update, exp.Merge, exp.Delete)):
        raise ValueError
    if any(not each.expressions for each in tree.find_all(exp.Update)):  # what it sets is not where we look
        raise ValueError
    setters = tree.find_all(exp.Update, exp.OnConflict)
    updated = (name for each in setters for assignment in each.expressions for name in _assigned(assignment))
    changes = Changes(tuple(dict.fromkeys(updated)), deletes_all=any(map(_deletes_all, tree.find_all(exp.Delete))))
    if isinstance(tree, exp.Merge):
        return changes._replace(merged_on=tuple(_equated(tree.args["on"], tree.this.alias_or_name.lower())))
    conflict = tree.args.get("conflict")
    if not conflict or not conflict.expressions:  # ON CONFLICT DO NOTHING changes no row
        return changes
    keys = [each.find(exp.Identifier).name.lower() for each in conflict.args.get("conflict_keys") or ()]
    return changes._replace(merged_on=tuple(keys)) if keys else changes._replace(unseen=_BY_KEYS)


def _assigned(assignment: Any) -> list[str]:
    names = [each.name.lower() for each in assignment.left.find_all(exp.Column)]
    if not isinstance(assignment, exp.EQ) or not names:
        raise ValueError
    return names


def _deletes_all(delete: Any) -> bool:
    where = delete.args.get("where")
    return not where or not where.find(exp.Column) or always_holds(where.this)


def _equated(condition: Any, target: str) -> Iterator[str]:
    """The target's columns that must equal a column of the source, or a parameter."""
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        yield from _equated(condition.left, target)
        yield from _equated(condition.right, target)
    elif isinstance(condition, (exp.EQ, exp.NullSafeEQ)):
        left, right = condition.left.unnest(), condition.right.unnest()
        for own, other in ((left, right), (right, left)):
            sources = (each for each in other.find_all(exp.Column) if each.table.lower() != target)
            is_given = other.find(exp.Placeholder) or any(sources)
            if isinstance(own, exp.Column) and own.table.lower() in (target, "") and is_given:
                yield own.name.lower()
