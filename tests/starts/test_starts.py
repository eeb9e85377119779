"""Every way that a job can be started is hooked, or else fails."""

import os
import shutil
import site
import sys
import zipapp
from pathlib import Path

import pytest

from invaract_launch.airflow import ENTRY_SCRIPT, py_options

WRONG = {"TARGET": "out/elsewhere"}
PYTHON = sys.executable
SPAWN = "import multiprocessing as m, runpy; p = m.get_context('{}').Process(target=runpy.run_path, args=('job.py',)); p.start(); p.join()"
FILES = {
    "script.sh": "#!/bin/sh\npython job.py || true\n",
    "isolated": f"#!{PYTHON} -I\nimport runpy\nrunpy.run_path('job.py')\n",
    "by_env": "#!/usr/bin/env -S python -E\nimport runpy\nrunpy.run_path('job.py')\n",
    "console_script": f"#!{PYTHON}\nimport job\n",
    "broken/sitecustomize.py": "raise RuntimeError('theirs is broken')\n",
    "other/sitecustomize.py": "",
}
STARTS = {
    "-m": "python -m job",
    "-c": "python -c 'import job'",
    "standard input": "sh -c 'python - < job.py'",
    "console script": "./console_script",
    "shell script": "./script.sh",
    "background": "sh -c 'python job.py &'",
    "subprocess": 'python -c \'import subprocess; subprocess.run(["python", "job.py"])\'',
    "fork": f'python -c "{SPAWN.format("fork")}"',
    "spawn": f'python -c "{SPAWN.format("spawn")}"',
    "exec with -I": 'python -c \'import os, sys; os.execv(sys.executable, [sys.executable, "-I", "job.py"])\'',
    "exec with no environment": 'python -c \'import os, sys; os.execve(sys.executable, [sys.executable, "job.py"], {"TARGET": "x"})\'',
    "a Beam driver's own subprocess": 'python -c \'import apache_beam, subprocess, sys; subprocess.run([sys.executable, "job.py"], env={"TARGET": "x"})\'',
    "a script that replaces PYTHONPATH": "sh -c 'PYTHONPATH=$PWD python job.py'",
    "a script that passes -I": "sh -c 'python -I job.py'",
    "-I": "python -Iu job.py",
    "-E with -m": "nice python -W ignore -Em job",
    "-S": f"env PYTHONPATH={os.pathsep.join(site.getsitepackages())} python -S job.py",
    "-I in a shebang": "./isolated",
    "-E through env": "./by_env",
    "uv run": "uv run --no-project --offline python job.py",
    "opentelemetry inside": "opentelemetry-instrument python job.py",
    "nested": "invaract-launch --warn-only --contract contract.yaml python job.py",
    **({"-P": "python -P job.py"} if sys.version_info >= (3, 11) else {}),
}
QUIET_PEERS = {f"OTEL_{each}_EXPORTER": "none" for each in ("TRACES", "METRICS", "LOGS")} | {
    "UV_PYTHON_DOWNLOADS": "never"
}


def assert_refused(shop, command, before="", **env):
    done = shop.run(
        "sh", "-c", f"{before} invaract-launch --contract contract.yaml {command}", env=WRONG | QUIET_PEERS | env
    )
    assert (done.returncode, shop.written) == (80, []), done.stderr


@pytest.mark.parametrize("command", STARTS.values(), ids=STARTS)
def test_start(shop, command):
    shop.write(FILES)
    assert_refused(shop, command)


def test_opentelemetry_outside(shop):
    assert_refused(shop, "python job.py", before="opentelemetry-instrument")


def test_a_broken_sitecustomize_does_not_unhook_the_job(shop):
    shop.write(FILES)
    assert_refused(shop, "python job.py", PYTHONPATH="broken")


@pytest.mark.parametrize("flags", ["", "-I"])
def test_zipapp(shop, flags):
    shop.write({"app/__main__.py": (shop.folder / "job.py").read_text()})
    zipapp.create_archive("app", "app.pyz")
    assert_refused(shop, f"python {flags} app.pyz")


@pytest.mark.parametrize("mode", ["", "--venv"])
def test_pex(shop, mode):
    shop.write({"src/start.py": f"import runpy, sys\nsys.path += {site.getsitepackages()}\nrunpy.run_path('job.py')\n"})
    root = {"PEX_ROOT": str(shop.folder / "pex")}
    assert shop.run("sh", "-c", f"pex -D src -e start -o job.pex --no-index {mode}", env=root).returncode == 0
    assert_refused(shop, "./job.pex", **root)


def test_another_environment(shop, other_python):
    assert shop.run(other_python, "-c", "import invaract_launch").returncode == 1
    assert_refused(shop, f"{other_python} job.py")


UNHOOKED = [
    "sh -c 'PYTHONPATH=src {} job.py'",
    "sh -c '{} -I job.py'",
    "sh -c 'PYTHONPATH=other:$PYTHONPATH {} job.py'",
    "env -i TARGET=out/x {} job.py",
]


@pytest.mark.parametrize("command", UNHOOKED)
def test_the_pth_file_hooks_what_nothing_else_can(shop, other_python, command):
    shop.write(FILES)
    assert shop.run("invaract-launch", "install-hook", "--python", other_python).returncode == 0
    assert_refused(shop, command.format(other_python))


def test_the_pth_file_does_nothing_outside_a_launcher_and_can_be_removed(shop, other_python):
    shop.run("invaract-launch", "install-hook", "--python", other_python)
    probe = "import sys, apache_beam; print('invaract_launch' in sys.modules, type(open).__name__)"
    assert shop.run(other_python, "-c", probe).stdout == "False builtin_function_or_method\n"
    assert shop.run("invaract-launch", "uninstall-hook", "--python", other_python).stdout.startswith("removed")
    assert not list(shop.folder.glob("venv/lib/*/site-packages/*.pth"))


def test_unhooked_beam_is_stopped_even_after_a_pass(shop):
    done = shop.launch(
        command=("sh", "-c", "python job.py && TARGET=out/elsewhere env -u INVARACT_BOOTSTRAP python -I job.py")
    )
    assert (done.returncode, shop.written) == (81, ["out/totals-00000-of-00001"])
    assert "install-hook" in done.stderr


def test_workers_are_not_taken_for_jobs(shop):
    shop.job(
        "with new_pipeline(direct_running_mode='multi_processing', direct_num_workers=2) as p:\n    sales(p) | save()\n"
    )
    assert shop.launch(command=("python", "-I", "job.py")).returncode == 0


@pytest.mark.parametrize(
    "start", [("probe.py", "a b"), ("-m", "probe", "-x"), ("-c", "exec(open('probe.py').read())", "a")]
)
def test_a_rewritten_start_looks_the_same_to_the_job(shop, start):
    shop.write(
        {
            "probe.py": "import sys\nprint(sys.argv, sys.path[0], getattr(sys, 'orig_argv', 0), sys.flags, __name__, globals().get('__file__'))\n"
        }
    )
    command = (PYTHON, "-E", *start)
    assert shop.launch("--allow-no-pipeline", command=command).stdout == shop.run(*command).stdout != ""


def test_the_hidden_sitecustomize_runs_once_and_ours_leaves_the_path(shop):
    shop.write({"site/sitecustomize.py": "print('theirs')\n"})
    command, env = (
        ("python", "-c", "import sys, sitecustomize; print(sys.path, sitecustomize.__file__)"),
        {"PYTHONPATH": "site"},
    )
    assert (
        shop.launch("--allow-no-pipeline", command=command, env=env).stdout
        == "theirs\n" + shop.run(*command, env=env).stdout
    )


@pytest.mark.parametrize("version", ["2.7", "3.6", "3.8"])
def test_an_old_python_is_left_alone_until_it_imports_beam(shop, version):
    found = sorted(Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob(f"versions/{version}.*/bin/python"))
    if not found:
        pytest.skip(f"pyenv has no Python {version}")
    shop.write({"apache_beam/__init__.py": ""})
    done = shop.launch("--allow-no-pipeline", "--quiet", command=(found[0], "-E", "-c", "print(1)"))
    assert (done.returncode, done.stdout, done.stderr) == (0, "1\n", "")
    done = shop.launch(command=(found[0], "-c", "import apache_beam; print('ran')"))
    assert (done.returncode, done.stdout) == (81, "")
    assert f"Python {version}" in shop.result["reason"]


def test_a_beam_that_cannot_be_hooked_does_not_run(shop):
    shop.write({"apache_beam/__init__.py": "__version__ = '9.0'\n"})
    done = shop.launch(command=("python", "-c", "import apache_beam; print('ran')"))
    assert (done.returncode, done.stdout) == (81, "")
    assert "could not be set on Beam 9.0" in shop.result["reason"]


def test_airflows_options_work_from_a_python_that_lacks_the_package(shop, other_python):
    done = shop.run(
        other_python,
        *py_options("contract.yaml", trusted_steps=["A", "B"], python_flags=["-u"]),
        "job.py",
        "--runner=x",
        env=WRONG,
    )
    assert (done.returncode, shop.written) == (80, [])


def test_the_entry_script_is_driven_by_variables(shop, other_python):
    shutil.copy(ENTRY_SCRIPT, "entry.py")
    env = WRONG | {"INVARACT_LAUNCH_PY_FILE": "job.py", "INVARACT_LAUNCH_CONTRACT": "contract.yaml"}
    assert (shop.run(other_python, "entry.py", "--job_name=a", env=env).returncode, shop.written) == (80, [])


def test_a_switch_that_is_off_reaches_the_launcher():
    assert "--warn-only=False" in py_options("contract.yaml", warn_only=False)
