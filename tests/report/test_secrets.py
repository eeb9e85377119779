"""A password in a location or an address reaches no log, event, result or report."""

import pytest

from invaract_launch.shared.redaction import scrubbed

NOTIFY = "sink.enabled=true\nsink.class=FileNotificationSink\nsink.property.path=said/events"


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("postgresql://me:s3/c@ret@h:5432/db/t", "postgresql://h:5432/db/t"),
        ("postgresql://me@server:s3cret@h/db/t", "postgresql://h/db/t"),
        ("https://h/a.csv?sig=s3cret@1", "https://h/a.csv"),
        ("jdbc:sqlserver://h:1433;databaseName=d;Password=s3@cret", "jdbc:sqlserver://h:1433;databaseName=d"),
        ("jdbc:oracle:thin:me/s3cret@h:1521/db", "jdbc:oracle:thin:@h:1521/db"),
        ("abfss://box@account.dfs.core.windows.net/a", None),
        ("hdfs://name:8020/home/me@example.com/a", None),
        ("gs://bucket/at=10:30/me@example.com", None),
    ],
)
def test_a_location_loses_its_login_and_nothing_else(location, expected):
    assert scrubbed(location) == (expected or location)


@pytest.mark.parametrize(
    ("contract", "location", "code"),
    [
        ("contract.yaml", "postgresql://me:s3cret@h/db/t", 80),
        ("contract.yaml", "ref://totals", 80),
        ("https://me:s3cret@127.0.0.1/c.yaml", "out/totals", 82),
    ],
)
def test_nothing_that_a_launch_writes_has_it(shop, contract, location, code):
    shop.contract(outputs=[{"name": "totals", "location": location}])
    shop.write({"n.properties": NOTIFY, "m.properties": "totals=mysql://me:s3cret@h/db/t"})
    options = "--notify-config n.properties --location-map m.properties --report said/r.html --report said/r.xml"
    done = shop.launch(*options.split(), contract=contract)
    said = [done.stderr, str(shop.result), *(each.read_text() for each in shop.folder.glob("said/*"))]
    assert (done.returncode, ["s3cret" in each for each in said]) == (code, [False] * 5)
