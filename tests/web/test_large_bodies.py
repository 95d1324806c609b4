"""A large body holds up no other request, and a failure's log line names its run."""

import asyncio
import threading
from typing import Annotated

import httpx2
from pydantic import BeforeValidator

import kotto
from kotto.testing import Script

THREADS = []


def noted(value):
    THREADS.append(threading.current_thread())
    return value


class Total(kotto.Prompt[list[Annotated[int, BeforeValidator(noted)]], int]):
    """Add them up."""


def post(body, *using):
    app = kotto.handler(lambda request: Total(), using=[kotto.Config(model=Script()), *using])
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://shop.test")
    return asyncio.run(client.post("/", json=body))


def test_wrong_items_are_read_off_the_event_loop_and_only_as_far_as_the_first():
    THREADS.clear()
    answer = post([1, *["x"] * 200_000])
    assert answer.status_code == 400
    assert "[1]: Input should be a valid integer" in answer.json()["error"]
    assert len(THREADS) == 2
    assert threading.current_thread() not in THREADS


def test_the_line_for_a_failed_request_names_its_run(caplog):
    heard = []
    assert post([1], kotto.Listener(heard.append)).status_code == 500
    assert f"In run {heard[0].run_id}: POST '/' failed with 500" in caplog.messages
