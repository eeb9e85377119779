"""Text that is safe to show, whatever a job or a file has put in it."""

from __future__ import annotations

import contextlib
import re
import sys

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """A job's labels and paths must not be able to steer a terminal, or GitHub's runner, which reads commands here."""
    text = _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)
    if "::" in text or "##[" in text:
        text = re.sub(r"(?m)^[^\S\n]*:(?=:)|##(?=\[)", r"\g<0>\\", text)
    return text


def say(*lines: str) -> None:
    """A subcommand's output. Neither stdout's encoding nor a reader that has left may change the exit code."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    with contextlib.suppress(OSError):
        print(printable("\n".join(lines)).encode(encoding, "backslashreplace").decode(encoding), flush=True)
