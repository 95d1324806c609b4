"""The requests of a client: starting a run, waiting for it, deciding, listing and deleting."""

import asyncio
import hashlib
import json
import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NoReturn

from temporalio.api.common.v1 import WorkflowExecution as ExecutionId
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import (
    DeleteWorkflowExecutionRequest,
    DescribeNamespaceRequest,
    DescribeTaskQueueRequest,
)
from temporalio.client import (
    Client,
    WorkflowExecution,
    WorkflowExecutionDescription,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.client import WorkflowExecutionStatus as Status
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import TemporalError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from kotto._engine.concurrency.runtimes import in_thread
from kotto._engine.performing.outcomes import exception_for
from kotto._engine.records.decisions import WaitingCall
from kotto._engine.records.record import Record
from kotto._engine.records.run_info import RunInfo
from kotto._engine.scoping.pausing import Paused
from kotto._errors import KottoError, ResumeError, RunBusyError, UsageError
from kotto._loop.data import Decision, Outcome
from kotto._loop.events import CallDecided, Event
from kotto.temporal import _log
from kotto.temporal._protocol import (
    MAX_BYTES,
    MEMO,
    WORKFLOW,
    ClusterError,
    Decided,
    Inputs,
    Memo,
    Options,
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
_OPEN = (Status.RUNNING, Status.CONTINUED_AS_NEW)


@dataclass(frozen=True)
class _Found:
    """The last execution of a run's workflow."""

    execution: WorkflowExecution
    memo: Memo

    @property
    def is_open(self) -> bool:
        return self.execution.status in _OPEN

    @property
    def status(self) -> Any:
        if self.is_open or self.execution.status == Status.FAILED:
            return self.memo.status
        return "done" if self.execution.status == Status.COMPLETED else "cancelled"

    def info(self) -> RunInfo:
        memo = self.memo
        calls = (
            WaitingCall(
                c.id,
                c.name,
                json.loads(c.arguments),
                c.needs,
                c.agent,
                tuple(c.path),
                json.loads(c.defaults),
            )
            for c in memo.calls
        )
        return RunInfo(
            self.execution.id,
            memo.agent or "",
            self.status,
            datetime.fromtimestamp(memo.started, UTC),
            self.execution.close_time or datetime.fromtimestamp(memo.updated, UTC),
            tuple(calls) if self.is_open else (),
        )


async def checked(client: Client) -> Client:
    """Return the client, once the server has shown that it knows its namespace."""
    request = DescribeNamespaceRequest(namespace=client.namespace)
    await client.workflow_service.describe_namespace(request)
    return client


async def run(
    client: Client, id: str, queue: str, inputs: Inputs, options: Options, spaced_text: str = ""
) -> str:
    """Start the run or go on with it. Return its value as JSON text, or raise how it stopped.

    Args:
        spaced_text: The message's text with spaced JSON. Every release binds the id to that.
    """
    bound_to = asdict(inputs)
    if spaced_text:
        bound_to["message"]["text"] = spaced_text
    asked = json.dumps([queue, bound_to], sort_keys=True)
    if len(asked) > MAX_BYTES:
        raise UsageError(
            f"The inputs are over {MAX_BYTES:,} bytes, which Temporal cannot take. Give their"
            " address, and a tool that reads them."
        )
    memo = Memo(hashlib.sha256(asked.encode()).hexdigest()[:32], time.time(), time.time())
    while True:
        try:
            await _set_going(client, id, queue, Start(inputs, options, memo))
        except WorkflowAlreadyStartedError:
            continue
        return await _wait(client, id)


async def decide(client: Client, id: str, call_id: str, decision: Decision) -> None:
    """Have the workflow take a decision."""
    found, line = await _existing(client, id), _log.write_lines([CallDecided(call_id, decision)])
    if len(json.dumps(line)) > MAX_BYTES:
        raise UsageError(f"The result is over {MAX_BYTES:,} bytes. Give a shorter one.")
    waiting = {each.id: each.needs for each in found.info().calls}
    needs = waiting.pop(call_id, None)
    if needs and await _update(client, found, "decide", Decided(call_id, needs, line)):
        return
    others = f"These wait: {', '.join(waiting)}." if waiting else "No call of it waits."
    raise UsageError(
        f"In run {id!r}, the call {call_id!r} is not waiting: it may have been decided already."
        f" {others}"
    )


async def runs(client: Client) -> list[RunInfo]:
    """Return the runs of the namespace, oldest first."""
    last: dict[str, _Found] = {}
    query = f"WorkflowType = '{WORKFLOW}' AND ExecutionStatus != 'ContinuedAsNew'"
    async for each in client.list_workflows(query):
        if each.id not in last or last[each.id].execution.start_time < each.start_time:
            last[each.id] = _Found(each, await each.memo_value(MEMO, type_hint=Memo))
    return sorted((each.info() for each in last.values()), key=lambda run: (run.started, run.id))


async def info(client: Client, id: str) -> RunInfo:
    return (await _existing(client, id)).info()


async def events(client: Client, id: str) -> list[Event]:
    """Return all of a run's events, the internal ones too."""
    stored = await _log.read(client, id, (await _existing(client, id)).execution.run_id)
    return await in_thread(partial(_log.read_lines, id, stored.log))


async def delete(client: Client, id: str) -> None:
    """Have the server delete each of a run's executions."""
    found = await _existing(client, id)
    if found.status == "running":
        raise RunBusyError(f"The run {id!r} is under way. Wait for it to end or pause.")
    executions = {found.execution.run_id}
    query = f"WorkflowType = '{WORKFLOW}' AND WorkflowId = {json.dumps(id, ensure_ascii=False)}"
    executions.update([each.run_id async for each in client.list_workflows(query) if each.id == id])
    for each in executions:
        execution = ExecutionId(workflow_id=id, run_id=each)
        await client.workflow_service.delete_workflow_execution(
            DeleteWorkflowExecutionRequest(namespace=client.namespace, workflow_execution=execution)
        )


def explain(error: TemporalError, address: str) -> ClusterError:
    """Return a failed request to the server as an error with a remedy."""
    remedy = (
        "Check TEMPORAL_NAMESPACE and your credentials."
        if isinstance(error, RPCError) and error.status not in _PASSING
        else "Check the address, and that the server is up. A run that has started is not lost."
    )
    return ClusterError(f"Cannot use Temporal at {address}: {str(error).rstrip('.')}. {remedy}")


async def _find(client: Client, id: str) -> _Found | None:
    try:
        described = await client.get_workflow_handle(id).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        await checked(client)
        return None
    if described.workflow_type != WORKFLOW:
        raise UsageError(f"The id {id!r} is that of another program's workflow. Use another.")
    return _Found(described, await described.memo_value(MEMO, type_hint=Memo))


async def _existing(client: Client, id: str) -> _Found:
    if found := await _find(client, id):
        return found
    address = client.service_client.config.target_host
    raise UsageError(f"There is no run {id!r} on Temporal at {address}. `kotto runs` lists them.")


async def _set_going(client: Client, id: str, queue: str, start: Start) -> None:
    found = await _find(client, id)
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
    elif found.is_open and found.status != "running":
        await _update(client, found, "call_again", start.options)


async def _update(client: Client, found: _Found, name: str, argument: object) -> bool:
    """Send an update. Return False if the workflow has refused it, or has ended."""
    queue, handle = found.execution.task_queue, client.get_workflow_handle(found.execution.id)
    await _require_worker(client, queue)
    try:
        await handle.execute_update(name, argument, rpc_timeout=timedelta(seconds=UNATTENDED))
    except WorkflowUpdateRPCTimeoutOrCancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from None
        raise _no_worker(queue, " It may still take this request: see `kotto runs`.") from None
    except WorkflowUpdateFailedError:
        return False
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return False
    return True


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


async def _wait(client: Client, id: str) -> str:
    """Poll, since a workflow that pauses gives no result to wait for."""
    pause, progress = 0.02, (0, 0)
    seen = attended = time.monotonic()
    while True:
        await asyncio.sleep(pause := min(pause * 1.2, 1.0))
        try:
            found = await _existing(client, id)
            execution, now = found.execution, time.monotonic()
            if found.status == "done":
                return str(await client.get_workflow_handle(id, run_id=execution.run_id).result())
        except RPCError as error:
            if error.status not in _PASSING or time.monotonic() - seen > OUTAGE:
                raise
            attended = time.monotonic()
            continue
        if found.status != "running":
            raise _stopped(found)
        assert isinstance(execution, WorkflowExecutionDescription)
        raw = execution.raw_description
        before, progress = progress, (execution.history_length, raw.pending_workflow_task.attempt)
        if progress != before or not raw.HasField("pending_workflow_task"):
            attended = now
        elif now - attended > UNATTENDED:
            raise _no_worker(execution.task_queue, f" The run {id!r} then goes on.")
        seen = now


def _stopped(found: _Found) -> KottoError:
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
