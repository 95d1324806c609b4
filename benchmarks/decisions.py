"""Random histories of approvals and faults, and Ctrl-C at every point of a run.

tests/support/histories.py and interrupts.py have the rules. The script fails if one is broken.
"""

import argparse
import logging
import os
import sys
import tempfile
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import kotto
from kotto.testing import Script, call
from support.bank import Bank, wait_for_manager
from support.histories import Broken, load_releases, play_histories
from support.interrupts import sweep

BATCH = 500


def milliseconds_to_decide(count):
    """Return the CPU time to decide this many calls of a `Paused` text, and then run them."""
    model = Script([call("refund", cents=n) for n in range(count)], "Done.")
    using = [Bank(), kotto.Config(model=model, approve=wait_for_manager)]
    try:
        kotto.gen(str, using=using)
    except kotto.Paused as paused:
        text = paused.to_json()
    began, paused = time.process_time(), kotto.Paused.from_json(text)
    kotto.gen(str, using=[using, paused.resume({each.id: True for each in paused.calls})])
    return (time.process_time() - began) * 1000


def play(home, seeds):
    """Return the counts of these histories, and the rules that they broke."""
    logging.getLogger("kotto").setLevel(logging.CRITICAL)
    # A kill leaves coroutines and failed tasks behind.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    warnings.simplefilter("ignore")
    counts, broken = Counter(), []
    with tempfile.TemporaryDirectory(dir=home, ignore_cleanup_errors=True) as folder:
        releases = load_releases(Path(folder))
        for seed in seeds:
            try:
                counts += play_histories([seed], releases, Path(folder))
            except Broken as error:
                broken.append(str(error))
    return counts, broken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=20_000)
    parser.add_argument("--folder", help="Where the journals go. One in memory is quickest.")
    options = parser.parse_args()
    logging.getLogger("kotto").setLevel(logging.CRITICAL)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory(dir=options.folder) as home:
        os.environ.clear()  # No key or setting of the user's takes part.
        os.environ["HOME"] = home
        for count in (50, 200, 800):
            least = min(milliseconds_to_decide(count) for _ in range(3))
            print(f"deciding and running {count} calls: {least:.0f} ms", flush=True)
        print("Ctrl-C at points:", sweep(kotto.Journal(Path(home, "ctrl-c.db")), 1), flush=True)
        seeds, counts = range(options.histories), Counter()
        batches = [seeds[first : first + BATCH] for first in seeds[::BATCH]]
        with ProcessPoolExecutor(mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
            played = pool.map(partial(play, home), batches)
            for batch, (more, broken) in zip(batches, played, strict=True):
                counts += more + Counter(broken=len(broken))
                print(*broken, f"{batch.stop:,} histories", sep="\n", file=sys.stderr)
    for name, count in counts.most_common():
        print(f"{name}: {count:,}")
    sys.exit(counts["broken"] > 0)


if __name__ == "__main__":
    main()
