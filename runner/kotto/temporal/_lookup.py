"""What the server knows of a run without a worker: its last execution, and that one's memo."""

import hashlib
import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowExecution
from temporalio.client import WorkflowExecutionStatus as Status
from temporalio.service import RPCError, RPCStatusCode

from kotto._conversation.usage import read_usage
from kotto._engine.records.decisions import WaitingCall
from kotto._engine.records.run_info import RunInfo, RunStatus
from kotto._errors import UsageError
from kotto._host.log import LOG
from kotto.temporal._packing import unpack
from kotto.temporal._protocol import ANSWERED, MEMO, WORKFLOW, ClusterError, Memo, read_memo

_OPEN = (Status.RUNNING, Status.CONTINUED_AS_NEW)
_GIVE_CODEC = "Give `Cluster` a client with the payload codec that the workers have."


@dataclass(frozen=True)
class Found:
    """The last execution of a run's workflow."""

    execution: WorkflowExecution
    memo: Memo

    @property
    def is_open(self) -> bool:
        return self.execution.status in _OPEN

    @property
    def is_held(self) -> bool:
        return self.is_open and self.memo.is_held

    @property
    def key(self) -> str:
        return key_of(self.execution.id, self.memo)

    @property
    def status(self) -> RunStatus:
        if self.is_open:
            return self.memo.status
        if self.execution.status == Status.FAILED:
            return "failed"
        return "done" if self.execution.status == Status.COMPLETED else "cancelled"

    def info(self) -> RunInfo:
        memo = self.memo
        calls = (
            WaitingCall(
                each.id,
                each.name,
                json.loads(unpack(each.arguments)),
                each.needs,
                each.agent,
                tuple(each.path),
                json.loads(each.defaults),
            )
            for each in memo.calls
        )
        return RunInfo(
            self.execution.id,
            memo.agent or "",
            self.status,
            datetime.fromtimestamp(memo.started, UTC),
            self.execution.close_time or datetime.fromtimestamp(memo.updated, UTC),
            tuple(calls) if self.is_open else (),
            usage=read_usage(memo.usage or {}),
        )


def key_of(id: str, memo: Memo) -> str:
    """Return what tells a run from an earlier or later one with the same id."""
    return hashlib.sha256(f"{id} {memo.started:.6f}".encode()).hexdigest()[:32]


async def checked(client: Client) -> Client:
    """Return the client, once the server has shown that it knows its namespace."""
    request = DescribeNamespaceRequest(namespace=client.namespace)
    await client.workflow_service.describe_namespace(request)
    return client


async def find(client: Client, id: str) -> Found | None:
    try:
        described = await client.get_workflow_handle(id).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        await checked(client)
        return None
    if described.workflow_type != WORKFLOW:
        raise UsageError(f"The id {id!r} is that of another program's workflow. Use another.")
    if memo := await _memo_of(described):
        return Found(described, memo)
    raise ClusterError(f"This client cannot decode the run {id!r}. {_GIVE_CODEC}")


async def existing(client: Client, id: str) -> Found:
    if found := await find(client, id):
        return found
    address = client.service_client.config.target_host
    raise UsageError(f"There is no run {id!r} on Temporal at {address}. `kotto runs` lists them.")


async def info(client: Client, id: str) -> RunInfo:
    return (await existing(client, id)).info()


async def runs(client: Client) -> list[RunInfo]:
    """Return the runs of the namespace, oldest first. One that cannot be decoded hides no other."""
    last: dict[str, WorkflowExecution] = {}
    query = f"WorkflowType = '{WORKFLOW}' AND ExecutionStatus != 'ContinuedAsNew'"
    async for each in client.list_workflows(query):
        if each.id not in last or last[each.id].start_time < each.start_time:
            last[each.id] = each
    found, undecoded = [], 0
    for each in last.values():
        if not (memo := await _memo_of(each)):
            began, undecoded = each.start_time.timestamp(), undecoded + 1
            memo = Memo("", began, began, agent="<encoded>")
        found.append(Found(each, memo).info())
    if undecoded:
        message = "Cannot decode %d of the runs, so those that wait are listed as running. %s"
        LOG.warning(message, undecoded, _GIVE_CODEC)
    return sorted(found, key=lambda run: (run.started, run.id))


async def _memo_of(execution: WorkflowExecution) -> Memo | None:
    try:
        memo = read_memo(await execution.memo_value(MEMO))
        answered = set(await execution.memo_value(ANSWERED, []))
    except Exception:  # A codec with another key may raise anything.
        return None
    return replace(memo, calls=[each for each in memo.calls if each.id not in answered])
