"""Pieces that come fast reach a client together. An ending, and the user's code, never wait."""

import asyncio

import pytest

import kotto
from kotto._engine.concurrency.gathering import GatheringMailbox
from kotto._engine.performing import model_caller
from kotto.models import Delta, Reply
from kotto.ui._runs import Drive

HOUR = 3600


async def arrives(box, item):
    """Put an item, and return whether it can be read with no timer having run out."""
    box.put(item)
    getting = asyncio.ensure_future(box.get())
    for _ in range(10):
        await asyncio.sleep(0)
    return not getting.cancel() and getting.result() == item


def test_a_fast_flow_is_held_until_an_urgent_item():
    async def main():
        box = GatheringMailbox(HOUR)
        assert [await arrives(box, item) for item in "abcd"] == [True, True, False, False]
        box.put("e", urgent=True)
        assert [await box.get() for _ in "cde"] == ["c", "d", "e"]

    asyncio.run(asyncio.wait_for(main(), 60))


def test_a_slow_flow_is_never_held(monkeypatch):
    async def main():
        box, now = GatheringMailbox(HOUR), [0]
        monkeypatch.setattr(asyncio.get_running_loop(), "time", lambda: now[0])
        for item in "abcd":
            now[0] += HOUR + 1
            assert await arrives(box, item)

    asyncio.run(main())


def test_what_is_held_comes_in_order_with_nothing_after_it():
    async def main():
        box = GatheringMailbox(0.005)
        for items in (range(start, start + 500) for start in range(0, 5000, 500)):
            await asyncio.to_thread(list, map(box.put, items))
            assert [await box.get() for _ in items] == list(items)

    asyncio.run(asyncio.wait_for(main(), 60))


class Counting:
    name, protocol, context_window = "counting", "native", None
    words = tuple(f"{number} " for number in range(20))

    def __init__(self, error=None):
        self.error = error

    async def complete(self, request, emit):
        for word in self.words:
            emit(Delta("text", word))
            await asyncio.sleep(0.001)
        if self.error:
            raise self.error
        return Reply(kotto.Message("assistant", "".join(self.words)))


def pieces_sent(worker):
    message = {"id": "m", "role": "user", "content": "Count."}
    sent = worker.http.post("/ag-ui", json={"threadId": "t", "runId": "r", "messages": [message]})
    return tuple(part.partition('"')[0] for part in sent.text.split('"delta":"')[1:])


@pytest.mark.parametrize("error", [None, kotto.ProviderError("Down.")])
def test_the_end_of_a_reply_does_not_wait(site, worker, monkeypatch, error):
    monkeypatch.setattr(Drive, "_can_wait", HOUR)
    site.model = Counting(error)
    assert pieces_sent(worker) == Counting.words
    assert site.statuses() == ["failed" if error else "done"]


@pytest.mark.parametrize("is_heard", [False, True])
def test_every_piece_is_sent_and_none_is_held_from_a_listener(site, worker, monkeypatch, is_heard):
    made = []

    def make(seconds):
        made.append(seconds)
        return GatheringMailbox(seconds)

    monkeypatch.setattr(model_caller, "GatheringMailbox", make)
    site.model, site.more = Counting(), [kotto.Listener(lambda event: None)] * is_heard
    assert (pieces_sent(worker), bool(made)) == (Counting.words, not is_heard)
