"""The CPU time of a tool's first and later uses in IPython, beside the same tool in a module.

Usage: python benchmarks/notebooks.py

Each figure includes the compiler's process. A first use is the least of three.
"""

import importlib
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import kotto
from kotto.testing import Script

TYPE = """\
from dataclasses import dataclass
import kotto

@dataclass
class Parcel:
    grams: int  # With the wrapping.
"""
TOOL = '''
@kotto.use
def send(parcel: Parcel) -> None:
    """Send a parcel."""
'''
OTHER = "rows{n} = [n * {n} for n in range(9)]\ndef total{n}(rows):\n    return sum(rows)\n" * 3


def cost(tool: object, rounds: int = 1) -> float:
    before = sum(os.times()[:4])
    for _ in range(rounds):
        kotto.gen(str, "Go.", using=[tool, kotto.Config(model=Script("Done."))])
    return (sum(os.times()[:4]) - before) / rounds


def report(name: str, first: list[float], tool: object) -> None:
    print(f"{name:<22} first use {min(first):.2f} s, later {cost(tool, 2000) * 1000:.2f} ms")


def main() -> None:
    first = []
    for n in range(3):
        Path(f"post{n}.py").write_text(TYPE + TOOL)
        importlib.invalidate_caches()
        first.append(cost(tool := importlib.import_module(f"post{n}").send))
    report("a module", first, tool)
    shell = InteractiveShell.instance(config=Config(HistoryManager={"hist_file": ":memory:"}))
    shell.run_cell(TYPE)
    for others in (0, 1000):
        for n in range(others):
            shell.run_cell(OTHER.format(n=n))
        first = []
        for _ in range(3):
            shell.run_cell(TOOL)
            first.append(cost(shell.user_ns["send"]))
        report(f"after {others} other cells", first, shell.user_ns["send"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["IPYTHONDIR"] = folder
        sys.path.insert(0, folder)
        main()
