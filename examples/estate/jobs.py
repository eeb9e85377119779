"""Three jobs that feed each other. SEND_TO and COUNT_BY stand in for a change to the code."""

import json
import os
import sys

import apache_beam as beam

SEND_TO = os.environ.get("SEND_TO", "contact")
COUNT_BY = os.environ.get("COUNT_BY", "country")


def read(pipeline, folder):
    return pipeline | beam.io.ReadFromText(f"{folder}/*.jsonl", validate=False) | beam.Map(json.loads)


def write(rows, folder):
    rows | beam.Map(json.dumps) | beam.io.WriteToText(f"{folder}/part", file_name_suffix=".jsonl")


def cleaner(pipeline):
    customers = read(pipeline, "in/customers")
    write(customers | beam.Map(lambda row: {"contact": row["email"], "country": row["country"]}), "out/contacts")


def mailer(pipeline):
    write(read(pipeline, "out/contacts") | beam.Map(lambda row: {"recipient": row.get(SEND_TO, "unknown")}), "out/mail")


def counter(pipeline):
    counts = read(pipeline, "out/contacts") | beam.Map(lambda row: (row[COUNT_BY], 1)) | beam.CombinePerKey(sum)
    write(counts | beam.MapTuple(lambda group, count: {"group": group, "customers": count}), "out/counts")


with beam.Pipeline("apache_beam.runners.portability.fn_api_runner.FnApiRunner") as p:
    {"cleaner": cleaner, "mailer": mailer, "counter": counter}[sys.argv[1]](p)
