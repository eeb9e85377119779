"""Runs the job's side on other Beams and Pythons: python scripts/matrix.py [2.55,2.68,...]

The Pythons come from pyenv. Each pair gets its own environment, with the launcher installed in it too.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAIRS = {"2.55": "3.9", "2.68": "3.10", "2.71": "3.11", "2.74": "3.12", "2.77": "3.13", "newest": "3.13"}
TESTS = ["tests/test_cases.py", "tests/hooks/test_routes.py", "tests/pipeline/test_connector_table.py"]
TESTS += ["tests/trial", "tests/rows/test_gate.py", "tests/rows/test_workers.py", "-k", "not dataflow_job_file"]


def passes(beam):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = sorted(pyenv.glob(f"versions/{PAIRS[beam]}.*/bin/python"))
    if not found:
        sys.exit(f"Beam {beam} is tried on Python {PAIRS[beam]}: run `pyenv install {PAIRS[beam]}`")
    python = Path(os.environ.get("MATRIX_VENVS", ROOT / ".venvs"), beam, "bin/python")
    uv = [sys.executable, "-m", "uv", "--quiet", "--no-python-downloads"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", found[-1], python.parent.parent], check=True)
    wanted = "apache-beam[gcp,dataframe]" + ("" if beam == "newest" else f"=={beam}.*")
    packages = [wanted, *"boto3 dill pydantic>=2 pytest pytest-xdist setuptools<80 jsonschema --editable".split(), ROOT]
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, *packages], check=True)
    print(f"Beam {beam} on Python {PAIRS[beam]}", flush=True)
    return (
        subprocess.run([python, "-m", "pytest", "-q", "-nauto", "--disable-warnings", *TESTS], cwd=ROOT).returncode == 0
    )


if __name__ == "__main__":
    failed = [beam for beam in (sys.argv[1].split(",") if sys.argv[1:] else PAIRS) if not passes(beam)]
    sys.exit(f"failed on Beam {', '.join(failed)}" if failed else 0)
