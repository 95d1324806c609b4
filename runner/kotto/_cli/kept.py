"""`kotto runs` and `kotto decide`, and what `kotto run` says of a pause."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from kotto._cli.temporal import cluster_at
from kotto._engine.agents.approval import Returned
from kotto._engine.records.run_info import RunInfo
from kotto._engine.scoping.pausing import WaitingCall
from kotto._errors import UsageError
from kotto._journal.journal import Journal
from kotto._loop.events import Event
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


def only_call(run: RunInfo) -> str:
    """Return the id of the one call that waits."""
    if len(run.calls) == 1:
        return run.calls[0].id
    if not run.calls:
        raise UsageError(
            f"No call of run {run.id!r} waits for a decision: it may have been decided already. The"
            f" run is {run.status}. Give its `kotto run` command again to go on."
        )
    listed = "\n".join(f"  {_described(call)}" for call in run.calls)
    raise UsageError(f"Several calls wait. Name one: `kotto decide ID CALL ...`.\n{listed}")


def decision_of(
    approve: bool, deny: bool, reason: str | None, result: str | None
) -> bool | Feedback | Returned:
    if approve + deny + (result is not None) != 1 or (reason is not None and not deny):
        raise UsageError("Give one of --approve, --deny [--reason TEXT] and --result JSON.")
    if result is None:
        return Feedback(reason) if reason else approve
    try:
        return Returned(json.loads(result))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--result is not JSON: {error}. Quote text twice: '\"done\"'.") from None


def tell_pause(run_id: str | None, calls: Sequence[WaitingCall], where: Sequence[str]) -> None:
    """Say what waits, and how to go on. `where` holds the flags that name the run's keeper."""
    lines = [f"paused: {_described(call)}" for call in calls]
    if run_id is None:
        lines.append("Nothing keeps this run. To be able to go on with one, give it a --run-id.")
    else:
        words = ["kotto", "decide", run_id, *(["CALL"] if len(calls) > 1 else []), *where]
        lines.append(f"Decide with `{shlex.join(words)}` and --approve, --deny or --result JSON.")
        lines.append("Then give this command again.")
    print(printable("\n".join(lines)), file=sys.stderr)


def _described(call: WaitingCall) -> str:
    return f"{call.id} {spelled_call(call.name, call.arguments)} needs its {call.needs}"
