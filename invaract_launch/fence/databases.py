"""Statements sent through DB-API drivers."""

from __future__ import annotations

import re
import sys
from typing import Any

from invaract_launch.fence.calls import HARMLESS, Call, Change, Finding
from invaract_launch.plan import READ
from invaract_launch.shared.library_calls import sql_kind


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


def execute(call: Call) -> Finding:
    def instead() -> Any:
        cursor = call.args[0]
        if call.name.endswith(".copy"):  # the job would go on to stream rows into it
            return call.refuse()
        if "Async" in call.name:
            return sys.modules["asyncio"].sleep(0, cursor)
        if call.name.startswith(("pymysql", "MySQLdb")):  # they return the number of rows
            return 0
        return [] if call.name.endswith(".run") else cursor

    statement = _statement(call)
    return HARMLESS if is_read(statement) else Change(instead, names=[statement])
