"""What the check says that Parquet and Avro take is what pyarrow and fastavro do."""

import datetime
import decimal
import io

import fastavro
import pyarrow as pa
import pytest

from invaract_launch.check.conversions import takes
from invaract_launch.pipeline import schemas

VALUES = {
    "string": ["1", "2020-01-01"], "binary": [b"a"], "boolean": [True], "long": [1], "double": [1.0, 1.5],
    "decimal": [decimal.Decimal(1)], "date": [datetime.date(2020, 1, 1)], "time": [datetime.time(1)],
    "timestamp": [datetime.datetime(2020, 1, 1)], "interval": [datetime.timedelta(1)],
}  # fmt: skip
ARROW = [pa.string(), pa.binary(), pa.bool_(), pa.int64(), pa.float64(), pa.decimal128(9, 2), pa.date32(), pa.time64("us"), pa.timestamp("us")]  # fmt: skip
AVRO = [
    *"string bytes long double".split(),
    {"type": "int", "logicalType": "date"},
    {"type": "long", "logicalType": "time-micros"},
    {"type": "long", "logicalType": "timestamp-micros"},
    {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
]


def disagreements(format, column, write):
    def is_written(value):
        try:
            write(value)
        except Exception:
            return False
        return True

    claims = {kind: takes(format, column, kind) for kind in VALUES}
    return [kind for kind, each in VALUES.items() if any(map(is_written, each)) != (claims[kind] is not False)]


@pytest.mark.parametrize("kind", ARROW, ids=str)
def test_parquet(kind):
    (column,) = schemas.from_arrow([pa.field("a", kind)])
    assert disagreements("parquet", column, lambda value: pa.array([value], kind)) == []


@pytest.mark.parametrize("kind", [*AVRO, *(["null", each] for each in ("boolean", *AVRO))], ids=str)
def test_avro(kind):
    schema = {"type": "record", "name": "Row", "fields": [{"name": "a", "type": kind}]}
    (column,) = schemas.from_avro(schema)
    assert disagreements("avro", column, lambda value: fastavro.writer(io.BytesIO(), schema, [{"a": value}])) == []
