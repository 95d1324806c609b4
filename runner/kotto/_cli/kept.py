"""`kotto runs`, `decide` and `purge`, and what `kotto run` says of a pause."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from kotto._cli import listing
from kotto._cli.temporal import cluster_at
from kotto._engine.records.decisions import Edited, Returned, Verdict, WaitingCall, describe_terms
from kotto._engine.records.run_info import RunInfo, RunStatus
from kotto._errors import UsageError
from kotto._host import person
from kotto._journal.journal import Journal
from kotto._loop.events import Event
from kotto._loop.tree import RunTree
from kotto._manifest.exact_json import float_or_decimal
from kotto._render.terminal import printable, spelled_call
from kotto._signals import Feedback

if TYPE_CHECKING:
    from kotto.temporal import Cluster

DEFAULT_JOURNAL = Path(".kotto", "runs.db")
_AT_A_TERMINAL = 50
"""How many runs a terminal is shown, unless `--limit` says otherwise."""
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def keeper_of(journal: str | None, temporal: str | None) -> "Journal | Cluster":
    """Return what `--journal` or `--temporal` names."""
    return journal_at(journal) if temporal is None else cluster_at(temporal, journal)


def journal_at(given: str | None, *, writing: bool = False) -> Journal:
    """Return the given journal, or the current folder's, which git is told to ignore."""
    given = (os.environ.get("KOTTO_JOURNAL") or None) if given is None else given
    if given is None and writing and not DEFAULT_JOURNAL.parent.exists():
        try:
            DEFAULT_JOURNAL.parent.mkdir(mode=0o700, exist_ok=True)
            DEFAULT_JOURNAL.with_name(".gitignore").write_text("*\n")
        except OSError as error:
            raise UsageError(
                f"Cannot make {DEFAULT_JOURNAL}: {error.strerror}. Give --journal FILE."
            ) from None
    journal = Journal(DEFAULT_JOURNAL if given is None else given)
    if given and journal.path and not writing and not journal.path.exists():
        raise UsageError(f"{given} does not exist. Give the file that `kotto run` was given.")
    return journal


def journal_flag(given: str | None) -> list[str]:
    """Return `--journal` for a command that is printed, which must show no password."""
    if given is None:
        return []
    has_secret = re.search(r"://([^@]*:.*@|.*(password|secret)\w*=)", given)
    return ["--journal", "URL" if has_secret else given]


def time_of(flag: str, text: str) -> datetime:
    """Return the time that an age such as `30d` stands for, or a date."""
    with suppress(ValueError, OverflowError):
        if age := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        return datetime.fromisoformat(text).astimezone()
    raise UsageError(
        f"{flag} is {text!r}. Give an age in s, m, h, d or w, such as 30d, or a date, such as"
        " 2027-01-31."
    )


def list_runs(
    keeper: "Journal | Cluster",
    form: str,
    *,
    status: RunStatus | None,
    owner: str | None,
    since: datetime | None,
    limit: int | None,
) -> None:
    is_cut = limit is None and form == "text" and sys.stdout.isatty()
    most = _AT_A_TERMINAL + 1 if is_cut else limit
    if isinstance(keeper, Journal):
        runs = keeper.runs(status=status, owner=owner, since=since, limit=most)
    elif owner is not None:
        raise UsageError("Only a journal's runs have owners. Leave out --owner or --temporal.")
    else:
        runs = [run for run in keeper.runs() if status in (None, run.status)]
        runs = [run for run in runs if since is None or run.updated >= since][-(most or 0) :]
    if form == "json":
        listing.show_json(runs)
    elif runs:
        listing.show_table(runs[-_AT_A_TERMINAL:] if is_cut else runs)
    elif status or owner or since:
        print("No run passes these filters.", file=sys.stderr)
    else:
        print("There are no runs. `kotto run FILE --run-id ID` keeps one.", file=sys.stderr)
    if is_cut and len(runs) > _AT_A_TERMINAL:
        print(f"These are the newest {_AT_A_TERMINAL}. For more, give --limit N.", file=sys.stderr)


def show_one(keeper: "Journal | Cluster", id: str, request: int | None, form: str) -> None:
    if request is None:
        show = listing.show_run_json if form == "json" else show_run
        show(keeper._info_of(id), keeper._all_events(id))
    elif isinstance(keeper, Journal):
        listing.show_request(id, keeper._requests(id), request, form)
    else:
        raise UsageError("Only a journal keeps requests. Leave out --request or --temporal.")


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
    if not isinstance(arguments := _json("--edit", edit, remedy, float_or_decimal), dict):
        raise UsageError(f"--edit is no JSON object. {remedy}")
    return Edited(arguments)


def _json(flag: str, text: str, remedy: str, number: Callable[[str], object] = float) -> object:
    try:
        return json.loads(text, parse_float=number)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{flag} is not JSON: {error}. {remedy}") from None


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
