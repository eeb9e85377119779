"""The sample data, contract and job that the tests share, and the two ways of checking a job."""

import contextlib
import io
import json
import os
import subprocess
import sys
import types
import unittest.mock
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

ROOT = Path(__file__).parents[2]
HEADER = """\
import collections, copy, csv, dataclasses, datetime, functools, hashlib, io, json, logging, os, re, sys, typing
import apache_beam as beam
import pyarrow as pa
from apache_beam.io import fileio
from apache_beam.options.pipeline_options import PipelineOptions
TOTALS = pa.schema([pa.field("id", pa.int64(), nullable=False), ("total", pa.int64())])
RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
def new_pipeline(**options): return beam.Pipeline(RUNNER, PipelineOptions([], **options))
def sales(p): return p | "Sales" >> beam.io.ReadFromParquet("in/sales/*.parquet")
def shops(p): return p | "Shops" >> beam.io.ReadFromParquet("in/shops/*.parquet")
def save(path="out/totals", schema=TOTALS): return "Save" >> beam.io.WriteToParquet(path, schema)
def save_json(path="out/totals"): return "SaveJson" >> (beam.Map(json.dumps) | beam.io.WriteToText(path))
"""
JOB = "with new_pipeline() as p:\n    sales(p) | save(os.environ.get('TARGET', 'out/totals'))\n"
FIELDS = [{"name": "id", "type": "long", "required": True}, {"name": "total", "type": "long"}]
CONTRACT = {
    "id": "totals",
    "version": "1.0.0",
    "inputs": [{"name": "sales", "location": "in/sales"}],
    "outputs": [{"name": "totals", "location": "out/totals", "schema": {"fields": FIELDS}}],
}
TABLES = {
    "sales": {
        "id": [1, 2, 3],
        "shop_id": [10, 20, 10],
        "total": [40, -5, 70],
        "state": ["paid", "void", "paid"],
        "email": ["x@example.com", "y@example.com", "x@example.com"],
        "address": [{"city": "Oslo", "zip": "0150"}] * 3,
        "items": [[{"sku": "a", "count": 1}, {"sku": "b", "count": 2}]] * 3,
    },
    "shops": {"shop_id": [10, 20], "name": ["North", "South"], "iban": ["NO01", "NO02"]},
}
TEXTS = {
    "in/clicks/1.jsonl": '{"id": 1, "page": "/", "ip": "192.0.2.7", "ms": 12}\n',
    "in/staff/1.csv": "id,name,age\n1,Ann,30\n2,Bo,41\n",
}


class Shop:
    def __init__(self, folder):
        self.folder = folder
        for name, columns in TABLES.items():
            table = pa.table(columns)
            (folder / "in" / name).mkdir(parents=True)
            pq.write_table(
                table.cast(table.schema.set(0, table.schema[0].with_nullable(False))),
                folder / "in" / name / "1.parquet",
            )
        self.write(TEXTS)
        self.contract()
        self.job(JOB)

    def write(self, files):
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
            if text[:2] == "#!":
                path.chmod(0o755)

    def contract(self, **changes):
        self.write({"contract.yaml": yaml.safe_dump(CONTRACT | changes)})

    def job(self, body):
        self.write({"job.py": HEADER + body})

    @property
    def written(self):
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.glob("out/**/*") if path.is_file())

    def files(self):
        """Everything in the folder but the launcher's own result, with each file's mode and content."""
        paths = (
            each for each in self.folder.rglob("*") if each.name != "result.json" and "__pycache__" not in each.parts
        )
        return {
            str(each.relative_to(self.folder)): (each.lstat().st_mode, each.is_file() and each.read_bytes())
            for each in paths
        }

    @property
    def result(self):
        return json.loads((self.folder / "result.json").read_text())

    def run(self, *command, env=None, **settings):
        settings = {"capture_output": True, "text": True, "timeout": 120, "cwd": self.folder, **settings}
        return subprocess.run(command, env={**os.environ, **(env or {})}, **settings)

    def launch(self, *options, command=("python", "job.py"), contract="contract.yaml", **settings):
        """Runs the installed command."""
        named = ("--contract", contract) if contract else ()
        return self.run("invaract-launch", "--result", "result.json", *named, *options, *command, **settings)

    @contextlib.contextmanager
    def built(self, body):
        """The pipeline `p` that a job's body builds, in this process and with nothing run."""
        self.job(f"p = new_pipeline()\n{body}")
        module = sys.modules["job"] = types.ModuleType("job")
        module.__file__ = str(self.folder / "job.py")
        before = set(sys.modules)
        sys.path.insert(0, str(self.folder))
        try:
            exec(compile(Path(module.__file__).read_text(), module.__file__, "exec", dont_inherit=True), vars(module))
            yield module.p
        finally:
            sys.path.remove(str(self.folder))
            for name in ["job", *set(sys.modules) - before]:
                if str(getattr(sys.modules[name], "__file__", "")).startswith(str(self.folder)):
                    del sys.modules[name]

    def judge(self, pipeline, **settings):
        """As the launcher would with no row checks, with the plan passing through the socket's encoding."""
        from invaract_launch.analysis.transforms.tracing import read_pipeline
        from invaract_launch.launcher.session.judging import Judging
        from invaract_launch.launcher.settings.sources import Configuration

        configuration = Configuration({"contract": "contract.yaml", "rows": "off", **settings}, [])
        configuration.load()
        judging = Judging(configuration)
        _, plan = read_pipeline(pipeline, pipeline.runner, lambda outline: _sent(judging.brief(_sent(outline))))
        return judging.judge(_sent(plan))

    def run_checked(self, body, **settings):
        """A whole launch with both of its sides in this process. Gives the result file's content."""
        from invaract_launch import CheckNotRun, ContractViolation
        from invaract_launch.hooks.session import Session as Hook
        from invaract_launch.launcher.process.supervise import Ending
        from invaract_launch.launcher.session.answers import Session
        from invaract_launch.launcher.settings.sources import Configuration
        from invaract_launch.report.reporter import Reporter
        from invaract_launch.shared.client import Launcher

        configuration = Configuration({"contract": "contract.yaml", "result": "result.json", **settings}, [])
        configuration.load()
        reporter = Reporter(configuration.settings, configuration.contract, configuration.routes, configuration.lineage)
        session = Session(configuration, reporter)

        class Direct(Launcher):
            def _send(self, message, wait):
                return _sent(session.answer(_sent(message)))

        hook, code = Hook(unittest.mock.Mock(gates=[], fork=None)), 0
        hook.launchers = [Direct("gate")]
        with self.built(body) as pipeline:
            try:
                watchers = hook.may_run(pipeline, pipeline.runner)
                if watchers is not None:
                    (watchers[0].of_run(pipeline.run) if watchers else pipeline.run()).wait_until_finish()
            except (ContractViolation, CheckNotRun):
                code = 1
        reporter.end(session.result(Ending(code)))
        return self.result


def _sent(message):
    from invaract_launch.shared import wire

    received = wire.read(io.BytesIO(wire.encode(message)))
    assert repr(received) == repr(message)  # unlike ==, this tells one kind of record from another
    return received
