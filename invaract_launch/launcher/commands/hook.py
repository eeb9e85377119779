"""`install-hook` and `uninstall-hook`: the `.pth` file that hooks a Python whose environment has been replaced."""

from __future__ import annotations

import os
import subprocess
import sys

from invaract_launch.errors import ConfigurationError
from invaract_launch.launcher.settings.command_line import Parser
from invaract_launch.report.files import write_atomically
from invaract_launch.starts.rewrite import BOOTSTRAP

FILE_NAME = "invaract_launch_hook.pth"
# It does nothing once the package is removed. The loader, unlike exec of the source, uses cached bytecode.
_LINE = (
    "import os, sys; sys.version_info >= (3, 4) and os.path.exists({path!a}) and exec("
    "sys.modules['_frozen_importlib_external'].SourceFileLoader('invaract_bootstrap', {path!a}).get_code(None), "
    "{{'__file__': {path!a}, '__name__': 'invaract_bootstrap'}})\n"
)


def run(arguments: list[str]) -> int:
    parser = Parser(prog=f"invaract-launch {arguments[0]}", description=__doc__)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--python", default=sys.executable, help="the job's Python (default: the launcher's own)")
    where.add_argument("--target", metavar="DIR", help="a site-packages folder")
    given = parser.parse_args(arguments[1:])
    path = os.path.join(given.target or _site_packages(given.python), FILE_NAME)
    try:
        if arguments[0] == "install-hook":
            write_atomically(path, _LINE.format(path=BOOTSTRAP))
            print(f"installed {path}")
        elif os.path.exists(path):
            os.remove(path)
            print(f"removed {path}")
        else:
            print(f"there is no {path}")
    except OSError as error:
        raise ConfigurationError(f"{path}: cannot be changed: {error.strerror}") from None
    return 0


def _site_packages(python: str) -> str:
    program = "import sysconfig; print(sysconfig.get_path('purelib'))"
    try:
        printed = subprocess.run([python, "-c", program], capture_output=True, text=True, check=True).stdout
        return printed.splitlines()[-1]
    except (OSError, IndexError, subprocess.CalledProcessError):
        raise ConfigurationError(f"{python}: is not a Python that can be run") from None
