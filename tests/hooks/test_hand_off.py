"""What a runner receives is what it would have received without the launcher."""

import base64
import bz2
import contextlib
import json
import re
import zlib

import pytest
from apache_beam.portability.api import beam_job_api_pb2, beam_runner_api_pb2
from apache_beam.runners.portability import local_job_service
from google.protobuf import json_format
from servers import gcs  # noqa: F401

JOB = """
from os import remove
def shape(row):
    return {"id": row["id"], "total": row["total"] if remove else 0}
p = beam.Pipeline(options=PipelineOptions())
sales(p) | beam.Map(shape) | save(os.environ.get("TARGET", "out/totals"))
result = p.run()
"""


class Service(local_job_service.LocalJobServicer):
    def __init__(self):
        super().__init__()
        self.requests = []

    def Prepare(self, request, context=None, timeout=None):
        self.requests.append(beam_job_api_pb2.PrepareJobRequest.FromString(request.SerializeToString()))
        return super().Prepare(request, context, timeout)


@pytest.fixture
def service():
    server = Service()
    server.port = server.start_grpc_server(0)
    yield server
    server.stop()


def graph(pipeline):
    return {
        each.unique_name: (each.spec.urn, dict(each.inputs), dict(each.outputs))
        for each in pipeline.components.transforms.values()
    }


def assert_names_nothing_of_ours(content):
    """Looks inside pickles too, which Beam compresses and encodes."""
    texts = [content]
    for blob in re.findall(rb"[A-Za-z0-9+/]{60,}={0,2}", content):
        for unpack, start in ((unpack, start) for unpack in (bz2.decompress, zlib.decompress) for start in range(4)):
            with contextlib.suppress(ValueError, OSError, zlib.error):
                texts.append(unpack(base64.b64decode(blob[start:] + b"==")))
    assert len(texts) > 1
    assert not any(b"invaract" in each.lower() for each in texts)


@pytest.mark.parametrize(
    "flags",
    [
        "--pickle_library=cloudpickle --save_main_session",
        "--pickle_library=dill --save_main_session",
        "--pickle_library=dill",
    ],
)
def test_a_portable_runner_gets_the_same_job(shop, service, flags):
    shop.job(JOB + "result.wait_until_finish()\n")
    flags = (
        flags
        if "cloudpickle" in flags or __import__("dill").__version__ == "0.3.1.1"
        else flags.replace("dill", "dill_unsafe")
    )
    command = (
        "python",
        "job.py",
        "--runner=PortableRunner",
        f"--job_endpoint=localhost:{service.port}",
        "--environment_type=LOOPBACK",
        *flags.split(),
    )
    assert shop.launch(command=command, env={"TARGET": "out/x"}).returncode == 80
    assert service.requests == []
    assert shop.launch(command=(*command, "--invaract_job_id=a")).returncode == 0
    assert shop.written
    assert shop.run(*command).returncode == 0
    ours, bare = service.requests
    options = [
        json_format.MessageToDict(each.pipeline_options) | {"beam:option:environment_config:v1": ""}
        for each in (ours, bare)
    ]
    assert (graph(ours.pipeline), options[0]) == (graph(bare.pipeline), options[1])
    assert_names_nothing_of_ours(ours.SerializeToString())


def test_a_dill_session_loads_without_the_package(shop):
    shop.job(JOB.replace("p.run()", "p.run()\nimport dill\ndel result\ndill.dump_session('session.pickle')"))
    assert shop.launch(command=("python", "job.py", "--runner=FnApiRunner")).returncode == 0
    assert b"invaract" not in (shop.folder / "session.pickle").read_bytes()


def test_workers_in_other_processes_need_nothing_of_ours(shop):
    shop.write({"bare/invaract_launch/__init__.py": "raise ImportError('the workers lack it')\n"})
    shop.job(
        "os.environ['PYTHONPATH'] = 'bare'\nsubprocess = sys.modules['subprocess']\nsubprocess.Popen.__init__ = __import__('inspect').unwrap(subprocess.Popen.__init__)"
        + JOB
    )
    done = shop.launch(
        command=(
            "python",
            "job.py",
            "--runner=FnApiRunner",
            "--direct_running_mode=multi_processing",
            "--direct_num_workers=2",
        )
    )
    assert (done.returncode, bool(shop.written)) == (0, True), done.stderr


def test_a_dataflow_template_is_the_same(shop, gcs):  # noqa: F811
    shop.job(JOB)
    flags = f"--runner=DataflowRunner --project=acme-prod --region=europe-west1 --job_name=a --no_auth --temp_location={gcs.root}/tmp --sdk_location=container"

    def template(name, run):
        done = run(("python", "job.py", *flags.split(), f"--template_location={shop.folder}/{name}"))
        assert done.returncode == 0, done.stderr
        options = json.loads((shop.folder / name).read_text())["environment"]["sdkPipelineOptions"]["options"]
        from apache_beam.io.filesystems import FileSystems

        with FileSystems.open(options["pipelineUrl"]) as file:
            content = file.read()
        varying = ("pipelineUrl", "template_location", "temp_location", "staging_location", "pipelineProtoHash")
        return content, {key: value for key, value in options.items() if key not in varying}

    (ours, our_options), (bare, bare_options) = (
        template("ours", lambda command: shop.launch(command=command)),
        template("bare", lambda command: shop.run(*command)),
    )
    assert graph(beam_runner_api_pb2.Pipeline.FromString(ours)) == graph(beam_runner_api_pb2.Pipeline.FromString(bare))
    assert our_options == bare_options
    assert_names_nothing_of_ours(ours)
