"""Parts: text that a run needs and its current execution does not hold.

These are large decisions, and the inputs and log of a run that has gone on in a new execution. Each
is the argument of a workflow of its own, which stays open for as long as the server has the run,
since retention removes only what is closed.
"""

import hashlib
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from kotto._engine.concurrency.runtimes import in_thread
from kotto._errors import UsageError
from kotto.temporal._lookup import find
from kotto.temporal._packing import pack, unpack
from kotto.temporal._protocol import CHECK, PART, ClusterError, Owner, parts_queue

CHECK_EVERY = timedelta(days=1)


@workflow.defn(name=PART, sandboxed=False)
class PartWorkflow:
    @workflow.run
    async def run(self, owner: Owner, text: str) -> None:
        """Stay open until the run is gone, whether it was deleted or retention has removed it."""
        await workflow.sleep(CHECK_EVERY)
        minute = timedelta(minutes=1)
        while await workflow.execute_activity(CHECK, owner, start_to_close_timeout=minute):
            await workflow.sleep(CHECK_EVERY)


def id_of(owner: Owner, text: str) -> str:
    return _prefix(owner) + hashlib.sha256(text.encode()).hexdigest()[:32]


def query_for(owner: Owner) -> str:
    """Return the query that lists a run's parts."""
    return f"WorkflowType = '{PART}' AND WorkflowId STARTS_WITH '{_prefix(owner)}'"


async def write(client: Client, owner: Owner, queue: str, text: str) -> str:
    """Store ASCII text as a part, and return its id. The same text is stored once."""
    id, packed = id_of(owner, text), await in_thread(lambda: pack(text))
    with suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(
            PART, args=[owner, packed], id=id, task_queue=parts_queue(queue)
        )
    return id


async def read(client: Client, run_id: str, id: str) -> str:
    try:
        first = await anext(client.get_workflow_handle(id).fetch_history_events(page_size=1))
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        raise ClusterError(
            f"The workflow {id}, with a part of the run {run_id!r}, was deleted. Use a new id."
        ) from None
    payloads = first.workflow_execution_started_event_attributes.input.payloads
    return unpack((await client.data_converter.decode(payloads))[1])


async def is_needed(client: Client, owner: Owner) -> bool:
    """Return whether the server still has the run."""
    try:
        found = await find(client, owner.id)
    except UsageError:  # Another program has taken the id.
        return False
    return found is not None and found.key == owner.key


def _prefix(owner: Owner) -> str:
    return f"kotto-part:{owner.key}:"
