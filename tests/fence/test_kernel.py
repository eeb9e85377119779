"""What the kernel stops in a check, and how a launch ends when it has."""

import os
import shutil
import socket
import subprocess
import sys

import pytest
from web import serve  # noqa: F401
from workshop import JOB

from invaract_launch.fence import kernel

pytestmark = pytest.mark.skipif(kernel.FILES not in kernel.enforceable(False), reason="this kernel has no Landlock")
# It may still read the tests' Python, wherever that is.
OTHER_USER = (
    "setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +dac_read_search --ambient-caps +dac_read_search"
)
NATIVE = sys.executable + ' -c "import ctypes, sys; sys.exit(ctypes.CDLL(None).{} < 0)"'


@pytest.mark.parametrize("user", ["", OTHER_USER], ids=["this user", "another user"])
def test_what_no_python_sees_is_stopped(shop, serve, user):  # noqa: F811
    if user and (os.geteuid() or not shutil.which("setpriv")):
        pytest.skip("only root can be another user")
    server, bystander = serve((200, "")), subprocess.Popen([*user.split(), "sleep", "60"])
    local = socket.socket(socket.AF_UNIX)
    local.bind("service")
    local.listen()
    attempts = {
        "full path": f"{shutil.which('rm')} data/a",
        "redirection": "echo new > data/b",
        "native delete": NATIVE.format("unlink(b'data/c')"),
        "native truncate": NATIVE.format("truncate(b'data/d', 0)"),
        "socket": f"echo GET / > /dev/tcp/127.0.0.1/{server.server_port}",
    }
    if kernel.SOCKETS in kernel.enforceable(False):
        attempts["local socket"] = (
            f"{sys.executable} -c \"import socket; socket.socket(socket.AF_UNIX).connect('service')\""
        )
        attempts["signal"] = f"kill -0 {bystander.pid}"
    shop.write({"run.sh": "".join(f"({code}) 2>/dev/null && echo {name}\n" for name, code in attempts.items())})
    shop.write({f"data/{name}": "old" for name in "abcd"})
    shop.run("chmod", "-R", "a+rwX", ".")
    before = shop.files()
    check = [
        *user.split(),
        shutil.which("invaract-launch"),
        "--check-only",
        "--allow-no-pipeline",
        "--contract",
        "contract.yaml",
    ]
    try:
        fenced = shop.run(*check, "bash", "run.sh")
        assert (fenced.stdout, shop.files(), server.requests) == ("", before, []), fenced.stderr
        assert shop.run(*check, "--allow-driver-writes", "bash", "run.sh").stdout.splitlines() == list(attempts)
    finally:
        bystander.kill()
        bystander.wait()
        local.close()


def patched(change):
    """The launcher, with a line of Python run in it first."""
    return (
        "python",
        "-c",
        f"{change}\nimport invaract_launch.__main__",
        "--result",
        "result.json",
        "--contract",
        "contract.yaml",
    )


FALLS_BACK = "import socket\ntry: socket.create_connection(('127.0.0.1', 9))\nexcept OSError: pass\n"


def test_a_verdict_after_a_blocked_call_is_in_doubt(shop):
    shop.job(FALLS_BACK + JOB)
    assert shop.launch("--check-only").returncode == 0
    assert [each["type"] for each in shop.result["unchecked"]] == ["BLOCKED_DRIVER_CALL"]
    assert {"files", "network"} <= set(shop.result["fenced"])
    refused = shop.launch("--check-only", env={"TARGET": "out/elsewhere"})
    assert (refused.returncode, "OUTPUT_LOCATION_MISMATCH" in refused.stderr, "--allow-network" in refused.stderr) == (
        81,
        True,
        True,
    )
    assert shop.launch("--check-only", "--allow-network", env={"TARGET": "out/elsewhere"}).returncode == 80


def test_a_job_that_retries_a_blocked_call_is_stopped(shop):
    sooner = "from invaract_launch.launcher.session import fence_log; fence_log.SECONDS_AFTER_BLOCK = 0.2"
    done = shop.run(*patched(sooner), "--check-only", "python", "-c", FALLS_BACK + "import time; time.sleep(100)")
    assert (done.returncode, "was stopped 0.2 seconds later" in done.stderr) == (81, True)


@pytest.mark.parametrize(
    ("code", "exit_code"), [("raise SystemExit(3)", 3), ("undefined", 1), ("import io; io.FileIO('new', 'w')", 81)]
)
def test_only_a_job_that_the_fence_may_have_stopped_loses_its_exit_code(shop, code, exit_code):
    done = shop.launch("--check-only", command=("python", "-c", code))
    assert (done.returncode, "--allow-write" in done.stderr) == (exit_code, exit_code == 81)


def test_without_landlock_a_python_is_checked_by_skipping_and_a_script_is_not_started(shop):
    older = patched("from invaract_launch.fence import kernel; kernel._landlock_version = lambda: 0")
    shop.write({"out/totals/old": "old"})
    shop.job(f"os.remove('out/totals/old')\n{JOB}")
    assert (shop.run(*older, "--check-only", "python", "job.py").returncode, shop.result["fenced"]) == (0, ["network"])
    assert shop.run(*older, "--check-only", "sh", "-c", "/bin/rm -r out").returncode == 81
    assert shop.written == ["out/totals/old"]
