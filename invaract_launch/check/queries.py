"""What a SQL query reads: its tables, where each column comes from, and its filters, groupings and joins."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import Scope, build_scope, walk_in_scope

from invaract_launch.check.query_types import common_type, expression_type
from invaract_launch.contract.locations import table_path
from invaract_launch.plan import ALWAYS, Column, Gap, Join, Key, Origin, Read
from invaract_launch.tuples import NamedTuple

MAX_SQL_CHARACTERS = 1 << 20
_LEGACY_TABLE = re.compile(r"(\s|,)\[(?:([\w.-]+):)?(\w+\.\w+)\]")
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
        plain = (
            _LEGACY_TABLE.sub(r"\1`\2.\3`", sql).replace("`.", "`")
            if read.dialect == "legacy" and "`" not in sql
            else sql
        )
        (tree,) = filter(_is_statement, sqlglot.parse(plain, read=dialect))
        # In legacy SQL a comma between tables is a union.
        if not isinstance(tree, exp.Query) or (plain != sql and re.search(r"`(\s+\w+){0,2}\s*,", plain)):
            raise ValueError
        return _Tracer(read, project, declared, masks, dialect).query(tree)
    except Exception:  # whatever sqlglot cannot read, or reads in a way that we do not expect
        return Gap("its query is not one standard SQL SELECT over named tables")


def _typed(name: str, kind: str | None, sources: tuple[Origin, ...]) -> Column:
    gap = None if kind else Gap(f"the query's column '{name}', which has no CAST")
    return Column(name, None if kind == "null" else kind, gap=gap, sources=sources)


def _is_statement(node: Any) -> bool:
    """False for a temporary function that reads no table."""
    if isinstance(node, exp.Create) and node.kind == "FUNCTION":
        return bool(node.find(exp.From))
    return bool(node) and not isinstance(node, exp.Semicolon)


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
        self._scopes = {id(scope.expression): scope for scope in root.traverse()}
        used = {id(scope.expression) for scope in _used(root)}
        scopes = [scope for key, scope in self._scopes.items() if key in used]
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
        if not isinstance(scope.expression, exp.Union):  # EXCEPT and INTERSECT only choose among the left's rows
            more = [tuple(each._replace(direct=False) for each in sources) for sources in more]
            return [each._replace(sources=each.sources + sources) for each, sources in zip(left, more)], left_stars
        kinds = [common_type([each.type, right[at].type if aligned else each.type]) for at, each in enumerate(left)]
        columns = [
            _typed(each.name, kind, each.sources + sources)
            if kind != each.type
            else each._replace(sources=each.sources + sources, nullable=None)
            for each, kind, sources in zip(left, kinds, more)
        ]
        return columns, left_stars | right_stars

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
                each.alias.lower(): self._column(each.alias, each.this, scope)
                for each in star.args.get("replace") or ()
            }
            dropped = {each.name.lower() for each in star.args.get("except_") or star.args.get("except") or ()}
            for alias in [selected.table] if getattr(selected, "table", "") else scope.selected_sources:
                known, others = self._of_source(scope.sources[alias], scope)
                columns += [changed.pop(each.name.lower(), each) for each in known if each.name.lower() not in dropped]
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
        if not isinstance(node.unnest(), exp.Column):
            sources = tuple(each._replace(computed=True) for each in sources)
        elif copied := self._copied(node.unnest(), scope):
            return copied._replace(name=name, presence=ALWAYS, sources=sources)
        kind = expression_type(node, lambda each: (self._copied(each, scope) or Column("")).type, self.dialect)
        return _typed(name, kind, sources)

    def _copied(self, column: Any, scope: Any) -> Column | None:
        if column.table and (column.db or column.table not in scope.sources):  # a member of a struct
            return None
        sources = (
            [scope.sources[column.table]]
            if column.table in scope.sources
            else [each for _, each in scope.selected_sources.values()]
        )
        plain = (each for each in sources if isinstance(each, exp.Table) or not isinstance(each.expression, exp.UDTF))
        return next(
            (
                each
                for source in plain
                for each in self._of_source(source, scope)[0]
                if each.name.lower() == column.name.lower()
            ),
            None,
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
                args = scope.expression.args
                inner_joins = (each.args.get("on") for each in args.get("joins") or () if not each.side)
                tests = [
                    *(each for key in ("where", "having", "qualify") if args.get(key) for each in _tests(args[key])),
                    *(
                        each
                        for test in inner_joins
                        if test
                        for each in _tests(test)
                        if len(list(each.find_all(exp.Column))) == 1
                    ),
                ]
                found = {Origin(each.dataset, each.path, False) for test in tests for each in self.origins(test, scope)}
                inner = [each for _, each in scope.selected_sources.values() if isinstance(each, Scope)]
                found = found.union(*map(self.filtered, inner))
            self._filtered[key] = found
        return self._filtered[key]

    def _key(self, node: Any, scope: Scope) -> Key:
        origins = tuple(each._replace(gap=None) for each in self.origins(node, scope))
        return Key(origins, isinstance(node.unnest(), exp.Column))

    def _grouping(self, scope: Any) -> tuple[Key, ...]:
        group, selects = scope.expression.args.get("group"), scope.expression.selects
        if not group:
            return ()
        aliases = {each.alias: each.this for each in selects if each.alias}
        listed = [*group.expressions, *(group.args.get("rollup") or ()), *(group.args.get("cube") or ())]
        nodes = [
            one for each in listed for one in (each.expressions if isinstance(each, (exp.Rollup, exp.Cube)) else [each])
        ]
        if group.args.get("all"):
            nodes = [each.unalias() for each in selects if not each.find(exp.AggFunc)]
        resolved = (
            selects[int(each.name) - 1].unalias() if each.is_int else aliases.get(each.sql(), each) for each in nodes
        )
        return tuple(self._key(each, scope) for each in resolved)

    def _joins(self, scope: Any) -> Iterator[Join]:
        for join in scope.expression.args.get("joins") or ():
            alias, source = join.alias_or_name, scope.sources.get(join.alias_or_name)
            if isinstance(join.this, exp.UDTF) or (isinstance(source, exp.Table) and not self._is_table(source, scope)):
                continue
            equalities: list[tuple[Key, ...]] = []
            tests = filter(None, (join.args.get("on"), scope.expression.args.get("where")))
            for each in (each for test in tests for each in _tests(test)):
                if not _relates(each, alias):
                    continue
                is_equality = isinstance(each, (exp.EQ, exp.NullSafeEQ)) and not each.find_ancestor(exp.Or, exp.Not)
                sides = (each.left, each.right) if is_equality else (each, each)
                keys = tuple(self._key(side, scope) for side in sides)
                if all(key.origins for key in keys):
                    equalities.append(keys)
            for name in join.args.get("using") or ():
                sides = (next(iter(scope.selected_sources)), alias)
                equalities.append(tuple(Key(tuple(self._named(each, (name.name,), scope)), True) for each in sides))
            yield Join(tuple(equalities))


def _tests(node: Any) -> Iterator[Any]:
    """The parts of a condition that can drop a row."""
    node = node.this if isinstance(node, (exp.Where, exp.Having, exp.Qualify)) else node
    if isinstance(node, exp.Paren):
        yield from _tests(node.this)
    elif isinstance(node, (exp.And, exp.Or)):
        if not _always_holds(node):
            yield from (*_tests(node.left), *_tests(node.right))
    else:
        yield node


def _always_holds(node: Any) -> bool:
    node = node.unnest()
    if isinstance(node, (exp.And, exp.Or)):
        return (all if isinstance(node, exp.And) else any)(map(_always_holds, (node.left, node.right)))
    return bool(node == exp.true() or (isinstance(node, exp.EQ) and node.left.is_number and node.left == node.right))


def _relates(test: Any, alias: str) -> bool:
    """Whether a test may compare the joined table with another. A column that names no table may be from either."""
    tables = [each.parts[0].name if each.table else "" for each in walk_in_scope(test) if isinstance(each, exp.Column)]
    return len(tables) > 1 and bool({alias, ""} & set(tables)) and any(each != alias for each in tables)


def _used(root: Any) -> list[Any]:
    """The scopes that the result comes from, which leaves out a CTE that nothing selects."""
    found = {id(root): root}
    pending = [root]
    for scope in pending:
        selected = [each for _, each in scope.selected_sources.values() if isinstance(each, Scope)]
        inner = getattr(scope, "set_operation_scopes", None) or getattr(scope, "union_scopes", ())
        fresh = [
            each for each in (*selected, *scope.subquery_scopes, *scope.table_scopes, *inner) if id(each) not in found
        ]
        found.update((id(each), each) for each in fresh)
        pending += fresh
    return pending
