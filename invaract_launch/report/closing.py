"""The end of a launch: its files, and then its last words."""

from __future__ import annotations

import json

from invaract_launch.errors import BAD_CONFIGURATION, NOT_CHECKED
from invaract_launch.report import text
from invaract_launch.report.files import write_atomically
from invaract_launch.report.log import Log
from invaract_launch.report.result import Result
from invaract_launch.settings import Settings

MAX_TERMINATION_BYTES = 4000


def _save(path: str, content: str, log: Log) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        log.error(f"{path}: cannot be written: {error.strerror}")


def write_result(result: Result, settings: Settings, log: Log) -> None:
    if settings.result and (result.code is not None or not settings.result.startswith("/dev/")):
        _save(settings.result, json.dumps(result.as_json()) + "\n", log)


def headline(result: Result) -> str:
    violations = result.verdict.violations
    detail = (
        f"{text.one_line(violations[0])}" + f" (and {len(violations) - 1} more)" * (len(violations) > 1)
        if violations
        else result.reason
    )
    return ": ".join(
        filter(None, [result.outcome.replace("_", " "), result.contract and result.contract.reference, detail])
    )


def close(result: Result, settings: Settings, log: Log) -> int:
    write_result(result, settings, log)
    if settings.termination_log:
        line = " ".join(headline(result).split()).encode(errors="replace")[:MAX_TERMINATION_BYTES]
        _save(settings.termination_log, line.decode(errors="ignore") + "\n", log)
    if result.outcome == "refused" and result.contract:
        words = text.refusal(result.contract, result.cases, result.verdict)
        log.error(words, outcome="refused", violations=[each._asdict() for each in result.verdict.violations])
    elif result.code == BAD_CONFIGURATION and not result.contract and result.reason:
        log.error(
            "the job was not started:" + ("\n" if "\n" in result.reason else " ") + result.reason, outcome="not_checked"
        )
    elif result.reason:
        is_expected = result.code == 0 and settings.allow_no_pipeline
        (log.info if is_expected else log.error)(
            f"{'NOT CHECKED' if result.code == NOT_CHECKED else 'not checked'}: {result.reason}", outcome="not_checked"
        )
    return result.code or 0
