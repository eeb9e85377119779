"""Writes the example's input under the working directory. With --bad-day, one amount is negative."""

import os
import sys

import pyarrow as pa
import pyarrow.parquet as pq

SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("amount", pa.int64()),
        ("status", pa.string()),
        ("email", pa.string()),
    ]
)
ORDERS = {
    "id": [1, 2, 3],
    "amount": [25, 40, -15 if "--bad-day" in sys.argv else 15],
    "status": ["paid", "void", "paid"],
    "email": ["a@example.com", "b@example.com", "c@example.com"],
}

os.makedirs("in/orders", exist_ok=True)
pq.write_table(pa.table(ORDERS, SCHEMA), "in/orders/part-0.parquet")
