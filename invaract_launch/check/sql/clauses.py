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
    return _Filtered(tracer).of_scope(root)


class _Filtered:
    """Finds the filtered columns of each scope once, however many others select from it."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._known: dict[int, set[Origin]] = {}

    def of_scope(self, scope: Any) -> set[Origin]:
        key = id(scope.expression)
        if key not in self._known:
            self._known[key] = set()  # a recursive CTE meets itself
            self._known[key] = self._of_union(scope) if self._tracer.sides(scope) else self._of_select(scope)
        return self._known[key]

    def _of_union(self, scope: Any) -> set[Origin]:
        left, right = map(self.of_scope, self._tracer.sides(scope))
        shared = {origin.path for origin in left} & {origin.path for origin in right}
        return {origin for origin in left | right if origin.path in shared}

    def _of_select(self, scope: Any) -> set[Origin]:
        found: set[Origin] = set()
        for test in _filters(scope.expression):
            found.update(Origin(origin.dataset, origin.path, False) for origin in _tested(self._tracer, test, scope))
        sources = {alias: source for alias, (_, source) in scope.selected_sources.items()}
        optional = _optional_sources(scope)
        for alias, source in sources.items():
            if not isinstance(source, Scope):
                continue
            if alias in optional:
                # An outer join keeps the other side's rows, so a table on both sides must be filtered on both.
                others = [other for name, other in sources.items() if name != alias]
                found.update(origin for origin in self.of_scope(source) if self._holds_in(others, origin, scope))
            else:
                found.update(self.of_scope(source))
        return found

    def _tables_of(self, source: Any, scope: Any) -> list[str]:
        if isinstance(source, Scope):
            return self._tracer.tables(source)
        if self._tracer.is_table(source, scope):
            return [self._tracer.table(source)]
        return []

    def _holds_in(self, sources: list[Any], origin: Origin, scope: Any) -> bool:
        """Whether each of the sources that reads the column's table filters on the column too."""
        readers = (source for source in sources if origin.dataset in self._tables_of(source, scope))
        return all(isinstance(reader, Scope) and origin in self.of_scope(reader) for reader in readers)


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
    """The tests by which a SELECT can drop a row."""
    for clause in filter(None, map(select.args.get, ("where", "having", "qualify"))):
        yield from tests(clause)
    for join in select.args.get("joins") or ():
        if join.args.get("on") and not join.side:  # an inner join's test of one column is a filter
            yield from (each for each in tests(join.args["on"]) if len(list(each.find_all(exp.Column))) == 1)


def _key(tracer: Tracer, node: Any, scope: Scope) -> Key:
    origins = tuple(each._replace(gap=None) for each in tracer.origins(node, scope))
    return Key(origins, isinstance(node.unnest(), exp.Column))


def grouping(tracer: Tracer, scope: Any) -> tuple[Key, ...]:
    """The keys of a SELECT's GROUP BY, with positions and aliases resolved."""
    group, selects = scope.expression.args.get("group"), scope.expression.selects
    if not group:
        return ()
    aliases = {selected.alias.lower(): selected.this for selected in selects if selected.alias}
    keys = []
    for node in _grouped_by(group, selects):
        if node.is_int:
            keys.append(selects[int(node.name) - 1].unalias())
        else:
            keys.append(aliases.get(node.sql().lower(), node))
    return tuple(_key(tracer, key, scope) for key in keys)


def _grouped_by(group: Any, selects: list[Any]) -> list[Any]:
    if group.args.get("all"):
        return [selected.unalias() for selected in selects if not selected.find(exp.AggFunc)]
    nodes = []
    for node in (*group.expressions, *(group.args.get("rollup") or ()), *(group.args.get("cube") or ())):
        if isinstance(node, (exp.Rollup, exp.Cube)):
            nodes += node.expressions
        else:
            nodes.append(node)
    return nodes


def joins(tracer: Tracer, scope: Any) -> Iterator[Join]:
    """A SELECT's joins, with what each matches rows on. To unnest a row's own array is no join."""
    for join in scope.find_all(exp.Join):  # with those in parentheses
        source = scope.sources.get(join.alias_or_name)
        if isinstance(join.this, exp.UDTF) or (isinstance(source, exp.Table) and not tracer.is_table(source, scope)):
            continue
        yield Join((*_keys_by_condition(tracer, join, scope), *_keys_by_name(tracer, join, scope)))


def _keys_by_condition(tracer: Tracer, join: Any, scope: Any) -> Iterator[tuple[Key, ...]]:
    """From ON and WHERE. A test that is no plain equality still relates the tables, so it stands for both sides."""
    for condition in filter(None, (join.args.get("on"), scope.expression.args.get("where"))):
        for test in tests(condition):
            if not _relates(test, join.alias_or_name):
                continue
            if isinstance(test, (exp.EQ, exp.NullSafeEQ)) and not test.find_ancestor(exp.Or, exp.Not):
                sides = (test.left, test.right)
            else:
                sides = (test, test)
            keys = tuple(_key(tracer, side, scope) for side in sides)
            if all(key.origins for key in keys):
                yield keys


def _keys_by_name(tracer: Tracer, join: Any, scope: Any) -> Iterator[tuple[Key, ...]]:
    """From USING and NATURAL."""
    alias = join.alias_or_name
    if join.method == "NATURAL":  # it may be on columns that are not declared
        names = tracer.shared_names(alias, scope) or [OTHERS]
    else:
        names = [column.name for column in join.args.get("using") or ()]
    for name in names:
        sides = (next(iter(scope.selected_sources)), alias)
        keys = tuple(Key(tuple(tracer.named(side, (name,), scope)), True) for side in sides)
        if name != OTHERS or any(key.origins for key in keys):
            yield keys


def tests(node: Any) -> Iterator[Any]:
    """The parts of a condition that can drop a row."""
    if isinstance(node, (exp.Where, exp.Having, exp.Qualify, exp.Paren)):
        yield from tests(node.this)
    elif not isinstance(node, (exp.And, exp.Or)):
        yield node
    elif not always_holds(node):
        yield from (each for part in node.flatten(unnest=False) for each in tests(part))


def always_holds(node: Any) -> bool:
    """Whether a condition is plainly true of every row, as `1 = 1` is."""
    node = node.unnest()
    if isinstance(node, exp.And):
        return all(map(always_holds, node.flatten(unnest=False)))
    if isinstance(node, exp.Or):
        return any(map(always_holds, node.flatten(unnest=False)))
    return bool(node == exp.true() or (isinstance(node, exp.EQ) and node.left.is_number and node.left == node.right))


def _relates(test: Any, alias: str) -> bool:
    """Whether a test may compare the joined table with another. A column that names no table may be from either."""
    tables = [each.parts[0].name.lower() if each.table else "" for each in _columns_in(test)]
    is_named = not alias or bool({alias, ""} & set(tables))  # joins in parentheses have no alias
    return len(tables) > 1 and is_named and any(each != alias for each in tables)
