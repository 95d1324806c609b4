"""The embedded model's peak memory: on its first use, which quantises it, and on a later one.

    python benchmarks/first_use.py [--model M]

Both are runs of the demo, on Linux. The memory is the private part of the largest process, since
the kernel can take back the pages of a file.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from contention import demo


def largest(root: int) -> int:
    """Return the private bytes of this process or of one below it, whichever has the most."""
    found = {}
    for file in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if match := re.search(r"PPid:\s*(\d+).*RssAnon:\s*(\d+)", file.read_text(), re.S):
                found[int(file.parent.name)] = int(match[1]), int(match[2]) * 1024
    family = [root]
    for member in family:
        family += [pid for pid, (parent, _) in found.items() if parent == member]
    return max((found[pid][1] for pid in family if pid in found), default=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local")
    words = demo(parser.parse_args().model)
    hub = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"XDG_CACHE_HOME": cache, "HF_HOME": hub}
        for use in ("first use", "later use"):
            peak = 0
            with subprocess.Popen(words, env=env, stdout=subprocess.DEVNULL) as program:
                while program.poll() is None:
                    peak = max(peak, largest(program.pid))
                    time.sleep(0.2)
            if program.returncode:
                raise SystemExit(program.returncode)
            print(f"{use}: {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
