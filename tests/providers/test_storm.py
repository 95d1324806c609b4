"""1,000 seeded runs, with a fault in 30% of requests."""

import asyncio
import json
import random
import re
from collections import Counter
from dataclasses import replace

import kotto
from support.asking import NUMBER, WIRES
from support.servers import Broken, Failure, Server, Turn, calls

RUNS = 1_000
FAULTS = {
    "429": lambda turn, share: Failure(429, headers={"retry-after": "1"}),
    "5xx": lambda turn, share: Failure([500, 502, 503, 529][int(share * 4)]),
    "reset": lambda turn, share: Broken("reset", turn if share > 0.3 else None, share),
    "stall": lambda turn, share: Broken("stall", turn if share > 0.3 else None, share),
    "cut": lambda turn, share: Broken("cut", turn, share),
}


class Storm:
    """A model that adds the run's number and its negative in one turn, then gives the number."""

    def __init__(self):
        self.tries = Counter()
        self.faults = Counter()
        self.unanswered = []

    def __call__(self, request):
        history = json.dumps(request.body.get("messages") or request.body["input"])
        run = int(re.search(r"Run (\d+)", history)[1])
        mentions = Counter(re.findall(r"call_\d+_\d", history))
        self.unanswered += [id for id, count in mentions.items() if count != 2]
        both = Turn(calls=[("add", {"n": run}), ("add", {"n": -run})])
        turn = calls("result", value=run) if mentions else both
        self.tries[run] += 1
        dice = random.Random(f"{run} {self.tries[run]}")
        turn = replace(turn, stream=dice.random() < 0.5, piece=50)
        if dice.random() >= 0.3:
            return turn
        kind = dice.choice(list(FAULTS))
        self.faults[kind] += 1
        return FAULTS[kind](turn, dice.random())


async def one_run(number, server, places, tool, added):
    model = list(WIRES.values())[number % 3]
    config = kotto.Config(model=model, base_url=server.url, timeout=0.5, inline_tools=True)
    async with places:
        try:
            assert await kotto.agen(int, f"Run {number}", using=[config, tool]) == number
        except kotto.ProviderError as error:
            asked = [call.id for message in error.history for call in message.calls]
            assert asked == [message.call_id for message in error.history if message.role == "tool"]
            assert (added[number], added[-number]) == ((1, 1) if asked else (0, 0))
            return type(error).__name__
    assert (added[number], added[-number]) == (1, 1)
    return "right"


def test_every_run_ends_right_or_in_a_typed_error():
    async def all_runs():
        places = asyncio.Semaphore(16)
        added = Counter()
        tool = kotto.Tool("add", "Add a number.", NUMBER, lambda n: added.update([n]))
        runs = (one_run(number, server, places, tool, added) for number in range(1, RUNS + 1))
        return await asyncio.gather(*runs)

    storm = Storm()
    with Server(then=storm, keep=False) as server:
        endings = Counter(asyncio.run(all_runs()))
    print(f"{server.count} requests; faults: {dict(storm.faults)}; endings: {dict(endings)}")
    assert storm.unanswered == []
    assert 0.27 < storm.faults.total() / server.count < 0.33
    # Four faults in a row end a run, which befalls 1.6% of them.
    assert 0.95 * RUNS < endings["right"] < RUNS
