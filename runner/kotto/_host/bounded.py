"""Reading a file of no more than a given size."""

import errno
import os
from pathlib import Path


class TooLarge(OSError):
    """An `OSError`, so that it is reported wherever a file that cannot be read is."""


def read(path: Path | str, limit: int) -> bytes:
    """Return a file's bytes, or raise `TooLarge` or another `OSError`."""
    with open(path, "rb") as stream:
        # A read takes memory for all that it asks for. A pipe has no size, and is read on.
        size = min(os.fstat(stream.fileno()).st_size, limit)
        if size < len(data := stream.read(size + 1)) <= limit:
            data += stream.read(limit - size)
    if len(data) > limit:
        raise TooLarge(errno.EFBIG, f"it is larger than {limit:,} bytes", str(path))
    return data
