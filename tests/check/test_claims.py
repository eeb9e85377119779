"""Every claim of a contract is accounted for, and the first lines of text inputs are held to theirs."""

import collections
import gzip
import hashlib
import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from workshop import FIELDS, ROOT

CONSTRAINTS = [
    {"type": "range", "gte": 0},
    {"type": "pattern", "regex": "a"},
    {"type": "oneOf", "values": [1]},
    {"type": "ours"},
]
fields = st.lists(
    st.fixed_dictionaries(
        {
            "name": st.sampled_from(["id", "total", "state", "absent"]),
            "type": st.sampled_from(["long", "string", "any"]),
        },
        optional={
            "required": st.booleans(),
            "unique": st.booleans(),
            "constraints": st.lists(st.sampled_from(CONSTRAINTS), unique_by=str, max_size=2),
        },
    ),
    min_size=1,
    unique_by=lambda each: each["name"],
)
SETTINGS = {"format": st.sampled_from(["parquet", "json"]), "schema": fields.map(lambda each: {"fields": each})}
inputs = st.fixed_dictionaries({"location": st.sampled_from(["in/sales", "in/other"])}, optional=SETTINGS)
outputs = st.fixed_dictionaries(
    {"location": st.sampled_from(["out/totals", "out/other"])},
    optional={**SETTINGS, "saveMode": st.just("append"), "constraints": st.just([{"type": "rowCount", "gte": 1}])},
)
JOBS = ["sales(p) | save()", "sales(p) | save_json()", "sales(p) | beam.Map(lambda r: eval('r')) | save_json()"]


def stated(name, dataset):
    yield from ((name, None, key) for key in ("location", "format", "saveMode") if key in dataset)
    yield from ((name, None, each["type"]) for each in dataset.get("constraints", ()))
    for field in dataset.get("schema", {}).get("fields", ()):
        kinds = [each["type"] for each in field.get("constraints", ())]
        kinds += (
            ["type"] * (field["type"] != "any")
            + ["present", "not"] * bool(field.get("required"))
            + ["unique"] * bool(field.get("unique"))
        )
        yield from ((name, field["name"], kind) for kind in kinds)


@settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    inputs,
    st.lists(outputs, min_size=1, max_size=2),
    st.sampled_from(JOBS),
    st.sampled_from(["enforce", "warn", "off"]),
)
def test_every_claim_appears_exactly_once(shop, source, sinks, job, rows):
    named = {"source": source, **{f"sink_{at}": each for at, each in enumerate(sinks)}}
    datasets = [{"name": name, **each} for name, each in named.items()]
    shop.contract(inputs=datasets[:1], outputs=datasets[1:], rules=[{"type": "forbid_cross_join"}])
    result = shop.run_checked(job, check_only=True, rows=rows, quiet=True)
    wanted = [claim for name, each in named.items() for claim in stated(name, each)]
    found = [(each["dataset"], each["column"], each["claim"].split()[0]) for each in result["claims"]]
    assert collections.Counter(found) == collections.Counter(
        [*wanted, (None, None, "forbid_cross_join"), (None, None, "outputs")]
    )
    states = {each["state"] for each in result["claims"]}
    if result["outcome"] == "passed":
        assert ("violated" in states, "unchecked" in states) == (False, bool(result["unchecked"]))
    else:
        assert states & {"violated", "unchecked"}


def test_the_result_names_the_run_the_contract_and_the_code(shop):
    shop.launch("--job-id", "nightly")
    first = shop.result
    jsonschema.validate(first, json.loads((ROOT / "configs/schemas/result.schema.json").read_text()))
    assert (first["job"], first["contract_sha256"]) == (
        "nightly",
        hashlib.sha256(Path("contract.yaml").read_bytes()).hexdigest(),
    )
    assert first["started"] <= first["ended"]
    shop.write({"job.py": Path("job.py").read_text() + "# changed\n"})
    shop.launch("--check-only")
    assert first["run_id"] != shop.result["run_id"] and first["code_sha256"] != shop.result["code_sha256"]


BY_POSITION = (
    "beam.Map(lambda line: line.split(',')) | 'Row' >> beam.Map(lambda c: {'id': int(c[0]), 'total': int(c[1])})"
)


@pytest.mark.parametrize(
    ("content", "violations", "warnings"),
    [
        (b"id,total\n1,2\n", [], []),
        (b'\xef\xbb\xbf"ID", total\r\n1,2\r\n', [], ["UNDECLARED_INPUT_COLUMN"]),
        (b"id,total", [], []),
        (gzip.compress(b"total,id\n"), ["INPUT_CSV_OPTIONS_MISMATCH"], []),
        (b"key,total\n1,2\n", ["MISSING_INPUT_FIELD"], []),
        (b"id\n1\n", [], ["MISSING_INPUT_FIELD"]),
        (b"7071,Wilhelmina\n", ["MISSING_INPUT_FIELD"], []),
    ],
    ids=range(7),
)
def test_a_header(shop, content, violations, warnings):
    shop.write({"in/days/1.csv" + ".gz" * (content[0] == 0x1F): content})
    shop.contract(
        inputs=[{"name": "days", "location": "in/days", "csv": {"header": True}, "schema": {"fields": FIELDS}}]
    )
    result = shop.run_checked(
        f"p | beam.io.ReadFromText('in/days/*', skip_header_lines=1) | {BY_POSITION} | save()", check_only=True
    )
    found = [[each["type"] for each in result[level]] for level in ("violations", "warnings")]
    assert (found, "Wilhelmina" in str(result)) == ([violations, warnings], False)


def test_an_input_column_of_another_type_is_a_violated_claim(shop):
    fields = [{"name": "state", "type": "long"}, {"name": "id", "type": "long"}]
    shop.contract(inputs=[{"name": "sales", "location": "in/sales", "schema": {"fields": fields}}])
    with shop.built("sales(p) | save()") as pipeline:
        claims = shop.judge(pipeline)[1].claims

    states = {each.column: each.state.value for each in claims if each.side == "input" and each.column}
    assert states == {"state": "violated", "id": "proved"}
