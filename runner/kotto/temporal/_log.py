"""A run's log: its events as lines of JSON. Each is stored in the result of an activity."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import NamedTuple

from temporalio.api.enums.v1 import TimeoutType
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from kotto._engine.records.record import DAMAGE
from kotto._loop.codec import read_event, write_event
from kotto._loop.events import Event
from kotto.temporal import _parts
from kotto.temporal._lookup import key_of
from kotto.temporal._packing import unpack
from kotto.temporal._protocol import KEEP, PAGE, ClusterError, Inputs, Owner, Start

_STARTED = b'{"type":"call_started",'


class Stored(NamedTuple):
    start: Start
    inputs: Inputs
    text: str
    """All that was reported. A worker may be, or have been lost, in the middle of a line."""
    needs_parts: bool
    """Whether some of this was read from closed executions, which retention will remove."""

    @property
    def log(self) -> str:
        """The whole lines."""
        return self.text[: self.text.rfind("\n") + 1]


class _Page(NamedTuple):
    at: int
    text: str
    was_followed: bool = True
    """False if no worker ever got the activity that its report asked for."""


def write_lines(events: Iterable[Event]) -> str:
    """Return events as ASCII text, a line for each."""
    return "".join(json.dumps(write_event(each), separators=(",", ":")) + "\n" for each in events)


def read_lines(run_id: str, text: str) -> list[Event]:
    """Return the events of whole lines."""
    try:
        return [read_event(json.loads(line)) for line in text.splitlines()]
    except DAMAGE:
        raise ClusterError(
            f"The events of run {run_id!r} cannot be read. Upgrade kotto if a newer release wrote"
            " them."
        ) from None


def write_inputs(inputs: Inputs) -> str:
    return json.dumps(asdict(inputs))


async def read(client: Client, run_id: str, execution: str | None) -> Stored:
    """Return what a workflow execution has stored, with all that it goes on from."""
    start, pages, previous = await _read_execution(client, run_id, execution)
    needs_parts = bool(previous and not start.parts)
    while previous and not start.parts:
        try:
            start, earlier, previous = await _read_execution(client, run_id, previous)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            raise ClusterError(
                f"The server has deleted the start of the long run {run_id!r}, which an earlier"
                " release of kotto left in a closed execution. Use a new id."
            ) from None
        pages = earlier + pages
    parts = [await _parts.read(client, run_id, each) for each in start.parts]
    inputs = parts[0] if parts else unpack(start.packed_inputs)
    log = bytearray("".join(parts[1:]).encode())
    for at, text, was_followed in pages:
        if text:
            log[at:] = unpack(text).encode()
            if not was_followed:
                _take_back_starts(log, at)
    given = Inputs(**json.loads(inputs)) if inputs else start.inputs
    return Stored(start, given, log.decode(), needs_parts)


async def keep(client: Client, run_id: str, execution: str | None, queue: str) -> list[str]:
    """Copy a run's inputs and log to parts, and return their ids for the next execution."""
    try:
        stored = await read(client, run_id, execution)
    except ClusterError:
        return []  # The start is lost already. The worker that holds the run may still finish it.
    owner, ids = Owner(run_id, key_of(run_id, stored.start.memo)), []
    pages = (stored.text[at : at + PAGE] for at in range(0, len(stored.text), PAGE))
    for text in (write_inputs(stored.inputs), *pages):
        ids.append(_parts.id_of(owner, text))
        if ids[-1] not in stored.start.parts:
            await _parts.write(client, owner, queue, text)
    return ids


async def _read_execution(
    client: Client, run_id: str, execution: str | None
) -> tuple[Start, list[_Page], str]:
    """Return its argument, the pages of its reports, and the execution before it."""
    history = await client.get_workflow_handle(run_id, run_id=execution).fetch_history()
    started = history.events[0].workflow_execution_started_event_attributes
    (start,) = await client.data_converter.decode(started.input.payloads, [Start])
    pages: list[_Page] = []
    for event in history.events:
        if event.activity_task_scheduled_event_attributes.activity_type.name == KEEP:
            break  # It is an execution's last activity, and its result is no report.
        timeout = event.activity_task_timed_out_event_attributes.failure.timeout_failure_info
        if result := event.activity_task_completed_event_attributes.result.payloads:
            (report,) = await client.data_converter.decode(result)
            pages.append(_Page(report["at"], report["text"]))
        elif pages and timeout.timeout_type == TimeoutType.TIMEOUT_TYPE_SCHEDULE_TO_START:
            pages[-1] = pages[-1]._replace(was_followed=False)
    return start, pages, started.continued_execution_run_id


def _take_back_starts(log: bytearray, since: int) -> None:
    """Remove the last events if they start calls, which are then known not to have run."""
    while (last := log.rfind(b"\n", 0, -1) + 1) >= since and log.startswith(_STARTED, last):
        del log[last:]
