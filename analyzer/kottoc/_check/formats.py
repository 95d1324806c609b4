"""A report as text, as JSON, as SARIF, and as the commands that annotate a pull request."""

import json
import os
import re
from pathlib import Path
from urllib.parse import quote

from kotto._manifest.version import __version__
from kottoc._check.checker import Report
from kottoc._check.rules import RULES, Rule
from kottoc._diagnostics import Diagnostic, display_path
from kottoc._invisible import visible

_KINDS = ("agent", "server", "tool", "prompt", "schema")
_SARIF = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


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


def sarif(report: Report) -> str:
    """Return a SARIF 2.1.0 log. GitHub's upload action adds the fingerprints of the lines."""
    codes = sorted({each.code for each in report.diagnostics})
    driver = {"name": "kottoc", "semanticVersion": __version__, "rules": list(map(_rule, codes))}
    root = _checkout_root()
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": [_result(each, codes.index(each.code), root) for each in report.diagnostics],
        "properties": {"files": report.files, "read": dict(report.read)},
    }
    return json.dumps({"$schema": _SARIF, "version": "2.1.0", "runs": [run]}, indent=2)


FORMATS = {"text": text, "json": as_json, "github": github, "sarif": sarif}


def _summary(report: Report) -> str:
    severities = [each.severity for each in report.diagnostics]
    counts = [_counted(severities.count(s), s) for s in ("error", "warning") if s in severities]
    kinds = [_counted(report.read[kind], kind) for kind in _KINDS if report.read.get(kind)]
    old = f", besides {report.old} that the base has too" if report.old else ""
    return (
        f"read {', '.join(kinds) or 'no tool and no prompt'}\n"
        f"{' and '.join(counts) or 'no findings'} in {_counted(report.files, 'file')}{old}"
    )


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _checkout_root() -> Path:
    """Return the folder that GitHub reads paths from, whichever one the command runs in."""
    here = Path.cwd()
    repositories = (folder for folder in (here, *here.parents) if (folder / ".git").exists())
    return next(repositories, Path(os.environ.get("GITHUB_WORKSPACE") or here))


def _rule(code: str) -> dict[str, object]:
    level, summary = RULES.get(code, Rule("error", "A source or a setting cannot be read"))
    page = "rules" if code in RULES else "diagnostics"
    return {
        "id": code,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": f"{summary}."},
        "help": {"text": f"{summary}. kotto's docs/{page}.md explains `{code}`."},
        "defaultConfiguration": {"level": "error" if level == "error" else "warning"},
    }


def _result(diagnostic: Diagnostic, rule: int, root: Path) -> dict[str, object]:
    place = diagnostic.place
    is_inside = place.path.is_relative_to(root)
    uri = quote(os.fsencode(place.path.relative_to(root).as_posix())) if is_inside else None
    line, column = place.line or 1, place.column or 1
    end = max(column, len(place.source.rstrip()) + 1)
    region = {"startLine": line, "startColumn": column, "endLine": line, "endColumn": end}
    location = {"artifactLocation": {"uri": uri or place.path.as_uri()}, "region": region}
    # In a message, brackets make a link and braces a placeholder.
    text = visible(f"{diagnostic.message}\nhelp: {diagnostic.remedy}")
    text = re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[][\\]", r"\\\g<0>", text))
    return {
        "ruleId": diagnostic.code,
        "ruleIndex": rule,
        "level": diagnostic.severity,
        "message": {"text": text},
        "locations": [{"physicalLocation": location}],
    }


def _annotation(diagnostic: Diagnostic) -> str:
    place, root = diagnostic.place, _checkout_root()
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
