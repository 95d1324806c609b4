"""Whether this machine has the memory and the disk for a model's first use."""

import math
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from kotto._errors import UsageError

# As multiples of the size of the weights. The engine holds them all while it quantises.
_MEMORY, _KEPT = 1.25, 0.3
_SMALLER, _SMALLER_SIZE = "HuggingFaceTB/SmolLM2-1.7B-Instruct", 3_423_000_000


def check(source: str, size: int, kept: Path, downloads: Path | None = None, due: int = 0) -> None:
    """Refuse weights of this size if they cannot be prepared. `due` bytes go to `downloads`."""
    if lack := _find_lack(size, kept, downloads or kept, due):
        fits = not _find_lack(_SMALLER_SIZE, kept, downloads or kept, _SMALLER_SIZE)
        smaller = f"the smaller `local:{_SMALLER}`, or " * fits
        raise UsageError(
            f"The first use of {source} needs {lack}. Make room, or use {smaller}a hosted or served"
            " model: `kotto models` lists them."
        )


def _find_lack(size: int, kept: Path, downloads: Path, due: int) -> str | None:
    if size * _MEMORY > (free := free_memory()):
        return f"{_gb(size * _MEMORY)} of memory, and {_gb(free)} can be had here"
    on_disk: dict[int, float] = {}
    for folder, more in ((downloads, due), (kept, size * _KEPT)):
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        device, free = existing.stat().st_dev, shutil.disk_usage(existing).free
        on_disk[device] = on_disk.get(device, 0) + more
        if on_disk[device] > free:
            return f"{_gb(on_disk[device])} on the disk of {existing}, and {_gb(free)} is free"
    return None


def free_memory(root: Path = Path("/")) -> float:
    """Return the bytes that this process could take, within a container's or a service's limit."""
    try:
        text = (root / "proc/meminfo").read_text()
    except OSError:
        # macOS swaps as much as it must, so only the size of the machine counts.
        known = hasattr(os, "sysconf")
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else math.inf
    limits = [1024 * sum(map(int, re.findall(r"(?:MemAvailable|SwapFree): *(\d+)", text)))]
    with suppress(OSError):
        groups = (root / "proc/self/cgroup").read_text()
        for version_1, group in re.findall(r"^\d+:(memory|):/(.*)$", groups, re.MULTILINE):
            name = "memory.limit_in_bytes" if version_1 else "memory.max"
            for each in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):  # No such level, or the word "max".
                    limits += [int((root / "sys/fs/cgroup" / version_1 / each / name).read_text())]
    return min(limits)


def _gb(size: float) -> str:
    return f"{size / 1e9:.1f} GB"
