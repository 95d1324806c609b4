"""Journaled runs under real `kill -9`s at random times, and processes that race for one id.

Each worker is a forked process that makes the same call until its run is done. Tools and the model
append to a file, which stands for the outside world. Exits with 1 if any promise is broken.
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import kotto
from kotto.testing import Script, call

TURNS = [
    [call("look", n=1), call("look", n=2), call("pay", n=3)],
    [call("refund", n=4), call("pay", n=5)],
    [call("consult", n=6)],
    [call("pay", n=7)],
    [call("result", value=42)],
]
INNER_TURNS = [[call("pay", n=8)], [call("refund", n=9)], [call("result", value=0)]]
PAID = {f"pay {n}" for n in (3, 4, 5, 7, 8, 9)}


class Shop:
    total: kotto.Use[int] = 0

    def __init__(self, world):
        self.world = world

    def note(self, line):
        time.sleep(0.002)
        with self.world.open("a") as file:
            file.write(f"{line}\n")
        time.sleep(0.002)

    def seen(self):
        return Counter(self.world.read_text().splitlines() if self.world.exists() else [])

    @kotto.use(read_only=True)
    def look(self, n: int) -> None:
        self.note(f"look {n}")

    @kotto.use
    def pay(self, n: int) -> None:
        self.note(f"pay {n}")

    @kotto.use(confirm=True)
    def refund(self, n: int) -> None:
        self.note(f"pay {n}")

    @kotto.use(idempotent=True)
    def consult(self, n: int) -> int:
        return kotto.gen(int, "Inner.", using=[Shop(self.world)])


def ask(journal, run_id, shop):
    def reply(request):
        inner = any(message.text == "Inner." for message in request.messages)
        turn = sum(message.role == "assistant" for message in request.messages)
        replies = [each for each in journal.events(run_id) if each.type == "reply"]
        if turn < sum(bool(each.parent_id) == inner for each in replies):
            shop.note("a stored reply was asked for again")
        shop.note(f"request by {os.getpid()}")
        return (INNER_TURNS if inner else TURNS)[turn]

    config = kotto.Config(model=Script(*[reply] * 20))
    return kotto.gen(int, "Go.", using=[shop, config, journal.run(run_id)])


def finish(journal, run_id, shop):
    """Go on to the end. Where a call's outcome is unknown, look it up as a person would."""
    while True:
        try:
            return ask(journal, run_id, shop)
        except kotto.Paused as paused:
            for each in paused.calls:
                happened = each.needs == "outcome" and f"pay {each.arguments['n']}" in shop.seen()
                shop.note(f"needs {each.needs}")
                journal.decide(run_id, each.id, kotto.Returned(None) if happened else True)


def spawn(work):
    if child := os.fork():
        return child
    try:
        os._exit(work())
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


def status(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def faults_of(journal, run_id, shop):
    seen = shop.seen()
    wrong = [line for line in PAID if seen[line] != 1] + [s for s in seen if "again" in s]
    replies = sum(event.type == "reply" for event in journal.events(run_id))
    return wrong + [f"{replies} replies"] * (replies != len(TURNS + INNER_TURNS))


def kills(folder, wanted):
    journal, dice = kotto.Journal(folder / "runs.db"), random.Random(1)
    began = time.monotonic()
    finish(journal, "warm", Shop(folder / "warm"))
    span, killed, runs, unknown, faults = time.monotonic() - began, 0, 0, 0, []
    while killed < wanted:
        run_id, shop, code = str(runs), Shop(folder / str(runs)), -1
        while code < 0:
            child = spawn(lambda run_id=run_id, shop=shop: finish(journal, run_id, shop))
            if killed < wanted:
                time.sleep(dice.uniform(0, span / 3))
                os.kill(child, signal.SIGKILL)
            killed += (code := status(child)) < 0
        faults += faults_of(journal, run_id, shop) + [f"exit {code}"] * (code != 42)
        runs, unknown = runs + 1, unknown + shop.seen()["needs outcome"]
    print(f"{killed} kills over {runs} runs, {unknown} unknown outcomes: {len(faults)} faults")
    return faults


def races(folder, rounds):
    faults = []
    for number in range(rounds):
        journal, shop = kotto.Journal(folder / f"race-{number}.db"), Shop(folder / f"race-{number}")
        gate, opener = os.pipe()

        def racer(journal=journal, shop=shop, gate=gate):
            os.read(gate, 1)
            try:
                with kotto.configure(approve=lambda *_: True):
                    return ask(journal, "one", shop)
            except kotto.RunBusyError:
                return 2

        children = [spawn(racer) for _ in range(8)]
        os.write(opener, b"x" * 8)
        codes = set(map(status, children))
        askers = sum(line.startswith("request by") for line in shop.seen())
        faults += faults_of(journal, "one", shop) + [f"{askers} ran it"] * (askers != 1)
        faults += [f"exits {codes}"] * (codes - {2} != {42})
        os.close(gate), os.close(opener)
    print(f"{rounds} races of 8 processes for one id in a new file: {len(faults)} faults")
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--races", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        faults = kills(Path(scratch), options.kills) + races(Path(scratch), options.races)
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
