"""What a query filters, groups and joins by."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, walk_in_scope

from invaract_launch.check.sql.tracer import Tracer
from invaract_launch.plan import OTHERS, Join, Key, Origin


def filtered(tracer: Tracer, root: Any) -> set[Origin]:
    """The columns whose tests can drop a row, on both sides of every union."""
    known: dict[int, set[Origin]] = {}

    def of_scope(scope: Any) -> set[Origin]:
        key = id(scope.expression)
        if key not in known:
            known[key] = set()  # a recursive CTE meets itself
            known[key] = of_union(scope) if tracer.sides(scope) else of_select(scope)
        return known[key]

    def of_union(scope: Any) -> set[Origin]:
        left, right = map(of_scope, tracer.sides(scope))
        shared = {each.path for each in left} & {each.path for each in right}
        return {each for each in left | right if each.path in shared}

    def of_select(scope: Any) -> set[Origin]:
        tested = (each for test in _filters(scope.expression) for each in _tested(tracer, test, scope))
        found = {Origin(each.dataset, each.path, False) for each in tested}
        sources = {alias: each for alias, (_, each) in scope.selected_sources.items()}
        optional = _optional_sources(scope)
        for alias, source in sources.items():
            if isinstance(source, Scope):
                # An outer join keeps the other side's rows, so a table on both sides must be filtered on both.
                others = [each for name, each in sources.items() if name != alias and alias in optional]
                found.update(each for each in of_scope(source) if holds_in(others, each, scope))
        return found

    def tables_of(source: Any, scope: Any) -> list[str]:
        if isinstance(source, Scope):
            return tracer.tables(source)
        return [tracer.table(source)] if tracer.is_table(source, scope) else []

    def holds_in(sources: list[Any], origin: Origin, scope: Any) -> bool:
        readers = (each for each in sources if origin.dataset in tables_of(each, scope))
        return all(isinstance(each, Scope) and origin in of_scope(each) for each in readers)

    return of_scope(root)


def _tested(tracer: Tracer, test: Any, scope: Any) -> Iterator[Origin]:
    """A subquery's column that only may be the outer table's is no test of that table."""
    own = {each[:2] for column in _columns_in(test) for each in tracer.origins(column, scope)}
    return (each for each in tracer.origins(test, scope) if not each.gap or each[:2] in own)


def _columns_in(test: Any) -> Iterator[Any]:
    return (each for each in walk_in_scope(test) if isinstance(each, exp.Column))


def _optional_sources(scope: Any) -> set[str]:
    """The aliases whose rows an outer join can do without."""
    aliases, optional = list(scope.selected_sources), set()
    for join in scope.expression.args.get("joins") or ():
        if join.side in ("LEFT", "FULL"):
            optional.add(join.alias_or_name)
        if join.side in ("RIGHT", "FULL"):
            optional.update(aliases[: aliases.index(join.alias_or_name)])
    return optional


def _filters(select: Any) -> Iterator[Any]:
    for clause in filter(None, map(select.args.get, ("where", "having", "qualify"))):
        yield from tests(clause)
    for join in select.args.get("joins") or ():
        if join.args.get("on") and not join.side:  # an inner join's test of one column is a filter
            yield from (each for each in tests(join.args["on"]) if len(list(each.find_all(exp.Column))) == 1)


def _key(tracer: Tracer, node: Any, scope: Scope) -> Key:
    origins = tuple(each._replace(gap=None) for each in tracer.origins(node, scope))
    return Key(origins, isinstance(node.unnest(), exp.Column))


def grouping(tracer: Tracer, scope: Any) -> tuple[Key, ...]:
    group, selects = scope.expression.args.get("group"), scope.expression.selects
    if not group:
        return ()
    aliases = {each.alias.lower(): each.this for each in selects if each.alias}
    listed = [*group.expressions, *(group.args.get("rollup") or ()), *(group.args.get("cube") or ())]
    nodes = [
        one for each in listed for one in (each.expressions if isinstance(each, (exp.Rollup, exp.Cube)) else [each])
    ]
    if group.args.get("all"):
        nodes = [each.unalias() for each in selects if not each.find(exp.AggFunc)]
    resolved = (
        selects[int(each.name) - 1].unalias() if each.is_int else aliases.get(each.sql().lower(), each)
        for each in nodes
    )
    return tuple(_key(tracer, each, scope) for each in resolved)


def joins(tracer: Tracer, scope: Any) -> Iterator[Join]:
    for join in scope.find_all(exp.Join):  # with those in parentheses
        alias, source = join.alias_or_name, scope.sources.get(join.alias_or_name)
        if isinstance(join.this, exp.UDTF) or (isinstance(source, exp.Table) and not tracer.is_table(source, scope)):
            continue
        equalities: list[tuple[Key, ...]] = []
        conditions = filter(None, (join.args.get("on"), scope.expression.args.get("where")))
        for each in (each for condition in conditions for each in tests(condition)):
            if not _relates(each, alias):
                continue
            is_equality = isinstance(each, (exp.EQ, exp.NullSafeEQ)) and not each.find_ancestor(exp.Or, exp.Not)
            sides = (each.left, each.right) if is_equality else (each, each)
            keys = tuple(_key(tracer, side, scope) for side in sides)
            if all(key.origins for key in keys):
                equalities.append(keys)
        names = [each.name for each in join.args.get("using") or ()]
        if join.method == "NATURAL":  # it may be on columns that are not declared
            names = tracer.shared_names(alias, scope) or [OTHERS]
        for name in names:
            sides = (next(iter(scope.selected_sources)), alias)
            keys = tuple(Key(tuple(tracer.named(each, (name,), scope)), True) for each in sides)
            if name != OTHERS or any(key.origins for key in keys):
                equalities.append(keys)
        yield Join(tuple(equalities))


def tests(node: Any) -> Iterator[Any]:
    """The parts of a condition that can drop a row."""
    if isinstance(node, (exp.Where, exp.Having, exp.Qualify, exp.Paren)):
        yield from tests(node.this)
    elif not isinstance(node, (exp.And, exp.Or)):
        yield node
    elif not always_holds(node):
        yield from (each for part in node.flatten(unnest=False) for each in tests(part))


def always_holds(node: Any) -> bool:
    node = node.unnest()
    if isinstance(node, (exp.And, exp.Or)):
        return (all if isinstance(node, exp.And) else any)(map(always_holds, node.flatten(unnest=False)))
    return bool(node == exp.true() or (isinstance(node, exp.EQ) and node.left.is_number and node.left == node.right))


def _relates(test: Any, alias: str) -> bool:
    """Whether a test may compare the joined table with another. A column that names no table may be from either."""
    tables = [each.parts[0].name.lower() if each.table else "" for each in _columns_in(test)]
    is_named = not alias or bool({alias, ""} & set(tables))  # joins in parentheses have no alias
    return len(tables) > 1 and is_named and any(each != alias for each in tables)
