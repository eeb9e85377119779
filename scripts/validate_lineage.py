"""Launches real jobs, and validates their OpenLineage events offline against a copy of that project's `spec` folder.

python scripts/validate_lineage.py SPEC_FOLDER [EVENTS_FILE]

Each event and each facet is held to the schema that its URL names. Where the folder has only another version of that
schema, that one is used and named. With EVENTS_FILE, its lines are validated and nothing is launched.
"""

import collections
import copy
import json
import re
import sys
import tempfile
import uuid
from pathlib import Path

from jsonschema import Draft202012Validator, FormatChecker
from referencing import Registry
from referencing.jsonschema import DRAFT202012

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from workshop import JOB, Shop

NESTED = """
NESTED = pa.schema([*TOTALS, ("place", pa.struct([("town", pa.string())]))])
def placed(r): return {"id": r["id"], "total": r["total"], "place": {"town": r["address"]["city"]}}
with new_pipeline() as p:
    sales(p) | beam.Filter(lambda r: r["state"] == "paid") | beam.Map(placed) | save(schema=NESTED)
"""
CLOUD = """
TOPIC = "projects/my-shop/topics/ids"
with new_pipeline(streaming=True, project="my-shop") as p:
    rows = p | beam.io.ReadFromPubSub(subscription="projects/my-shop/subscriptions/sales") | beam.Map(json.loads)
    rows | beam.io.WriteToBigQuery("my-shop:mart.totals", schema="id:INTEGER,total:INTEGER")
    rows | beam.Map(lambda r: json.dumps({"id": r["id"]}).encode()) | beam.io.WriteToPubSub(TOPIC)
"""
# The job, the launcher's options, its environment, and the exit code that shows the case is what it claims to be.
LAUNCHES = {
    "pass": (JOB, "", {}, 0),
    "refusal": (JOB, "", {"TARGET": "gs://lake/elsewhere"}, 80),
    "warning": (JOB, "--warn-only", {"TARGET": "out/elsewhere"}, 0),
    "failure": (JOB + "sys.exit(3)", "", {}, 3),
    "no pipeline": ("", "", {}, 81),
    "Airflow parent": (JOB, "--check-only", {"OPENLINEAGE_PARENT_ID": f"airflow/dag.task/{uuid.uuid4()}"}, 0),
    "nested columns": (NESTED, "--check-only", {}, 0),
    "BigQuery and Pub/Sub": (CLOUD, "--check-only --infer", {}, 0),
}
CORRUPTIONS = {
    "a run id that is no UUID": lambda event: event["run"].update(runId="7"),
    "a time with no zone": lambda event: event.update(eventTime="2027-01-01T00:00:00"),
    "a producer that is no URI": lambda event: event.update(producer="the launcher"),
    "a dataset with no namespace": lambda event: event["outputs"][0].pop("namespace"),
    "a facet with no content": lambda event: event["outputs"][0]["facets"]["columnLineage"].pop("fields"),
}


class Spec:
    def __init__(self, folder):
        found = (json.loads(path.read_text()) for path in sorted(Path(folder).rglob("*.json")))
        self.schemas = {each["$id"]: each for each in found if "$id" in each}
        self.used = collections.Counter()
        self.formats = FormatChecker(["date-time", "uuid"])  # a KeyError if one of them has no checker installed
        self.formats.checks("uri")(lambda text: re.fullmatch(r"(?a)[a-z][a-z\d+.-]*:[\w%/?#@!$&'()*+,;=:.~-]+", text))

    def nearest(self, url):
        others = [each for each in self.schemas if each.endswith("/" + url.rpartition("/")[2])]
        if not others:
            sys.exit(f"the folder has no version of {url}")
        return url if url in others else max(others)

    def problems(self, event):
        registry = Registry(retrieve=lambda url: DRAFT202012.create_resource(self.schemas[self.nearest(url)]))
        owners = [event["run"], event["job"], *event["inputs"], *event["outputs"]]
        facets = [facet for owner in owners for facet in owner.get("facets", {}).values()]
        for url, part in [(event["schemaURL"], event), *((each["_schemaURL"], each) for each in facets)]:
            if not url.startswith("urn:invaract-launch:"):  # our own facets have only the core's rules to keep
                self.used[url.partition("#")[0]] += 1
                validator = Draft202012Validator({"$ref": url}, registry=registry, format_checker=self.formats)
                yield from (f"{url}: {each.json_path}: {each.message}" for each in validator.iter_errors(part))


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def launched(name, job, options, env, code):
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder))
        shop.job(job)
        shop.write({"lineage.properties": "transport=file\npath=lineage.jsonl\n"})
        done = shop.launch("--open-lineage-config", "lineage.properties", *options.split(), env=env)
        if done.returncode != code:
            sys.exit(f"{name}: exit {done.returncode}, not {code}\n{done.stderr}")
        events = read(shop.folder / "lineage.jsonl")
    datasets = (f"{each['namespace']} {each['name']}" for side in ("inputs", "outputs") for each in events[-1][side])
    print(f"{name}: {' '.join(each['eventType'] for each in events)}; {', '.join(datasets)}")
    return events


def main(folder, file=None):
    spec = Spec(folder)
    events = read(file) if file else [event for name, case in LAUNCHES.items() for event in launched(name, *case)]
    problems = [problem for event in events for problem in spec.problems(event)]
    for url, count in sorted(spec.used.items()):
        print(f"{count:3} {url}" + f" (absent; used {spec.nearest(url).split('/')[-2]})" * (url not in spec.schemas))
    for name, corrupt in {} if file else CORRUPTIONS.items():
        corrupt(event := copy.deepcopy(next(each for each in events if each["eventType"] == "COMPLETE")))
        if any(spec.problems(event)):
            print(f"caught {name}")
        else:
            problems.append(f"{name} was not caught")
    print(*problems, f"{len(events)} events, {len(problems)} problems", sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
