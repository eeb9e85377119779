"""Rewrites a parsed query so that each thing it selects from has one plain alias, in lower case."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

PIVOTED = "pivoted"  # in a table's or a subquery's `meta`: the columns that its PIVOT or UNPIVOT names


def settle_aliases(tree: Any) -> None:
    """Databases match aliases in any letter case, and sqlglot's scopes match them exactly."""
    for pivot in list(tree.find_all(exp.Pivot)):
        source = pivot.parent
        source.meta.setdefault(PIVOTED, []).extend(each.name for each in pivot.pop().find_all(exp.Column))
        if pivot.alias:
            source.set("alias", pivot.args["alias"])
    for number, clause in enumerate(list(tree.find_all(exp.From, exp.Join))):
        if isinstance(clause.this.unnest(), (exp.Query, exp.Unnest)) and not clause.this.args.get("alias"):
            clause.this.set("alias", exp.TableAlias(this=exp.to_identifier(f"#{number}")))
    ctes = {each.alias.lower(): each for each in tree.find_all(exp.CTE)}
    in_full = set()
    for table in list(tree.find_all(exp.Table)):
        name = table.name.lower()
        cte = None if table.db else ctes.get(name)
        if cte and (cte.parent.recursive or table.find_ancestor(exp.CTE) is not cte):
            table.set("this", exp.to_identifier(name))
        if name and not table.alias:
            in_full.add((table.db.lower(), name))
            table.set("alias", exp.TableAlias(this=exp.to_identifier(name)))
    for node in list(tree.find_all(exp.TableAlias, exp.Column)):
        if isinstance(node, exp.TableAlias) and node.this:
            node.set("this", exp.to_identifier(node.name.lower()))
        elif isinstance(node, exp.Column) and node.db and (node.db.lower(), node.table.lower()) in in_full:
            node.set("catalog", None)  # `public.sales.id` is `sales.id`
            node.set("db", None)
