"""Results as CI systems take them: JUnit XML, and GitHub Actions annotations."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from invaract_launch.plan import Finding
from invaract_launch.report.result import path_of
from invaract_launch.report.text import one_line, place

ResultJson = dict[str, Any]
MAX_ANNOTATIONS = 50


def _legal(text: object) -> str:
    """Without the characters that XML cannot hold."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", str(text))


def _is_error(result: ResultJson) -> bool:
    """Whether the launch failed because it could not be checked."""
    return result["outcome"] == "not_checked" and bool(result["exit_code"])


def _add_case(
    suite: ElementTree.Element, name: str, outcome: str = "", message: str = "", finding: Finding | None = None
) -> None:
    """`outcome` is JUnit's tag: failure, error or skipped. A case that passes has none."""
    where = {"file": _legal(finding.file), "line": str(finding.line)} if finding and finding.file else {}
    element = ElementTree.SubElement(suite, "testcase", where, classname=suite.attrib["name"], name=_legal(name))
    if not outcome:
        return
    if finding:
        detail = ElementTree.SubElement(element, outcome, type=finding.type, message=_legal(message))
        detail.text = _legal(f"{one_line(finding)}\n{finding.remediation}")
    else:
        detail = ElementTree.SubElement(element, outcome, message=_legal(message))
        detail.text = _legal(message)


def _add_job(root: ElementTree.Element, job: str, result: ResultJson) -> None:
    suite = ElementTree.SubElement(root, "testsuite", name=_legal(job))
    contract = result["contract"] or "contract"
    if result["reason"]:
        _add_case(suite, contract, "error" if _is_error(result) else "skipped", result["reason"])
    elif result["outcome"] == "inferred":
        _add_case(suite, "contract", "skipped", "a contract was drafted, and none was checked")
    elif not result["violations"]:
        _add_case(suite, contract)
    _add_findings(suite, result["violations"], "failure" if result["outcome"] == "refused" else "skipped")
    _add_findings(suite, result["unchecked"], "skipped")
    for claim in result.get("claims", ()):
        name = " ".join(filter(None, [claim["dataset"], claim["column"], claim["claim"]]))
        if claim["state"] == "checked":
            _add_case(suite, f"{name} ({claim['failed']} of {claim['rows']} rows failed)")
        elif "rows" in claim and result["outcome"] != "refused":  # or else it is among the violations
            _add_case(suite, name, "skipped", f"{claim['failed']} of {claim['rows']} rows failed, which only warns")


def _add_findings(suite: ElementTree.Element, findings: Iterable[dict[str, Any]], outcome: str) -> None:
    for fields in findings:
        finding = Finding(**fields)
        name = " ".join(filter(None, [finding.type, finding.column, place(finding)]))
        _add_case(suite, name, outcome, finding.message, finding)


def junit(results: Mapping[str, ResultJson], conflicts: Sequence[str] = (), breaks: Sequence[str] = ()) -> str:
    """A suite for each job: a failed case for each violation, and a skipped one for each unchecked claim."""
    root = ElementTree.Element("testsuites", name="invaract-launch")
    for job, result in results.items():
        _add_job(root, job, result)
    if conflicts:
        suite = ElementTree.SubElement(root, "testsuite", name="between jobs")
        for conflict in conflicts:
            _add_case(suite, conflict, "failure" if conflict in breaks else "skipped", conflict)
    for element in (*root, root):
        counts = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        element.attrib.update({key: str(len(list(element.iter(tag)))) for key, tag in counts.items()})
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=False) + "\n"


def _escaped(text: object, also: str = "") -> str:
    """As GitHub's workflow commands need it."""
    return re.sub(f"[%\r\n{also}]", lambda found: f"%{ord(found[0]):02X}", str(text))


def annotate(result: ResultJson, quiet: bool = False, job: str | None = None) -> None:
    """Marks the findings' lines in a GitHub Actions run. `job` tells a fleet's jobs apart, which may share files."""
    prefix = f"{job}: " if job else ""
    levels = {"violations": "error" if result["outcome"] == "refused" else "warning"}
    if not quiet:
        levels["warnings"] = "warning"
    commands = []
    for key, level in levels.items():
        for fields in result[key][:MAX_ANNOTATIONS]:
            commands.append(_annotation(level, Finding(**fields), prefix, result))
    if _is_error(result):
        commands.append(f"::error title=Not checked::{_escaped(prefix + result['reason'])}")
    _send(commands)


def _annotation(level: str, finding: Finding, prefix: str, result: ResultJson) -> str:
    properties: dict[str, object] = {}
    if finding.file:
        workspace = os.environ.get("GITHUB_WORKSPACE") or "."
        properties["file"] = os.path.relpath(path_of(finding.file, result), workspace)
        properties["line"] = finding.line
    properties["title"] = prefix + finding.type
    shown = ",".join(f"{key}={_escaped(value, ':,')}" for key, value in properties.items() if value)
    return f"::{level} {shown}::" + _escaped(f"{finding.message}\n{finding.remediation}".strip())


def annotate_conflicts(conflicts: Sequence[str], breaks: Sequence[str] = ()) -> None:
    _send(
        f"::{'error' if each in breaks else 'warning'} title=Between jobs::{_escaped(each)}"
        for each in conflicts[:MAX_ANNOTATIONS]
    )


def _send(commands: Iterable[str]) -> None:
    """On stderr, which the Actions runner reads too: stdout is the job's."""
    if os.environ.get("GITHUB_ACTIONS") == "true" and sys.stderr:
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write("".join(f"{line}\n" for line in commands))
