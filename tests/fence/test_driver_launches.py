"""When the guard on start-up code acts: in scripts, before Beam, without a verdict, and not while a runner works."""

from pathlib import Path

import pytest
from test_driver import RUN, WRONG, snapshot, through_tools, with_output
from test_process import until

from invaract_launch.hooks import driver
from invaract_launch.hooks.driver import clients


def test_check_only_guards_shell_scripts_around_the_job_and_under_it(shop, monkeypatch):
    through_tools(shop, monkeypatch)
    script = """#!/bin/sh -e
work=$(mktemp -d); echo fresh > $work/a; cp $work/a $work/b; mv $work/b settings; cp settings in; rm -r $work
test ! -e $work; gsutil ls gs://lake; ! command -v snowsql
rm -rf out; mkdir out; find out -type f -delete; find out -type f | xargs rm; mv out/totals gone
gsutil -m rm -r gs://lake/ledger; bq rm -f d.ledger; aws s3 rm s3://lake/ledger; echo 'DROP TABLE t' | psql
python job.py
touch out/totals/_SUCCESS
"""
    shop.write({"out/totals/old": "old", "run.sh": script, "clean.sh": "#!/bin/sh\nrm -r out/totals\n"})
    shop.job(f"assert open('in/settings').read() == 'fresh\\n'\n{RUN}")
    (shop.folder / "tmp").mkdir()
    before = snapshot()
    done = shop.launch("--check-only", command=["./run.sh"], env={"TMPDIR": str(shop.folder / "tmp")})
    assert (done.returncode, done.stdout, shop.result["outcome"]) == (0, "read\n", "passed"), done.stderr
    assert (snapshot(), Path("changes").read_text(), list(Path("tmp").iterdir())) == (before, "", [])
    skipped = {each["message"].split()[0] for each in shop.result["warnings"]}
    assert skipped == {"rm", "find", "mv", "gsutil", "bq", "aws", "psql", "touch"}

    starts_it = "import os, subprocess; subprocess.run('./clean.sh', check=True); assert not os.system('sh clean.sh')"
    done = shop.launch("--check-only", "--allow-no-pipeline", command=["python", "-c", starts_it])
    assert (done.returncode, snapshot()) == (0, before), done.stderr


def test_check_only_leaves_the_job_its_own_files_and_writes_no_marker(shop):
    shop.write({"settings.json": "old", "staged.parquet": "old", "job.log": "earlier\n"})
    shop.job(f"""import tempfile, pyarrow.parquet as pq
logging.basicConfig(filename="job.log", force=True)
with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile("w", dir=folder) as file:
    logging.warning(file.name)
for name in ("settings.json", "new.json"):
    with open(name, "w") as file: file.write("new")
    assert open(name).read() == "new"
pq.write_table(pa.table({{"a": [1]}}), "staged.parquet")
assert pq.read_table("staged.parquet").num_rows == 1
os.makedirs("out/totals")
{RUN}open("out/totals/_SUCCESS", "w").close()
""")
    assert shop.launch("--check-only").returncode == 0
    assert (Path("settings.json").read_text(), Path("new.json").read_text(), shop.written) == ("old", "new", [])
    assert not Path(Path("job.log").read_text().split(":")[-1].strip()).parent.exists()


def test_a_delete_before_beam_is_imported_is_guarded_too(shop):
    shop.write({"out/totals/old": "old", "early.py": "import shutil\nshutil.rmtree('out')\nimport job\n"})
    shop.job(RUN)
    early = ("python", "early.py")
    assert (shop.launch("--check-only", command=early).returncode, shop.written) == (0, ["out/totals/old"])
    assert (shop.launch(command=early, env=WRONG).returncode, shop.written) == (80, ["out/totals/old"])


def test_with_no_verdict_to_be_had_the_job_stops_unless_allowed(shop):
    shop.write({"out/totals/old": "old"})
    typed = "out/totals/old\n" + "y" * 10_000  # more than is read ahead
    shop.job(f"os.remove(input())\nassert len(input()) == 10_000\n{RUN}")
    done = shop.launch(input=typed)
    assert (done.returncode, shop.written, "--allow-driver-writes" in done.stderr) == (81, ["out/totals/old"], True)
    assert shop.launch("--allow-driver-writes", input=typed).returncode == 0
    assert "out/totals/old" not in shop.written


def test_a_later_pipelines_output_waits_for_its_own_verdict(shop):
    shop.write({"out/b/old": "old"})
    shop.contract(outputs=[{"name": name, "location": f"out/{name}"} for name in "ab"])
    shop.job(f"with new_pipeline() as p:\n    sales(p) | save('out/a')\nos.remove('out/b/old')\n{RUN}")
    assert (shop.launch("--multi-pipeline", env=WRONG).returncode, "out/b/old" in shop.written) == (80, True)
    assert (shop.launch("--multi-pipeline", env={"TARGET": "out/b/part"}).returncode, "out/b/old" in shop.written) == (
        0,
        False,
    )


def test_nothing_is_intercepted_once_the_runner_has_the_pipeline(shop):
    shop.job(
        "with new_pipeline() as p:\n    sales(p) | beam.Filter(lambda r: print(type(open).__name__, type(os.remove).__name__, hasattr(pa.fs.FileSystem.move, '__wrapped__')) or True) | save()\n"
    )
    assert set(shop.launch().stdout.split()) == {"builtin_function_or_method", "False"}


def test_a_guarded_native_class_is_still_a_class_to_the_job(shop):
    shop.job(
        "class Own(pa.OSFile): pass\n"
        "def read(file: pa.OSFile | None = None): return isinstance(file, pa.OSFile)\n"
        f"assert issubclass(Own, pa.OSFile) and read(pa.OSFile('job.py'))\n{RUN}"
    )
    assert shop.launch("--check-only").returncode == 0


def test_a_job_that_cannot_start_twice_is_rehearsed_from_where_it_is(shop):
    shop.write({"out/totals/old": "old", "trigger": "go", "long": "a" * 20_000})
    shop.job(f"""import atexit, tempfile
os.remove("trigger")
own, source, log = tempfile.TemporaryDirectory(), open("long", "rb", buffering=0), open("notes", "w")
atexit.register(print, "bye")
log.write("once")
os.remove("out/totals/old")
assert len(source.read()) == 20_000 and os.path.isdir(own.name)
log.close()
{RUN}""")
    assert (shop.launch(env=WRONG).returncode, shop.written) == (80, ["out/totals/old"])
    shop.write({"trigger": "go"})
    done = shop.launch()
    assert (done.returncode, done.stdout, Path("notes").read_text()) == (0, "bye\n", "once"), done.stderr
    assert "out/totals/old" not in shop.written


def test_the_job_sees_what_its_skipped_calls_would_have_done(shop):
    shop.write({"out/totals/old": "old", "out/totals/a/b": "old", "stale/c": "old"})
    shop.job(f"""import glob, pathlib, shutil
os.rename("out/totals/a", "kept")
assert os.listdir("out/totals") == ["old"] and open("kept/b").read() == "old"
shutil.rmtree("kept")
shutil.rmtree("out")
assert not os.path.exists("out/totals/old") and not glob.glob("kept*")
os.makedirs("out/totals")
open("out/totals/new", "w").close()
assert [each.name for each in pathlib.Path("out").rglob("*")] == ["totals", "new"]
os.system("rm -r stale")
os.mkdir("stale")
assert not os.listdir("stale")
open("in/sales/2.csv", "w").write("id\\n3\\n")
new_pipeline() | beam.io.ReadFromCsv("in/sales/*.csv")
{RUN}""")
    before = snapshot()
    done = shop.launch("--check-only")
    assert (done.returncode, shop.result["outcome"], snapshot()) == (0, "passed", before), done.stderr
    assert shop.launch().returncode == 0


@pytest.mark.parametrize(
    "call",
    [
        "subprocess.run('./clean.sh')",
        "os.system('cd out && ls totals/* | xargs rm')",
        "subprocess.run([sys.executable, '-c', 'import shutil; shutil.rmtree(\"out\")'])",
        "os.symlink('out/totals', link := os.urandom(4).hex()); os.remove(link + '/old')",
    ],
)
def test_a_helper_or_a_link_does_not_get_round_the_wait(shop, call):
    shop.write({"out/totals/old": "old", "clean.sh": "#!/bin/sh\necho x >> starts; gzip out/totals/old\n"})
    shop.job(f"import subprocess\n{call}\n{RUN}")
    assert (shop.launch(env=WRONG).returncode, shop.written) == (80, ["out/totals/old"])
    assert len(shop.result["pipelines"]) == 1
    shop.write({"starts": ""})
    assert (shop.launch().returncode, "out/totals/old" in shop.written) == (0, False)
    assert Path("starts").read_text() == "x\n" * ("clean.sh" in call)


@pytest.mark.parametrize(("target", "starts"), [("'out/totals/part'", 1), ("said.strip() or 'out/elsewhere'", 2)])
def test_a_waiting_script_runs_again_only_if_the_verdict_needs_its_output(shop, monkeypatch, target, starts):
    through_tools(shop, monkeypatch)
    with_output(shop, "gs://lake/ledger")
    shop.write({"clean.sh": "#!/bin/sh\necho x >> starts; gsutil rm gs://lake/ledger; echo out/totals/part\n"})
    shop.job(
        "import subprocess\nsaid = subprocess.check_output('./clean.sh', text=True)\n"
        f"os.environ.setdefault('TARGET', {target})\n{RUN}"
    )
    done = shop.launch()
    assert (done.returncode, Path("starts").read_text()) == (0, "x\n" * starts), done.stderr
    assert (shop.launch(env=WRONG).returncode, Path("changes").read_text()) == (80, "rm gs://lake/ledger\n")


@pytest.mark.parametrize(
    "end", ["os._exit(0)", "os.kill(os.getpid(), 9)", "os.kill(os.getppid(), 9); os.read(os.pipe()[0], 1)"]
)
def test_no_scratch_folder_outlives_the_launch(shop, tmp_path_factory, end):
    temporary = tmp_path_factory.mktemp("t")
    job = f"import os; open('job.py', 'w').write('x'); print(open('job.py').name, flush=True); {end}"
    done = shop.launch("--check-only", command=["python", "-c", job], env={"TMPDIR": str(temporary)})
    assert "invaract-skipped-" in done.stdout
    until(lambda: not Path(done.stdout.strip()).parents[1].exists() and not list(temporary.iterdir()))


def test_libraries_and_the_runner_get_the_real_raw_file_class(shop):
    shop.write({"site-packages/library.py": "import _io, _pyio, io\nassert io.FileIO is _io.FileIO"})
    shop.job(
        "import _io; sys.path.append('site-packages'); import library\n"
        f"assert isinstance(open('job.py', 'rb').raw, io.FileIO)\n{RUN}"
        "assert vars(io)['FileIO'] is _io.FileIO and not hasattr(_io.FileIO.__init__, '__wrapped__')"
    )
    assert shop.launch().returncode == 0


def test_every_client_with_a_row_is_watched():
    assert [*clients.INTERCEPTED, *clients.UNSEEN] == driver.CLIENTS


def test_check_only_rotates_logs_and_leaves_nothing_where_only_the_plan_writes(shop):
    shop.write({"job.log": "earlier\n"})
    shop.job(f"""import logging.handlers
logging.handlers.RotatingFileHandler("job.log", backupCount=1).doRollover()
os.makedirs("out/totals")
open("out/totals/_STARTED", "w").close()
{RUN}""")
    done = shop.launch("--check-only", "--infer", contract=None, env={"TARGET": "out/totals"})
    assert (done.returncode, shop.written, Path("job.log.1").read_text()) == (0, [], "earlier\n")
