"""`kotto runs` and `kotto decide`, and what `kotto run` says of a pause."""

import json
import shlex
import sys
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from kotto._cli.temporal import cluster_at
from kotto._engine.records.decisions import Edited, Returned, Verdict, WaitingCall, describe_terms
from kotto._engine.records.run_info import RunInfo
from kotto._errors import UsageError
from kotto._host import person
from kotto._journal.journal import Journal
from kotto._loop.events import Event
from kotto._loop.tree import RunTree
from kotto._render.terminal import printable, spelled_call
from kotto._signals import Feedback

if TYPE_CHECKING:
    from kotto.temporal import Cluster

DEFAULT_JOURNAL = Path(".kotto", "runs.db")


def keeper_of(journal: Path | None, temporal: str | None) -> "Journal | Cluster":
    """Return what `--journal` or `--temporal` names."""
    return journal_at(journal) if temporal is None else cluster_at(temporal, journal)


def journal_at(path: Path | None, *, writing: bool = False) -> Journal:
    """Return the given journal, or the current folder's, which git is told to ignore."""
    if path is None and writing and not DEFAULT_JOURNAL.parent.exists():
        try:
            DEFAULT_JOURNAL.parent.mkdir(mode=0o700, exist_ok=True)
            DEFAULT_JOURNAL.with_name(".gitignore").write_text("*\n")
        except OSError as error:
            raise UsageError(
                f"Cannot make {DEFAULT_JOURNAL}: {error.strerror}. Give --journal FILE."
            ) from None
    if path and not writing and not path.exists():
        raise UsageError(f"{path} does not exist. Give the file that `kotto run` was given.")
    return Journal(path or DEFAULT_JOURNAL)


def show_runs(runs: Sequence[RunInfo]) -> None:
    if not runs:
        print("There are no runs. `kotto run FILE --run-id ID` keeps one.", file=sys.stderr)
        return
    table = Table(box=None, pad_edge=False)
    for title in ("ID", "STATUS", "AGENT", "UPDATED", "WAITING"):
        table.add_column(title, overflow="fold")
    for run in runs:
        waiting = "\n".join(f"{call.id} {call.name}: {call.needs}" for call in run.calls)
        cells = [run.id, run.status, run.agent, f"{run.updated.astimezone():%F %R}", waiting]
        table.add_row(*(Text(printable(cell)) for cell in cells))
    # In a pipe nothing is wrapped, so that each run can be found by its id.
    Console(highlight=False, width=None if sys.stdout.isatty() else 10_000).print(table)


def show_run(run: RunInfo, events: Sequence[Event]) -> None:
    from kotto._cli.trace import Trace

    trace = Trace(steps=True, streams=False, stderr=False)
    trace.replay(events)
    trace.line("status", run.status, "cyan")
    for call in run.calls:
        trace.line("waiting", _described(call), "yellow")


def only_call(run: RunInfo, events: Sequence[Event]) -> str:
    """Return the id of the one call that waits, if whoever decides can have meant no other."""
    if not run.calls:
        raise UsageError(
            f"No call of run {run.id!r} waits for a decision: it may have been decided already. The"
            f" run is {run.status}. Give its `kotto run` command again to go on."
        )
    listed = "\n".join(f"  {_described(call)}" for call in run.calls)
    if len(run.calls) > 1:
        raise UsageError(f"Several calls wait. Name one: `kotto decide ID CALL ...`.\n{listed}")
    if next(iter(RunTree.fold(events).asked), None) == run.calls[0].id:
        return run.calls[0].id
    later = "This is not the run's first question, so it may not be the one that you have seen."
    if person.is_present() and person.agrees(f"{later}\n{listed}\nDecide on this one?"):
        return run.calls[0].id
    raise UsageError(f"{later} Name it: `kotto decide ID CALL ...`.\n{listed}")


def decision_of(
    approve: bool, deny: bool, reason: str | None, result: str | None, edit: str | None
) -> Verdict:
    given = approve + deny + (result is not None) + (edit is not None)
    if given != 1 or (reason is not None and not deny):
        raise UsageError(
            "Give one of --approve, --deny [--reason TEXT], --edit JSON and --result JSON."
        )
    if result is not None:
        return Returned(_json("--result", result, "Quote text twice: '\"done\"'."))
    if edit is None:
        return Feedback(reason) if reason else approve
    remedy = "Give all of the arguments: '{\"cents\": 500}'."
    if not isinstance(_json("--edit", edit, remedy), dict):
        raise UsageError(f"--edit is no JSON object. {remedy}")
    return Edited(json.loads(edit, parse_float=_exact_number))


def _json(flag: str, text: str, remedy: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{flag} is not JSON: {error}. {remedy}") from None


def _exact_number(text: str) -> float | Decimal:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def tell_pause(run_id: str | None, calls: Sequence[WaitingCall], where: Sequence[str]) -> None:
    """Say what waits, and how to go on. `where` holds the flags that name the run's keeper."""
    lines = []
    for call in calls:
        lines.append(f"paused: {_described(call)}")
        if run_id is not None:
            command = shlex.join(["kotto", "decide", run_id, call.id, *where])
            lines.append(f"Decide with `{command}` and --approve, --deny, --edit or --result.")
    if run_id is None:
        lines.append("Nothing keeps this run. To be able to go on with one, give it a --run-id.")
    else:
        lines.append("Then give this command again.")
    print(printable("\n".join(lines)), file=sys.stderr)


def _described(call: WaitingCall) -> str:
    text = f"{call.id} {spelled_call(call.name, call.arguments)} needs its {call.needs}"
    return f"{text} ({terms})" if (terms := describe_terms(call)) else text
