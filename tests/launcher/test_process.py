"""Streams, exit codes and signals behave as without the launcher, and its faults never let a pipeline through."""

import os
import pty
import shutil
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from web import STALL, serve  # noqa: F401
from workshop import JOB

from invaract_launch.errors import CheckNotRun
from invaract_launch.shared.client import Launcher
from invaract_launch.shared.messages import Answer

LAUNCH = ["invaract-launch", "--contract", "contract.yaml", "--result", "result.json", "--allow-no-pipeline", "--quiet"]
COUNTER = """
import os, signal, sys, time
got = []
for number in (1, 2, 3, 10, 12, 15):
    signal.signal(number, lambda number, _: got.append(number))
if sys.argv[1:]:
    os.setsid()
open("ready", "w").close()
while not got:
    time.sleep(0.01)
time.sleep(0.7)
print("got", got)
"""


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def started(*command, **settings):
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True, **settings
    )
    until(Path("ready").exists)
    return process


def to_the_tree(pid, number):
    for process in [psutil.Process(pid), *psutil.Process(pid).children()]:
        process.send_signal(number)


def to_whatever_has_its_name(pid, number):
    for process in [psutil.Process(pid), *psutil.Process(pid).children()]:
        if "invaract-launch" in " ".join([process.name(), *process.cmdline()]):
            process.send_signal(number)


@pytest.mark.parametrize("send", [os.kill, os.killpg, to_the_tree, to_whatever_has_its_name])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_each_signal_arrives_once(shop, send, number):
    launcher = started(*LAUNCH, "python", "-c", COUNTER)
    send(launcher.pid, number)
    assert (launcher.communicate(timeout=30)[0], launcher.returncode) == (f"got [{number:d}]\n", 0)


def test_a_job_that_left_the_group_still_gets_the_groups_signal(shop):
    launcher = started(*LAUNCH, "python", "-c", COUNTER, "leave")
    os.killpg(launcher.pid, signal.SIGHUP)
    assert launcher.communicate(timeout=30)[0] == "got [1]\n"


def test_the_job_has_the_terminal_and_ctrl_c_arrives_once(shop):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp(
            LAUNCH[0], [*LAUNCH, "python", "-c", f"print('read', input(), __import__('os').isatty(1))\n{COUNTER}"]
        )
    os.write(terminal, b"hello\n")
    until(Path("ready").exists)
    os.write(terminal, b"\x03")
    assert os.waitpid(pid, 0)[1] == 0
    shown = os.read(terminal, 4096)
    assert b"read hello True" in shown
    assert b"got [2]" in shown


@pytest.mark.parametrize(
    ("command", "code"), [("exit 7", 7), ("kill -TERM $$", -15), ("kill -KILL $$", -9), ("yes | head -1 >/dev/null", 0)]
)
def test_the_job_ends_as_it_would_alone(shop, command, code):
    done = shop.run(*LAUNCH, "sh", "-c", command)
    assert (done.returncode, shop.result["exit_code"]) == (code, code if code >= 0 else 128 - code)
    assert "Broken pipe" not in done.stderr


@pytest.mark.parametrize(("program", "code"), [("no-such-program", 127), ("./job.py", 126)])
def test_a_command_that_cannot_be_run(shop, program, code):
    done = shop.run(*LAUNCH, program)
    assert (done.returncode, len(done.stderr.splitlines())) == (code, 1)


def test_the_job_inherits_nothing_of_the_launchers(shop):
    probe = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; echo \"[$LC_CTYPE]\"; cat"
    settings = {"input": "typed", "env": {"LANG": "C", "LC_ALL": ""}}
    assert shop.run(*LAUNCH, "sh", "-c", probe, **settings).stdout == shop.run("sh", "-c", probe, **settings).stdout


def test_as_pid_1_it_reaps_orphans_and_ends_with_the_jobs_signal(shop):
    namespace = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if not shutil.which("unshare") or shop.run(*namespace, "true").returncode:
        pytest.skip("PID namespaces are not available")
    script = "orphan=$(sleep 0.2 & echo $!); while test -e /proc/$orphan; do sleep 0.05; done; echo reaped"
    done = shop.run(*namespace, *LAUNCH, "sh", "-c", f"{script}; kill -TERM 1; sleep 60")
    assert (done.returncode, done.stdout) == (143, "reaped\n")


def test_killing_the_launcher_leaves_no_job_no_socket_and_no_pass(shop):
    shop.write(
        {
            "wait.sh": "#!/bin/sh\n(while test ! -e go; do sleep 0.05; done; python job.py) &\nsleep 1; echo $INVARACT_GATES > gate; touch ready; exec sleep 60\n"
        }
    )
    launcher = started(*LAUNCH, "./wait.sh")
    address = Path(Path("gate").read_text().strip())
    assert stat.S_IMODE(address.parent.stat().st_mode) == 0o700
    until(Path("result.json").exists)
    launcher.kill()
    until(lambda: not address.exists())
    Path("go").touch()
    assert "CheckNotRun" in launcher.communicate(timeout=50)[1]  # before the sleep would have ended
    assert (shop.written, shop.result["outcome"]) == ([], "not_checked")
    until(lambda: not address.parent.exists())


def test_a_lost_socket_is_not_checked(shop):
    done = shop.launch(command=("sh", "-c", 'rm "$INVARACT_GATES"; python job.py'))
    assert (done.returncode, shop.written) == (81, [])
    assert "socket was removed" in shop.result["reason"]


def test_rubbish_on_the_socket_is_not_checked(shop):
    send = "import os, socket; s = socket.socket(socket.AF_UNIX); s.connect(os.environ['INVARACT_GATES']); s.send(b'[1, {}]\\n'); s.recv(1)"
    assert shop.run(*LAUNCH, "python", "-c", send).returncode == 81


@pytest.mark.parametrize(
    "stage", ["pipeline.outline.Survey.__init__", "analysis.transforms.tracing.Tracing.complete", "shared.wire.encode"]
)
def test_a_fault_in_the_job_side_is_not_checked(shop, stage):
    job = (shop.folder / "job.py").read_text()
    shop.write(
        {
            "job.py": f"import apache_beam, unittest.mock as m\nm.patch('invaract_launch.{stage}', side_effect=ValueError).start()\n{job}"
        }
    )
    done = shop.launch()
    assert (done.returncode in (1, 81), shop.result["outcome"], shop.written) == (True, "not_checked", [])


def launch_with_fault(shop, stage, *options):
    faulty = f"import unittest.mock as m; m.patch('invaract_launch.{stage}', side_effect=KeyError).start(); import invaract_launch.__main__"
    return shop.run("python", "-c", faulty, *LAUNCH[1:], *options, "python", "job.py")


@pytest.mark.parametrize(
    "stage",
    [
        "contract.load.load_contract",
        "launcher.session.answers.Session.__init__",
        "launcher.session.judging.brief",
        "launcher.session.judging.judge_pipeline",
    ],
)
def test_a_fault_in_the_launcher_is_not_checked(shop, stage):
    done = launch_with_fault(shop, stage)
    assert (done.returncode, shop.result["outcome"], shop.written) == (81, "not_checked", [])


@pytest.mark.parametrize(
    "stage",
    ["launcher.process.job.Channel", "contract.load.load_contract", "launcher.session.answers.Session.__init__"],
)
def test_a_fault_in_the_launcher_does_not_stop_a_job_under_warn_only(shop, stage):
    shop.job(f"{JOB}sys.exit(7)")
    done = launch_with_fault(shop, stage, "--warn-only")
    assert (done.returncode, shop.result["outcome"], len(shop.written)) == (7, "not_checked", 1)


@pytest.mark.parametrize("command", ["python", "python -I", "python -S", "bin/python", "bin/python3"])
def test_nothing_of_the_job_runs_while_its_contract_is_awaited(shop, serve, command):  # noqa: F811
    shop.write({"a.py": "open('ran', 'w')", "bin/python": "#!/bin/sh\ntouch ran", "bin/python3": "touch ran"})
    (shop.folder / "bin/python3").chmod(0o755)
    registry = serve(STALL)
    arguments = ["--registry-url", registry.url, "--contract", "registry://totals@1", *command.split(), "a.py"]
    with psutil.Popen(["invaract-launch", *arguments]) as launcher:
        while not registry.requests:
            time.sleep(0.01)
        time.sleep(0.3)
        family, sockets = launcher.children(), [each.laddr for each in launcher.net_connections("unix")]
        launcher.terminate()
        assert launcher.wait(10) == -signal.SIGTERM
    while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family):
        time.sleep(0.01)
    assert ((shop.folder / "ran").exists(), [os.path.exists(each) for each in sockets if each]) == (False, [False])


@pytest.mark.parametrize("word", ["PASSWORD=hunter2", "python job.py --password hunter2"])
def test_a_program_that_is_not_found_is_named_without_its_secret(shop, word):
    done = shop.run(*LAUNCH, word, "job.py")
    assert (done.returncode, "hunter2" in done.stderr, "separate words" in done.stderr) == (127, False, True)


def test_a_hostile_environment_does_not_change_the_verdict(shop):
    long = shop.folder / ("t" * 200)
    long.mkdir()
    options = "--result /dev/full --termination-log /dev/full --log-file /dev/full"
    done = shop.run(
        "sh",
        "-c",
        f"invaract-launch {options} --contract contract.yaml python job.py 2>&-",
        env={"TMPDIR": str(long), "HOME": "/proc", "TARGET": "out/x"},
    )
    assert (done.returncode, shop.written) == (80, [])


def test_a_result_that_does_not_fit_leaves_no_partial_file(shop):
    done = shop.run("sh", "-c", f"ulimit -f 0; {' '.join(LAUNCH)} true")
    assert "result.json: cannot be written" in done.stderr
    assert not list(shop.folder.glob("result.json*"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_cannot_reach_the_socket(shop):
    knock = "import os, socket; os.setuid(65534); socket.socket(socket.AF_UNIX).connect(os.environ['INVARACT_GATES'])"
    assert "PermissionError" in shop.run(*LAUNCH, "python", "-c", knock).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_cannot_answer_in_a_dead_launchers_place(shop):
    with socket.socket(socket.AF_UNIX) as impostor:
        impostor.bind("gate")
        os.seteuid(65534)
        try:
            impostor.listen()
        finally:
            os.seteuid(0)
        with pytest.raises(CheckNotRun, match="another user"):
            Launcher("gate").ask(Answer, "a plan")
        assert impostor.accept()[0].recv(1) == b""


def test_a_refusal_leaves_nothing_in_the_temporary_folder(shop):
    (temporary := shop.folder / "tmp").mkdir()
    done = shop.launch(env={"TMPDIR": str(temporary), "TARGET": "out/x"})
    assert (done.returncode, list(temporary.iterdir())) == (80, [])
