"""Rewrites a parsed query so that each thing it selects from has one plain alias, in lower case."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

PIVOTED = "pivoted"  # in a table's or a subquery's `meta`: the columns that its PIVOT or UNPIVOT names


def settle_aliases(tree: Any) -> None:
    """Databases match aliases in any letter case, and sqlglot's scopes match them exactly."""
    _fold_pivots(tree)
    _alias_subqueries(tree)
    aliased = _alias_tables(tree)
    for alias in list(tree.find_all(exp.TableAlias)):
        if alias.this:
            alias.set("this", exp.to_identifier(alias.name.lower()))
    for column in list(tree.find_all(exp.Column)):
        if column.db and (column.db.lower(), column.table.lower()) in aliased:
            column.set("catalog", None)  # `public.sales.id` is `sales.id`
            column.set("db", None)


def _fold_pivots(tree: Any) -> None:
    """Takes each PIVOT and UNPIVOT out, and leaves its alias and its columns' names on what it applies to."""
    for pivot in list(tree.find_all(exp.Pivot)):
        source = pivot.parent
        pivot.pop()
        source.meta.setdefault(PIVOTED, []).extend(column.name for column in pivot.find_all(exp.Column))
        if pivot.alias:
            source.set("alias", pivot.args["alias"])


def _alias_subqueries(tree: Any) -> None:
    """Gives each subquery and UNNEST that has no alias one that no query can spell."""
    for number, clause in enumerate(list(tree.find_all(exp.From, exp.Join))):
        if isinstance(clause.this.unnest(), (exp.Query, exp.Unnest)) and not clause.this.args.get("alias"):
            clause.this.set("alias", exp.TableAlias(this=exp.to_identifier(f"#{number}")))


def _alias_tables(tree: Any) -> set[tuple[str, str]]:
    """Gives each table that has no alias its own name as one. Returns those tables' schemas and names."""
    ctes = {cte.alias.lower(): cte for cte in tree.find_all(exp.CTE)}
    aliased = set()
    for table in list(tree.find_all(exp.Table)):
        name = table.name.lower()
        cte = None if table.db else ctes.get(name)
        if cte and (cte.parent.recursive or table.find_ancestor(exp.CTE) is not cte):
            table.set("this", exp.to_identifier(name))
        if name and not table.alias:
            aliased.add((table.db.lower(), name))
            table.set("alias", exp.TableAlias(this=exp.to_identifier(name)))
    return aliased
