"""Seeded runs against two servers that spoil 30% of requests, and what must hold for each run.

The runs differ in their wire, whether they have a fallback model, whether their two calls run in
parallel, whether they are sync or async, and whether they stream to a listener.
"""

import asyncio
import json
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import kotto
from support.asking import NUMBER, WIRES
from support.servers import Broken, Failure, Server, Turn, calls

AT_ONCE = 16
FAULTS = {
    "429": lambda turn, share: Failure(429, headers={"retry-after": "1"}),
    "5xx": lambda turn, share: Failure([500, 502, 503, 529][int(share * 4)]),
    "inside a 200": lambda turn, share: Failure(200, "Overloaded", "overloaded_error"),
    "reset": lambda turn, share: Broken("reset", turn if share > 0.3 else None, share),
    "stall": lambda turn, share: Broken("stall", turn if share > 0.3 else None, share),
    "cut": lambda turn, share: Broken("cut", turn, share),
    "no credit": lambda turn, share: Failure(402),  # Not retried, so only a fallback helps.
}
WEIGHTS = [3, 3, 3, 3, 3, 3, 1]


class Model:
    """Adds the run's number and its negative in one turn, then gives the number."""

    def __init__(self):
        self.tries = Counter()
        self.faults = Counter()
        self.bad_histories = []

    def __call__(self, request):
        history = json.dumps(request.body.get("messages") or request.body["input"])
        run = int(re.search(r"Run (\d+)", history)[1])
        # Each call is there once with one result, and the results are in the order of the calls.
        ids = re.findall(r"call_\d+_\d", history)
        results = re.findall(r"added (-?\d+)", history)
        if ids and (ids != ids[:2] * 2 or results != [str(run), str(-run)]):
            self.bad_histories.append(history)
        both = Turn(calls=[("add", {"n": run}), ("add", {"n": -run})])
        self.tries[run] += 1
        dice = random.Random(f"{run} {self.tries[run]}")
        turn = replace(calls("result", value=run) if ids else both, piece=50)
        turn.stream = dice.random() < 0.5
        if dice.random() >= 0.3:
            return turn
        (kind,) = dice.choices(list(FAULTS), WEIGHTS)
        self.faults[kind] += 1
        return FAULTS[kind](turn, dice.random())


async def _run(number, servers, threads):
    """Make one run, check it, and return words that describe it."""
    dice = random.Random(number)
    has_fallback, parallel, sync, listens = (dice.random() < 0.5 for _ in range(4))
    first, second = (
        kotto.Config(model=dice.choice(list(WIRES.values())), base_url=each.url) for each in servers
    )
    finished, events = [], []

    def add(n):
        time.sleep(0.01 if parallel and n > 0 else 0)  # So that the second call overtakes it.
        finished.append(n)
        return f"added {n}"

    using = [
        first.replace(timeout=0.5, fallback=[second] * has_fallback),
        kotto.Tool("add", "Add a number.", NUMBER, add, parallel=parallel),
        *[kotto.Listener(events.append)] * listens,
    ]
    try:
        if sync:
            generate = partial(kotto.gen, int, f"Run {number}", using=using)
            answer = await asyncio.get_running_loop().run_in_executor(threads, generate)
        else:
            answer = await kotto.agen(int, f"Run {number}", using=using)
        assert answer == number
        ending, called = "right", True
    except kotto.ProviderError as error:
        asked = [call.id for message in error.history for call in message.calls]
        assert asked == [message.call_id for message in error.history if message.role == "tool"]
        ending, called = type(error).__name__, bool(asked)
    assert (sorted(finished, reverse=True) if parallel else finished) == [number, -number] * called
    if listens:
        kinds = Counter(event.type for event in events)
        assert kinds["run_started"] == kinds["run_finished"] == 1
        assert events[-1].outcome == ("done" if ending == "right" else "failed")
        assert kinds["reply"] == called + (ending == "right")
        ended = [e.call.id for e in events if e.type == "call_finished" and e.call.name == "add"]
        assert len(set(ended)) == len(ended) == len(finished)
    group = "with a fallback" if has_fallback else "without a fallback"
    return group, ending, finished == [-number, number]


def run_storm(runs):
    """Return the counts of the storm. A run that breaks a rule raises `AssertionError`."""

    async def all_runs(servers):
        numbers = iter(range(1, runs + 1))

        async def worker():
            return [await _run(number, servers, threads) for number in numbers]

        with ThreadPoolExecutor(AT_ONCE) as threads:
            batches = await asyncio.gather(*(worker() for _ in range(AT_ONCE)))
        return [each for batch in batches for each in batch]

    model = Model()
    with Server(then=model, keep=False) as first, Server(then=model, keep=False) as second:
        outcomes = asyncio.run(all_runs((first, second)))
    assert model.bad_histories == []
    groups = ("with a fallback", "without a fallback")
    return {
        "requests": first.count + second.count,
        "requests to the fallback": second.count,
        "faults": model.faults,
        "runs whose second call ended first": sum(overtaken for *_, overtaken in outcomes),
        **{group: Counter(end for of, end, _ in outcomes if of == group) for group in groups},
    }
