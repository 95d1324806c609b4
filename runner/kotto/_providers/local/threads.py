"""How many threads the engine should use.

Its threads spin while they wait for each other, many times for each token. So one thread that has
to share a core with another program holds up all the rest, and fewer threads are faster.
"""

import hashlib
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_SETTINGS = ("RAYON_NUM_THREADS", "CANDLE_NUM_THREADS", "CANDLE_CPU_MASK")
_TRIAL_SECONDS = 0.2
_SLACK = 0.25
"""The part of one core that a trial may lose, and still count as undisturbed."""


def measure_cores(threads: int) -> float:
    """Return how many cores this many busy threads are given now.

    Unlike the load average, that is current, and reflects affinity, priority and container quotas.
    """
    block = bytes(1 << 20)
    start, used = time.monotonic(), time.process_time()

    def work(_: int) -> None:
        while time.monotonic() < start + _TRIAL_SECONDS:
            hashlib.sha256(block)  # Releases the interpreter's lock.

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))
    return (time.process_time() - used) / (time.monotonic() - start)


def count_threads(cores: int, measure: Callable[[int], float]) -> int:
    """Return the most threads that each get a core to themselves."""
    threads = cores
    while threads > 1 and (given := math.floor(measure(threads) + _SLACK)) < threads:
        # Where cores have two hardware threads, the engine would not use more than half either.
        threads = max(min(given, cores // 2), 1)
    return threads


def limit_threads() -> None:
    """Keep the engine to the free cores, unless the user has set a number. Call it first."""
    cores = os.cpu_count() or 1
    if not any(map(os.environ.get, _SETTINGS)):
        threads = count_threads(cores, measure_cores)
        if threads < cores:
            os.environ["RAYON_NUM_THREADS"] = str(threads)
