#!/usr/bin/env bash
# Runs configs/airflow/orders_dag.py on a real Airflow 3: one task must pass, and one be refused without a retry.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
venv=${AIRFLOW_VENV:-$root/.venvs/airflow}
export UV_PYTHON_DOWNLOADS=never
test -d "$venv" || uv venv --quiet --python "$(command -v python)" "$venv"
uv pip install --quiet --python "$venv/bin/python" 'apache-airflow>=3,<4' apache-airflow-providers-apache-beam apache-airflow-providers-google 'apache-beam[gcp]' --editable "$root"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PATH="$venv/bin:$PATH" PYTHONPATH="$root/tests/support/guard" NO_GCE_CHECK=true AIRFLOW_HOME="$work/airflow"
export AIRFLOW__CORE__DAGS_FOLDER="$root/configs/airflow" AIRFLOW__CORE__LOAD_EXAMPLES=false
python "$root/examples/orders/make_data.py"
airflow db migrate >/dev/null
python - <<PYTHON
import runpy

dag = runpy.run_path("$root/configs/airflow/orders_dag.py")["dag"]
states = {task.task_id: (str(task.state), task.try_number) for task in dag.test().get_task_instances()}
print(states)
assert states == {"job": ("success", 1), "changed_job": ("failed", 1)}
PYTHON
