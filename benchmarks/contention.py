"""How long the demo's one step takes while other programs keep the processor busy.

    python benchmarks/contention.py [--busy N] [--model M]

It is run with a thread for every core, as the engine would have it, and then as kotto chooses.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples" / "extract.py"
MESSAGE = "Hi, I'm Ines. I am 31, I live in Porto, and life is wonderful."


def demo(model: str) -> list[str]:
    return [sys.executable, "-m", "kotto", "run", str(EXAMPLE), "--model", model, "--", MESSAGE]


def time_demo(model: str, settings: dict[str, str]) -> float:
    """Return the seconds on the clock, since what is measured is the wait."""
    others = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    began = time.monotonic()
    subprocess.run(demo(model), env=others | settings, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def main() -> None:
    cores = os.cpu_count() or 1
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--busy", type=int, default=cores, help="how many busy programs to start")
    parser.add_argument("--model", default="local")
    options = parser.parse_args()
    with ExitStack() as stack:
        for _ in range(options.busy):
            words = [sys.executable, "-c", "while True: pass"]
            # Linux shares the processor between sessions first, as between separate programs.
            program = stack.enter_context(subprocess.Popen(words, start_new_session=True))
            stack.callback(program.kill)
        every_core = time_demo(options.model, {"RAYON_NUM_THREADS": str(cores)})
        print(f"a thread for every core: {every_core:.0f} s")
        print(f"as kotto chooses: {time_demo(options.model, {}):.0f} s")


if __name__ == "__main__":
    main()
