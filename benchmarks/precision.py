"""How much of Beam's own example jobs is understood: python benchmarks/precision.py [NAME_PART...]

Each job drafts a contract under `--check-only --infer`, and is then checked against that draft. Nothing is run. The
examples that need a model, a container or Java to be built are left out.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

FILES = "--input in/*.txt --output out/result"
TABLE = "demo-project:demo.result"
TOPIC = "projects/demo-project/topics/{}"
CLOUD = "--project demo-project --temp_location gs://demo/tmp"
GAME = f"--dataset demo {CLOUD}"
STREAM = f"--input_topic {TOPIC.format('in')} --output_topic {TOPIC.format('out')}"
SAMPLES = {
    "in/1.txt": "to be or not to be\n",
    "in/taxi.csv": "DOLocationID,passenger_count\n1,2\n",
    "in/zones.csv": "LocationID,Borough\n1,Queens\n",
}


class Example(NamedTuple):
    module: str
    arguments: str
    named: int = 0  # how many of its writes have named columns, going by its source; the others write plain text


EXAMPLES = (
    Example("avro_nyc_trips", "--input in/*.avro --output out/result", 1),
    Example("complete.autocomplete", FILES),
    Example("complete.estimate_pi", "--output out/result"),
    Example("complete.game.game_stats", f"--topic {TOPIC.format('in')} {GAME}", 2),
    Example("complete.game.hourly_team_score", f"--input in/*.txt {GAME}", 1),
    Example("complete.game.leader_board", f"--topic {TOPIC.format('in')} {GAME}", 2),
    Example("complete.game.user_score", FILES),
    Example("complete.juliaset.juliaset_main", "--grid_size 4 --coordinate_output out/result"),
    Example("complete.tfidf", "--uris in/*.txt --output out/result"),
    Example("complete.top_wikipedia_sessions", FILES),
    Example("cookbook.bigquery_schema", f"--output {TABLE} {CLOUD}", 1),
    Example("cookbook.bigquery_side_input", f"--output out/result --num_groups 2 {CLOUD}"),
    Example("cookbook.bigquery_tornadoes", f"--output {TABLE} {CLOUD}", 1),
    Example("cookbook.coders", FILES),
    Example("cookbook.custom_ptransform", FILES),
    Example("cookbook.filters", f"--output {TABLE} {CLOUD}", 1),
    Example("cookbook.group_with_coder", FILES),
    Example(
        "cookbook.mergecontacts",
        "--input_email in/*.txt --input_phone in/*.txt --input_snailmail in/*.txt --output_tsv out/a "
        "--output_stats out/b",
    ),
    Example("cookbook.multiple_output_pardo", FILES),
    Example("dataframe.flight_delays", f"--output out/result {CLOUD}", 1),
    Example("dataframe.taxiride", "--input in/taxi.csv --output out/result", 1),
    Example(
        "dataframe.taxiride",
        "--input in/taxi.csv --zone_lookup in/zones.csv --pipeline borough_enrich --output out/result",
        1,
    ),
    Example("dataframe.wordcount", FILES, 1),
    Example("inference.decision_models.message_router", "--model local --output-dir out/result", 1),
    Example("kafkataxi.kafka_taxi", f"--bootstrap_servers localhost:9092 --bq_dataset demo {CLOUD}", 1),
    Example("matrix_power", "--input_matrix in/*.txt --input_vector in/*.txt --exponent 3 --output out/result"),
    Example("sinks.test_write_bounded", "", 3),
    Example("sinks.test_write_unbounded", "", 6),
    Example("snippets.snippets_examples_wordcount_minimal", "--input-file in/*.txt --output-path out/result"),
    Example("snippets.snippets_examples_wordcount_wordcount", "--input-file in/*.txt --output-path out/result"),
    Example("streaming_wordcount", STREAM),
    Example("streaming_wordcount_debugging", STREAM),
    Example("windowed_wordcount", f"--input_topic {TOPIC.format('in')} --output_table {TABLE} --streaming", 1),
    Example("wordcount", FILES),
    Example("wordcount_debugging", FILES),
    Example("wordcount_minimal", FILES),
    Example("wordcount_with_metrics", FILES),
)


class Outcome(NamedTuple):
    built: bool
    violations: tuple[str, ...] = ()
    named: int = 0
    known: int = 0  # writes whose every column has a name
    typed: int = 0  # and a type


def launch(folder: Path, example: Example, *options: str) -> dict:
    job = [sys.executable, "-m", f"apache_beam.examples.{example.module}", *example.arguments.split()]
    launcher = [sys.executable, "-m", "invaract_launch", "--check-only", "--multi-pipeline", "--result", "result.json"]
    offline = {**os.environ, "NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true"}
    command = [*launcher, *options, *job, "--runner=FnApiRunner"]
    subprocess.run(command, cwd=folder, env=offline, capture_output=True, timeout=120)
    return json.loads((folder / "result.json").read_text())


def measure(example: Example) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").mkdir()
        for path, text in SAMPLES.items():
            (folder / path).write_text(text)
        drafted = launch(folder, example, "--draft", "draft.yaml")
        if not (folder / "draft.yaml").exists():
            return Outcome(False)
        checked = launch(folder, example, "--contract", "draft.yaml")
    violations = [each["type"] for each in checked["violations"]]
    if checked["outcome"] != "passed" and not violations:
        violations = [checked["outcome"]]
    columns = [write["columns"] for each in drafted["pipelines"] for write in each["writes"] if write["columns"]]
    typed = sum(all(column["type"] not in (None, "any") for column in each) for each in columns)
    return Outcome(True, tuple(violations), max(example.named, len(columns)), len(columns), typed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the examples whose names have one of these")
    names = parser.parse_args().names or [""]
    outcomes = []
    for example in (each for each in EXAMPLES if any(name in each.module for name in names)):
        outcomes.append(outcome := measure(example))
        columns = f"columns known for {outcome.known} of {outcome.named}" if outcome.named else "plain text"
        print(f"{example.module:50}", columns if outcome.built else "not built", *outcome.violations, flush=True)
    named, known, typed = (sum(getattr(each, key) for each in outcomes) for key in ("named", "known", "typed"))
    violations = sum(len(each.violations) for each in outcomes)
    print(f"\njobs built: {sum(each.built for each in outcomes)} of {len(outcomes)}")
    print(f"false violations against their own drafts: {violations}")
    print(f"writes with named columns: {named}; known: {known} ({known / max(named, 1):.0%}); fully typed: {typed}")
    return int(violations > 0 or known < 0.9 * named)


if __name__ == "__main__":
    sys.exit(main())
