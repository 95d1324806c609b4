"""CPU time and memory of kotto, its peers and a hand-written loop, against a loopback server.

Each figure is the median over fresh processes, taken in turn so that all meet the same machine.
The server runs in this process, so its work is not counted.
"""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median

import kotto
from kotto.testing import Script, call

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests"))

from support.servers import Server, calls, says  # noqa: E402

STEPS = 100
STREAMER = """import sys, kotto
with kotto.configure(model="compatible:bench", base_url=sys.argv[1]):
    print(sum(1 for _ in kotto.stream(int, "Count.")) and "done")
"""


def kotto_run(file, model="compatible:bench"):
    words = ["run", file, "--model", model, "--max-steps", "10000", "--base-url"]
    return [sys.executable, "-m", "kotto", *words]


CONTENDERS = {
    "kotto": kotto_run("ledger.py"),
    "kotto with a listener": kotto_run("with_listener.py"),
    "kotto through openai": kotto_run("ledger.py", "openai:bench"),
    "pydantic-ai": [sys.executable, "with_pydantic_ai.py"],
    "openai-agents": [sys.executable, "with_openai_agents.py"],
    "by hand": [sys.executable, "by_hand.py"],
}


@dataclass
class Cost:
    ms: float
    megabytes: float
    sent: int


def measure(command, folder, steps=0, final=None):
    """One process, which makes `steps` calls and then ends."""
    sent = 0

    def reply(request):
        nonlocal sent
        sent += int(request.headers["content-length"])
        if request.number <= steps:
            return calls("post", entry={"account": "cash", "cents": request.number})
        offered = [tool.get("function", tool)["name"] for tool in request.body["tools"]]
        return final or (calls("exit", value="done") if "exit" in offered else says("done"))

    environment = {
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    }
    with Server(then=reply, keep=False) as server:
        child = subprocess.Popen(
            [*command, server.url], cwd=folder, env=environment, stdout=subprocess.PIPE
        )
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status or printed.strip() != b"done" or server.count != steps + 1:
        sys.exit(f"{command} did not finish its {steps} steps")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost((usage.ru_utime + usage.ru_stime) * 1000, megabytes, sent)


def medians(cases, rounds):
    """The first round writes the bytecode and the manifests, and is not counted."""
    taken = [{name: case() for name, case in cases.items()} for _ in range(rounds + 1)][1:]
    return {
        name: Cost(*map(median, zip(*(vars(each[name]).values() for each in taken), strict=True)))
        for name in cases
    }


def side_by_side(folder, rounds):
    cases = {
        (name, steps): lambda command=command, steps=steps: measure(command, folder, steps)
        for name, command in CONTENDERS.items()
        for steps in (0, STEPS)
    }
    costs = medians(cases, rounds)
    print("| | One-step process | Each of 100 more steps | Peak memory |\n|---|---|---|---|")
    rows = {}
    for name in CONTENDERS:
        short, long = costs[name, 0], costs[name, STEPS]
        rows[name] = row = (short.ms, (long.ms - short.ms) / STEPS, long.megabytes)
        print(f"| {name} | {row[0]:.0f} ms | {row[1]:.2f} ms | {row[2]:.0f} MB |")
    best = list(map(min, rows["pydantic-ai"], rows["openai-agents"]))
    for name in (name for name in CONTENDERS if name.startswith("kotto")):
        ratios = (f"{ours / theirs:.3f}x" for ours, theirs in zip(rows[name], best, strict=True))
        print(f"| {name} / the better peer | {' | '.join(ratios)} |")
    print()


def parallel_calls(rounds):
    """The wall time of a run with six parallel calls of 200 ms, over that of a run with one."""

    def seconds(generate, function, count):
        model = Script([call("wait")] * count, "done")
        using = [
            kotto.Tool("wait", "Wait.", {}, function, parallel=True),
            kotto.Config(model=model),
        ]
        began = time.perf_counter()
        generate(str, "Go.", using=using)
        return time.perf_counter() - began

    async def sleep():
        await asyncio.sleep(0.2)

    fronts = {"gen": kotto.gen, "agen": lambda *a, **k: asyncio.run(kotto.agen(*a, **k))}
    tools = {"plain": lambda: time.sleep(0.2), "async": sleep}
    for (front, generate), (kind, function) in product(fronts.items(), tools.items()):
        six, one = (median(seconds(generate, function, n) for _ in range(rounds)) for n in (6, 1))
        print(f"Six parallel calls / one, {kind} tools under {front}: {six / one:.2f}x")
    print()


def growth(folder, rounds):
    """What ten times the size costs, beyond a run of almost no size."""

    def with_tools(count):
        tool = '    @use\n    def tool_{}(self, name: str, n: int = 1) -> int:\n        "Do it."\n'
        source = "from kotto import use\nclass Many:\n" + "".join(map(tool.format, range(count)))
        (folder / f"many_{count}.py").write_text(source)
        return lambda: measure(kotto_run(f"many_{count}.py"), folder)

    def with_steps(count):
        return lambda: measure(CONTENDERS["kotto"], folder, count - 1)

    def with_items(count):
        final = calls("result", value=[1_000_000] * count)

        def case():
            cost = measure([sys.executable, "-c", STREAMER], folder, final=final)
            return Cost(cost.ms, cost.megabytes, len(json.dumps(final.calls)))

        return case

    print("| Size | CPU | CPU grows | Bytes grow |\n|---|---|---|---|")
    kinds = [
        ("tools", with_tools, 400),
        ("steps", with_steps, 100),
        ("streamed items", with_items, 2000),
    ]
    for label, case, size in kinds:
        base, small, large = medians({n: case(n) for n in (1, size, size * 10)}, rounds).values()
        less, more = small.ms - base.ms, large.ms - base.ms
        sent = (large.sent - base.sent) / (small.sent - base.sent)
        print(
            f"| {size:,} to {size * 10:,} {label} | {less:.0f} to {more:.0f} ms"
            f" | {more / less:.1f}x | {sent:.1f}x |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only-peers", action="store_true", help="print only the first table")
    options = parser.parse_args()
    rounds = options.rounds
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(HERE / "contenders", Path(scratch) / "work"))
        show = [sys.executable, "-m", "kottoc", "show", "ledger.py", "--format", "openai"]
        definitions = json.loads(subprocess.check_output(show, cwd=folder))
        (folder / "tools.json").write_text(json.dumps(definitions[:-1]))
        side_by_side(folder, rounds)
        if not options.only_peers:
            parallel_calls(rounds)
            growth(folder, rounds)


if __name__ == "__main__":
    main()
