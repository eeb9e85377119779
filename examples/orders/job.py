"""An ordinary Beam job. It hard-codes its runner, ignores argv, and knows nothing of any contract."""

import apache_beam as beam
import pyarrow as pa
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

SCHEMA = pa.schema([pa.field("id", pa.int64(), nullable=False), ("amount", pa.int64())])


def to_report(order):
    return {"id": order["id"], "amount": order["amount"]}


with beam.Pipeline(FnApiRunner()) as p:
    (
        p
        | "ReadOrders" >> beam.io.ReadFromParquet("in/orders/*.parquet")
        | "Paid" >> beam.Filter(lambda order: order["status"] == "paid")
        | "ToReport" >> beam.Map(to_report)
        | "WriteReport" >> beam.io.WriteToParquet("out/report", SCHEMA, file_name_suffix=".parquet")
    )
