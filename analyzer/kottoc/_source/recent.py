"""The modules that were parsed last, so that the files of one project share their imports."""

import gc
from pathlib import Path

from kottoc._source.scopes import Module

# A syntax tree takes some thirty times the memory of its source.
_MAX_BYTES = 2_000_000


class _Cache(dict[tuple[Path, str | None, bytes | None], Module]):
    size = 0


_cache = _Cache()


def parse(path: Path, name: str | None, data: bytes | None) -> Module:
    """Return the module for these very bytes. It is shared, so nobody may change it."""
    if (key := (path, name, data)) not in _cache:
        if _cache.size > 3 * _MAX_BYTES:
            _clear()
        _cache[key] = Module(path, name, data)
        _cache.size += len(data or b"")
    return _cache[key]


def is_full() -> bool:
    return _cache.size > _MAX_BYTES


def release() -> None:
    """Free the modules if there are many. Between two files, nothing else refers to them."""
    if is_full():
        _clear()
        gc.collect()  # A module and its scopes form cycles.


def _clear() -> None:
    _cache.clear()
    _cache.size = 0
