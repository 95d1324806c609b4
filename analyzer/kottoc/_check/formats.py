"""A report as text, as JSON, and as the commands that annotate a pull request on GitHub."""

import json
import os
from pathlib import Path

from kottoc._check.checker import Report
from kottoc._diagnostics import Diagnostic, display_path


def text(report: Report) -> str:
    return "\n\n".join([*map(str, report.diagnostics), _summary(report)])


def as_json(report: Report) -> str:
    findings = [
        {
            "file": Path(display_path(each.place.path)).as_posix(),
            "line": each.place.line or None,
            "column": each.place.column or None,
            "code": each.code,
            "severity": each.severity,
            "message": each.message,
            "remedy": each.remedy,
        }
        for each in report.diagnostics
    ]
    return json.dumps(findings, indent=2, ensure_ascii=False)


def github(report: Report) -> str:
    return "\n".join([*map(_annotation, report.diagnostics), _summary(report)])


FORMATS = {"text": text, "json": as_json, "github": github}


def _summary(report: Report) -> str:
    severities = [each.severity for each in report.diagnostics]
    counts = [_counted(severities.count(s), s) for s in ("error", "warning") if s in severities]
    return f"{' and '.join(counts) or 'no findings'} in {_counted(report.files, 'file')}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _annotation(diagnostic: Diagnostic) -> str:
    # GitHub reads a path from the root of the checkout, whichever folder the step runs in.
    place, root = diagnostic.place, os.environ.get("GITHUB_WORKSPACE") or os.getcwd()
    file = place.path.relative_to(root) if place.path.is_relative_to(root) else place.path
    given = {"file": file.as_posix(), "line": place.line, "col": place.column}
    properties = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in (given | {"title": f"kottoc ({diagnostic.code})"}).items()
        if value
    )
    body = _escaped(f"{diagnostic.message}\nhelp: {diagnostic.remedy}")
    return f"::{diagnostic.severity} {properties}::{body}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
