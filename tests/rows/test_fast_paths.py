"""A fast path never passes what the judge would stop."""

import json

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from invaract_launch.contract.constraints import OF_A_FIELD, native
from invaract_launch.rows.fast_paths import is_clean_table, row_test
from invaract_launch.rows.judging import Judge

CONSTRAINTS = [
    {"type": "range", "gte": 0, "lt": 2.5}, {"type": "oneOf", "values": [1, "a", False]}, {"type": "length", "max": 1},
    *({"type": "pattern", "regex": each} for each in (r"a|1", r"\d+", r"[^\d]*", r"a$", r"\W", r"a{,1}", r"(?i)A", ".")),
]  # fmt: skip
TYPED = {"long": st.integers(-1, 3), "double": st.floats(), "string": st.text("a1٣é\n{,}", max_size=2), "boolean": st.booleans()}  # fmt: skip
ANYTHING = st.one_of(*TYPED.values(), st.none(), st.just(2**63), st.just([]))
quickly = settings(max_examples=1500, derandomize=True, deadline=None, database=None)


def judge_of(writer, kind, constraint, is_needed, is_typed):
    claims = [
        ["", "a", ["type", "type"]],
        ["", "a", ["not null", "not null"]],
        ["", "a", native(constraint, OF_A_FIELD)],
    ]
    field = {
        "name": "a", "type": {"name": kind, "members": [], "is_nullable": True}, "is_required_by_sink": False, "has_default": False,
        "present": None, "not null": 1 if is_needed else None, "type claim": None if is_typed else 0, "constraints": [2], "record": None,
    }  # fmt: skip
    spec = {
        "writer": writer,
        "claims": claims,
        "record": {"fields": [field], "known": None},
        "format": None,
        "keys": None,
    }
    return Judge(json.loads(json.dumps({**spec, "ignores_case": False, "leaves_rejects": False})))


@quickly
@given(st.data(), st.sampled_from(["parquet", "json", "bigquery"]), st.sampled_from([*TYPED, "any"]), st.sampled_from(CONSTRAINTS), st.booleans(), st.booleans())  # fmt: skip
def test_a_row(data, writer, kind, constraint, is_needed, is_typed):
    row = data.draw(
        st.fixed_dictionaries({}, optional={"a": st.none() | TYPED.get(kind, ANYTHING) if is_typed else ANYTHING})
    )
    judge = judge_of(writer, kind, constraint, is_needed, is_typed)
    source, names = row_test(judge)
    try:
        is_passed = eval(f"lambda row: {source}", names)(row)
    except (KeyError, TypeError):
        is_passed = False
    assert not (is_passed and judge.judge(row)[0])


@quickly
@given(st.data(), st.sampled_from(list(TYPED)), st.sampled_from(CONSTRAINTS), st.booleans())
def test_a_table(data, kind, constraint, is_needed):
    values = data.draw(st.lists(st.none() | TYPED[kind], max_size=3))
    judge = judge_of("python", kind, constraint, is_needed, is_typed=True)
    table = pa.table({"a": pa.array(values, {"long": "int64", "boolean": "bool"}.get(kind, kind))})
    assert not (is_clean_table(judge, table) and any(judge.judge({"a": each})[0] for each in values))
