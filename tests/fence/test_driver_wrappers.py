"""A wrapper that clears the output before its job starts: the data outlasts a refusal, and a pass is as without us."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from servers import s3  # noqa: F401
from test_driver import RUN, WRONG, snapshot, with_output
from test_process import LAUNCH, started, until

from invaract_launch.hooks.driver.look_ahead import Sight
from invaract_launch.launcher.session.kept import shelves

OLD = {"out/totals/old": "old", "out/totals/day/1": "one"}
# A store of files, which refuses what the real tools refuse, and notes the changes.
TOOL = """#!/bin/sh
for last; do :; done
case "$*" in
  *denied*) echo 'AccessDeniedException: 403' >&2; exit 1;;
  *absent*) echo 'CommandException: No URLs matched' >&2; exit 1;;
  *.json) echo "${0##*/} mk $(cat "$last")" >> changes;;
  ls*) cat changes;;
  *) echo "${0##*/} $*$WHO" >> changes;;
esac
"""


def wrap(shop, script, *options, **settings):
    shop.write({"run.sh": script})
    return shop.launch(*options, command=("sh", "run.sh"), **settings)


def kept():
    """This test's files, wherever a launcher may have put them."""
    here = Path.cwd()
    found = (each for shelf in shelves(f"{here}/out", []) for each in Path(shelf).glob(f"*/*{here}/**/*"))
    return [each for each in found if each.is_file()]


def changes():
    return Path("changes").read_text().splitlines()


@pytest.fixture
def old(shop):
    shop.write(OLD)
    shop.job(RUN)
    yield snapshot()
    assert kept() == []


@pytest.fixture
def tools(shop, monkeypatch):
    shop.write({f"bin/{name}": TOOL for name in ("gsutil", "bq", "aws", "gcloud", "psql")} | {"changes": ""})
    shutil.copy("/bin/true", "bin/terraform")
    monkeypatch.setenv("PATH", str(shop.folder / "bin"), prepend=":")
    with_output(shop, "gs://lake/ledger", "p/d/book")
    shop.job(RUN)


def test_a_refusal_puts_the_files_back_and_a_pass_drops_them_before_the_runner_starts(shop, old):
    os.chmod("out/totals/day", 0o750)
    shop.job(
        "import glob\nlook = lambda row: print(glob.glob(os.path.dirname(os.environ['INVARACT_GATES']) + '/kept*')) or True\n"
        "with new_pipeline() as p:\n    sales(p) | beam.Filter(look) | save(os.environ.get('TARGET', 'out/totals/part'))"
    )
    script = "echo x >> starts; rm -r out; test ! -e out && mkdir -p out/totals && python job.py\n"
    done = wrap(shop, script, env=WRONG)
    assert (done.returncode, snapshot(), "were put back" in done.stderr) == (80, old, True), done.stderr
    assert os.stat("out/totals/day").st_mode & 0o777 == 0o750
    done = wrap(shop, script)
    assert (done.returncode, set(done.stdout.split())) == (0, {"[]"}), done.stderr
    assert (shop.written, Path("starts").read_text()) == (["out/totals/part-00000-of-00001"], "x\nx\n")


@pytest.mark.parametrize(
    "clear",
    [
        "rm -rf ./*/",
        "cd out/totals; rm old day/*",
        "gzip out/totals/old",
        "mv out/totals/old out/totals/day out; rm -r out/totals",
        "python -c \"import os; os.rename('out/totals', 'out/totals.bak')\"",
        "touch out/totals/_LOCK; mkdir out/totals/.lock; rm out/totals/*LOCK out/totals/old; rmdir out/totals/.lock",
        "find . -name old -delete; find out -type f | xargs rm",
        "mv out aside; echo more >> aside/note",
        "ln -s out/totals link; rm link/old",
        "gzip -c job.py > a; cp a out/totals/old; truncate -s 0 out/totals/day/1; rm -r out",
        "rm -r out/totals; echo new > out/totals",
        "rm -r out; mkdir -p out/totals/old; echo new > out/totals/day",
        "python -c \"import shutil; open('out/totals/old', 'w'); shutil.rmtree('out')\"",
        "python -c \"import os; os.system('cd out; d=totals; rm -r \\$d')\"",
    ],
)
def test_a_wrapper_that_fails_before_any_verdict_has_destroyed_nothing(shop, old, clear):
    done = wrap(shop, f'set -e; {clear}; test "$(cat out/totals/old)" != old; exit 7')
    assert (done.returncode, snapshot(), shop.result["outcome"]) == (7, old, "not_checked"), done.stderr
    assert os.stat("out/totals/old").st_nlink == 1


def test_an_output_that_is_a_link_is_kept_by_its_real_path(shop, old):
    os.rename("out/totals", "disk")
    os.symlink("../disk", "out/totals")
    assert (wrap(shop, "rm -r disk; exit 7").returncode, Path("disk/old").read_text()) == (7, "old")


def test_what_was_made_meanwhile_stays_and_what_is_no_output_is_not_kept(shop, old):
    shop.write({"out/cache": "x"})
    done = wrap(shop, "rm -r out; mkdir -p out/totals; touch out/totals/_STARTED")
    assert (done.returncode, "among files that were made since" in done.stderr) == (81, True)
    assert shop.written == sorted([*OLD, "out/totals/_STARTED"])


def test_a_launch_that_may_run_nothing_keeps_its_wrappers_effects(shop, old, tools):
    done = wrap(shop, "rm -r out; gsutil rm -r gs://lake/ledger; ! rm out", "--allow-no-pipeline")
    assert (done.returncode, shop.written, changes()) == (0, [], ["gsutil rm -r gs://lake/ledger"]), done.stderr


def test_a_python_wrapper_runs_once(shop, old, tools):
    shop.write(
        {
            "wrap.py": "import shutil, subprocess, sys\nopen('starts', 'a').write('x')\nshutil.rmtree('out')\n"
            "subprocess.check_call(['gsutil', 'rm', 'gs://lake/ledger/*'])\n"
            "subprocess.check_call('bq rm -f d.book || true', shell=True)\n"
            "sys.exit(subprocess.call([sys.executable, 'job.py']))"
        }
    )
    done = shop.launch(command=("python", "wrap.py"), env=WRONG)
    assert (done.returncode, snapshot(), changes()) == (80, old, []), done.stderr
    assert shop.launch(command=("python", "wrap.py")).returncode == 0
    assert (len(shop.written), len(changes()), Path("starts").read_text()) == (1, 2, "xx")


def test_each_output_is_put_back_unless_its_own_pipeline_passed(shop):
    shop.write({"out/a/old": "old", "out/b/old": "old"})
    shop.contract(outputs=[{"name": name, "location": f"out/{name}"} for name in "ab"])
    shop.job(f"with new_pipeline() as p:\n    sales(p) | save('out/a/part')\n{RUN}")
    assert wrap(shop, "rm -r out; python job.py", "--multi-pipeline", env=WRONG).returncode == 80
    assert (shop.written, kept()) == (["out/a/part-00000-of-00001", "out/b/old"], [])


def test_the_files_come_back_when_the_launcher_is_killed(shop, old):
    launcher = started(*LAUNCH, "sh", "-c", "rm -r out; touch ready; exec sleep 60")
    assert shop.written == []
    launcher.kill()
    launcher.communicate(timeout=30)
    until(lambda: not kept() and snapshot() == old)


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_the_next_launch_finds_the_files_when_every_process_was_killed(shop, old, is_rewritten):
    launcher = started(*LAUNCH, "sh", "-c", "rm -r out; touch ready; exec sleep 60")
    os.killpg(launcher.pid, signal.SIGKILL)
    launcher.communicate(timeout=30)
    assert (shop.written, len(kept())) == ([], 2)
    shop.write({"out/totals/newer": "new"} if is_rewritten else {})
    done = wrap(shop, "rm -rf out; exit 7")
    assert shop.written == (["out/totals/newer"] if is_rewritten else sorted(OLD))
    if is_rewritten:
        shutil.rmtree(done.stderr.partition("; remove ")[2].split()[0])


def test_files_that_cannot_be_kept_are_not_destroyed(shop, old):
    shop.write({"out/totals/old": "x" * 100_000, "run.sh": "cp job.py out/totals/old; python job.py"})
    done = shop.run("sh", "-c", f"ulimit -f 20; {' '.join(LAUNCH)} sh -e run.sh")
    assert (done.returncode, "could not be kept" in done.stderr) == (81, True), done.stderr
    assert Path("out/totals/old").stat().st_size == 100_000


@pytest.mark.parametrize(
    ("prepare", "clear"),
    [
        ("mount -t tmpfs -o noexec x /var/tmp; export TMPDIR=/var/tmp", "rm -r out"),
        ("mount -t tmpfs -o size=4k x /var/tmp; echo > /var/tmp/full; export TMPDIR=/var/tmp", "rm -r out"),
        ("mkdir /var/tmp/a:b; export TMPDIR=/var/tmp/a:b", "rm -r out"),
        ("cp -r out was; mount -t tmpfs x out; cp -r was/* out", "find out -type f -delete"),
        ("cp -r out was; mount -t tmpfs x out; cp -r was/* out", "rm -r out/totals; find out -mindepth 1 -delete"),
        (
            "cp -r out was; mount -t tmpfs x out/totals; cp -r was/* out",
            "rm -r out/totals/*; ! ls -A out/totals | grep .",
        ),
    ],
)
def test_awkward_file_systems(shop, old, prepare, clear):
    namespace = ["unshare", "--user", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or shop.run(*namespace, "true").returncode:
        pytest.skip("mount namespaces are not available")
    shop.write({"run.sh": f"{clear} && test ! -e out/totals/old && exit 7"})
    launch = f"{' '.join(LAUNCH)} sh run.sh; echo $?; find out /var/tmp -name old -o -name '*invaract*'"
    done = shop.run(*namespace, "sh", "-c", f"mount -t tmpfs x /var/tmp; {prepare}; {launch}")
    assert done.stdout.split() == ["7", "out/totals/old"], done.stderr


def test_remote_deletes_wait_for_the_verdict_and_keep_their_order(shop, tools):
    shop.write({"schema.json": "[1]"})
    shop.job(RUN + "assert len(open('changes').readlines()) == 7")
    script = """set -e
WHO=! gsutil -m rm -r gs://lake/ledger/*
gsutil rm gs://lake/ledger/absent || true
bq query --nouse_legacy_sql 'DELETE FROM d.book WHERE TRUE'
bq rm -f -t d.book; bq mk -t d.book schema.json; echo 2 > schema.json
gsutil cp job.py gs://lake/code/; aws s3 rm s3://other/x; bq load d.sales gs://lake/in
python job.py
terraform apply
"""
    at_once = ["gsutil cp job.py gs://lake/code/", "aws s3 rm s3://other/x", "bq load d.sales gs://lake/in"]
    done = wrap(shop, script, env=WRONG)
    assert (done.returncode, changes(), "was not carried out" in done.stderr) == (80, at_once, True), done.stderr
    shop.write({"schema.json": "[1]", "changes": ""})
    done = wrap(shop, script)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert changes()[3:] == [
        "gsutil -m rm -r gs://lake/ledger/*!",
        "bq query --nouse_legacy_sql DELETE FROM d.book WHERE TRUE",
        "bq rm -f -t d.book",
        "bq mk [1]",
    ]


@pytest.mark.parametrize(
    "later",
    [
        "gsutil cp job.py gs://lake/ledger/seed",
        "gsutil ls gs://lake",
        "gcloud config set project other",
        "terraform apply",
        "rm $KEY",
        "touch polars.py; python -c 'import polars'",
        "python -c \"import subprocess; subprocess.run('terraform')\"",
        "python -c \"import http.client as h; h.HTTPConnection('127.0.0.1').putrequest('GET', '/b/lake/o?prefix=ledger')\"",
    ],
)
def test_nothing_overtakes_a_held_delete(shop, tools, later):
    done = wrap(shop, f"export KEY=job.py; gsutil rm -r gs://lake/ledger\n{later}\ncat changes > seen; exit 7")
    assert (done.returncode, Path("seen").read_text().split("\n")[0]) == (7, "gsutil rm -r gs://lake/ledger")
    assert (changes().count("gsutil rm -r gs://lake/ledger"), "ran before there was a verdict" in done.stderr) == (
        1,
        True,
    )


def test_a_sql_clients_delete_is_held_until_any_other_statement(shop, tools):
    clear = "psql postgres://app:hunter2@db/d -c 'TRUNCATE book;'"
    done = wrap(shop, f"{clear}; psql -c 'DELETE FROM other'; python job.py", env=WRONG)
    assert (done.returncode, changes(), "hunter2" in done.stderr) == (80, [], False), done.stderr
    assert wrap(shop, f"{clear}; psql -c 'SELECT 1'; exit 7").returncode == 7
    assert [each.partition("-c ")[2] for each in changes()] == ["TRUNCATE book;", "SELECT 1"]


def test_a_clients_read_comes_after_a_held_delete(shop, tools, s3):  # noqa: F811
    with_output(shop, f"{s3.root}/ledger")
    look = f"import boto3; look = lambda key: boto3.client('s3').list_objects_v2(Bucket='{s3.bucket}', Prefix=key)"
    shop.write({"look.py": f"{look}\nfor key in 'in', 'ledger/a': look(key); print(len(open('changes').readlines()))"})
    done = wrap(shop, f"aws --profile a --region b s3 rm --recursive {s3.root}/ledger; python look.py; exit 7")
    assert (done.returncode, done.stdout) == (7, "0\n1\n"), done.stderr


def test_a_job_that_looks_at_a_held_location_is_rehearsed_first(shop, tools):
    shop.job(f"import subprocess\nprint(subprocess.getoutput('gsutil ls gs://lake/ledger'))\n{RUN}")
    script = "gsutil rm -r gs://lake/ledger; python job.py"
    assert (wrap(shop, script, env=WRONG).returncode, changes()) == (80, [])
    done = wrap(shop, script)
    assert (done.returncode, done.stdout, len(changes())) == (0, "gsutil rm -r gs://lake/ledger\n", 1), done.stderr


def test_a_held_delete_that_fails_stops_the_pipeline(shop, old, tools):
    done = wrap(shop, "rm -r out; gsutil rm gs://lake/ledger/denied; python job.py")
    assert (done.returncode, snapshot()) == (81, old)
    assert "gsutil on gs://lake/ledger/denied was held" in shop.result["reason"]


@pytest.mark.parametrize(
    ("script", "is_seen"),
    [
        ('cd "$(dirname "$0")"; D=$(date +%F) # terraform\ngsutil rm x 2>&1 | tee log\n"$PYTHON" -m job', True),
        ('terraform init\ngsutil rm "gs://a/$D"\necho "the terraform bit"; . venv/bin/activate; sh ok.sh', True),
        ("gsutil rm x\nif [[ -n $A && $B ]]; then\n  python \\\n  terraform\nfi\nterraform apply", True),
        ("gsutil rm x && A=1 timeout 60 terraform apply && python job.py", False),
        ('gsutil rm x; echo "$(terraform output)/a"; python job.py', False),
        ("gsutil rm x; /opt/sdk/gsutil cp a b; python job.py", False),
        ("gsutil rm x; $TOOL apply; python job.py", False),
        ("gsutil rm x; python a.py; sh bad.sh", False),
        ("python clear.py; terraform apply; gsutil ls; python job.py", False),
        ("up() { terraform apply; }\ngsutil rm x; up; python job.py", False),
    ],
)
def test_a_delete_is_held_only_if_all_that_follows_is_in_sight(shop, tools, script, is_seen):
    shop.write({"ok.sh": "python job.py", "bad.sh": "terraform apply"})
    assert Sight(os.environ).covers_shell(["sh", "-c", script], ".", "gsutil") == is_seen


def test_calls_that_are_far_from_any_output_start_no_python(shop):
    shop.write({"run.sh": "touch a; cp a in; mv a b; gzip b; find . -name a; rm b.gz in/a; rm -f out/totals"})
    done = shop.run(*LAUNCH, "sh", "-c", 'sed -i "2i set -x" "${PATH%%:*}"/*; sh -e run.sh')
    assert (
        done.returncode,
        [line.split()[-1] for line in done.stderr.splitlines() if "decide" in line],
    ) == (0, ["out/totals"])


def test_a_background_shell_still_finds_its_programs_after_the_launch(shop, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("t")
    script = "cp job.py a; (until test -e go; do sleep 0.05; done; cp a done) >/dev/null 2>&1 &"
    subprocess.run(
        [*LAUNCH, "bash", "-c", script], env={**os.environ, "TMPDIR": str(temporary)}, check=True, timeout=60
    )
    Path("go").touch()
    until(lambda: Path("done").exists() and not list(temporary.iterdir()))


def test_a_shim_that_searches_the_path_does_not_find_its_stand_in_again(shop, tools):
    shop.write({"shims/aws": '#!/bin/sh\nPATH=$(echo "$PATH" | sed "s|${0%/*}:||"); exec aws "$@"'})
    done = wrap(shop, "aws version", "--allow-no-pipeline", env={"PATH": f"{shop.folder}/shims:{os.environ['PATH']}"})
    assert (done.returncode, changes()) == (0, ["aws version"])
