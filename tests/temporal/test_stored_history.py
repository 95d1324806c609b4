"""A history from the first release with Temporal: a refund that paused, was approved, and ran."""

import asyncio
from types import SimpleNamespace

from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Replayer

from kotto._loop.tree import RunTree
from kotto.temporal import _log
from kotto.temporal._workflow import RunWorkflow
from support.process import REPOSITORY

FILE = REPOSITORY / "tests/stored/formats-2/temporal.json"
HISTORY = WorkflowHistory.from_json("t-812", FILE.read_text("utf-8"))


def test_todays_workflow_replays_it():
    replayed = asyncio.run(Replayer(workflows=[RunWorkflow]).replay_workflow(HISTORY))
    assert replayed.replay_failure is None


def test_its_events_can_be_read():
    handle = SimpleNamespace(fetch_history=lambda: asyncio.sleep(0, HISTORY))
    client = SimpleNamespace(
        get_workflow_handle=lambda *_, **__: handle, data_converter=DataConverter.default
    )
    stored = asyncio.run(_log.read(client, "t-812", None))
    state = RunTree.fold(_log.read_lines("t-812", stored.log)).generations["t-812"]
    assert stored.start.inputs.argv == ["Refund order 7"]
    assert state.outcome.kind == "done" and state.acted()[0].calls[0].name == "refund"
