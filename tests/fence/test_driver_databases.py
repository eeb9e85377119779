"""The guard on start-up code, with real database drivers. A server or a driver that is not installed is skipped."""

import gzip
import importlib.util
import json
import os

import pytest
from servers import mariadb, mongodb, postgres  # noqa: F401
from test_driver import assert_guarded, snapshot, with_output
from web import serve  # noqa: F401


def is_installed(module):
    return importlib.util.find_spec(module.partition(".")[0]) is not None


def assert_statements_guarded(shop, cursor, connections, extra_calls=()):
    """Each driver reads, deletes a row and updates one. Each extra call deletes the row `N`."""
    prepare, calls = "from contextlib import closing\n", []
    for number, (module, arguments) in enumerate(connections):
        if is_installed(module):
            db = f"db{number}"
            prepare += f"import {module}\n{db} = {module}.connect({arguments})\n"
            prepare += f"with closing({db}.cursor()) as c: c.execute('SELECT MIN(n) FROM ledger'); assert c.fetchall()[0][0] == 0\n"
            calls += [
                f"{db}.cursor().execute('DELETE FROM ledger WHERE n = %s', (N,)); {db}.commit()",
                f"{db}.cursor().executemany('UPDATE ledger SET n = -1 WHERE n = %s', [(N,)]); {db}.commit()",
            ]
    calls += [call for module, call in extra_calls if is_installed(module)]
    cursor.execute("CREATE TABLE ledger (n INT)")
    cursor.executemany("INSERT INTO ledger VALUES (%s)", [(n,) for n in range(len(calls) + 1)])

    def rows():
        cursor.execute("SELECT n FROM ledger WHERE n >= 0 ORDER BY n")
        return [n for (n,) in cursor.fetchall()]

    with_output(shop, "sql://host/shop/ledger")
    assert assert_guarded(shop, [f"N = {n}; {call}" for n, call in enumerate(calls, 1)], rows, prepare) == [0]


def test_postgres(shop, postgres):  # noqa: F811
    login = f"host='127.0.0.1', port={postgres}, user='me'"
    db = pytest.importorskip("pg8000.dbapi").connect("me", "127.0.0.1", "postgres", postgres)
    db.autocommit = True
    connections = [("psycopg2", f"{login}, dbname='postgres'"), ("psycopg", f"{login}, dbname='postgres'")]
    connections += [(module, f"{login}, database='postgres'") for module in ("pg8000", "pg8000.dbapi")]
    composed = "from {0} import sql; c = {1}.cursor(); T = sql.Identifier('ledger'); c.execute(sql.SQL('SELECT 0 FROM {{}}').format(T)); assert c.fetchone() == (0,); c.execute(sql.SQL('DELETE FROM {{}} WHERE n = %s').format(T), [N]); {1}.commit()"
    extra_calls = [
        ("psycopg2", composed.format("psycopg2", "db0")),
        ("psycopg", composed.format("psycopg", "db1")),
        ("psycopg2", "db0.cursor().copy_expert(f'COPY (DELETE FROM ledger WHERE n = {N} RETURNING n) TO STDOUT', io.StringIO()); db0.commit()"),
        ("psycopg2", "import psycopg2.extras as more; more.execute_values(db0.cursor(cursor_factory=more.RealDictCursor), 'DELETE FROM ledger WHERE n IN (%s)', [(N,)]); db0.commit()"),
        ("psycopg", "db1.execute('DELETE FROM ledger WHERE n = %s', [N]); db1.commit()"),
        ("pg8000", f"import pg8000.native; pg8000.native.Connection({login}, database='postgres').run('DELETE FROM ledger WHERE n = :n', n=N)"),
        ("psycopg", f"import asyncio; go = asyncio.new_event_loop().run_until_complete; go(go(psycopg.AsyncConnection.connect({login}, dbname='postgres', autocommit=True)).execute('DELETE FROM ledger WHERE n = %s', [N]))"),
    ]  # fmt: skip
    if driver := os.environ.get("POSTGRES_ODBC_DRIVER"):  # the path of psqlodbcw.so
        odbc = f"import pyodbc; odbc = pyodbc.connect(driver={driver!r}, server='127.0.0.1', port={postgres}, uid='me', database='postgres', autocommit=True); assert odbc.execute('SELECT 7').fetchval() == 7; odbc"
        extra_calls += [
            ("pyodbc", f"{odbc}.execute('DELETE FROM ledger WHERE n = ?', N).commit()"),
            ("pyodbc", f"{odbc}.cursor().executemany('DELETE FROM ledger WHERE n = ?', [[N]])"),
        ]
    assert_statements_guarded(shop, db.cursor(), connections, extra_calls)
    db.close()


def test_mysql(shop, mariadb):  # noqa: F811
    with pytest.importorskip("pymysql").connect(host="127.0.0.1", port=mariadb, user="me", autocommit=True) as db:
        db.query("CREATE DATABASE shop")
        db.select_db("shop")
        login = f"host='127.0.0.1', port={mariadb}, user='me', database='shop'"
        drivers = [(module, login) for module in ("pymysql", "MySQLdb", "mysql.connector")]
        extra_calls = [
            ("pymysql", "assert db0.cursor().execute(f'DELETE FROM ledger WHERE n = {N}') < 2; db0.commit()"),
            ("mysql", "db3.cursor(prepared=True).execute('DELETE FROM ledger WHERE n = %s', (N,)); db3.commit()"),
        ]
        assert_statements_guarded(
            shop, db.cursor(), [*drivers, ("mysql.connector", f"{login}, use_pure=True")], extra_calls
        )


def test_mongodb(shop, mongodb):  # noqa: F811
    calls = [
        "db.ledger_0.delete_many({})",
        "db.ledger_1.drop()",
        "db.ledger_2.find_one_and_replace({}, {'n': 'new'})",
        "db.ledger_3.bulk_write([pymongo.DeleteOne({})])",
        "db.staged.aggregate([{'$out': 'ledger_4'}])",
        "db.staged.rename('ledger_5', dropTarget=True)",
        "db.drop_collection('ledger_6')",
        "db.command('drop', 'ledger_7')",
    ]
    with pytest.importorskip("pymongo").MongoClient("127.0.0.1", mongodb) as client:
        names = [f"ledger_{number}" for number in range(len(calls))]
        for name in (*names, "staged"):
            client.shop[name].insert_one({"n": "old" if name in names else "new"})
        with_output(shop, "mongodb://host/shop/ledger_*")
        prepare = f"import pymongo\ndb = pymongo.MongoClient('127.0.0.1', {mongodb}).shop\nassert db.command('ping')['ok'] and db.ledger_0.find_one() and list(db.ledger_0.aggregate([]))\n"
        assert (
            assert_guarded(
                shop, calls, lambda: [each for each in names if client.shop[each].find_one({"n": "old"})], prepare
            )
            == []
        )


def test_snowflake(shop, serve):  # noqa: F811
    if not is_installed("snowflake"):
        pytest.skip("the Snowflake connector is not installed")
    column = {"name": "N", "type": "fixed", "scale": 0, "precision": 9, "length": None, "nullable": False}
    data = {"token": "t", "masterToken": "m", "parameters": [], "rowtype": [column], "rowset": [["7"]], "total": 1}
    server = serve((200, json.dumps({"success": True, "data": {**data, "queryResultFormat": "json"}})))

    def changes():
        sent = (json.loads(gzip.decompress(each.body)) for each in server.requests if "query-request" in each.path)
        return [each["sqlText"].split()[0] for each in sent if not each["sqlText"].startswith(("SELECT", "COMMIT"))]

    # With its default timeout, the connector asks the clouds' metadata services where it is running.
    prepare = f"""import snowflake.connector
db = snowflake.connector.connect(account="a", user="u", password="p", host="127.0.0.1", port={server.server_port}, protocol="http", platform_detection_timeout_seconds=0.0)
assert db.cursor().execute("SELECT 7").fetchall() == [(7,)]
"""
    calls = [
        "db.cursor().execute('TRUNCATE TABLE ledger')",
        "db.cursor(snowflake.connector.DictCursor).executemany('INSERT INTO ledger VALUES (%s)', [[1], [2]])",
        "db.execute_string('SELECT 1; DROP TABLE ledger')",
    ]
    with_output(shop, "snowflake://a/shop/public/ledger")
    assert assert_guarded(shop, calls, changes, prepare) == ["TRUNCATE", "INSERT", "DROP"]


def test_duckdb(shop):
    duckdb = pytest.importorskip("duckdb")
    with duckdb.connect("shop.duckdb") as db:
        db.execute("CREATE TABLE ledger AS SELECT range AS n FROM range(4)")
    shop.write({f"out/totals/{number}.csv": "old" for number in range(4)})
    prepare = """import duckdb
duckdb.sql("CREATE TABLE ledger AS SELECT 7 AS n; INSERT INTO ledger VALUES (8)")
assert duckdb.execute("SELECT SUM(n) FROM ledger").fetchall() == [(15,)]
db = duckdb.connect("shop.duckdb")
"""
    calls = [
        "db.execute('DELETE FROM ledger WHERE n = ?', [1]).fetchall()",
        "db.cursor().execute('DELETE FROM ledger WHERE n = 2'); db.sql('SELECT 1').fetchall()",
        "db.sql('SELECT 9').insert_into('ledger')",
        "db.close(); db = duckdb.connect(); db.sql(\"ATTACH 'shop.duckdb' AS shop\"); db.sql('CREATE TABLE t (n INT)'); db.sql('DELETE FROM shop.ledger WHERE n = 3'); db.close()",
        "duckdb.sql(\"COPY (SELECT 'to' FROM ledger) TO 'out/totals/0.csv'\")",
        "duckdb.connect().execute(\"CREATE TABLE t AS SELECT 1; COPY t TO 'out/totals/1.csv' (HEADER)\")",
        "duckdb.execute('COPY ledger TO ?', ['out/totals/3.csv']).fetchall()",
        "duckdb.table('ledger').write_csv('out/totals/2.csv')",
    ]

    def state():
        with duckdb.connect("shop.duckdb") as db:
            return db.execute("SELECT n FROM ledger").fetchall(), list(snapshot().values()).count(b"old")

    with_output(shop, "duckdb://shop/ledger")
    assert assert_guarded(shop, calls, state, prepare) == ([(0,), (9,)], 0)
