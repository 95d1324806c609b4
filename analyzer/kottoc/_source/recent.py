"""The modules that were parsed last, so that the files of one project share their imports."""

from functools import lru_cache
from pathlib import Path

from kottoc._source.scopes import Module


# The limit is for memory: a syntax tree takes some thirty times as much as its source.
@lru_cache(maxsize=128)
def parse(path: Path, name: str | None, data: bytes | None) -> Module:
    """Return the module for these very bytes. It is shared, so nobody may change it."""
    return Module(path, name, data)
