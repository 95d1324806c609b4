"""What a journal costs, beside DBOS on SQLite, and how that grows with the length of a run.

Both sides do the same two effects in a step, a scripted reply and a tool's call, and commit durably
to a file in the same folder. Times are wall times, since a commit waits for the disk.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from dbos import DBOS

import kotto
from kotto.testing import Script, call

STEPS = 100


@kotto.use
def post(cents: int) -> str:
    """Post an entry."""
    return f"posted {cents}"


class Instant:
    """A model that answers at once, and unlike a `Script` keeps no requests."""

    name, protocol, context_window = "instant", "native", None

    def __init__(self, steps):
        self.replies = iter([*(call("post", cents=n) for n in range(steps)), kotto.ServerError()])

    async def complete(self, request, emit):
        last = replace(request, messages=request.messages[-1:])
        return await Script(next(self.replies)).complete(last, emit)


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def run_until_outage(journal, run_id, steps):
    config = kotto.Config(model=Instant(steps), max_steps=10**6)
    try:
        kotto.gen(str, "Post.", using=[post, config, journal.run(run_id)])
    except kotto.ServerError:
        return
    raise AssertionError("the run did not stop")


@DBOS.step()
def ask(n):
    return {"name": "post", "arguments": {"cents": n}}


@DBOS.step()
def invoke(arguments):
    return post(**arguments)


@DBOS.workflow()
def loop(steps):
    for n in range(steps):
        invoke(ask(n)["arguments"])


def side_by_side(folder, rounds):
    url = f"sqlite:///{folder / 'dbos.db'}"
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    DBOS.launch()
    journal, ours, theirs = kotto.Journal(folder / "runs.db"), [], []
    for number in range(rounds + 1):
        ours.append(timed(lambda n=number: run_until_outage(journal, str(n), STEPS)))
        theirs.append(timed(lambda: loop(STEPS)))
    DBOS.destroy()
    ours, theirs = (median(each[1:]) / STEPS * 1000 for each in (ours, theirs))
    print(f"A step: kotto {ours:.2f} ms, DBOS {theirs:.2f} ms, {ours / theirs:.2f}x")


def growth(folder, rounds):
    journals = {steps: kotto.Journal(folder / f"{steps}.db") for steps in (300, 3000)}
    for steps, journal in journals.items():
        run_until_outage(journal, "long", steps)
    sizes = [journal.path.stat().st_size / 1000 for journal in journals.values()]

    def resume(journal):
        began = time.process_time()
        run_until_outage(journal, "long", 0)
        return (time.process_time() - began) * 1000

    taken = [list(map(resume, journals.values())) for _ in range(rounds)]
    times = list(map(median, zip(*taken, strict=True)))
    for label, (less, more), unit in (("file", sizes, "kB"), ("CPU to resume", times, "ms")):
        print(f"300 to 3,000 steps, {label}: {less:.0f} to {more:.0f} {unit}, {more / less:.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        growth(Path(scratch), rounds)
        side_by_side(Path(scratch), rounds)


if __name__ == "__main__":
    main()
