"""Files in `gs://`, `s3://` and Beam's other file systems, which know the job's credentials.

Beam is too large for the launcher itself to import, so a short-lived child process does the work.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence

# It ends its output with a mark, because the launcher reaps every child and may take the exit code first.
SCRIPT = """
import sys
sys.path = [*filter(None, sys.path)]
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
url, size = sys.argv[1].replace("s3a://", "s3://", 1), int(sys.argv[2])
flags, _, content = sys.stdin.buffer.read().partition(b"\\0\\0")
FileSystems.set_options(PipelineOptions(flags.decode().split("\\0")))
with FileSystems.open(url) if size else FileSystems.create(url) as file:
    sys.stdout.buffer.write(file.read(size)) if size else file.write(content)
sys.stdout.buffer.write(b"\\0done")
"""
_MARK = b"\0done"


def read(url: str, size: int, seconds: float, beam_flags: Sequence[str]) -> bytes:
    """Its first `size` bytes. Raises OSError."""
    return _run(url, size, b"", seconds, beam_flags)


def write(url: str, content: bytes, seconds: float) -> None:
    """Raises OSError."""
    _run(url, 0, content, seconds, ())


def _run(url: str, size: int, content: bytes, seconds: float, beam_flags: Sequence[str]) -> bytes:
    given = "\0".join(filter(None, beam_flags)).encode() + b"\0\0" + content  # flags can hold keys, so not in argv
    command = [sys.executable, "-c", SCRIPT, url, str(size)]
    try:
        done = subprocess.run(command, input=given, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise OSError(f"its store did not answer within {seconds:g} seconds") from None
    if not done.stdout.endswith(_MARK):
        raise OSError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300])
    return done.stdout.removesuffix(_MARK)
