import shutil
import site
import sys
import venv
import zipfile

from workshop import ROOT


def test_the_built_wheel_runs_the_example_and_hooks_no_other_python(shop):
    assert (
        shop.run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", shop.folder, cwd=ROOT).returncode == 0
    )
    venv.create("venv", symlinks=True)
    packages = next(shop.folder.glob("venv/lib/*/site-packages"))
    with zipfile.ZipFile(next(shop.folder.glob("*.whl"))) as wheel:
        assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {
            "invaract_launch",
            "invaract_launch.pth",
        }
        wheel.extractall(packages)
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    shutil.copytree(ROOT / "examples/orders", shop.folder, dirs_exist_ok=True)
    shop.run("python", "make_data.py")
    launch = (
        "venv/bin/python",
        "-m",
        "invaract_launch",
        "--contract",
        "contract.yaml",
        "--report",
        "report.html",
        "venv/bin/python",
    )
    refused = shop.run(*launch, "changed_job.py")
    assert (refused.returncode, shop.written) == (80, [])
    assert "<svg" in (shop.folder / "report.html").read_text()
    assert (shop.run(*launch, "job.py").returncode, len(shop.written)) == (0, 1)
    assert shop.run(*launch[:-1], "sh", "-c", "export PYTHONPATH=$PWD; venv/bin/python changed_job.py").returncode == 80
    assert (
        shop.run(
            "venv/bin/python", "-c", "import sys; print('invaract' in str(sys.meta_path) + str([*sys.modules]))"
        ).stdout
        == "False\n"
    )
    hook = "import sys; print(sys.modules['invaract_launch'].__file__)"
    assert shop.run(*launch, "-c", hook).stdout.startswith(str(packages))
