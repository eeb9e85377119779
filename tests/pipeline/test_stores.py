"""An input's own schema is read from object stores, and a store that is down stops nothing."""

import time

import pyarrow.parquet as pq
import pytest
from servers import gcs, s3, silent_store  # noqa: F401

JOB = "with new_pipeline() as p:\n    p | beam.io.ReadFromParquet('{}/sales/*.parquet') | save()\n"


def check(shop, root, *fields):
    shop.contract(inputs=[{"name": "sales", "location": f"{root}/sales", "schema": {"fields": list(fields)}}])
    shop.job(JOB.format(root))
    return shop.launch("--check-only", "--allow-network", "--rows", "off")


@pytest.mark.parametrize("kind", ["gcs", "s3"])
def test_the_schema_is_read_from_the_store(shop, request, kind):
    store = request.getfixturevalue(kind)
    store.put("sales/1.parquet", (shop.folder / "in/sales/1.parquet").read_bytes())

    done = check(shop, store.root, {"name": "total", "type": "string"}, {"name": "id", "type": "long"})

    assert done.returncode == 80, done.stderr
    assert [(each["type"], each["column"]) for each in shop.result["violations"]] == [
        ("INPUT_FIELD_TYPE_MISMATCH", "total")
    ]
    assert "email" in [each["name"] for each in shop.result["pipelines"][0]["reads"][0]["columns"]]
    assert store.names() == ["sales/1.parquet"]


@pytest.mark.usefixtures("silent_store")
@pytest.mark.parametrize("root", ["gs://lake", "s3://lake"])
def test_a_store_that_never_answers_leaves_the_claim_unchecked(shop, root):
    started = time.monotonic()
    done = check(shop, root, {"name": "currency", "type": "string", "required": True})

    assert done.returncode == 0, done.stderr
    assert time.monotonic() - started < 30  # mostly Beam's start-up; the clients' own time-outs are a minute or more
    assert "Traceback" not in done.stderr
    (claim,) = (each for each in shop.result["unchecked"] if each["type"] == "MISSING_INPUT_FIELD")
    assert "did not answer within 3 seconds" in claim["message"]


@pytest.mark.parametrize("kind", ["gcs", "s3"])
def test_an_event_is_written_to_the_store(shop, request, kind):
    store = request.getfixturevalue(kind)
    sink = f"sink.enabled=true\nsink.class=HadoopFsNotificationSink\nsink.property.path={store.root}/events"
    shop.write({"notify.properties": sink})

    done = shop.launch("--notify-config", "notify.properties")

    assert (done.returncode, shop.result["outcome"]) == (0, "passed"), done.stderr
    assert any("CONTRACT_VALIDATION" in name for name in store.names()), store.names()


@pytest.mark.parametrize(("count", "odd", "violations", "unchecked"), [(9, 2, 1, 0), (9, None, 0, 0), (60, None, 0, 1)])
def test_every_file_is_read_or_the_claim_is_unchecked(shop, count, odd, violations, unchecked):
    table = pq.read_table("in/sales/1.parquet")
    for number in range(count):
        pq.write_table(table.drop(["state"]) if number == odd else table, f"in/sales/{number}.parquet")
    fields = [{"name": "state", "type": "string", "required": True, "nullable": True}]
    shop.contract(inputs=[{"name": "sales", "location": "in/sales", "schema": {"fields": fields}}])

    with shop.built("sales(p) | save()") as pipeline:
        _, verdict = shop.judge(pipeline)

    found = [[each.type for each in level] for level in (verdict.violations, verdict.unchecked)]
    assert found == [["MISSING_INPUT_FIELD"] * violations, ["MISSING_INPUT_FIELD"] * unchecked]
