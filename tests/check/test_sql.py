"""Where a query's columns come from, however it is spelt, and in time that grows with its length."""

import pytest

from invaract_launch.check.sql.queries import MAX_SQL_CHARACTERS, read_query
from invaract_launch.check.sql.statements import read_statement
from invaract_launch.plan import Column, Read


def read(sql, dialect="bigquery", declared=("id", "state", "email")):
    source = Read(0, None, "bigquery" if dialect == "bigquery" else "jdbc", dialect=dialect, root="p")
    columns = {name: Column(name, "string") for name in declared}
    return read_query(sql, source, "p", lambda table: columns if table.endswith("sales") else {}, ("hashlib.md5",))


@pytest.mark.parametrize(
    ("dialect", "sql", "sources"),
    [
        ("bigquery", "SELECT S.email FROM d.sales s", "email"),
        ("bigquery", "SELECT sales.email FROM d.sales AS SALES", "email"),
        ("bigquery", "WITH Paid AS (SELECT email x FROM d.sales) SELECT x FROM paid", "email"),
        ("bigquery", "WITH RECURSIVE R AS (SELECT id FROM d.sales UNION ALL SELECT id FROM R) SELECT id FROM r", "id"),
        ("bigquery", "SELECT x FROM d.sales, UNNEST([email]) X", "email"),
        ("bigquery", "SELECT email FROM d.sales, UNNEST([state]), UNNEST([id])", "email"),
        ("bigquery", "SELECT x FROM (SELECT email x FROM d.sales), (SELECT 1 y)", "email"),
        ("bigquery", "SELECT (SELECT MAX(x) FROM s.email x) FROM d.sales s", "email"),
        ("bigquery", "SELECT (SELECT (SELECT s.email FROM d.sales b) FROM d.sales a) FROM d.sales s", "email"),
        ("bigquery", "SELECT id, state FROM d.sales UNION ALL BY NAME SELECT state, email id FROM d.sales", "email id"),
        ("bigquery", "SELECT v FROM (SELECT email FROM d.sales) UNPIVOT(v FOR k IN (email))", "email?"),
        ("bigquery", "WITH s AS (SELECT id, email FROM d.sales) SELECT u.id FROM s UNPIVOT(v FOR k IN (email)) u", "id"),
        ("postgres", "SELECT public.sales.email FROM public.sales", "email"),
        ("postgres", "WITH s (a, b) AS (SELECT id, email FROM sales) SELECT b FROM s", "email"),
        ("postgres", "SELECT b FROM (SELECT id, email FROM sales) t (a, b)", "email"),
        ("postgres", "SELECT to_json(s) FROM (SELECT id, email FROM sales) s", "email id"),
        ("mysql", "SELECT state FROM sales State", "state"),
        ("snowflake", "SELECT e FROM (SELECT * RENAME email AS e FROM sales)", "email"),
    ],
)  # fmt: skip
def test_the_first_columns_sources(dialect, sql, sources):
    query = read(sql, dialect)
    assert len(query.tables) == 1
    assert sorted(each.column + "?" * bool(each.gap) for each in query.record.members[0].sources) == sources.split()


def test_a_name_may_be_an_earlier_alias_or_an_outer_tables_column():
    def sources(sql, dialect):
        return {
            (each.column, bool(each.gap))
            for each in read(sql, dialect).record.members[-1].sources
            if each.dataset.endswith("sales")
        }

    assert ("email", False) in sources("SELECT email AS e, UPPER(e) AS e2, e2 AS f FROM sales", "snowflake")
    assert sources("SELECT x + 1 AS x FROM sales", "snowflake") == {("x", False)}
    assert sources("SELECT (SELECT email FROM d.shops LIMIT 1) FROM d.sales", "bigquery") == {("email", True)}
    assert sources("SELECT (SELECT name FROM d.shops LIMIT 1) FROM d.sales", "bigquery") == set()
    tested = read("SELECT id FROM d.sales WHERE id IN (SELECT state FROM d.shops)").filtered
    assert {each.column for each in tested if each.dataset.endswith("sales")} == {"id"}


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("SELECT 1 FROM sales NATURAL JOIN (SELECT id FROM shops) s", ["id"]),
        ("SELECT 1 FROM sales NATURAL JOIN shops", [""]),
        ("SELECT 1 FROM (SELECT id FROM sales) a NATURAL JOIN (SELECT name FROM shops) b", []),
    ],
)
def test_a_natural_join_is_on_the_shared_columns(sql, columns):
    (join,) = read(sql, "postgres").joins
    assert [left.origins[0].column for left, _ in join.equalities] == columns


def test_a_union_keeps_the_columns_that_go_under_a_star():
    (column,) = read("SELECT * FROM d.old UNION ALL SELECT email FROM d.sales").record.members
    assert {(each.dataset, each.column) for each in column.sources} == {("p/d/old", "email"), ("p/d/sales", "email")}


def test_a_join_in_parentheses_and_a_key_in_another_letter_case():
    query = read("SELECT s.state AS k FROM (d.sales s CROSS JOIN d.shops h) GROUP BY K")
    assert ([each.equalities for each in query.joins], query.groupings[0][0].origins[0].column) == ([()], "state")
    assert all(each.equalities for each in read("SELECT 1 FROM d.a JOIN (d.b JOIN d.c USING (x)) ON a.x = b.x").joins)


def test_a_dataset_may_be_named_after_one_of_its_tables():
    assert read("SELECT 1 FROM sales.items JOIN sales.sales USING (id)").tables == ("p/sales/items", "p/sales/sales")


NAMES = [f"c{number}" for number in range(3000)]


def doubling(select):
    steps = "".join(f", a{n + 1} AS ({select.format(f'a{n}')})" for n in range(40))
    return f"WITH a0 AS (SELECT c0 FROM d.sales){steps} SELECT c0 FROM a40"


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (f"SELECT {', '.join(NAMES)} FROM d.sales", None),
        (f"SELECT CASE {' '.join(f'WHEN {each} THEN 1' for each in NAMES)} END FROM d.sales", None),
        (f"SELECT c0 FROM d.sales WHERE {' OR '.join(NAMES)}", None),
        (doubling("SELECT * FROM {0} UNION ALL SELECT * FROM {0}"), None),
        (doubling("SELECT * FROM {0} x, {0} y"), "not one standard SQL SELECT"),
        (f"SELECT {' + '.join(NAMES)} FROM d.sales", "nested too deeply"),
    ],
    ids=["columns", "branches", "tests", "doubling rows", "doubling columns", "deep"],
)
def test_a_large_query_is_read_or_given_up(sql, reason):
    query = read(sql, declared=NAMES)
    assert reason in query.reason if reason else query.tables == ("p/d/sales",)


def test_a_statement_that_is_too_long_is_not_parsed():
    assert read_statement("DELETE FROM t WHERE a = ?".ljust(MAX_SQL_CHARACTERS + 1), None).unread
