"""Reading a file of no more than a given size."""

import errno
from pathlib import Path


class TooLarge(OSError):
    """An `OSError`, so that it is reported wherever a file that cannot be read is."""


def read(path: Path | str, limit: int) -> bytes:
    """Return a file's bytes, or raise `TooLarge` or another `OSError`."""
    with open(path, "rb") as stream:
        data = stream.read(limit + 1)
    if len(data) > limit:
        raise TooLarge(errno.EFBIG, f"it is larger than {limit:,} bytes", str(path))
    return data
