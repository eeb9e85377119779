"""Statements sent through DB-API drivers."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from typing import Any

from invaract_launch.hooks import driver
from invaract_launch.hooks.driver import files, guard
from invaract_launch.hooks.driver.guard import Call
from invaract_launch.plan import READ
from invaract_launch.shared.library_calls import sql_kind

_STATEMENTS = ("execute", "executemany", "executescript", "copy_expert", "copy_from", "callproc")


def _statement(call: Call) -> str:
    given = call.get(1, "query", "operation", "sql", "command", "statement", "procname")
    if call.name.endswith(("copy_from", "callproc")):
        return f"insert into {call.get(2, 'table') if 'copy' in call.name else given}"
    if hasattr(given, "as_string"):  # psycopg's composed SQL
        return str(given.as_string(call.args[0]))
    return given.decode(errors="replace") if isinstance(given, bytes) else str(given)


def is_read(statement: str) -> bool:
    """Making a temporary table counts, because later reads need it."""
    statement = re.sub(r"(?i)(^|;)\s*create\s+(or\s+replace\s+)?temp(orary)?\s", r"\1select ", statement)
    is_export = re.fullmatch(r"(?is)\s*\\?copy\s+(?:\((.*)\)|[^;]*?)\s*to\s+stdout[^;]*;?\s*", statement)
    return sql_kind((is_export[1] or "select") if is_export else statement) == READ


def execute(call: Call) -> Any:
    cursor, statement = call.args[0], _statement(call)
    file = getattr(cursor, "guarded_file", None)
    if not call.name.startswith("sqlite3"):
        guard.before_use(call, names=[guard.ANY_DATABASE])
    if is_read(statement) or guard.may_change(call, file, filter(None, [file]), [statement]):
        return call.proceed()
    if call.name.endswith(".copy"):  # the job would go on to stream rows into it
        raise guard.stopped(call)
    if "Async" in call.name:
        return sys.modules["asyncio"].sleep(0, cursor)
    if call.name.startswith(("pymysql", "MySQLdb")):  # they return the number of rows
        return 0
    return [] if call.name.endswith(".run") else cursor.cursor() if hasattr(cursor, "cursor") else cursor


@functools.cache
def _guarded(base: type, library: str, file: str | None) -> type:
    """A subclass of a native connection or cursor class, whose own methods cannot be replaced."""

    def guarding(name: str) -> Any:
        return lambda *args, **kwargs: driver._dispatch(
            "databases.execute", f"{library}.{name}", getattr(base, name), args, kwargs
        )

    def cursor(self: Any, *args: Any, **kwargs: Any) -> Any:
        keyword = "factory" if library == "sqlite3" else "cursor_factory"
        with contextlib.closing(base.cursor(self, *args, **kwargs)) as plain:  # type: ignore[attr-defined]
            kind: Any = type(plain)
        kwargs[keyword] = _guarded(kind, library, file)
        return base.cursor(self, *args[: library != "sqlite3"], **kwargs)  # type: ignore[attr-defined]

    members = {name: guarding(name) for name in _STATEMENTS if hasattr(base, name)}
    return type(
        base.__name__,
        (base,),
        {**members, "guarded_file": file, **({"cursor": cursor} if hasattr(base, "cursor") else {})},
    )


def on_file(call: Call) -> tuple[Call, str | None]:
    """The call that connects to a database in a file, and that file if it holds data."""
    name = os.fsdecode(call.get(0, "database") or "").removeprefix("file:").partition("?")[0]
    path = os.path.abspath(name)
    if not name or name.startswith((":", "md:")) or files.is_own(path):
        return call, None
    if not os.path.exists(path):
        return call if files.may_write(call, path) else call.replacing(0, "database", ":memory:"), None
    return call, path


def sqlite(call: Call) -> Any:
    import sqlite3

    call, path = on_file(call)
    if path:
        call = call.replacing(5, "factory", _guarded(call.get(5, "factory") or sqlite3.Connection, "sqlite3", path))
    return call.proceed()


def psycopg2(call: Call) -> Any:
    base = call.get(1, "connection_factory") or sys.modules["psycopg2.extensions"].connection
    return call.replacing(1, "connection_factory", _guarded(base, "psycopg2", None)).proceed()
