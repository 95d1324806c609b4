"""What `kotto runs` prints: a table, JSON, one run's trace, or one request."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from kotto._conversation.exchange import Request
from kotto._conversation.history import write_message
from kotto._conversation.usage import write_usage
from kotto._engine.records.run_info import RunInfo
from kotto._errors import UsageError
from kotto._loop.events import Event
from kotto._loop.public import public_events
from kotto._render.terminal import printable


def show_table(runs: Sequence[RunInfo]) -> None:
    """Print a line for each run, and one more for each further call that waits."""
    has_owners = any(run.owner for run in runs)
    rows = [("ID", "STATUS", "AGENT", "UPDATED", *["OWNER"] * has_owners, "WAITING")]
    for run in runs:
        updated, owner = f"{run.updated.astimezone():%F %R}", [run.owner or ""] * has_owners
        first, *more = [f"{each.id} {each.name}: {each.needs}" for each in run.calls] or [""]
        rows.append((run.id, run.status, run.agent, updated, *owner, first))
        rows += [("",) * (len(rows[0]) - 1) + (each,) for each in more]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    # Nothing is wrapped, so that each run can be found by its id.
    for row in rows:
        cells = (
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        print(printable("  ".join(cells).rstrip().replace("\n", "\\n")))


def show_json(runs: Sequence[RunInfo]) -> None:
    print("[")
    for number, run in enumerate(runs, 1):
        print(_dumps(_as_data(run)) + "," * (number < len(runs)))
    print("]")


def show_run_json(run: RunInfo, events: Sequence[Event]) -> None:
    listed = [json.loads(each.to_json()) for each in public_events(events)]
    print(_dumps(_as_data(run) | {"events": listed}))


def show_request(id: str, requests: Sequence[Request | None], number: int, form: str) -> None:
    from kotto._journal.requests import not_kept

    if number > len(requests):
        remedy = (
            f"Give --request from 1 to {len(requests)}." if requests else "It has no reply yet."
        )
        raise UsageError(f"The run {id!r} has no turn {number}. {remedy}")
    if (request := requests[number - 1]) is None:
        raise not_kept(id)
    if form == "json":
        tools = [vars(each) for each in request.tools]
        messages = [write_message(replace(each, sealed=None)) for each in request.messages]
        data = {"system": request.system, "tools": tools, "messages": messages}
        print(_dumps(data | {"must_call": request.must_call, "grammar": request.grammar}))
    else:
        text = "\n\n".join(_sections(request))
        print(printable(text) if sys.stdout.isatty() else text)


def _sections(request: Request) -> Iterator[str]:
    yield from [f"[system]\n{request.system}"] if request.system else []
    for tool in request.tools:
        schema = json.dumps(tool.parameters, ensure_ascii=False)
        yield "\n".join(filter(None, [f"[tool {tool.name}]", tool.description, schema]))
    for message in request.messages:
        who = f"result of {message.call_id}" if message.role == "tool" else message.role
        files = [f"({each.media_type})" for each in message.images]
        files += [f"({each.media_type})" for each in message.documents]
        calls = [f"{each.id}: {each.name} {each.arguments}" for each in message.calls]
        yield "\n".join(filter(None, [f"[{who}]", message.text, *files, *calls]))


def _as_data(run: RunInfo) -> dict[str, Any]:
    return vars(run) | {
        "started": run.started.isoformat(),
        "updated": run.updated.isoformat(),
        "calls": [vars(each) for each in run.calls],
        "usage": write_usage(run.usage),
    }


def _dumps(data: object) -> str:
    try:
        return printable(json.dumps(data, ensure_ascii=False, allow_nan=False))
    except ValueError:  # A model may write 1e999. JSON has no word for that, so it goes as text.
        return _dumps(json.loads(json.dumps(data), parse_constant=str))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
