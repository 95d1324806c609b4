"""How long `kottoc build` takes, against the cost of importing its parsers.

Usage: python benchmarks/build.py [--runs N] [--agents SMALL.py MEDIUM.py LARGE.py]

Each figure is the least CPU time of N fresh processes. The agents have 10, 40 and 400 tools,
and are generated unless they are given. Exits 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HEADER = """\
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from kotto import use
"""
TYPE = """
# A parcel of kind {n}.
@dataclass
class Parcel{n}:
    grams: Annotated[int, Field(gt=0)]  # With the wrapping.
    speed: Literal["slow", "fast"] = "slow"
"""
TOOL = '''
    @use
    # Use it for route {n}.
    def send_{n}(self, parcel: Parcel{n}, stops: list[str], note: str | None = None) -> int:
        """Send a parcel.

        Args:
            parcel: What is sent.
            stops: The towns on the way.

        Returns:
            The price in cents.
        """
        return len(stops) * parcel.grams
'''
OPENAI_TOOL = """
from openai.types import CompletionUsage

class Meter:
    @use
    def bill(self, usage: CompletionUsage) -> None: ...
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float


def agent(tools: int) -> str:
    types = "".join(TYPE.format(n=n) for n in range(tools))
    return f"{HEADER}{types}\nclass Post:{''.join(TOOL.format(n=n) for n in range(tools))}"


def cost(words: list[str], statuses: tuple[int, ...] = (0,), **options: Any) -> Cost:
    """Run Python with these words. `options` are those of `subprocess.Popen`."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *words], **quiet, **options) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"failed: {' '.join(words)}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)


def measure(sources: dict[str, str], runs: int, folder: Path) -> dict[str, Cost]:
    """The cases take turns, so that a busy moment does not fall on one of them."""
    costs: dict[str, list[Cost]] = {}
    for _ in range(runs):
        costs.setdefault("import", []).append(cost(["-c", "import libcst, griffe"]))
        for name, source in sources.items():
            file = folder / f"agent_{name}.py"
            file.write_text(source, encoding="utf-8")
            file.with_suffix(".kotto.json").unlink(missing_ok=True)
            for case in (name, "unchanged") if name == "10" else (name,):
                costs.setdefault(case, []).append(cost(["-m", "kottoc", "build", str(file)]))
    return {name: min(each) for name, each in costs.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--agents", type=Path, nargs=3, metavar="FILE")
    options = parser.parse_args()
    texts = [path.read_text("utf-8") for path in options.agents or ()]
    sources = dict(zip(("10", "40", "400"), texts or map(agent, (10, 40, 400)), strict=True))
    sources["openai"] = sources["10"] + OPENAI_TOOL
    with tempfile.TemporaryDirectory() as folder:
        costs = measure(sources, options.runs, Path(folder))
    for name, each in costs.items():
        print(f"{name:>10} {each.seconds:6.3f} s {each.megabytes:5.0f} MB")
    time = {name: each.seconds for name, each in costs.items()}
    targets = [
        ("10 tools / import", time["10"] / time["import"], 1.5),
        ("unchanged / import", time["unchanged"] / time["import"], 0.5),
        ("400 tools / 40 tools", time["400"] / time["40"], 12),
        ("400 tools, MB", costs["400"].megabytes, 300),
        ("an openai type, s", time["openai"] - time["10"], 0.2),
    ]
    for name, value, most in targets:
        print(f"{name:>22} {value:7.2f}  target {most}: {'met' if value <= most else 'MISSED'}")
    return any(value > most for _, value, most in targets)


if __name__ == "__main__":
    sys.exit(main())
