"""Makes the README's picture of the report, from the example."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    shutil.copytree(ROOT / "examples" / "orders", folder, dirs_exist_ok=True)
    subprocess.run([sys.executable, "make_data.py"], cwd=folder, check=True)
    launcher = [sys.executable, "-m", "invaract_launch", "--contract", "contract.yaml", "--report", "report.html"]
    subprocess.run([*launcher, sys.executable, "changed_job.py"], cwd=folder, capture_output=True)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1200, "height": 600})
    page.goto(Path(folder, "report.html").as_uri())
    page.screenshot(path=ROOT / "docs" / "report.png", full_page=True)
