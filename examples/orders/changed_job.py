"""The same job after a careless change. Beam would run it, write nulls and leak an address, and report success."""

import apache_beam as beam
import pyarrow as pa
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

SCHEMA = pa.schema([pa.field("id", pa.int64(), nullable=False), ("amount", pa.int64()), ("contact", pa.string())])


def to_report(order):
    return {"id": order["id"], "amuont": order["amount"], "contact": order["email"].lower()}


with beam.Pipeline(FnApiRunner()) as p:
    (
        p
        | "ReadOrders" >> beam.io.ReadFromParquet("in/orders/*.parquet")
        | "Paid" >> beam.Filter(lambda order: order["status"] == "paid")
        | "ToReport" >> beam.Map(to_report)
        | "WriteReport" >> beam.io.WriteToParquet("out/report", SCHEMA, file_name_suffix=".parquet")
    )
