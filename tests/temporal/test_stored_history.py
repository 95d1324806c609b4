"""Histories that release 0.2 wrote: a refund that has run, and runs of the warehouse that wait."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from temporalio import activity
from temporalio.client import Client, WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Replayer, Worker

import kotto
from kotto._loop.tree import RunTree
from kotto.temporal import _log, _workflow
from kotto.temporal._protocol import MEMO, RESUME, WORKFLOW
from support.cluster import plan
from support.process import REPOSITORY

STORED = REPOSITORY / "tests/stored"
FILES = {each.stem: each for each in sorted(STORED.glob("temporal-1/*.json"))}
FILES["t-812"] = STORED / "formats-2/temporal.json"


def history(name):
    return WorkflowHistory.from_json(name, FILES[name].read_text("utf-8"))


@pytest.mark.parametrize("name", FILES)
def test_todays_workflow_replays_it(name, monkeypatch):
    if name == "continued-first":
        monkeypatch.setattr(_workflow, "MOST_BYTES", 60_000)  # As when it was written.
    replayer = Replayer(workflows=[_workflow.RunWorkflow])
    assert asyncio.run(replayer.replay_workflow(history(name))).replay_failure is None


def test_its_events_can_be_read():
    handle = SimpleNamespace(fetch_history=lambda: asyncio.sleep(0, history("t-812")))
    client = SimpleNamespace(
        get_workflow_handle=lambda *_, **__: handle, data_converter=DataConverter.default
    )
    stored = asyncio.run(_log.read(client, "t-812", None))
    state = RunTree.fold(_log.read_lines("t-812", stored.log)).generations["t-812"]
    assert stored.inputs.argv == ["Refund order 7"]
    assert state.outcome.kind == "done" and state.acted()[0].calls[0].name == "refund"


async def restore(address, names):
    """Put runs on a server, which cannot import a history, with the payloads that 0.2 stored."""

    @activity.defn(name=RESUME)
    async def report_as_stored(_: dict) -> dict:
        events, log = history(activity.info().workflow_id).events, ""
        for event in events:
            for payload in event.activity_task_completed_event_attributes.result.payloads:
                report = json.loads(payload.data)
                log = log[: report["at"]] + report["text"] if report["text"] else log
        return report | {"at": 0, "text": log, "agent": "Warehouse"}

    client = await Client.connect(address)
    work = {"workflows": [_workflow.RunWorkflow], "activities": [report_as_stored]}
    async with Worker(client, task_queue="warehouse", max_cached_workflows=0, **work):
        for name in names:
            started = history(name).events[0].workflow_execution_started_event_attributes
            start = json.loads(started.input.payloads[0].data)
            handle = await client.start_workflow(
                WORKFLOW, start, id=name, task_queue="warehouse", memo={MEMO: start["memo"]}
            )
            while (await (await handle.describe()).memo_value(MEMO))["status"] == "running":
                await asyncio.sleep(0.02)


def test_runs_that_waited_go_on_to_their_end(server, cluster, new_site):
    def refund(*orders):
        return [("refund", {"order": each}) for each in orders]

    report, value = [("report", {})], {"order": 7, "names": ["Zoë", "a b"]}
    asked = {
        "value": [plan([("ship", {"order": "v"})], refund("value"), report), value],
        "half-decided": [plan(refund("h1", "h2", "h3"), report)],
        "nested": [plan([("consult", {"order": "nested"})], report)],
        "outcome": [plan(refund("outcome"), report)],
    }
    asyncio.run(asyncio.wait_for(restore(server.address, asked), 60))
    site = new_site(server.address)
    site.queue = "warehouse"
    site.hire()
    for name, inputs in asked.items():
        (waiting,) = cluster._info_of(name).calls
        cluster.decide(name, waiting.id, kotto.Returned(1) if name == "outcome" else True)
        assert cluster.run(name, site.queue, *inputs) == {"shipped": name == "value", "calls": 0}
    assert (site.folder / "world").read_text().split()[::2] == ["value", "h2", "nested"]
