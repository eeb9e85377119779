"""What a SQL query reads: its tables, where each column comes from, and its filters, groupings and joins."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import Scope, build_scope, walk_in_scope

from invaract_launch.contract.locations import table_path
from invaract_launch.plan import ALWAYS, Column, Gap, Join, Key, Origin, Read

MAX_SQL_CHARACTERS = 1 << 20
_CASTS = {"BIGINT": "long", "INT": "long", "DOUBLE": "double", "TEXT": "string", "BOOLEAN": "boolean", "DATE": "date",
          "TIMESTAMPTZ": "timestamp", "DECIMAL": "decimal"}  # fmt: skip
_RESULTS = {
    exp.Count: "long",
    exp.CountIf: "long",
    exp.Avg: "double",
    exp.Concat: "string",
    exp.Lower: "string",
    exp.Upper: "string",
}
_NO_SOURCE = (Origin("\0constant"),)

logging.getLogger("sqlglot").disabled = True  # its warnings quote the query, which can hold values


class Query(NamedTuple):
    tables: tuple[str, ...]
    record: Column
    filtered: tuple[Origin, ...]
    groupings: tuple[tuple[Key, ...], ...]
    joins: tuple[Join, ...]


def read_query(
    sql: str, read: Read, project: str | None, declared: Callable[[str], dict[str, Column]], masks: tuple[str, ...]
) -> Query | Gap:
    if len(sql) > MAX_SQL_CHARACTERS:
        return Gap(f"its query is longer than {MAX_SQL_CHARACTERS:,} characters")
    dialect = "bigquery" if read.dialect in ("legacy", None) else read.dialect
    try:
        (tree,) = (each for each in sqlglot.parse(sql, read=dialect) if each and not isinstance(each, exp.Semicolon))
        if not isinstance(tree, exp.Query):
            raise ValueError
        return _Tracer(read, project, declared, masks, dialect).query(tree)
    except Exception:  # whatever sqlglot cannot read, or reads in a way that we do not expect
        return Gap("its query is not one standard SQL SELECT over named tables")


class _Tracer:
    def __init__(
        self,
        read: Read,
        project: str | None,
        declared: Callable[[str], dict[str, Column]],
        masks: tuple[str, ...],
        dialect: Any,
    ) -> None:
        self.read, self.project, self.declared, self.dialect = read, project, declared, dialect
        self.masks = {mask.rpartition(".")[2].lower(): mask for mask in masks}
        self._outputs: dict[int, tuple[list[Column], set[Origin]]] = {}
        self._filtered: dict[int, set[Origin]] = {}

    def query(self, tree: Any) -> Query:
        root: Any = build_scope(tree)
        scopes = list(root.traverse())
        self._scopes = {id(scope.expression): scope for scope in scopes}
        tables = {
            self._table(each): None
            for scope in scopes
            for _, each in scope.selected_sources.values()
            if self._is_table(each, scope)
        }
        if not tables:
            raise ValueError
        columns, starred = self.outputs(root)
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
        groupings = tuple(keys for scope in selects if (keys := self._grouping(scope)))
        joins = tuple(join for scope in selects for join in self._joins(scope))
        return Query(tuple(tables), record, tuple(self.filtered(root)), groupings, joins)

    def _is_table(self, source: Any, scope: Scope) -> bool:
        """`FROM t, t.items` names a column, not a table."""
        return isinstance(source, exp.Table) and not (
            source.db in scope.sources and scope.sources[source.db] is not source
        )

    def _table(self, table: exp.Table) -> str:
        if not all(isinstance(part, exp.Identifier) for part in table.parts):
            raise ValueError  # a table function
        name = ".".join(part.name for part in table.parts)
        if self.read.format == "bigquery":
            return table_path(name, self.read.root or self.project)
        root = str(self.read.root)
        if self.read.format == "snowflake":
            return "/".join([root.rsplit("/", len(table.parts) - 1)[0], *name.split(".")])
        return f"{root}/{name}"

    def outputs(self, scope: Any) -> tuple[list[Column], set[Origin]]:
        """A scope's named columns, and the tables whose other columns it passes on."""
        key = id(scope.expression)
        if key not in self._outputs:
            self._outputs[key] = [], set()  # a recursive CTE meets itself
            self._outputs[key] = self._of_union(scope) if self._sides(scope) else self._of_select(scope)
        return self._outputs[key]

    def _sides(self, scope: Any) -> list[Any]:
        """The two halves of a UNION or the like."""
        node = scope.expression
        is_union = isinstance(node, exp.SetOperation)
        return [self._scopes[id(each.unnest())] for each in (node.left, node.right)] if is_union else []

    def _of_union(self, scope: Any) -> tuple[list[Column], set[Origin]]:
        (left, left_stars), (right, right_stars) = map(self.outputs, self._sides(scope))
        aligned = len(left) == len(right) and not (left_stars or right_stars)
        by_name = {each.name: each.sources for each in right}
        anything = (*(each for column in right for each in column.sources), *right_stars)
        more = [right[at].sources if aligned else by_name.get(each.name, anything) for at, each in enumerate(left)]
        return [
            each._replace(sources=each.sources + sources) for each, sources in zip(left, more)
        ], left_stars | right_stars

    def _of_select(self, scope: Any) -> tuple[list[Column], set[Origin]]:
        if isinstance(scope.expression, exp.Subquery):
            return self.outputs(self._scopes[id(scope.expression.unnest())])
        columns: list[Column] = []
        starred: set[Origin] = set()
        for position, selected in enumerate(scope.expression.selects):
            if not selected.is_star:
                columns.append(self._column(selected.alias_or_name or f"f{position}_", selected.unalias(), scope))
                continue
            star = selected if isinstance(selected, exp.Star) else selected.find(exp.Star)
            changed = {
                each.alias: self._column(each.alias, each.this, scope) for each in star.args.get("replace") or ()
            }
            dropped = {each.name for each in star.args.get("except_") or star.args.get("except") or ()}
            for alias in [selected.table] if getattr(selected, "table", "") else scope.selected_sources:
                known, others = self._of_source(scope.sources[alias], scope)
                columns += [changed.pop(each.name, each) for each in known if each.name not in dropped]
                starred |= others
            columns += changed.values()
        return columns, starred

    def _of_source(self, source: Any, scope: Scope) -> tuple[list[Column], set[Origin]]:
        if self._is_table(source, scope):
            table = self._table(source)
            known = [each._replace(sources=(Origin(table, (name,)),)) for name, each in self.declared(table).items()]
            return known, {Origin(table, ("*",))}
        if isinstance(source, exp.Table):
            return [], set(self._named(source.db, (source.name,), scope))
        if isinstance(source.expression, exp.UDTF):
            return [], set(self.origins(source.expression, scope, inside=True))
        return self.outputs(source)

    def _column(self, name: str, node: Any, scope: Scope) -> Column:
        sources = tuple(dict.fromkeys(self.origins(node, scope)))
        kind = _CASTS.get(node.to.this.name) if isinstance(node, exp.Cast) else _RESULTS.get(type(node))
        direct = [each for each in sources if each.direct]
        if isinstance(node, (exp.Column, exp.Sum, exp.Min, exp.Max)) and len(direct) == 1 and len(direct[0].path) == 1:
            inner = node if isinstance(node, exp.Column) else node.this
            copied = isinstance(inner, exp.Column) and self._copied(inner, scope)
            if copied:
                return copied._replace(name=name, presence=ALWAYS, sources=sources)
        return Column(
            name,
            kind,
            gap=None if kind else Gap(f"the type of the query's column '{name}' is not known"),
            sources=sources,
        )

    def _copied(self, column: Any, scope: Any) -> Column | None:
        sources = (
            [scope.sources[column.table]]
            if column.table in scope.sources
            else [each for _, each in scope.selected_sources.values()]
        )
        plain = (each for each in sources if isinstance(each, exp.Table) or not isinstance(each.expression, exp.UDTF))
        return next(
            (each for source in plain for each in self._of_source(source, scope)[0] if each.name == column.name), None
        )

    def origins(self, node: Any, scope: Any, inside: bool = False) -> Iterator[Origin]:
        for each in node.walk(prune=lambda one: one is not node and isinstance(one, exp.Select)):
            if isinstance(each, exp.Select):
                columns, starred = self.outputs(self._scopes[id(each)])
                found = [*(origin for column in columns for origin in column.sources), *starred]
            elif isinstance(each, exp.Column):
                first, *path = (part.name for part in each.parts)
                found = list(self._named(first, tuple(path), scope, node if inside else None))
            else:
                continue
            yield from (self._as_used(origin, each, node) for origin in found)

    def _as_used(self, origin: Origin, leaf: Any, top: Any) -> Origin:
        while leaf is not top:
            parent = leaf.parent
            steers = isinstance(parent, (exp.If, exp.Case)) and leaf.arg_key == "this"
            if (
                steers
                or isinstance(parent, (exp.Count, exp.CountIf))
                or (isinstance(parent, exp.Window) and leaf.arg_key != "this")
            ):
                origin = origin._replace(direct=False)
            elif self.masks and isinstance(parent, exp.Func):
                mask = self.masks.get(parent.sql(self.dialect).partition("(")[0].lower())
                origin = origin._replace(masks=(*origin.masks, mask)) if mask else origin
            leaf = parent
        return origin

    def _named(self, first: str, path: tuple[str, ...], scope: Any, skip: Any = None) -> Iterator[Origin]:
        """The origins of `first.path`, where `first` is a source's alias or a column."""
        sources = {
            alias: each
            for alias, (_, each) in scope.selected_sources.items()
            if skip is None or getattr(each, "expression", 0) is not skip
        }
        unnests = {
            each.expression.alias_column_names[0]: each
            for each in sources.values()
            if isinstance(getattr(each, "expression", 0), exp.UDTF) and each.expression.alias_column_names
        }
        source = unnests.get(first) or sources.get(first)
        if source is None and scope.parent and first in scope.parent.selected_sources and path:
            yield from self._named(first, path, scope.parent)
            return
        if source is None:
            path = (first, *path)
        offers = [
            self._of_source(each, scope)
            for each in ([source] if source else [one for one in sources.values() if one not in unnests.values()])
        ]
        named = [each for known, _ in offers for each in known if not path or each.name.lower() == path[0].lower()]
        for column in named:
            yield from (each._replace(path=each.path + path[1:]) for each in column.sources if each.path)
        if named and path:
            return
        starred = [each for _, others in offers for each in others]
        doubt = (
            Gap(f"the query does not say which table '{path[0]}' is from")
            if path and len(starred) > 1 and not source
            else None
        )
        yield from (
            each._replace(path=path or each.path, gap=doubt) if each.path == ("*",) else each for each in starred
        )
        if not starred and not source and scope.parent:
            yield from self._named(first, path[1:], scope.parent)

    def filtered(self, scope: Any) -> set[Origin]:
        key = id(scope.expression)
        if key not in self._filtered:
            self._filtered[key] = set()
            if self._sides(scope):
                left, right = map(self.filtered, self._sides(scope))
                found = {
                    each
                    for each in left | right
                    if all(any(one.path == each.path for one in side) for side in (left, right))
                }
            else:
                tests = filter(None, map(scope.expression.args.get, ("where", "having", "qualify")))
                found = {Origin(each.dataset, each.path, False) for test in tests for each in self.origins(test, scope)}
                inner = [each for _, each in scope.selected_sources.values() if isinstance(each, Scope)]
                found = found.union(*map(self.filtered, inner))
            self._filtered[key] = found
        return self._filtered[key]

    def _key(self, node: Any, scope: Scope) -> Key:
        return Key(tuple(each._replace(gap=None) for each in self.origins(node, scope)), isinstance(node, exp.Column))

    def _grouping(self, scope: Any) -> tuple[Key, ...]:
        group, selects = scope.expression.args.get("group"), scope.expression.selects
        if not group:
            return ()
        aliases = {each.alias: each.this for each in selects if each.alias}
        nodes = (
            [each.unalias() for each in selects if not each.find(exp.AggFunc)]
            if group.args.get("all")
            else group.expressions
        )
        resolved = (
            selects[int(each.name) - 1].unalias() if each.is_int else aliases.get(each.sql(), each) for each in nodes
        )
        return tuple(self._key(each, scope) for each in resolved)

    def _joins(self, scope: Any) -> Iterator[Join]:
        for join in scope.expression.args.get("joins") or ():
            source = scope.sources.get(join.alias_or_name)
            if isinstance(join.this, exp.UDTF) or (isinstance(source, exp.Table) and not self._is_table(source, scope)):
                continue
            test = join.args.get("on") or scope.expression.args.get("where")
            pairs = (
                [
                    each
                    for each in walk_in_scope(test)
                    if isinstance(each, exp.Binary) and isinstance(each, exp.Predicate)
                ]
                if test
                else []
            )
            keys = [(each, self._key(each.left, scope), self._key(each.right, scope)) for each in pairs]
            equalities = [
                (left._replace(exact=left.exact and isinstance(each, exp.EQ) and not each.find_ancestor(exp.Or)), right)
                for each, left, right in keys
                if left.origins and right.origins
            ]
            for name in join.args.get("using") or ():
                equalities.append(
                    tuple(
                        Key(tuple(self._named(alias, (name.name,), scope)), True)
                        for alias in (next(iter(scope.selected_sources)), join.alias_or_name)
                    )
                )  # type: ignore[arg-type]
            yield Join(tuple(equalities))
