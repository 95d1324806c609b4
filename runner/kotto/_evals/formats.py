"""A report as text, as Markdown and as JSON data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size

from kotto._conversation.usage import spell_dollars, write_usage
from kotto._evals.results import SIGNIFICANCE, CaseResult, Tally, Trial, changes
from kotto._render.markdown import code_span
from kotto._render.terminal import printable, spelled_call

if TYPE_CHECKING:
    from kotto._evals.report import Report

_MOST_CHARS = 300
_MOST_CALLS = 8
_MOST_FAILURES = 3
_MARKDOWN_ROOM = 25_000
"""For each of the two long parts of a comment. GitHub takes 65,536 characters in all."""
_ORDER = ("broken", "fixed", "failed", "fault", "passed")


def as_data(report: Report) -> dict[str, Any]:
    """Return the JSON form."""
    data = {"models": report.models, **_sums(report)}
    data["cases"] = [
        {"name": case.name, **_sums(case), "failures": list(_failure_data(case))}
        for case in report.cases
    ]
    if report.base is not None:
        data |= {"base": {"name": report.base_name, **as_data(report.base)}}
        data |= {"fixed": report.fixed, "broken": report.broken, "p_value": report.p_value}
        data |= {"significant": report.p_value < SIGNIFICANCE}
    return data


def _sums(tally: Tally) -> dict[str, Any]:
    return {
        "passed": tally.passed,
        "total": tally.total,
        "faults": tally.faults,
        "usage": write_usage(tally.usage),
        "seconds": round(tally.seconds, 3),
        "reused": sum(trial.reused for trial in tally.trials),
    }


def _failure_data(case: CaseResult) -> Iterator[dict[str, Any]]:
    for repeat, trial in enumerate(case.trials, 1):
        if not trial.passed:
            calls = [{"name": call.name, "arguments": call.arguments} for call in trial.calls]
            yield {"repeat": repeat, "fault": trial.fault, "reason": trial.reason, "calls": calls}


def as_text(report: Report) -> str:
    """Return the form for a terminal."""
    header, rows = _table(report)
    table = [header, *(cells for cells, _ in rows)]
    widths = [max(cell_len(cells[at]) for cells in table) for at in range(len(header))]

    def aligned(cells: Sequence[str]) -> str:
        words = map(set_cell_size, cells[:2], widths)
        return "  ".join([*words, *map(str.rjust, cells[2:], widths[2:])])

    lines = [aligned(header)]
    for cells, case in rows:
        lines += [aligned(cells), *(" " * (widths[0] + 4) + line for line in _failures(case))]
    return "\n".join([*lines, "", *_summary(report, str)])


def as_markdown(report: Report) -> str:
    """Return the form for a pull request. What users and models wrote stands only in code."""
    header, rows = _table(report)
    summary = list(_summary(report, code_span))
    lines = ["### Evals", "", *(f"- {line}" for line in summary), ""]
    lines += [f"| {' | '.join(header)} |", "|---|---|" + "--:|" * (len(header) - 2)]
    table, details = [], []
    for (status, name, *figures), case in rows:
        status = f"**{status}**" if status in ("broken", "fixed") else status
        table.append(
            f"| {' | '.join([status, code_span(name).replace('|', chr(92) + '|'), *figures])} |"
        )
        if failures := list(_failures(case)):
            details.append(
                "\n".join([f"- {code_span(name)}", *(f"  - {code_span(f)}" for f in failures)])
            )
    lines += _fitted(table)
    if details:
        lines += ["", "<details><summary>What the model did where it failed</summary>", ""]
        lines += [*_fitted(details), "", "</details>"]
    return "\n".join(lines)


def _fitted(entries: list[str]) -> list[str]:
    room = _MARKDOWN_ROOM
    for at, entry in enumerate(entries):
        if (room := room - len(entry) - 1) < 0:
            return [*entries[:at], "", f"And {len(entries) - at:,} more cases."]
    return entries


def _line(text: str) -> str:
    """Return text from a user or a model as one short line that a terminal does not act on."""
    text = " ".join(text.split())
    return printable(text if len(text) <= _MOST_CHARS else text[:_MOST_CHARS] + "...")


def _table(report: Report) -> tuple[list[str], list[tuple[list[str], CaseResult]]]:
    """Return the header, and each case's cells. The broken and the fixed come first."""
    base = {case.name: case for case in report.base.cases} if report.base is not None else None
    changed = dict.fromkeys(report.broken, "broken") | dict.fromkeys(report.fixed, "fixed")
    priced = bool(report.usage.cost)
    header = ["", "case", *(["passed"] if base is None else ["base", "now"]), "tokens"]
    header += ["cost", "time"] if priced else ["time"]
    rows = []
    for case in report.cases:
        plain = "failed" if case.passed < case.total else "fault" if case.faults else "passed"
        sides = [case] if base is None else [base.get(case.name), case]
        cells = [changed.get(case.name, plain), _line(case.name)]
        cells += [f"{side.passed}/{side.total}" if side and side.total else "-" for side in sides]
        cells += [f"{case.usage.total_tokens:,}", *[_cost(case)] * priced, f"{case.seconds:.1f} s"]
        rows.append((cells, case))
    return header, sorted(rows, key=lambda row: _ORDER.index(row[0][0]))


def _cost(tally: Tally) -> str:
    return "-" if tally.usage.cost is None else spell_dollars(tally.usage.cost)


def _failures(case: CaseResult) -> Iterator[str]:
    """Give each distinct way in which a case failed, with the calls that the model made."""
    ways = Counter((_line(t.reason), _calls(t)) for t in case.trials if not t.passed)
    for (reason, calls), count in ways.most_common(_MOST_FAILURES):
        yield reason + (f" ({count} times)" if count > 1 else "")
        yield from [f"called: {calls}"] if calls else []
    if len(ways) > _MOST_FAILURES:
        yield f"and {len(ways) - _MOST_FAILURES} more, which the JSON form lists"


def _calls(trial: Trial) -> str:
    calls = [_line(spelled_call(call.name, call.arguments)) for call in trial.calls]
    more = [f"and {len(calls) - _MOST_CALLS} more"] if len(calls) > _MOST_CALLS else []
    return ", ".join([*calls[:_MOST_CALLS], *more])


def _summary(report: Report, code: Callable[[str], str]) -> Iterator[str]:
    base, models = report.base, ", ".join(code(_line(name)) for name in report.models)
    if base is None:
        yield f"{_totals(report)}."
    else:
        yield f"At {code(_line(report.base_name))}: {_totals(base)}."
        yield f"Now: {_totals(report)}."
        yield _verdict(report, base)
    trials = Tally(report.trials + (base.trials if base is not None else ()))
    if trials.faults:
        yield f"Not scored, because the provider failed: {trials.faults} of the trials. Run again."
    reused = sum(trial.reused for trial in trials.trials)
    kept = f" Replies from the cache: {reused:,}." if reused else ""
    yield from [f"Model: {models}.{kept}"] if models else []


def _totals(tally: Tally) -> str:
    parts = [f"{tally.passed} of {tally.total} passed ({tally.pass_rate:.0%})"]
    parts += [f"{tally.usage.total_tokens:,} tokens"]
    parts += ["cost unknown" if tally.usage.cost is None else _cost(tally)]
    return ", ".join([*parts, f"{tally.seconds:.1f} s"])


def _verdict(report: Report, base: Report) -> str:
    if not (report.broken or report.fixed):
        return "No case is broken or fixed."
    chance = report.p_value
    direction = "Better" if sum(changes(report.cases, base.cases).values()) > 0 else "Worse"
    said = f"{direction} by more than noise" if chance < SIGNIFICANCE else "That may be noise"
    figure = "p < 0.001" if chance < 0.001 else f"p = {chance:.2g}"
    return (
        f"{len(report.broken)} broken, {len(report.fixed)} fixed. {said} (paired test, {figure})."
    )
