"""Runs on a real Temporal server with two workers: under `kill -9`, restarted, long, and wide.

The model is a script on loopback, and tools append to a file that stands for the outside world.
Exits with 1 if any promise is broken.
"""

import argparse
import asyncio
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from temporalio.client import Client

import kotto
from kotto.temporal import Cluster

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))
from support import cluster as rig  # noqa: E402
from support.servers import Server, calls  # noqa: E402

QUEUE = "warehouse"
AT_ONCE = 20
REPORT = [("report", {})]


def answer(request):
    """Follow a plan. For `Look N times.`, which would be a long plan, count the turns."""
    messages = request.body["messages"]
    asked = re.search(r"Look (\d+) times", str(messages[:3]))
    if not asked:
        time.sleep(0.2)
        return rig.follow_plan(request)
    if sum(each["role"] == "tool" for each in messages) < int(asked[1]):
        return calls("look", shelf="long", size=20_000)
    return calls("report")


def seen(folder):
    return Counter(line.split()[0] for line in (folder / "world").read_text().splitlines())


async def kills(cluster, workers, model, folder, count):
    unknown, killed, dice = 0, 0, random.Random(1)

    async def finish(n):
        """Go on to the end. Where a call's outcome is unknown, look it up as a person would."""
        nonlocal unknown
        turns = rig.plan(
            [("look", {"shelf": f"shelf-{n}"}), ("ship", {"order": f"{n}-first"})],
            [("consult", {"order": f"{n}"})],
            [("pack", {"order": f"{n}-left"}), ("pack", {"order": f"{n}-right"})],
            [("report", {"size": n + 1})],
        )
        while True:
            try:
                return await cluster.arun(f"killed-{n}", QUEUE, turns) == "x" * (n + 1)
            except kotto.Paused as paused:
                for each in paused.calls:
                    unknown += each.needs == "outcome"
                    happened = seen(folder)[each.arguments.get("order")]
                    decision = kotto.Returned(None) if happened else True
                    await cluster.adecide(paused.run_id, each.id, decision)

    async def in_turn(n):
        async with places:
            return await finish(n)

    # Kills are spaced by the model's requests, so that a slow machine gets no more of them.
    places, due = asyncio.Semaphore(AT_ONCE), model.count + 10
    runs = asyncio.gather(*map(in_turn, range(count)))
    while not (await asyncio.wait([runs], timeout=dice.uniform(0, 0.5)))[0]:
        if model.count >= due:
            (worker := workers[killed % 2]).kill()
            killed += 1
            await asyncio.to_thread(worker.start().wait)
            due = model.count + dice.randint(10, 30)
    faults = [f"run {n} has a wrong value" for n, right in enumerate(runs.result()) if not right]
    done, resumed = seen(folder), 0
    for n in range(count):
        orders = [f"{n}{part}" for part in ("", "-a", "-first", "-left", "-right")]
        faults += [f"{each} ran {done[each]} times" for each in orders if done[each] != 1]
        events = await cluster.aevents(f"killed-{n}")
        replies = sum(each.type == "reply" for each in events)
        faults += [f"run {n} has {replies} replies"] * (replies != 7)
        top = Counter(each.type for each in events if not each.parent_id)
        resumed += top["run_started"] > top["run_finished"]
    print(
        f"{count} runs, {killed} kills, {resumed} runs lost a worker, {unknown} unknown outcomes:"
        f" {len(faults)} faults"
    )
    return faults


async def restart(cluster, server, workers, folder):
    turns = rig.plan([("ship", {"order": "kept"})], [("refund", {"order": "later"})], REPORT)
    try:
        await cluster.arun("approval", QUEUE, turns)
        return ["the refund did not wait"]
    except kotto.Paused as paused:
        (call,) = paused.calls
    for each in (*workers, server):
        each.kill()
    for each in (server, *workers):
        each.start().wait()
    await cluster.adecide("approval", call.id, True)
    value, done = await cluster.arun("approval", QUEUE, turns), seen(folder)
    is_right = value["shipped"] == done["kept"] == done["later"] == 1
    print(f"An approval over a kill of the server and both workers: {1 - is_right} faults")
    return [] if is_right else [f"after the restart: {value}"]


async def growth(address, steps):
    client, sizes = await Client.connect(address), []
    for count in (steps // 10, steps):
        run_id, began = f"long-{count}", time.monotonic()
        await Cluster(client).arun(run_id, QUEUE, f"Look {count} times.")
        seconds, size, length, execution = time.monotonic() - began, 0, 0, None
        while execution != "":
            events = (
                await client.get_workflow_handle(run_id, run_id=execution).fetch_history()
            ).events
            size, length = size + sum(each.ByteSize() for each in events), length + len(events)
            execution = events[
                0
            ].workflow_execution_started_event_attributes.continued_execution_run_id
        print(f"{count} steps of 20 kB: {size / 1e6:.2f} MB, {length} events, {seconds:.0f} s")
        sizes.append(size)
    print(f"Ten times the steps: {sizes[1] / sizes[0]:.1f} times the history")
    return ["the history grows too fast"] * (sizes[1] > 12 * sizes[0])


def cpu_of(workers):
    """Return the seconds of CPU that the workers have used, or NaN where there is no /proc."""
    if not Path("/proc/self/stat").exists():
        return float("nan")
    stats = (Path(f"/proc/{each.child.pid}/stat").read_text() for each in workers)
    ticks = sum(int(n) for each in stats for n in each.rpartition(")")[2].split()[11:13])
    return ticks / os.sysconf("SC_CLK_TCK")


async def deciding(cluster, workers, folder, counts):
    """Time from the first of a turn's decisions to the run's end, with each call run once."""

    async def in_turn(run_id, calls):
        for each in calls:
            await cluster.adecide(run_id, each.id, True)

    async def at_once(run_id, calls):
        await asyncio.gather(*(cluster.adecide(run_id, each.id, True) for each in calls))

    faults = []
    for decide in (in_turn, at_once):
        seconds = []
        for count in counts:
            run_id = f"{decide.__name__}-{count}"
            orders = [f"{run_id}-{n}" for n in range(count)]
            turns = rig.plan([("refund", {"order": each}) for each in orders], REPORT)
            try:
                await cluster.arun(run_id, QUEUE, turns)
                return [f"{run_id} did not wait"]
            except kotto.Paused as paused:
                began, cpu = time.monotonic(), cpu_of(workers) + time.process_time()
                await decide(run_id, paused.calls)
            await cluster.arun(run_id, QUEUE, turns)
            seconds.append(cpu_of(workers) + time.process_time() - cpu)
            print(
                f"{count} decisions {decide.__name__.replace('_', ' ')}:"
                f" {time.monotonic() - began:.1f} s, {seconds[-1]:.1f} s of kotto's CPU"
            )
            done = seen(folder)
            faults += [f"{each} ran {done[each]} times" for each in orders if done[each] != 1]
        if seconds[-1] / seconds[0] > 2 * counts[-1] / counts[0]:
            faults.append(f"{decide.__name__} takes more than linear time")
    return faults


async def measure(folder, options):
    source = (TESTS / "support/warehouse.py").read_text("utf-8")
    settings = "\n\ndef agent():\n    return [Warehouse(), kotto.Config(max_steps=100_000)]\n"
    (folder / "warehouse.py").write_text(source + settings, "utf-8")
    with ExitStack() as stack:
        model = stack.enter_context(Server(then=answer, keep=False))
        server = stack.enter_context(rig.temporal(folder))
        env, address = {"PYTHONPATH": str(TESTS)}, server.address
        workers = [
            stack.enter_context(rig.worker(folder, name, "warehouse.py", address, model, env=env))
            for name in ("one", "other")
        ]
        cluster = Cluster(address, heartbeat_timeout=3)
        faults = await deciding(Cluster(address), workers, folder, options.calls)
        faults += await growth(address, options.steps)
        faults += await kills(cluster, workers, model, folder, options.runs)
        return faults + await restart(cluster, server, workers, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--calls", type=int, nargs="+", default=[50, 100, 200])
    options = parser.parse_args()
    if not rig.BINARY:
        return print(f"Skipped. {rig.MISSING}")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit("\n".join(asyncio.run(measure(Path(scratch), options))) or 0)


if __name__ == "__main__":
    main()
