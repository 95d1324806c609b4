"""Any number of named locks on one open file. The system ends them when their process ends.

Each name stands for one byte, far beyond the end of an empty file. A file for each lock would let
a few hundred runs use up the process's descriptors.
"""

import errno
import hashlib
import os
import sys
from collections.abc import Collection
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _set(file: int, byte: int, *, locked: bool) -> None:
        os.lseek(file, byte, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)
else:
    import fcntl

    def _set(file: int, byte: int, *, locked: bool) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, byte)


class FileLocks:
    """Not thread-safe. Make one for each file: closing any descriptor ends all its locks."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: int | None = None
        # The system knows only processes, so this tells the holders within one apart.
        self._holders: dict[int, str] = {}
        self._bytes: dict[str, set[int]] = {}

    def __bool__(self) -> bool:
        return bool(self._bytes)

    def exists(self) -> bool:
        return self._path.exists()

    def count(self, holder: str) -> int:
        return len(self._bytes.get(holder, ()))

    def lock(self, holder: str, names: Collection[str]) -> set[str]:
        return {name for name in names if self._lock(holder, _byte_of(name))}

    def unlock(self, holder: str) -> None:
        for byte in self._bytes.get(holder, ()):
            if self._file is not None and self._holders.get(byte) == holder:
                _set(self._file, byte, locked=False)
                del self._holders[byte]
        self._bytes.pop(holder, None)

    def close(self) -> None:
        file, self._file, self._holders, self._bytes = self._file, None, {}, {}
        if file is not None:
            os.close(file)

    def _lock(self, holder: str, byte: int) -> bool:
        if byte in self._holders:
            return self._holders[byte] == holder
        if self._file is None:
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            _set(self._file, byte, locked=True)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            raise
        self._bytes.setdefault(holder, set()).add(byte)
        self._holders[byte] = holder
        return True


def _byte_of(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 2
