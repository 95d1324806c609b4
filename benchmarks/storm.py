"""Many runs against servers that spoil 30% of requests. tests/support/storm.py has the rules.

The pauses between tries are skipped. The script fails if a run breaks a rule.
"""

import argparse
import asyncio
import logging
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from kotto._providers.remote import model
from support.storm import run_storm


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    runs = parser.parse_args().runs
    logging.getLogger("kotto").setLevel(logging.ERROR)  # Each fallback is a warning.
    model.pause = lambda seconds: asyncio.sleep(0)
    with tempfile.TemporaryDirectory() as home:
        os.environ.clear()  # No key or setting of the user's takes part.
        os.environ["HOME"] = home
        counts = run_storm(runs)
    for name, count in counts.items():
        if isinstance(count, Counter):
            parts = ", ".join(f"{number:,} {kind}" for kind, number in count.most_common())
            print(f"{name}: {count.total():,} ({parts})")
        else:
            print(f"{name}: {count:,}")


if __name__ == "__main__":
    main()
