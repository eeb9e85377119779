"""The table of writers against the real ones: what it passes is stored as it is, and what is stored so it passes."""

import csv
import datetime
import decimal
import io
import json

import fastavro
import numpy as np
import pyarrow as pa
import pytest
from apache_beam.coders.row_coder import RowCoder
from apache_beam.io.gcp import bigquery_tools
from apache_beam.io.gcp.bigquery_tools import RowAsDictJsonCoder
from apache_beam.typehints.row_type import RowTypeConstraint
from apache_beam.typehints.schemas import schema_from_element_type
from apache_beam.utils.timestamp import Timestamp
from hypothesis import given, settings
from hypothesis import strategies as st

from invaract_launch.check.conversions import takes
from invaract_launch.shared import schemas
from invaract_launch.shared.writers import converter, family_of

YEARS = {"min_value": datetime.datetime(1971, 1, 1), "max_value": datetime.datetime(2200, 1, 1)}
NUMBERS = st.one_of(
    st.integers(-(2**65), 2**65), st.integers(-9, 9), st.sampled_from([2**31, -(2**31), 2**53 + 1, 2**63 - 1, 2**63]),
    st.floats(), st.integers(-9, 9).map(float), st.decimals(-(10**8), 10**8, places=3), st.integers(-9, 9).map(decimal.Decimal),
    st.integers(-(2**40), 2**40).map(np.int64), st.floats(-9, 9).map(np.float64), st.booleans(), st.booleans().map(np.bool_),
)  # fmt: skip
VALUES = st.one_of(NUMBERS, st.text("1.aé-", max_size=3), st.binary(max_size=2), st.datetimes(**YEARS).map(lambda each: each.date()), st.times(), st.lists(st.integers(), max_size=1))  # fmt: skip
ARROW = [pa.string(), pa.binary(), pa.bool_(), pa.int16(), pa.int64(), pa.float64(), pa.decimal128(9, 2), pa.date32()]
AVRO = ["string", "bytes", "long", "double", {"type": "int", "logicalType": "date"}]
quickly = settings(max_examples=300, derandomize=True, deadline=None, database=None)


def attempt(function, value):
    try:
        return function(value)
    except Exception:
        return None


def meaning(value):
    """What a reader would take the value for."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str):
        return value.encode()
    return ("truth", value) if isinstance(value, bool) else "NaN" if value != value else value


def assert_agrees(ours, stored, value):
    if ours is not None:
        assert meaning(ours) == meaning(stored)
    else:
        assert stored is None or meaning(stored) != meaning(value)


@pytest.mark.parametrize("kind", ARROW, ids=str)
@quickly
@given(VALUES)
def test_parquet(kind, value):
    (column,) = schemas.from_arrow([pa.field("a", kind)])
    stored = attempt(lambda each: pa.array([each], kind)[0].as_py(), value)
    assert_agrees(attempt(converter("parquet", column.type), value), stored, value)
    assert stored is None or takes("parquet", column, family_of(value)) is not False


@pytest.mark.parametrize("kind", [*AVRO, *(["null", each] for each in ("boolean", *AVRO))], ids=str)
@quickly
@given(VALUES)
def test_avro(kind, value):
    schema = {"type": "record", "name": "Row", "fields": [{"name": "a", "type": kind}]}
    (column,) = schemas.from_avro(schema)

    def stored(each):
        file = io.BytesIO()
        fastavro.schemaless_writer(file, schema, {"a": each})
        return fastavro.schemaless_reader(io.BytesIO(file.getvalue()), schema)["a"]

    if not (column.type == "date" and family_of(value) not in ("date", "string")):  # a number is Avro's own form of one
        ours = attempt(converter("avro union" if column.nullable else "avro", column.type), value)
        assert_agrees(ours, attempt(stored, value), value)


@quickly
@given(st.sampled_from([("long", st.integers(-(2**63), 2**63 - 1)), ("double", st.floats(allow_nan=False, allow_infinity=False)), ("boolean", st.booleans()), ("string", st.text("a,\"é", min_size=1)), ("date", st.dates()), ("time", st.times()), ("decimal", st.decimals(-9, 9, places=2))]).flatmap(lambda pair: st.tuples(st.just(pair[0]), pair[1])))  # fmt: skip
def test_a_value_of_the_type_passes_after_each_text_encoder(typed):
    kind, value = typed
    csv.writer(line := io.StringIO()).writerow([value])
    assert converter("csv", kind)(next(csv.reader([line.getvalue()]))[0]) == value
    assert converter("json", kind)(json.loads(json.dumps(value, default=str))) == value
    assert converter("bigquery", kind)(json.loads(RowAsDictJsonCoder().encode({"a": value}))["a"]) == value


@pytest.mark.parametrize("kind", ["string", "long", "double", "boolean", "decimal", "date", "binary"])
@quickly
@given(VALUES)
def test_nothing_passes_for_bigquery_that_its_encoder_rejects(kind, value):
    if attempt(converter("bigquery", kind), value) is not None:
        RowAsDictJsonCoder().encode({"a": value})


@pytest.mark.parametrize("kind", ["STRING", "BYTES", "INT64", "FLOAT64", "NUMERIC", "TIMESTAMP"])
@quickly
@given(st.one_of(VALUES, st.datetimes(**YEARS), st.integers(0, 9).map(Timestamp)))
def test_nothing_passes_for_the_storage_write_api_that_its_coder_rejects(kind, value):
    schema = {"fields": [{"name": "a", "type": kind, "mode": "NULLABLE"}]}
    (column,) = schemas.from_bigquery(schema)
    if attempt(converter("bigquery storage", column.type), value) is not None:
        hint = RowTypeConstraint.from_fields(bigquery_tools.get_beam_typehints_from_tableschema(schema))
        RowCoder(schema_from_element_type(hint)).encode(bigquery_tools.beam_row_from_dict({"a": value}, schema))


@pytest.mark.parametrize(("kind", "cell"), [("long", "1.5"), ("long", "1_0"), ("long", "None"), ("byte", "128"), ("date", "2027-02-30"), ("timestamp", "today"), ("boolean", "2")])  # fmt: skip
def test_a_cell_that_is_not_of_the_type(kind, cell):
    assert attempt(converter("csv", kind), cell) is None
