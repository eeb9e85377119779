"""The launcher's own messages: on stderr or in a file, never on the job's stdout."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import structlog

from invaract_launch.report.terminal import printable
from invaract_launch.shared.settings import Settings


def _console(_: Any, level: str, event: Any) -> str:
    return printable(f"invaract-launch: {'warning: ' if level == 'warning' else ''}{event['event']}")


class _Output:
    """Where structlog sends a finished line. An error reaches stderr whatever the settings say."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def _write(self, line: str, is_urgent: bool = False) -> None:
        to_stderr = is_urgent or not (self.settings.quiet or self.settings.log_file)
        if self.settings.log_file:
            with (
                contextlib.suppress(OSError),
                open(self.settings.log_file, "a", encoding="utf-8", errors="replace") as file,
            ):
                file.write(line + "\n")
        if to_stderr and sys.stderr:
            with contextlib.suppress(OSError, ValueError):  # a closed stderr must not change the verdict
                sys.stderr.write(line + "\n")
                sys.stderr.flush()

    info = warning = _write

    def error(self, line: str) -> None:
        self._write(line, is_urgent=True)


class Log:
    """`info`, `warning` and `error`, as text or as JSON lines."""

    def __init__(self, settings: Settings) -> None:
        as_json: list[Any] = [
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.JSONRenderer(),
        ]
        logger = structlog.BoundLogger(_Output(settings), as_json if settings.log_format == "json" else [_console], {})
        self.info, self.warning, self.error = logger.info, logger.warning, logger.error
