"""A job that is going to be refused has not cleared its output."""

import os
import signal
import subprocess
import time

import pytest
from servers import gcs  # noqa: F401
from workshop import CONTRACT

WRONG = {"TARGET": "out/elsewhere"}
RUN = "with new_pipeline() as p:\n    sales(p) | save(os.environ.get('TARGET', 'out/totals/part'))\n"
CLEARS = [
    "shutil.rmtree('out'); os.makedirs('out/totals'); logging.basicConfig(filename='job.log', force=True)",
    "[each.unlink() for each in pathlib.Path('out/totals').iterdir()]; tempfile.NamedTemporaryFile()",
    "open('out/totals/old', 'w').close()",
    "os.rename('out/totals', 'out/yesterday')",
    "beam.io.filesystems.FileSystems.delete(['out/totals'])",
    "subprocess.run(['rm', '-r', 'out/totals'], check=True)",
    "os.system('rm out/totals/*')",
    "pa.fs.LocalFileSystem().delete_dir_contents('out/totals')",
    "os.system('rm -rf out/totals && mkdir -p out/totals'); assert not os.listdir('out/totals')",
    "from os import mkdir; import time; shutil.rmtree('out/totals'); time.sleep(0.5); mkdir('out/totals')",
    "subprocess.run(['mv', 'out/totals', 'yesterday']); os.makedirs('out/totals')",
    "os.symlink('out/totals', 'link'); os.remove('link/old')",
]


@pytest.fixture(autouse=True)
def yesterday(shop):
    shop.write({"out/totals/old": "old"})


def is_intact(shop):
    return shop.written == ["out/totals/old"] and (shop.folder / "out/totals/old").read_text() == "old"


@pytest.mark.parametrize("clear", CLEARS)
def test_a_refused_job_keeps_its_output(shop, clear):
    shop.job(f"import pathlib, shutil, subprocess, tempfile, pyarrow.fs\n{clear}\n{RUN}")
    done = shop.launch(env=WRONG)
    assert (done.returncode, is_intact(shop), len(shop.result["pipelines"])) == (80, True, 1), done.stderr


def test_so_does_one_that_clears_before_it_imports_beam_and_swallows_the_error(shop):
    shop.write(
        {
            "early.py": "import shutil\nfor _ in 'ab':\n    try: shutil.rmtree('out')\n    except Exception: pass\nimport job\n"
        }
    )
    shop.job(RUN)
    assert (shop.launch(command=("python", "early.py"), env=WRONG).returncode, is_intact(shop)) == (80, True)


def test_so_does_a_bucket(shop, gcs):  # noqa: F811
    gcs.put("t/a", "old")
    gcs.put("t/b", "old")
    shop.contract(outputs=[CONTRACT["outputs"][0] | {"location": f"{gcs.root}/t"}])
    shop.job(
        f"from google.cloud import storage\nfor blob in storage.Client().list_blobs('lake', prefix='t/'): blob.delete()\n{RUN}"
    )
    assert (shop.launch().returncode, gcs.names()) == (80, ["t/a", "t/b"])


def test_a_later_pipelines_output_has_its_own_look_ahead(shop):
    shop.contract(outputs=[{"name": name, "location": f"out/{name}"} for name in ("first", "totals")])
    shop.job(f"with new_pipeline() as p:\n    sales(p) | save('out/first')\nos.remove('out/totals/old')\n{RUN}")
    assert (shop.launch("--multi-pipeline", env=WRONG).returncode, "out/totals/old" in shop.written) == (80, True)
    assert (shop.launch("--multi-pipeline").returncode, "out/totals/old" in shop.written) == (0, False)


def test_a_job_that_waits_for_its_own_change_is_not_held_for_long(shop):
    code = """import os, time
os.system("(while test -e out/totals/old; do sleep 0.1; done; touch ready) >/dev/null 2>&1 &")
started = time.monotonic()
os.remove("out/totals/old")
while not os.path.exists("ready"): time.sleep(0.05)
print(time.monotonic() - started)
"""
    assert float(shop.launch("--allow-no-pipeline", command=("python", "-c", code)).stdout) < 15


def test_nothing_is_wrapped_once_the_runner_has_the_pipeline(shop):
    shop.job(
        RUN.replace(
            "| save", "| beam.Filter(lambda r: print(type(open).__name__, type(os.remove).__name__) or True) | save"
        )
    )
    assert set(shop.launch().stdout.split()) == {"builtin_function_or_method"}


def test_a_script_is_told_of_check_first_which_keeps_its_output(shop):
    shop.job(RUN)
    script = {"command": ("sh", "-c", "echo started; cat; rm -r out; python job.py"), "input": "typed"}
    refused = shop.launch("--check-first", env=WRONG, **script)
    assert (refused.returncode, refused.stdout, is_intact(shop), shop.result["outcome"]) == (80, "", True, "refused")
    passed = shop.launch("--check-first", **script)
    assert (passed.returncode, passed.stdout, passed.stderr.count("passed"), len(shop.written)) == (
        0,
        "started\ntyped",
        1,
        1,
    )
    assert "--check-first" in shop.launch(env=WRONG, **script).stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_during_check_first_starts_nothing(shop, tmp_path_factory, send):
    marks = tmp_path_factory.mktemp("marks")
    script = f"trap 'exit 0' TERM; touch {marks}/started; rm -r out; sleep 30 & wait"
    options = ["--check-first", "--contract", "contract.yaml", "--allow-write", marks]
    with subprocess.Popen(["invaract-launch", *options, "sh", "-c", script], start_new_session=True) as launch:
        while launch.poll() is None and not (marks / "started").exists():
            time.sleep(0.02)
        send(launch.pid, signal.SIGTERM)
    assert (launch.returncode, is_intact(shop)) == (-signal.SIGTERM, True)
