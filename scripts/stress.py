"""200 launches, 8 at a time, each sent a signal at a random moment: python scripts/stress.py [LAUNCHES]

None may hang, leave a process or a socket behind, or end in success without a pass.
"""

import collections
import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "orders"
SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGKILL)


def alive_in(session):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            found += [process] * (os.getsid(process.pid) == session)
    return found


def trial(seed, template, longest):
    rng = random.Random(seed)
    job, number, send = rng.choice(["job.py", "changed_job.py"]), rng.choice(SIGNALS), rng.choice([os.kill, os.killpg])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(template, name, dirs_exist_ok=True))
        command = [
            sys.executable,
            "-m",
            "invaract_launch",
            "--contract=contract.yaml",
            "--result=result.json",
            sys.executable,
            job,
        ]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        launcher = subprocess.Popen(
            command, cwd=folder, env={**os.environ, "TMPDIR": name}, start_new_session=True, **quiet
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            launcher.wait(longest * rng.random() ** 2)  # the early moments have the most races
        if launcher.poll() is None:
            send(launcher.pid, number)
        try:
            code = launcher.wait(120)
        except subprocess.TimeoutExpired:
            os.killpg(launcher.pid, signal.SIGKILL)
            return "FAULT: hang"
        deadline = time.monotonic() + 20
        while alive_in(launcher.pid) and time.monotonic() < deadline:
            time.sleep(0.1)
        outcome = (
            json.loads((folder / "result.json").read_text())["outcome"] if (folder / "result.json").exists() else None
        )
        if (send, number) == (os.killpg, signal.SIGKILL):  # that leaves nobody to tidy up, so the next launch does
            time.sleep(1.1)
            subprocess.run([*command[:4], "true"], cwd=folder, env={**os.environ, "TMPDIR": name}, **quiet)
        faults = {
            "a process left behind": alive_in(launcher.pid),
            "a socket left behind": list(folder.glob("invaract-launch-*")),
            "success without a pass": code == 0 and (outcome != "passed" or job != "job.py"),
            "a refused job wrote": job != "job.py" and (folder / "out").exists(),
        }
        return next(
            (f"FAULT: {fault} (seed {seed})" for fault, found in faults.items() if found), f"{outcome}, exit {code}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as template, ThreadPoolExecutor(8) as pool:
        shutil.copytree(EXAMPLE, template, dirs_exist_ok=True)
        subprocess.run([sys.executable, "make_data.py"], cwd=template, check=True)
        began = time.monotonic()
        subprocess.run([sys.executable, "-c", "import apache_beam"], check=True)
        longest = (time.monotonic() - began) * max(1, 8 / os.cpu_count()) * 2.5
        tally = collections.Counter(
            pool.map(lambda seed: trial(seed, template, longest), range(int((sys.argv[1:] or [200])[0])))
        )
    print(*(f"{count:4}  {ending}" for ending, count in tally.most_common()), sep="\n")
    sys.exit(any(each.startswith("FAULT") for each in tally))
