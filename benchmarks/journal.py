"""What a journal costs on SQLite and on a real Postgres, beside its peers, and how that grows.

In a turn, kotto and DBOS do the same two effects, a scripted reply and a call with a result of
1 kB, and commit durably. CPU times are those of the client's whole process. Exits with 1 if a
result is wrong.
"""

import argparse
import asyncio
import json
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

import kotto
from kotto.testing import Script, call

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from support.kept import stored_bytes  # noqa: E402
from support.postgres import Postgres, sql  # noqa: E402

TURNS, RUNS = 100, 100_000


MANUAL = " ".join(page.read_text("utf-8") for page in sorted(HERE.parent.glob("docs/*.md")))


def prose(number, size=1000):
    """Return a piece of the manual, so that it compresses as real text does."""
    start = number * size % (len(MANUAL) - size)
    return MANUAL[start : start + size]


RESULTS = [prose(n) for n in range(TURNS)]


@kotto.use
def post(cents: int) -> str:
    """Post an entry."""
    return RESULTS[cents % TURNS]


@kotto.use(confirm=True)
def refund(cents: int) -> None:
    """Pay money back."""


class Instant:
    """A model that answers at once, and unlike a `Script` keeps no requests."""

    name, protocol, context_window = "instant", "native", None

    def __init__(self, *replies):
        self.replies = iter(replies)

    async def complete(self, request, emit):
        last = replace(request, messages=request.messages[-1:])
        return await Script(next(self.replies)).complete(last, emit)


def posting(journal, id, turns, last="Done."):
    model = Instant(*(call("post", cents=n) for n in range(turns)), last)
    return [post, kotto.Config(model=model, max_steps=10**6), journal.run(id)]


def timed(work):
    """Return the milliseconds of CPU and on the clock."""
    cpu, wall = time.process_time(), time.perf_counter()
    work()
    return (time.process_time() - cpu) * 1000, (time.perf_counter() - wall) * 1000


def medians(rounds, *works):
    """Time the works in turn, after one round to warm up."""
    taken = [[timed(work) for work in works] for _ in range(rounds + 1)][1:]
    return [tuple(map(median, zip(*each, strict=True))) for each in zip(*taken, strict=True)]


def size_of(location):
    if isinstance(location, Path):
        return sum(each.stat().st_size for each in location.parent.glob(f"{location.name}*"))
    query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    return int(sql(location, query)[0][0])


def turn(new, options):
    from dbos import DBOS

    @DBOS.step()
    def ask(n):
        return {"name": "post", "arguments": {"cents": n}}

    @DBOS.step()
    def invoke(arguments):
        return post(**arguments)

    @DBOS.workflow()
    def loop():
        for n in range(TURNS):
            invoke(ask(n)["arguments"])

    @DBOS.step()
    async def aask(n):
        return {"name": "post", "arguments": {"cents": n}}

    @DBOS.step()
    async def ainvoke(arguments):
        return await asyncio.to_thread(post, **arguments)

    @DBOS.workflow()
    async def aloop():
        for n in range(TURNS):
            await ainvoke((await aask(n))["arguments"])

    def using():
        return posting(journal, os.urandom(4).hex(), TURNS)

    # Not in turn: DBOS polls in threads, whose CPU time would be counted as kotto's.
    journal, theirs = kotto.Journal(new()), new()
    with asyncio.Runner() as runner:
        ours = medians(
            options.rounds,
            lambda: kotto.gen(str, "Post.", using=using()),
            lambda: runner.run(kotto.agen(str, "Post.", using=using())),
            lambda: kotto.gen(str, "Post.", using=[using(), kotto.Listener(lambda event: None)]),
            lambda: kotto.gen(str, "Post.", using=using()[:2]),
        )
        url = f"sqlite:///{theirs}" if journal.path else theirs
        DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
        DBOS.launch()
        peer = medians(options.rounds, loop, lambda: runner.run(aloop()))
        DBOS.destroy(destroy_registry=True)
    yield f"a turn that is not kept, CPU: {ours[3][0] / TURNS:.2f} ms"
    for kind, *pair in zip(("sync", "async", "listened to"), ours, [*peer, peer[0]], strict=False):
        for unit, ours, theirs in zip(("CPU", "clock"), *pair, strict=True):
            yield (
                f"a turn, {kind}, {unit}: kotto {ours / TURNS:.2f} ms,"
                f" DBOS {theirs / TURNS:.2f} ms, {ours / theirs:.2f}x"
            )


def space(new, options):
    def growth(location, work):
        work(0)
        before = size_of(location)
        work(TURNS)
        return size_of(location) - before

    def with_langgraph(turns):
        words = [options.langgraph, HERE / "contenders/with_langgraph.py", theirs, str(turns)]
        subprocess.run(words, input=json.dumps(RESULTS[:turns]), text=True, check=True, env={})

    journal = kotto.Journal(location := new())
    ours = growth(location, lambda n: kotto.gen(str, "Post.", using=posting(journal, str(n), n)))
    yield f"{TURNS} turns add {ours / 1e6:.2f} MB"
    if options.langgraph and not journal.path:
        added = growth(theirs := new(), with_langgraph)
        yield f"under LangGraph they add {added / 1e6:.2f} MB: {ours / added:.3f}x"
    for kind in ("a journal's chat", "a plain Chat"):
        journal, sizes = kotto.Journal(location := new()), []
        config = kotto.Config(model=Instant(*(prose(n, 2000) for n in range(500))))
        chat = kotto.Chat(config) if "plain" in kind else journal.chat("c", config)
        for number in range(500):
            chat.gen(str, f"Question {number}.", using=[journal.run(str(number))])
            if number in (0, 49, 499):
                sizes.append(size_of(location))
        less, more = ((each - sizes[0]) / 1000 for each in sizes[1:])
        yield (
            f"{kind}, messages 2 to 50 and 2 to 500: {less:.0f} and {more:.0f} kB,"
            f" {more / less:.1f}x, for {len(chat.history.to_json()) / 1000:.0f} kB of history"
        )


def resuming(new, options):
    def run_until_outage(journal, turns):
        with suppress(kotto.ServerError):
            kotto.gen(str, "Post.", using=posting(journal, "long", turns, kotto.ServerError()))

    journals = {turns: kotto.Journal(new()) for turns in (300, 3000)}
    for turns, journal in journals.items():
        run_until_outage(journal, turns)
    works = [lambda each=each: run_until_outage(each, 0) for each in journals.values()]
    (less, _), (more, _) = medians(options.rounds, *works)
    yield f"CPU to resume 300 and 3,000 turns: {less:.0f} and {more:.0f} ms, {more / less:.1f}x"


def deciding(new, options):
    def decide_all(count):
        model = Instant([call("refund", cents=n) for n in range(count)])
        with suppress(kotto.Paused):
            kotto.gen(str, using=[refund, kotto.Config(model=model), journal.run(id := str(count))])
        calls = journal.runs(limit=1)[0].calls
        assert len(calls) == count
        return timed(lambda: [journal.decide(id, each.id, True) for each in calls])[0]

    journal = kotto.Journal(new())
    _, less, more = map(decide_all, (5, 20, 200))
    yield f"CPU to decide 20 and 200 calls: {less:.0f} and {more:.0f} ms, {more / less:.1f}x"


def burst(new, options):
    def off_the_loop(method):
        def checked(*arguments, **more):
            with suppress(RuntimeError):
                asyncio.get_running_loop()
                on_the_loop.append(method.__name__)
            return method(*arguments, **more)

        return checked

    async def answer(number, everyone):
        async def meet(turn):
            await everyone.wait()

        using = [post, kotto.Config(model=Instant(call("post", cents=1), str(number)))]
        chat = journal.chat(str(number), using) if number % 2 else kotto.Chat(using)
        return await chat.agen(str, "Post.", using=[kotto.Observer(meet), journal.run(str(number))])

    async def together():
        everyone = asyncio.Barrier(1000)
        answers = await asyncio.gather(*(answer(number, everyone) for number in range(1000)))
        assert answers == [str(number) for number in range(1000)]
        assert len(await journal.aruns(status="done")) == 1000

    journal, on_the_loop = kotto.Journal(new()), []
    for name in ("exists", "read", "write", "transact", "lock", "locked", "unlock"):
        setattr(journal._store, name, off_the_loop(getattr(journal._store, name)))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    cpu, wall = timed(lambda: asyncio.run(together()))
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert not on_the_loop, on_the_loop
    yield (
        f"1,000 runs held at once under 1,024 open files: all right in {wall / 1000:.1f} s"
        f" ({cpu / 1000:.1f} s of CPU), with no use of the store on the event loop"
    )


def multiply(execute, runs, events, columns):
    """Copy the run "chat-0" until there are `RUNS`. `columns` follow id, agent, status, started."""
    numbers = f"WITH RECURSIVE ns (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ns WHERE n < {RUNS})"
    execute(
        f"{numbers} INSERT INTO {runs} SELECT 'r' || n, agent, status, started + n {columns}"
        f" FROM ns, {runs} WHERE id = 'chat-0'"
    )
    execute(
        f"{numbers} INSERT INTO {events} SELECT 'r' || n, number, time + n, event"
        f" FROM ns, {events} WHERE run = 'chat-0'"
    )


def command_cost(*words):
    """Return a command's milliseconds of CPU, and its peak of memory in MB."""
    # A child's peak starts at its parent's, so a small process starts it.
    program = (
        "import resource, subprocess, sys;"
        " subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        " used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        " print((used.ru_utime + used.ru_stime) * 1000, used.ru_maxrss / 1000)"
    )
    said = subprocess.check_output([sys.executable, "-S", "-c", program, *words])
    return tuple(map(float, said.split()))


def listing(new, options):
    journal = kotto.Journal(location := new())
    kotto.gen(str, "Post.", using=posting(journal, "chat-0", 0))
    columns = ", 'user-' || (n % 2000), chat, updated + n, length, writer, summary, 0"
    if journal.path:
        with closing(sqlite3.connect(location, isolation_level=None)) as db:
            multiply(db.execute, "runs", "events", columns)
    else:
        multiply(lambda text: sql(location, text), "kotto_runs", "kotto_events", columns)
        sql(location, "ANALYZE")
    assert [len(journal.runs(limit=50)), len(journal.runs(owner="user-7"))] == [50, 50]
    works = (lambda: journal.runs(limit=50), lambda: journal.runs(owner="user-7"))
    (_, newest), (_, owned) = medians(options.rounds, *works)
    yield f"of {RUNS:,}, on the clock: the newest 50 {newest:.1f} ms, one owner's {owned:.1f} ms"
    for flags in (["--limit", "50"], ["--owner", "user-7"], []):
        words = [sys.executable, "-m", "kotto", "runs", "--journal", location, *flags]
        costs = [command_cost(*words) for _ in range(options.rounds if flags else 1)]
        cpu, memory = map(median, zip(*costs, strict=True))
        yield f"`kotto runs {' '.join(flags)}`: {cpu:.0f} ms of CPU, {memory:.0f} MB"
    if journal.path and options.earlier:
        yield from earlier_listing(new(), options.earlier)


def earlier_listing(file, python):
    for ending in ("", "-wal"):
        shutil.copy(HERE.parent / f"tests/journal/format-1/runs.db{ending}", f"{file}{ending}")
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        multiply(db.execute, "runs", "events", "")
    program = (
        "import kotto, sys, time; journal = kotto.Journal(sys.argv[1]); "
        "began = time.process_time(); journal.runs()[-50:]; "
        "print(round((time.process_time() - began) * 1000))"
    )
    inside = subprocess.check_output([python, "-c", program, file], text=True).strip()
    cpu, memory = command_cost(python, "-m", "kotto", "runs", "--journal", file)
    yield f"format 1: `runs()` {inside} ms, `kotto runs` {cpu:.0f} ms and {memory:.0f} MB"
    cpu, wall = timed(lambda: kotto.Journal(file).runs(limit=50))
    yield f"migrating its {file.stat().st_size / 1e6:.0f} MB: {wall:.0f} ms on the clock"
    cpu, wall = timed(lambda: kotto.Journal(file).delete("r1"))
    yield f"deleting one run of those: {wall:.0f} ms on the clock"


def purging(new, options):
    journal, dice = kotto.Journal(new()), random.Random(1)
    owners = [f"<user-{n}>" for n in range(20)]
    for number in range(400):
        owner = dice.choice(owners)
        text = owner * dice.choice([2, 20, 600])
        reply = dice.choice([text, call("refund", cents=1)])
        using = [refund, kotto.Instruction(text), kotto.Config(model=Instant(reply))]
        with suppress(kotto.Paused):
            journal.chat(f"{owner}{number % 3}", using, owner=owner).gen(str, text)
    times = []
    for at, owner in enumerate(owners):
        times.append(timed(lambda owner=owner: journal.purge(owner=owner))[1])
        stored = stored_bytes(journal)
        assert [each for each in owners if each.encode() in stored] == owners[at + 1 :]
    yield f"20 owners purged in turn, {median(times):.0f} ms each: none of their text left"


PARTS = {each.__name__: each for each in (turn, space, resuming, deciding, burst, listing, purging)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--langgraph", metavar="PYTHON", help="has contenders/langgraph.txt")
    parser.add_argument("--earlier", metavar="PYTHON", help="has a release with format 1")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Postgres(durable=True) as server:
        stores = {
            "SQLite": lambda: Path(scratch, f"{os.urandom(4).hex()}.db"),
            "Postgres": server.new_database,
        }
        for part in options.only or PARTS:
            for store, new in stores.items():
                for line in PARTS[part](new, options):
                    print(f"{store}: {line}", flush=True)


if __name__ == "__main__":
    main()
