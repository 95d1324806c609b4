"""A run's log: its events as lines of JSON. Each part is stored once, in an activity's result."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from temporalio.api.enums.v1 import TimeoutType
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from kotto._engine.records.record import DAMAGE
from kotto._loop.codec import read_event, write_event
from kotto._loop.events import Event
from kotto.temporal._protocol import ClusterError, Report, Start

_STARTED = b'{"type":"call_started",'


class Stored(NamedTuple):
    start: Start
    log: str
    """Whole lines. A worker may have been lost in the middle of one."""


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


async def read(client: Client, run_id: str, execution: str | None) -> Stored:
    """Return what a workflow execution has stored, with those that it goes on from."""
    start, reports, previous = await _read_execution(client, run_id, execution)
    while previous:
        try:
            _, earlier, previous = await _read_execution(client, run_id, previous)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            raise ClusterError(
                f"The server has deleted the start of the long run {run_id!r}. Use a new id, and"
                " give the namespace a retention period that is longer than such runs."
            ) from None
        reports = earlier + reports
    log = bytearray()
    for report, was_followed in reports:
        if report.text:
            log[report.at :] = report.text.encode()
            if not was_followed:
                _take_back_starts(log, report.at)
    return Stored(start, log[: log.rfind(b"\n") + 1].decode())


async def _read_execution(
    client: Client, run_id: str, execution: str | None
) -> tuple[Start, list[tuple[Report, bool]], str]:
    """Return its argument, its reports, and the execution before it.

    A report comes with False if no worker ever got the activity that it asked for.
    """
    history = await client.get_workflow_handle(run_id, run_id=execution).fetch_history()
    started = history.events[0].workflow_execution_started_event_attributes
    (start,) = await client.data_converter.decode(started.input.payloads, [Start])
    reports: list[tuple[Report, bool]] = []
    for event in history.events:
        timeout = event.activity_task_timed_out_event_attributes.failure.timeout_failure_info
        if result := event.activity_task_completed_event_attributes.result.payloads:
            reports.append(((await client.data_converter.decode(result, [Report]))[0], True))
        elif reports and timeout.timeout_type == TimeoutType.TIMEOUT_TYPE_SCHEDULE_TO_START:
            reports[-1] = reports[-1][0], False
    return start, reports, started.continued_execution_run_id


def _take_back_starts(log: bytearray, since: int) -> None:
    """Remove the last events if they start calls, which are then known not to have run."""
    while (last := log.rfind(b"\n", 0, -1) + 1) >= since and log.startswith(_STARTED, last):
        del log[last:]
