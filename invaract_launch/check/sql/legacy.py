"""Where BigQuery's legacy SQL, which is Beam's default, differs from the standard one that sqlglot reads."""

from __future__ import annotations

import re
from typing import Any

from sqlglot import exp

from invaract_launch.plan import Column, Gap

_TABLE = re.compile(r"(\s|,)\[(?:([\w.:-]+):)?(\w+\.\w+)\]")


def is_meant(sql: str) -> bool:
    return "`" not in sql and not re.match(r"(?i)\s*#standardSQL", sql)


def with_standard_names(sql: str) -> str:
    return _TABLE.sub(r"\1`\2.\3`", sql).replace("`.", "`")


def commas_to_unions(tree: Any, sql: str) -> None:
    """`FROM a, b` is all the rows of both. Raises ValueError if it stands beside a CROSS JOIN, which parses alike."""
    written_out = len(re.findall(r"(?i)\bcross\s+join\b", sql))
    bare = [join for join in tree.find_all(exp.Join) if _is_bare(join)]
    if written_out >= len(bare):
        return
    if written_out:
        raise ValueError
    for join in reversed(bare):
        if join.index:  # the first of its SELECT takes the others along
            continue
        select = join.parent
        first = select.args.get("from_") or select.args["from"]
        sources = [first.this, *(each.this for each in select.args["joins"])]
        if not all(map(_is_bare, select.args["joins"])):
            raise ValueError
        select.set("joins", None)
        parts = [exp.select("*").from_(source, copy=False) for source in sources]
        first.set("this", exp.union(*parts, distinct=False, copy=False).subquery(copy=False))


def _is_bare(join: Any) -> bool:
    is_plain = not (join.side or join.args.get("on") or join.args.get("using")) and join.kind in ("", "CROSS")
    return is_plain and isinstance(join.this, (exp.Table, exp.Subquery))


def flattened(record: Column, tree: Any) -> Column:
    """`a.b` may come back as `a_b`, so the names are not all known."""
    if any(isinstance(each, exp.Column) and each.table for each in tree.selects):
        return record._replace(rest=record.rest or Gap("legacy SQL gives a dotted column a name of its own"))
    return record
