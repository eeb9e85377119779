"""What a SQL query reads: its tables, where each column comes from, and its filters, groupings and joins."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import build_scope

from invaract_launch.check.sql import clauses, legacy
from invaract_launch.check.sql.aliases import settle_aliases
from invaract_launch.check.sql.tracer import Tracer
from invaract_launch.plan import Column, Gap, Join, Key, Origin, Read
from invaract_launch.records import NamedTuple

MAX_SQL_CHARACTERS = 1 << 20
_NO_SOURCE = (Origin("", mark="constant"),)


class Query(NamedTuple):
    """A query in the plan's terms: its result as a record, and what it does on the way."""

    tables: tuple[str, ...]
    record: Column
    filtered: tuple[Origin, ...]
    groupings: tuple[tuple[Key, ...], ...]
    joins: tuple[Join, ...]


def read_query(
    sql: str, read: Read, project: str | None, declared: Callable[[str], dict[str, Column]], masks: tuple[str, ...]
) -> Query | Gap:
    """What the query does, or why that cannot be told. `declared` gives a table's columns by the contract."""
    if len(sql) > MAX_SQL_CHARACTERS:
        return Gap(f"its query is longer than {MAX_SQL_CHARACTERS:,} characters")
    dialect = "bigquery" if read.dialect in ("legacy", None) else read.dialect
    try:
        is_legacy = read.dialect == "legacy" and legacy.is_meant(sql)
        tree = parse_one(legacy.with_standard_names(sql) if is_legacy else sql, dialect)
        if not isinstance(tree, exp.Query):
            raise ValueError
        if is_legacy:
            legacy.commas_to_unions(tree, sql)
        settle_aliases(tree)
        root = build_scope(tree)
        query = _query(Tracer(root, read, project, declared, masks, dialect), root)
        return query._replace(record=legacy.flattened(query.record, tree)) if is_legacy else query
    except RecursionError:
        return Gap("its query is nested too deeply to be read")
    except Exception:  # whatever sqlglot cannot read, or reads in a way that we do not expect
        return Gap("its query is not one standard SQL SELECT over named tables")


def parse_one(sql: str, dialect: str | None) -> Any:
    """Raises, unless the text is one statement."""
    if len(sql) > MAX_SQL_CHARACTERS:
        raise ValueError
    (tree,) = filter(_is_statement, sqlglot.parse(sql, read=dialect))
    return tree


def _is_statement(node: Any) -> bool:
    """False for a temporary function that reads no table."""
    if isinstance(node, exp.Create) and node.kind == "FUNCTION":
        return bool(node.find(exp.From))
    return bool(node) and not isinstance(node, exp.Semicolon)


def _query(tracer: Tracer, root: Any) -> Query:
    scopes, tables = tracer.used_by(root), tracer.tables(root)
    if not tables:
        raise ValueError
    columns, starred = tracer.outputs(root)
    rest = Gap("the query selects *, and its table's columns are not all declared") if starred else None
    record = Column(
        "",
        "struct",
        False,
        tuple(each._replace(sources=each.sources or _NO_SOURCE) for each in columns),
        rest=rest,
        sources=tuple(starred),
    )
    selects = [scope for scope in scopes if isinstance(scope.expression, exp.Select)]
    groupings = tuple(keys for scope in selects if (keys := clauses.grouping(tracer, scope)))
    joins = tuple(join for scope in selects for join in clauses.joins(tracer, scope))
    return Query(tuple(tables), record, tuple(clauses.filtered(tracer, root)), groupings, joins)
