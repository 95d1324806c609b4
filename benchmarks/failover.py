"""Eight processes share runs and chats on a real Postgres, through kills, freezes and restarts.

Any worker takes any message that has no answer yet. Tools append to files, which stand for the
outside world. Exits with 1 if a tool ran twice, an exchange was lost or doubled, or a takeover took
more than 15 seconds.
"""

import argparse
import logging
import mmap
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import kotto
from kotto._journal import locks
from kotto.testing import Script, call

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.cluster import until
from support.postgres import Postgres, sql

WORKERS, PER_CHAT, MOST = 8, 4, 100_000
OPEN_AT_ONCE = 400
"""A kill blocks its chat for the length of a lease, so the workers need many others."""
WANTED, ANSWERED = 1, 2
TURNS = [[call("look"), call("pay", step=1)], [call("refund", step=2)], [call("pay", step=3)]]


def note(file, line):
    descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.write(descriptor, f"{line}\n".encode())
    os.close(descriptor)


def lines(file):
    return file.read_text().splitlines() if file.exists() else []


class Shop:
    def __init__(self, world):
        self.world = world

    @kotto.use(read_only=True)
    def look(self) -> None:
        time.sleep(0.01)

    @kotto.use
    def pay(self, step: int) -> str:
        time.sleep(0.02)
        note(self.world, step)
        time.sleep(0.02)
        return "paid"

    @kotto.use(confirm=True)
    def refund(self, step: int) -> str:
        return self.pay(step)


def chat_id(number):
    """Return the chat of a message. Those of every fifth are runs outside any chat."""
    return None if number // PER_CHAT % 5 == 0 else f"c{number // PER_CHAT}"


def answer(journal, folder, number):
    def reply(request):
        at = max(at for at, each in enumerate(request.messages) if each.text == question)
        turn = sum(each.role == "assistant" for each in request.messages[at:])
        return TURNS[turn] if turn < len(TURNS) else f"Answer {number}."

    question, world, id = f"Question {number}.", folder / str(number), chat_id(number)
    using = [Shop(world), kotto.Config(model=Script(*[reply] * 9))]
    chat = journal.chat(id, using, owner="ann") if id else kotto.Chat(using)
    while True:
        try:
            return chat.gen(str, question, using=[journal.run(str(number), owner="ann")])
        except kotto.Paused as paused:
            calls = paused.calls
        for each in calls:
            decision = True
            # If the effect is not there yet, a frozen process may still make it. So it is declined.
            if each.needs == "outcome":
                note(folder / "unknown", each.id)
                decision = str(each.arguments["step"]) in lines(world) and kotto.Returned("paid")
            with suppress(kotto.UsageError):
                journal.decide(str(number), each.id, decision)


def work(url, folder, states):
    def noted_holder():
        note(folder / f"holders-{os.getpid()}", holder := new_holder())
        return holder

    journal, dice, new_holder = kotto.Journal(url), random.Random(), locks.new_holder
    locks.new_holder = noted_holder
    logging.disable()
    while True:
        try:
            numbers = [int(run.id) for run in journal.runs(status="interrupted")]
            if not numbers:
                busy = {int(run.id) // PER_CHAT for run in journal.runs(status="running")}
                first = max(states.find(bytes([WANTED]), 0), 0)
                wanted = (n for n, state in enumerate(states[first:], first) if state == WANTED)
                # Now and then it contends for a chat on purpose.
                contends = dice.random() < 0.05
                numbers = list(islice(wanted, OPEN_AT_ONCE))
                numbers = [n for n in numbers if contends or n // PER_CHAT not in busy]
            if not numbers:
                time.sleep(0.2)
            elif answer(journal, folder, number := dice.choice(numbers)) == f"Answer {number}.":
                states[number] = ANSWERED
            else:
                note(folder / "faults", f"message {number} got another's answer")
        except kotto.RunBusyError as error:
            if "no longer holds" in str(error):
                note(folder / "fenced", os.getpid())
        except kotto.JournalError:
            time.sleep(0.2)
        except Exception as error:
            note(folder / "faults", repr(error))


def spawn(*arguments):
    if child := os.fork():
        return child
    try:
        work(*arguments)
    finally:
        os._exit(1)


class Takeovers:
    """Times how long a lost worker's unfinished run stays its own, by the rows of the leases."""

    def __init__(self, url, folder):
        self.url, self.folder, self.pending, self.seconds = url, folder, {}, []

    def lose(self, pid):
        lost = time.time()
        holders = [f"'{each}'" for each in lines(self.folder / f"holders-{pid}")[-20:]]
        query = (
            "SELECT holder FROM kotto_leases JOIN kotto_runs ON writer = holder"
            f" WHERE status = 'running' AND holder IN ({', '.join(holders) or 'NULL'})"
        )
        self.pending |= {holder: lost for (holder,) in sql(self.url, query)}

    def look(self):
        holding = {holder for (holder,) in sql(self.url, "SELECT holder FROM kotto_leases")}
        for holder in self.pending.keys() - holding:
            self.seconds.append(time.time() - self.pending.pop(holder))


def disturb(server, workers, hire, wanted, takeovers):
    """Return how often each fault was made."""
    dice, counts, frozen = random.Random(1), Counter(), {}
    while counts["kills"] + counts["freezes"] < wanted or frozen or takeovers.pending:
        time.sleep(dice.uniform(0.1, 0.7))
        takeovers.look()
        for pid in [pid for pid, end in frozen.items() if end < time.time()]:
            os.kill(pid, signal.SIGCONT)
            del frozen[pid]
        awake, luck = [pid for pid in workers if pid not in frozen], dice.random()
        if counts["kills"] + counts["freezes"] >= wanted or len(awake) < 3:
            continue
        pid = dice.choice(awake)
        if luck < 0.04:
            server.stop()
            server.start()
            counts["restarts"] += 1
        elif luck < 0.6:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            takeovers.lose(pid)
            workers[workers.index(pid)] = hire()
            counts["kills"] += 1
        else:
            os.kill(pid, signal.SIGSTOP)
            is_long = luck > 0.92 and len(frozen) < 4
            frozen[pid] = time.time() + (16 if is_long else dice.uniform(0, 1))
            if is_long:
                takeovers.lose(pid)
            counts.update({"freezes": 1, "of them beyond the lease": is_long})
    return counts


def faults_of(journal, folder, count):
    yield from lines(folder / "faults")
    for number in range(count):
        effects = Counter(lines(folder / str(number)))
        results = [e for e in journal.events(str(number)) if e.type == "call_finished"]
        paid = {str(e.call.arguments["step"]) for e in results if e.result == '"paid"'}
        if set(effects.values()) - {1} or paid - set(effects):
            yield f"message {number} was told of {paid}, and had the effects {effects}"
        if id := chat_id(number):
            history = journal.chat(id, owner="ann").history
            said = Counter(each.text for each in history)
            calls = sum(len(each.calls) for each in history)
            found = said[f"Question {number}."], said[f"Answer {number}."], calls
            if found != (1, 1, PER_CHAT * sum(map(len, TURNS))):
                yield f"the chat of message {number} has {found} questions, answers and calls"
    yield from (f"{run.id} is {run.status}" for run in journal.runs() if run.status != "done")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=500)
    options = parser.parse_args()
    states = mmap.mmap(-1, MOST)
    states[:] = bytes([WANTED]) * MOST
    with tempfile.TemporaryDirectory() as scratch, Postgres(durable=True) as server:
        folder, url = Path(scratch), server.new_database()
        (folder / "warm").mkdir()
        answer(kotto.Journal(server.new_database()), folder / "warm", PER_CHAT)
        workers = [spawn(url, folder, states) for _ in range(WORKERS)]
        try:
            until(lambda: sql(url, "SELECT to_regclass('kotto_leases')")[0][0])
            hire, takeovers = partial(spawn, url, folder, states), Takeovers(url, folder)
            counts = disturb(server, workers, hire, options.faults, takeovers)
            # No message beyond these has been within a worker's reach.
            count = states[:].count(ANSWERED) + OPEN_AT_ONCE + 100
            count -= count % PER_CHAT
            states[count:] = bytes(MOST - count)
            deadline = time.time() + 600
            while WANTED in states[:] and time.time() < deadline:
                time.sleep(0.5)
            time.sleep(12)  # A worker that died as it ended has left a lease.
        finally:
            for pid in workers:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        faults = list(faults_of(kotto.Journal(url), folder, count))
        waits = takeovers.seconds
        print(", ".join(f"{number} {what}" for what, number in counts.items()))
        print(
            f"{count} messages, {len(lines(folder / 'unknown'))} unknown outcomes,"
            f" {len(lines(folder / 'fenced'))} holders fenced off: {len(faults)} faults"
        )
        print(f"{len(waits)} takeovers: median {median(waits):.1f} s, longest {max(waits):.1f} s")
    sys.exit("\n".join(faults + ["a takeover took too long"] * (max(waits) > 15)) or 0)


if __name__ == "__main__":
    main()
