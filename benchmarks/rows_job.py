"""The job for row checks and trials: python rows_job.py SINK PEER. It prints the CPU and wall seconds of run()."""

import json
import sys
import time
from typing import Annotated, Literal

import apache_beam as beam
import msgspec
import pyarrow.parquet as pq
import pydantic

sink, peer = sys.argv[1:]
schema = pq.read_schema("in/1.parquet")


def validator():
    """The contract's claims, as the peer spells them."""
    limit = msgspec.Meta if peer == "msgspec" else pydantic.Field
    kinds = {
        "amount": Annotated[int, limit(ge=0)],
        "share": Annotated[float, limit(ge=0, le=1)],
        "state": Literal["paid", "void"],
        "name": Annotated[str, limit(min_length=1, max_length=40)],
        "code": Annotated[str, limit(pattern="^[A-Z]-[0-9]+$")],
    }
    fields = {name: kinds[name.rstrip("0123456789")] for name in schema.names}
    if peer == "msgspec":
        row_type = msgspec.defstruct("Row", list(fields.items()))
        return lambda row: msgspec.convert(row, row_type)
    return pydantic.create_model("Row", **{name: (kind, ...) for name, kind in fields.items()}).model_validate


class Validate(beam.DoFn):
    def setup(self):
        self.validate = validator()

    def process(self, row):
        self.validate(row)
        return (row,)


pipeline = beam.Pipeline("apache_beam.runners.portability.fn_api_runner.FnApiRunner", argv=[])
rows = pipeline | beam.io.ReadFromParquet("in/1.parquet") | beam.Map(lambda row: {**row, "amount0": row["amount0"] + 1})
if peer != "none":
    rows |= beam.ParDo(Validate())
if sink == "parquet":
    rows | beam.io.WriteToParquet("out/part", schema)
else:
    rows | beam.Map(json.dumps) | beam.io.WriteToText("out/part")
began = time.process_time(), time.time()
pipeline.run().wait_until_finish()
print(json.dumps([time.process_time() - began[0], time.time() - began[1]]))
