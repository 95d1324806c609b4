"""Replacing a file in one step."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def write(path: Path, data: bytes, *, private: bool = False) -> None:
    """Replace a file in one step: a reader, even after a kill, finds the old bytes or the new.

    Permissions are kept, unless the file is `private` to its owner.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(8).hex()}.kotto.tmp")
    try:
        scratch.touch(0o600 if private else 0o666, exist_ok=False)
        with scratch.open("wb") as file:
            if not private:
                with suppress(FileNotFoundError):
                    shutil.copymode(path, scratch)
            file.write(data)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
