"""The requests of a client: starting a run, waiting for it, deciding and deleting."""

import asyncio
import hashlib
import json
import os
import random
import time
from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from temporalio.api.common.v1 import WorkflowExecution as ExecutionId
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import (
    DeleteWorkflowExecutionRequest,
    DescribeTaskQueueRequest,
)
from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import TemporalError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from kotto._engine.concurrency.runtimes import in_thread
from kotto._engine.performing.outcomes import exception_for
from kotto._engine.records.decisions import WaitingCall
from kotto._engine.records.record import Record, not_waiting
from kotto._engine.scoping.pausing import Paused
from kotto._errors import KottoError, ResumeError, RunBusyError, UsageError
from kotto._loop.data import Decision, Outcome
from kotto._loop.events import CallDecided, Event
from kotto.temporal import _log, _parts
from kotto.temporal._lookup import Found, existing, find
from kotto.temporal._packing import MAX_BYTES, escaped_size, pack, size_of, unpack
from kotto.temporal._protocol import (
    FULL,
    HELD,
    MEMO,
    WORKFLOW,
    ClusterError,
    Decided,
    Inputs,
    Memo,
    Options,
    Owner,
    Start,
)

WORKER_WAIT = 10.0
"""Seconds to wait for a queue's first worker."""
UNATTENDED = 30.0
"""Seconds that a run or an update may wait for a worker before the caller is told."""
OUTAGE = 60.0
"""Seconds that a caller goes on waiting for a run while the server is away."""
_LONG_POLL = 75.0
_PASSING = (
    RPCStatusCode.CANCELLED,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.UNKNOWN,
)
_IN_AN_UPDATE = 20_000
"""The most characters of a decision that is no part. A workflow task echoes all its updates."""
_DECIDING_AT_ONCE = 8
"""By default the server refuses a workflow's eleventh open update."""
_DECIDING: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()


async def run(
    client: Client, id: str, queue: str, inputs: Inputs, options: Options, spaced_text: str = ""
) -> str:
    """Start the run or go on with it. Return its value as JSON text, or raise how it stopped.

    Args:
        spaced_text: The message's text with spaced JSON. Every release binds the id to that.
    """
    if size_of(asdict(inputs)) > MAX_BYTES:
        raise UsageError(
            f"The inputs are over {MAX_BYTES:,} bytes, which Temporal cannot take. Give their"
            " address, and a tool that reads them."
        )
    bound_to = asdict(inputs)
    if spaced_text:
        bound_to["message"]["text"] = spaced_text
    asked = json.dumps([queue, bound_to], sort_keys=True)
    memo = Memo(hashlib.sha256(asked.encode()).hexdigest()[:32], time.time(), time.time())
    start = Start(inputs, options, memo)
    if escaped_size(inputs) > MAX_BYTES:
        start = Start(Inputs(), options, memo, packed_inputs=pack(_log.write_inputs(inputs)))
    while True:
        try:
            await _set_going(client, id, queue, start)
        except WorkflowAlreadyStartedError:
            continue
        ended = await _wait(client, id)
        if isinstance(ended, str):
            return ended
        if errors := _invalid_edits(ended):
            # As with a journal, one caller is told, and the next one finds the call waiting.
            await _update(client, ended, "call_again", options)
            raise ResumeError("\n".join(errors))
        raise _stopped(ended)


async def decide(client: Client, id: str, call_id: str, decision: Decision) -> None:
    """Have the workflow take a decision."""
    if size_of(asdict(decision)) > MAX_BYTES + len(decision.verdict):
        raise UsageError(f"The decision is over {MAX_BYTES:,} bytes. Give a shorter one.")
    line = _log.write_lines([CallDecided(call_id, decision)])
    async with _DECIDING.setdefault(id, asyncio.Semaphore(_DECIDING_AT_ONCE)):
        found = await existing(client, id)
        if found.is_held:
            raise _held(id)
        waiting = {each.id: each.needs for each in found.memo.calls if found.is_open}
        needs = waiting.pop(call_id, None)
        if not (needs and await _send(client, found, Decided(call_id, needs, line))):
            raise not_waiting(id, call_id, waiting, was_asked=True)


async def events(client: Client, id: str) -> list[Event]:
    """Return all of a run's events, the internal ones too."""
    stored = await _log.read(client, id, (await existing(client, id)).execution.run_id)
    return await in_thread(partial(_log.read_lines, id, stored.log))


async def delete(client: Client, id: str) -> None:
    """Have the server delete each of a run's executions and parts."""
    found = await existing(client, id)
    if found.is_held:
        raise _held(id)
    if found.status == "running":
        raise RunBusyError(f"The run {id!r} is under way. Wait for it to end or pause.")
    query = f"WorkflowType = '{WORKFLOW}' AND WorkflowId = {json.dumps(id, ensure_ascii=False)}"
    listed = [found.execution]
    listed += [each async for each in client.list_workflows(query) if each.id == id]
    listed += [each async for each in client.list_workflows(_parts.query_for(Owner(id, found.key)))]
    for workflow_id, run_id in dict.fromkeys((each.id, each.run_id) for each in listed):
        execution = ExecutionId(workflow_id=workflow_id, run_id=run_id)
        request = DeleteWorkflowExecutionRequest(
            namespace=client.namespace, workflow_execution=execution
        )
        try:
            await client.workflow_service.delete_workflow_execution(request, retry=True)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:  # The list may lag behind retention.
                raise


def explain(error: TemporalError, address: str) -> ClusterError:
    """Return a failed request to the server as an error with a remedy."""
    remedy = (
        "Check TEMPORAL_NAMESPACE and your credentials."
        if isinstance(error, RPCError) and error.status not in _PASSING
        else "Check the address, and that the server is up. A run that has started is not lost."
    )
    return ClusterError(f"Cannot use Temporal at {address}: {str(error).rstrip('.')}. {remedy}")


async def _set_going(client: Client, id: str, queue: str, start: Start) -> None:
    found = await find(client, id)
    # The id of a run that could not even start is still free.
    if found is None or (found.status == "failed" and found.memo.agent is None):
        await _require_worker(client, queue)
        reuse = WorkflowIDReusePolicy.REJECT_DUPLICATE
        reuse = WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY if found else reuse
        await client.start_workflow(
            WORKFLOW, start, id=id, task_queue=queue, id_reuse_policy=reuse, memo={MEMO: start.memo}
        )
    elif found.memo.asked != start.memo.asked:
        raise ResumeError(
            f"The run {id!r} was started with other inputs, or on another queue. Make the same"
            " call again, or use a new id."
        )
    elif found.is_held:
        raise _held(id)
    elif found.is_open and found.status != "running" and not _invalid_edits(found):
        refusal = await _update(client, found, "call_again", start.options)
        if refusal == HELD:
            raise _held(id)


async def _send(client: Client, found: Found, decided: Decided) -> bool:
    """Send a decision, by way of a part if need be. Return whether the workflow has taken it."""
    id, queue = found.execution.id, found.execution.task_queue
    is_small = len(decided.line) <= _IN_AN_UPDATE
    refusal = await _update(client, found, "decide", decided) if is_small else FULL
    if refusal == FULL:
        part = await _parts.write(client, Owner(id, found.key), queue, decided.line)
        refusal = await _update(client, found, "decide", replace(decided, line="", part=part))
    if refusal == HELD:
        raise _held(id)
    return refusal is None


async def _update(client: Client, found: Found, name: str, argument: object) -> str | None:
    """Send an update. If the workflow has refused it or has ended, return the type of refusal."""
    queue, handle = found.execution.task_queue, client.get_workflow_handle(found.execution.id)
    await _require_worker(client, queue)
    update_id, deadline = os.urandom(16).hex(), time.monotonic() + OUTAGE
    while True:
        try:
            timeout = timedelta(seconds=UNATTENDED)
            await handle.execute_update(name, argument, id=update_id, rpc_timeout=timeout)
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            raise _no_worker(queue, " It may still take this request: see `kotto runs`.") from None
        except WorkflowUpdateFailedError as error:
            return getattr(error.cause, "type", None) or ""
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return ""
            if error.status != RPCStatusCode.RESOURCE_EXHAUSTED or time.monotonic() > deadline:
                raise
            # Other processes have the workflow's open updates.
            await asyncio.sleep(random.uniform(0.05, 0.25))
        else:
            return None


async def _require_worker(client: Client, queue: str) -> None:
    """Raise unless a worker has polled the queue of late, or does so soon."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    deadline = time.monotonic() + WORKER_WAIT
    while True:
        pollers = (await client.workflow_service.describe_task_queue(request, retry=True)).pollers
        if any(time.time() - each.last_access_time.seconds < _LONG_POLL for each in pollers):
            return
        if time.monotonic() > deadline:
            raise _no_worker(queue)
        await asyncio.sleep(0.25)


def _no_worker(queue: str, more: str = "") -> ClusterError:
    return ClusterError(
        f"No worker answers on the queue {queue!r}. Start one with `kotto worker FILE --temporal"
        f" ADDRESS`.{more}"
    )


def _held(id: str) -> RunBusyError:
    return RunBusyError(
        f"A tool of the run {id!r} is still running on its worker. Wait for it to end: its result"
        " is then recorded."
    )


async def _wait(client: Client, id: str) -> str | Found:
    """Return the value, or the run once it has stopped. It polls, as a pause gives no result."""
    pause, progress = 0.02, (0, 0)
    seen = attended = time.monotonic()
    while True:
        await asyncio.sleep(pause := min(pause * 1.2, 1.0))
        try:
            found = await existing(client, id)
            execution, now = found.execution, time.monotonic()
            if found.status == "done":
                handle = client.get_workflow_handle(id, run_id=execution.run_id)
                return unpack(await handle.result())
        except RPCError as error:
            if error.status not in _PASSING or time.monotonic() - seen > OUTAGE:
                raise
            attended = time.monotonic()
            continue
        if found.status != "running":
            return found
        assert isinstance(execution, WorkflowExecutionDescription)
        raw = execution.raw_description
        before, progress = progress, (execution.history_length, raw.pending_workflow_task.attempt)
        if progress != before or not raw.HasField("pending_workflow_task"):
            attended = now
        elif now - attended > UNATTENDED:
            raise _no_worker(execution.task_queue, f" The run {id!r} then goes on.")
        seen = now


def _invalid_edits(found: Found) -> list[str]:
    errors = found.memo.invalid_edits if found.is_open else {}
    return [errors[each.id] for each in found.memo.calls if each.id in errors]


def _stopped(found: Found) -> KottoError:
    failure, run = found.memo.failure, found.info()
    if run.status == "paused":
        return _PausedOnCluster(run.id, run.calls)
    if run.status == "cancelled" or not failure:
        return KottoError(f"The run {run.id!r} was cancelled or ended on Temporal. Use a new id.")
    if failure.error == ClusterError.__name__:
        return ClusterError(*failure.details)
    details = tuple(failure.details)
    return exception_for(
        Outcome("failed", error=failure.error, details=details, final=failure.final)
    )


class _PausedOnCluster(Paused):
    """Its conversation stays on the cluster."""

    def __init__(self, run_id: str, calls: tuple[WaitingCall, ...]) -> None:
        super().__init__(Record(run_id))
        self.calls = calls

    def _capture(self) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.run_id, self.calls)

    def resume(self, decisions: object) -> NoReturn:
        self.to_json()

    def to_json(self) -> NoReturn:
        raise UsageError(f"Temporal keeps the run {self.run_id!r}. Use `cluster.decide(...)`.")
