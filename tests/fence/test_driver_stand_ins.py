"""A correct wrapper cannot tell the stand-ins from the real programs."""

import shutil
import tempfile
from pathlib import Path

import pytest
from test_driver import snapshot
from test_driver_wrappers import changes, old, tools, wrap  # noqa: F401
from workshop import JOB


@pytest.mark.parametrize(
    "script",
    [
        "rm absent; cp; mv absent out/totals; find absent; rmdir in",
        'dirname "$(command -v gsutil)"; readlink -f "$(command -v gsutil)"; realpath "$(command -v rm)" .; dirname',
        "f() { echo $1; }; export -f f; find job.py -exec bash -c 'f {}' \\; ; env a.b=1 find job.py -exec printenv a.b \\;",
        "mkdir new; ln -s /bin/echo new/aws; PATH=${PATH/$PWD\\/bin/$PWD/new}; aws version",
        "gsutil rm gs://lake/ledger/absent 2>/dev/null || true",
        "mv out/totals/old a; mv a b; gzip b; gzip -dc b.gz; mv out/totals/day/1.gz .; gzip -d 1.gz; cat 1",
        "python -c \"import subprocess; print(subprocess.run(['gsutil', 'rm', 'gs://lake/ledger']))\"",
        pytest.param(
            "curl -s --unix-socket absent localhost -d '{\"a\": [1]}'; echo $?",
            marks=pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed"),
        ),
    ],
)
def test_a_wrapper_prints_the_same_as_without_the_launcher(shop, tools, script):  # noqa: F811
    prepare = "rm -rf new b.gz 1; mkdir -p out/totals/day; echo a > out/totals/old; echo b | gzip > out/totals/day/1.gz"
    shop.run("sh", "-c", prepare)
    bare = shop.run("bash", "-c", script)
    shop.run("sh", "-c", prepare)
    done = shop.launch("--allow-no-pipeline", command=("bash", "-c", f"{script}; true"))
    errors = [line for line in done.stderr.splitlines() if not line.startswith("invaract-launch: ")]
    assert (done.returncode, done.stdout, errors) == (0, bare.stdout, bare.stderr.splitlines())


def test_a_wrapper_may_empty_its_temporary_folder(shop):
    shop.job(JOB)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # short enough to hold the socket
        script = 'set -e; touch "$TMPDIR/a"; rm -r "$TMPDIR"/*; test ! -e "$TMPDIR/a"; python job.py; rm -r "$TMPDIR"/*; rm -f b'
        done = shop.launch(command=("bash", "-c", script), env={"TMPDIR": folder})
        assert (done.returncode, bool(shop.written), list(Path(folder).iterdir())) == (0, True, []), done.stderr


def test_files_that_were_moved_and_then_compressed_come_back(shop, old):  # noqa: F811
    done = wrap(shop, "mkdir archive && mv out/totals/* archive && gzip -r archive && exit 7")
    assert (done.returncode, snapshot(), list(Path("archive").rglob("*.gz"))) == (7, old, []), done.stderr


@pytest.mark.parametrize("clear", ["rm -r", "python -c 'import shutil, sys; shutil.rmtree(sys.argv[1])'"])
def test_a_wrapper_whose_folder_is_gone_is_still_guarded(shop, old, tools, clear):  # noqa: F811
    script = f'set -e; home=$PWD; mkdir gone; cd gone; rmdir ../gone; {clear} "$home/out"; gsutil rm gs://lake/ledger'
    done = wrap(shop, f"{script}; exit 7")
    assert (done.returncode, snapshot(), changes()) == (7, old, []), done.stderr
