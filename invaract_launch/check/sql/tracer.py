"""Where each column of a query comes from."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from invaract_launch.check.sql.aliases import PIVOTED
from invaract_launch.check.sql.types import common_type, expression_type
from invaract_launch.contract.locations import table_path
from invaract_launch.plan import ALWAYS, UNSURE, Column, Gap, Origin, Read

MAX_COLUMNS = 50_000  # `SELECT * FROM a, a` doubles them, so a short query could have any number


class _Offer:
    """What a table, a subquery or an UNNEST gives a query: named columns, and where any other comes from."""

    def __init__(self, columns: list[Column], others: set[Origin]) -> None:
        self.columns, self.others = columns, others
        self.by_name: dict[str, list[Column]] = {}
        for column in columns:
            self.by_name.setdefault(column.name.lower(), []).append(column)

    def pivoted(self, names: list[str]) -> _Offer:
        """The named columns give way to new ones, each of which may hold any of them."""
        gap, gone = Gap("the query's PIVOT or UNPIVOT, which is not traced"), {name.lower() for name in names}
        taken = {each for name in gone for column in self.by_name.get(name, ()) for each in column.sources}
        taken.update(each._replace(path=(name,)) for name in names for each in self.others if each.path == ("*",))
        kept = [each for each in self.columns if each.name.lower() not in gone]
        return _Offer(kept, self.others | {each._replace(gap=gap) for each in taken})


def _once(*sources: Iterable[Origin]) -> tuple[Origin, ...]:
    return tuple(dict.fromkeys(itertools.chain(*sources)))


def _typed(name: str, kind: str | None, sources: tuple[Origin, ...]) -> Column:
    gap = None if kind else Gap(f"the query's column '{name}', which has no CAST")
    return Column(name, None if kind == "null" else kind, gap=gap, sources=sources)


def _partners_by_name(left: list[Column], right: list[Column], right_stars: set[Origin]) -> list[Column]:
    """What a union puts under each left column: the right's of the same name, or else any of the right's."""
    by_name = {column.name: column.sources for column in right}
    anything = _once(*(column.sources for column in right), right_stars)
    return [column._replace(sources=by_name.get(column.name, anything)) for column in left]


def _steered_by(column: Column, other: Column) -> Column:
    steering = (origin._replace(direct=False) for origin in other.sources)
    return column._replace(sources=_once(column.sources, steering))


def _united(column: Column, other: Column) -> Column:
    kind, sources = common_type([column.type, other.type]), _once(column.sources, other.sources)
    if kind != column.type:
        return _typed(column.name, kind, sources)
    return column._replace(sources=sources, nullable=None)


def _under_stars(left: list[Column], right: list[Column], left_stars: set[Origin]) -> Iterator[Column]:
    """The right's other columns go into some that the left selects with `*`, and does not name."""
    named = {column.name.lower() for column in left}
    for column in right:
        if column.name.lower() in named:
            continue
        alike = (star._replace(path=(column.name,)) if star.path == ("*",) else star for star in left_stars)
        yield _typed(column.name, None, _once(column.sources, alike))._replace(presence=UNSURE)


class Tracer:
    """Follows one query's names through sqlglot's scopes to its tables' columns. `declared` gives a table's."""

    def __init__(
        self,
        root: Any,
        read: Read,
        project: str | None,
        declared: Callable[[str], dict[str, Column]],
        masks: tuple[str, ...],
        dialect: Any,
    ) -> None:
        self.read, self.project, self.dialect = read, project, dialect
        self.declared = functools.cache(lambda table: {name.lower(): each for name, each in declared(table).items()})
        self.masks = {mask.rpartition(".")[2].lower(): mask for mask in masks}
        self.scopes = {id(scope.expression): scope for scope in root.traverse()}
        self._outputs: dict[int, tuple[list[Column], set[Origin]]] = {}
        self._aliased: dict[tuple[int, str], tuple[Origin, ...]] = {}  # Snowflake lets a SELECT reuse its aliases
        self._offers: dict[tuple[int, str], _Offer] = {}

    def is_table(self, source: Any, scope: Any) -> bool:
        """After `FROM t`, BigQuery's `t.items` names a column, and not a table."""
        if not isinstance(source, exp.Table):
            return False
        first = source.parts[0].name.lower() if source.db and self.dialect == "bigquery" else None
        if first in scope.selected_sources and first in itertools.takewhile(
            source.alias.__ne__, scope.selected_sources
        ):
            return False
        return not first or not _outer_with(first, scope)

    def table(self, table: exp.Table) -> str:
        """A table's location."""
        if not all(isinstance(part, exp.Identifier) for part in table.parts):
            raise ValueError  # a table function
        name = ".".join(part.name for part in table.parts)
        if self.read.format == "bigquery":
            return table_path(name, self.read.root or self.project)
        root = str(self.read.root)
        if self.read.format == "snowflake":
            return "/".join([root.rsplit("/", len(table.parts) - 1)[0], *name.split(".")])
        return f"{root}/{name}"

    def used_by(self, scope: Any) -> list[Any]:
        """The scopes that this one's result comes from, itself included, innermost first."""
        used = {id(each.expression) for each in _used(scope)}
        return [each for key, each in self.scopes.items() if key in used]

    def tables(self, scope: Any) -> list[str]:
        sources = ((each, source) for each in self.used_by(scope) for _, source in each.selected_sources.values())
        return list(dict.fromkeys(self.table(source) for each, source in sources if self.is_table(source, each)))

    def outputs(self, scope: Any) -> tuple[list[Column], set[Origin]]:
        """A scope's named columns, and the tables whose other columns it passes on."""
        key = id(scope.expression)
        if key not in self._outputs:
            self._outputs[key] = [], set()  # a recursive CTE meets itself
            self._outputs[key] = self._of_union(scope) if self.sides(scope) else self._of_select(scope)
        return self._outputs[key]

    def sides(self, scope: Any) -> list[Any]:
        """The two halves of a UNION or the like."""
        node = scope.expression
        is_union = isinstance(node, exp.SetOperation)
        return [self.scopes[id(each.unnest())] for each in (node.left, node.right)] if is_union else []

    def _of_union(self, scope: Any) -> tuple[list[Column], set[Origin]]:
        """The left side names the columns. The right side's go into them by position, if that is known."""
        (left, left_stars), (right, right_stars) = map(self.outputs, self.sides(scope))
        if len(left) == len(right) and not (left_stars or right_stars or scope.expression.args.get("by_name")):
            partners = right
        else:
            partners = _partners_by_name(left, right, right_stars)
        if not isinstance(scope.expression, exp.Union):  # EXCEPT and INTERSECT only choose among the left's rows
            return list(map(_steered_by, left, partners)), left_stars
        columns = list(map(_united, left, partners))
        if left_stars and not right_stars:
            columns += _under_stars(left, right, left_stars)
        return columns, left_stars | right_stars

    def _of_select(self, scope: Any) -> tuple[list[Column], set[Origin]]:
        if isinstance(scope.expression, exp.Subquery):
            return self.outputs(self.scopes[id(scope.expression.unnest())])
        columns: list[Column] = []
        starred: set[Origin] = set()
        unnamed = (f"f{number}_" for number in itertools.count())
        for selected in scope.expression.selects:
            if selected.is_star:
                named, others = self._of_star(selected, scope)
                columns += named
                starred |= others
                if len(columns) > MAX_COLUMNS:
                    raise ValueError
            else:
                column = self._column(_name(selected, self.dialect) or next(unnamed), selected.unalias(), scope)
                columns.append(column)
                self._aliased[id(scope), selected.alias.lower()] = column.sources
        return columns, starred

    def _of_star(self, selected: Any, scope: Any) -> tuple[list[Column], set[Origin]]:
        """What `*` or `t.*` selects, after its EXCEPT, REPLACE and RENAME."""
        star = selected if isinstance(selected, exp.Star) else selected.find(exp.Star)
        renamed = star.args.get("rename") or ()
        changed = {
            node.alias.lower(): self._column(node.alias, node.this, scope)
            for node in (*(star.args.get("replace") or ()), *renamed)
        }
        dropped = {node.name.lower() for node in star.args.get("except_") or star.args.get("except") or ()}
        dropped.update(node.this.name.lower() for node in renamed)
        aliases = [selected.table.lower()] if getattr(selected, "table", "") else scope.selected_sources
        columns: list[Column] = []
        others: set[Origin] = set()
        for alias in aliases:
            offer = self._offer(alias, scope)
            kept = (column for column in offer.columns if column.name.lower() not in dropped)
            columns += [changed.pop(column.name.lower(), column) for column in kept]
            others |= offer.others
        return [*columns, *changed.values()], others

    def _offer(self, alias: str, scope: Any) -> _Offer:
        key = id(scope), alias
        if key not in self._offers:
            node, source = scope.selected_sources[alias]
            columns, others = self._of_source(source, scope)
            if isinstance(node, exp.Query) and isinstance(node.parent, exp.Subquery):
                node = node.parent
            for names in _column_aliases(node, source):
                if others:  # the order of a table's columns is not known
                    raise ValueError
                columns = [each._replace(name=name) for each, name in zip(columns, names)] + columns[len(names) :]
            offer = _Offer(columns, others)
            self._offers[key] = offer.pivoted(node.meta[PIVOTED]) if PIVOTED in node.meta else offer
        return self._offers[key]

    def _of_source(self, source: Any, scope: Scope) -> tuple[list[Column], set[Origin]]:
        if self.is_table(source, scope):
            table = self.table(source)
            known = [each._replace(sources=(Origin(table, (each.name,)),)) for each in self.declared(table).values()]
            return known, {Origin(table, ("*",))}
        if isinstance(source, exp.Table):
            first, *path = (part.name for part in source.parts)
            return [], set(self.named(first, tuple(path), scope, source))
        if _is_function(source):
            return [], set(self.origins(source.expression, scope, source))
        return self.outputs(source)

    def _column(self, name: str, node: Any, scope: Scope) -> Column:
        """One selected expression as a column."""
        sources = _once(self.origins(node, scope))
        if not isinstance(node.unnest(), exp.Column):
            sources = tuple(each._replace(computed=True) for each in sources)
        elif copied := self._copied(node.unnest(), scope):
            return copied._replace(name=name, presence=ALWAYS, sources=sources)
        kind = expression_type(node, lambda each: (self._copied(each, scope) or Column("")).type, self.dialect)
        return _typed(name, kind, sources)

    def _copied(self, column: Any, scope: Any) -> Column | None:
        """The source's column that a plain name refers to, if one is known to have it."""
        sources, table = scope.selected_sources, column.table.lower()
        if table and (column.db or table not in sources):  # a member of a struct
            return None
        offers = (self._offer(alias, scope) for alias in ([table] if table else sources))
        return next((each for offer in offers for each in offer.by_name.get(column.name.lower(), ())), None)

    def origins(self, node: Any, scope: Any, skip: Any = None) -> Iterator[Origin]:
        """`skip` is the source that the node is a part of, which sees only the sources before it."""
        pending = collections.deque([(node, True, tuple[str, ...]())])
        while pending:
            current, is_direct, masks = pending.popleft()
            if isinstance(current, exp.Select):
                columns, starred = self.outputs(self.scopes[id(current)])
                found = _once(*(column.sources for column in columns), starred)
            elif isinstance(current, exp.Column):
                first, *path = (part.name for part in current.parts)
                found = _once(self.named(first, tuple(path), scope, skip))
            else:
                masks = (mask, *masks) if (mask := self._mask_of(current)) else masks
                pending += ((part, is_direct and not _steers(part), masks) for part in current.iter_expressions())
                continue
            for origin in found:
                yield origin._replace(
                    direct=origin.direct and is_direct, masks=tuple(dict.fromkeys(origin.masks + masks))
                )

    def _mask_of(self, node: Any) -> str | None:
        """The contract's mask that the node is a call of, if any."""
        if not self.masks or not isinstance(node, exp.Func) or isinstance(node, (exp.Connector, exp.Case, exp.If)):
            return None
        mask = self.masks.get(node.sql(self.dialect).partition("(")[0].lower())
        # A built-in such as TRIM is not the job's own `pii.trim`, though SHA256 is `hashlib.sha256`.
        return mask if isinstance(node, exp.Anonymous) or str(mask).rpartition(".")[0] in ("", "hashlib") else None

    def _names_a_row(self, alias: str, scope: Any) -> bool:
        """Whether a source's alias, standing alone, is its whole row. It may be a column of the same name."""
        if self.dialect == "bigquery" or _is_function(scope.sources[alias]):
            return True
        return self.dialect == "postgres" and alias not in self._offer(alias, scope).by_name

    def named(self, first: str, path: tuple[str, ...], scope: Any, skip: Any = None) -> Iterator[Origin]:
        """The origins of `first.path`, where `first` is a source's alias or a column."""
        sources = _sources_before(skip, scope)
        items = _unnested_items(sources)
        alias = items.get(first.lower(), first.lower())
        if alias in sources and (path or self._names_a_row(alias, scope)):
            yield from _in_source(self._offer(alias, scope), path)
        elif path and (outer := _outer_with(alias, scope)):
            yield from self.named(first, path, outer)
        else:
            offers = [self._offer(source, scope) for source in sources if source not in items.values()]
            yield from self._unqualified(first, path, offers, scope)

    def _unqualified(self, name: str, path: tuple[str, ...], offers: list[_Offer], scope: Any) -> Iterator[Origin]:
        """A column that does not say which of the sources it is from."""
        known = [column for offer in offers for column in offer.by_name.get(name.lower(), ())]
        if known:
            yield from _members_of(known, path)
            return
        starred = [origin for offer in offers for origin in offer.others]
        doubt = _ambiguous(name) if sum(not origin.gap for origin in starred) > 1 else None
        yield from _among_others(starred, (name, *path), doubt)
        yield from self._elsewhere(name, path, scope, may_be_here=bool(starred))

    def _elsewhere(self, name: str, path: tuple[str, ...], scope: Any, may_be_here: bool) -> Iterator[Origin]:
        """What a name may mean that none of the scope's sources is known to have."""
        if self.dialect == "snowflake":
            yield from self._aliased.get((id(scope), name.lower()), ())
        if scope.parent and not may_be_here:
            yield from self.named(name, path, scope.parent)
        elif scope.parent and scope.is_subquery:
            outer = self.named(name, path, scope.parent)
            outer = (each for each in outer if each.path[0].lower() in self.declared(each.dataset))
            yield from (each._replace(gap=_ambiguous(name)) for each in outer)

    def shared_names(self, alias: str, scope: Any) -> list[str]:
        """The columns that a source is known to have, as one before it does."""
        earlier = itertools.takewhile(alias.__ne__, scope.selected_sources)
        names = {name for each in earlier for name in self._offer(each, scope).by_name}
        return [name for name in self._offer(alias, scope).by_name if name in names]


def _name(selected: Any, dialect: str) -> str:
    """BigQuery names only a column or a member after itself, and not even a CAST of one."""
    if dialect != "bigquery" or isinstance(selected, exp.Alias):
        return str(selected.alias_or_name)
    return str(selected.unnest().name) if isinstance(selected.unnest(), (exp.Column, exp.Dot)) else ""


def _sources_before(skip: Any, scope: Any) -> dict[str, Any]:
    """By alias. With no `skip`, they are all of the scope's."""
    sources = {}
    for alias, (_, source) in scope.selected_sources.items():
        if source is skip:
            break
        sources[alias] = source
    return sources


def _unnested_items(sources: dict[str, Any]) -> dict[str, str]:
    """`UNNEST(...) AS item` names a column, and no source. Gives the source's alias for each such name."""
    return {
        source.expression.alias_column_names[0].lower(): alias
        for alias, source in sources.items()
        if _is_function(source) and source.expression.alias_column_names
    }


def _in_source(offer: _Offer, path: tuple[str, ...]) -> Iterator[Origin]:
    """The origins of one of a source's columns, or of its whole row if there is no path."""
    if not path:
        yield from _members_of(offer.columns, ())
        yield from _among_others(offer.others, ("*",))
    elif known := offer.by_name.get(path[0].lower()):
        yield from _members_of(known, path[1:])
    else:
        yield from _among_others(offer.others, path)


def _members_of(columns: list[Column], path: tuple[str, ...]) -> Iterator[Origin]:
    for column in columns:
        yield from (origin._replace(path=origin.path + path) for origin in column.sources if origin.path)


def _among_others(others: Iterable[Origin], path: tuple[str, ...], doubt: Gap | None = None) -> Iterator[Origin]:
    """A column that no source is known to have may be any table's whose columns are not all declared."""
    for origin in others:
        yield origin._replace(path=path, gap=doubt) if origin.path == ("*",) else origin


def _ambiguous(name: str) -> Gap:
    return Gap(f"the query does not say which table '{name}' is from")


def _is_function(source: Any) -> bool:
    """Whether it is an UNNEST or the like."""
    return isinstance(source, Scope) and isinstance(source.expression, exp.UDTF)


def _column_aliases(node: Any, source: Any) -> list[list[str]]:
    """The names in `WITH t (a, b) AS ...`, then those in `FROM ... AS t (a, b)`."""
    if _is_function(source):
        return []
    namers = [node]
    if isinstance(node, exp.Table) and isinstance(source, Scope):
        namers.insert(0, source.expression.find_ancestor(exp.CTE))
    return [namer.alias_column_names for namer in namers if namer and namer.alias_column_names]


def _steers(node: Any) -> bool:
    """Whether it only has a say in the value of the expression that it is in."""
    parent, is_first = node.parent, node.arg_key == "this"
    if isinstance(parent, (exp.If, exp.Case)):
        return bool(is_first)
    return isinstance(parent, (exp.Count, exp.CountIf)) or (isinstance(parent, exp.Window) and not is_first)


def _outer_with(alias: str, scope: Any) -> Any:
    """The nearest query around this one whose source of that alias it can see."""
    while scope.parent:
        can_see, scope = not (scope.is_cte or scope.is_derived_table), scope.parent
        if can_see and alias in scope.selected_sources:
            return scope
    return None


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
