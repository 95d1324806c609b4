"""Runs that outgrow a payload, a request or an execution."""

import asyncio
import base64
import random
from datetime import timedelta

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import RPCError

import kotto
from kotto import use
from kotto.temporal import _log, _parts, _workflow
from kotto.testing import Script, call
from support.cluster import until, waiting_in, worker_here


def noise(count, seed=0):
    """Return text that hardly compresses."""
    return base64.b64encode(random.Random(seed).randbytes(count)).decode()[:count]


def han(count):
    """Return text with three bytes to a character, and six once it is escaped."""
    return "".join(map(chr, random.Random(1).choices(range(0x4E00, 0x9FFF), k=count)))


def listed(server, query):
    async def fetch():
        client = await Client.connect(server.address)
        return [each async for each in client.list_workflows(query)]

    return asyncio.run(fetch())


def expire(server, execution):
    """Remove a closed execution, as retention does."""

    async def remove():
        client = await Client.connect(server.address)
        named = WorkflowExecution(workflow_id=execution.id, run_id=execution.run_id)
        request = DeleteWorkflowExecutionRequest(namespace="default", workflow_execution=named)
        await client.workflow_service.delete_workflow_execution(request)
        with pytest.raises(RPCError, match="not found"):
            for _ in range(1200):
                await client.get_workflow_handle(execution.id, run_id=execution.run_id).describe()
                await asyncio.sleep(0.05)

    asyncio.run(remove())


class Desk:
    def __init__(self, text=""):
        self.text = text

    @use(parallel=True)
    def fetch(self) -> None:
        raise kotto.Pause

    @use(read_only=True)
    def read(self) -> str:
        return self.text

    @use(confirm=True)
    def sign(self, text: str = "") -> None: ...

    @use
    def hand_in(self) -> None:
        raise kotto.Exit(self.text)


@pytest.mark.parametrize(("count", "size"), [(6, 900_000), (30, 19_000)])
def test_decisions_that_each_fit_also_fit_together(cluster, count, size):
    id, script = f"reports-{count}", Script([call("fetch")] * count, call("exit"))
    texts = [noise(size, n) for n in range(count)]

    async def decide(calls):
        decisions = zip(calls, map(kotto.Returned, texts), strict=True)
        await asyncio.gather(*(cluster.adecide(id, each.id, given) for each, given in decisions))

    with worker_here(cluster, Desk, kotto.Config(model=script, context_window=10**8)) as queue:
        asyncio.run(decide(waiting_in(cluster, id, queue)))
        cluster.run(id, queue)
    decided = [each.decision.text for each in cluster._all_events(id) if hasattr(each, "decision")]
    assert sorted(decided) == sorted(f'"{each}"' for each in texts)


@pytest.mark.parametrize("text", [han(330_000), '"\\' * 245_000], ids=["han", "quotes"])
def test_limits_count_the_text_and_not_its_escapes(cluster, text):
    id, script = f"escaped-{len(text)}", Script(call("sign", text=text), call("hand_in"))
    settings = kotto.Config(model=script, context_window=10**8)
    with worker_here(cluster, lambda: Desk(text), settings) as queue:
        (waiting,) = waiting_in(cluster, id, queue, text)
        assert waiting.arguments == {"text": text} and script.requests[0].messages[0].text == text
        with pytest.raises(kotto.UsageError, match="over 1,000,000 bytes"):
            cluster.decide(id, waiting.id, kotto.Returned(text * 2))
        cluster.decide(id, waiting.id, kotto.Returned(text))
        assert cluster.run(id, queue, text) == text


def test_a_kept_result_of_the_largest_size_can_be_paged_on_another_worker(cluster):
    text = ("😀" + han(9_999)) * 199 + "é" * 9_990 + "the end"

    def page(request):
        (read,) = (each for each in request.messages if each.name == "read")
        return call("read_result", id=read.call_id, offset=len(text) - 1000)

    script = Script(call("read"), call("sign"), page, call("exit"))
    with worker_here(cluster, lambda: Desk(text), kotto.Config(model=script)) as queue:
        (waiting,) = waiting_in(cluster, "paged", queue)
    with worker_here(cluster, Desk, kotto.Config(model=script), queue=queue):
        cluster.decide("paged", waiting.id, True)
        cluster.run("paged", queue)
    assert text[-1000:] in script.requests[-1].messages[-1].text


def test_a_run_outlasts_its_earlier_executions_and_its_parts_end_after_it(
    server, cluster, monkeypatch
):
    monkeypatch.setattr(_workflow, "MOST_BYTES", 500_000)
    monkeypatch.setattr(_parts, "CHECK_EVERY", timedelta(seconds=2))
    text, script = noise(700_000), Script(*[call("read"), call("sign")] * 2, call("exit"))
    settings = kotto.Config(model=script, max_result_chars=10**6, context_window=10**8)
    closed = "WorkflowId = 'outlasting' AND ExecutionStatus = 'ContinuedAsNew'"
    with worker_here(cluster, lambda: Desk(text), settings) as queue:
        parts = f"TaskQueue = '{queue}@parts' AND ExecutionStatus = 'Running'"
        cluster.decide("outlasting", waiting_in(cluster, "outlasting", queue, "Hi")[0].id, True)
        (waiting,) = waiting_in(cluster, "outlasting", queue, "Hi")
        until(lambda: len(listed(server, closed)) >= 2)
        for each in listed(server, closed):
            expire(server, each)
        cluster.decide("outlasting", waiting.id, True)
        cluster.run("outlasting", queue, "Hi")
        said = [each.text for each in script.requests[-1].messages]
        assert said[0] == "Hi" and said.count(f'"{text}"') == 2
        assert listed(server, parts)
        expire(
            server, *until(lambda: listed(server, closed.replace("ContinuedAsNew", "Completed")))
        )
        until(lambda: not listed(server, parts))


def test_a_run_that_was_continued_without_parts_gets_them_when_it_is_resumed(
    server, cluster, monkeypatch
):
    monkeypatch.setattr(_workflow, "MOST_BYTES", 40_000)
    settings = kotto.Config(model=Script(call("read"), call("sign"), call("exit")))
    closed = "WorkflowId = 'chained' AND ExecutionStatus = 'ContinuedAsNew'"
    with worker_here(
        cluster, lambda: Desk(noise(40_000)), settings.replace(max_result_chars=10**5)
    ) as queue:
        with monkeypatch.context() as earlier_release:
            earlier_release.setattr(_log, "keep", lambda *_: asyncio.sleep(0, []))
            (waiting,) = waiting_in(cluster, "chained", queue)
        assert waiting_in(cluster, "chained", queue) == (waiting,)
        until(lambda: len(listed(server, closed)) == 2)
        for each in listed(server, closed):
            expire(server, each)
        cluster.decide("chained", waiting.id, True)
        assert cluster.run("chained", queue) is None


def test_deleting_a_run_deletes_its_parts(server, cluster):
    with worker_here(cluster, Desk, kotto.Config(model=Script(call("fetch"), call("exit")))) as q:
        (waiting,) = waiting_in(cluster, "parted", q)
        cluster.decide("parted", waiting.id, kotto.Returned("x" * 30_000))
        cluster.run("parted", q)
    until(lambda: listed(server, f"TaskQueue = '{q}@parts'"))
    cluster.delete("parted")
    until(lambda: not listed(server, f"TaskQueue = '{q}@parts'"))
