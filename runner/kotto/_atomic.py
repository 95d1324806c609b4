"""Replacing a file in one step."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def write(path: Path, data: bytes) -> None:
    """A reader, even after a kill, finds the old bytes or the new. Permissions are kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(8).hex()}.kotto.tmp")
    try:
        with scratch.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, scratch)
            file.write(data)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
