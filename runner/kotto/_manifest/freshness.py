"""Whether a manifest still describes its sources. The caller does the reading."""

import codecs
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from kotto._manifest.declarations import Manifest, Source
from kotto._manifest.layout import IsFile

PLAIN_CONSTANTS = (int, float, str, bool, type(None))
"""The types of the imported constants that are compared with their values at run time."""


def digest(data: bytes) -> str:
    """Return a hash that ignores a byte-order mark and the kind of line end."""
    plain = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return hashlib.sha256(plain).hexdigest()


def constant_digest(value: object) -> str:
    """Return a hash of a constant, whose value may be private."""
    return digest(ascii(value).encode() if type(value) is not int else hex(value).encode())[:16]


def changed_source(manifest: Manifest, read: Callable[[Source], bytes | None]) -> Source | None:
    """Return the first source that differs, is gone or has appeared.

    `read` gives None for a missing file.
    """
    for source in manifest.sources:
        data = read(source)
        if data is None or digest(data) != source.digest:
            return source
    return next((source for source in manifest.missing if read(source) is not None), None)


def find_source(
    source: Source, folder: Path, import_roots: Iterable[Path], is_file: IsFile
) -> Path | None:
    """Return the file that an import would now find for a source of the module in `folder`."""
    if not source.local:
        return _first(source, import_roots, is_file)
    # Another copy of a module below the folder may have come before it on the import path.
    if source.imported_as:
        ending = "/__init__.py" if source.path.endswith("__init__.py") else ".py"
        by_name = replace(source, path=source.imported_as.replace(".", "/") + ending)
        if found := _first(by_name, import_roots, is_file):
            return found
    return _first(source, [folder], is_file)


def _first(source: Source, roots: Iterable[Path], is_file: IsFile) -> Path | None:
    """Return the source's file under the first root that has it. A package hides a module."""
    for root in roots:
        path = root / source.path
        candidates = [path]
        if path.name == "__init__.py" and source.imported_as:
            candidates.append(path.parent.parent / f"{path.parent.name}.py")
        elif path.suffix == ".py":
            candidates.insert(0, path.with_suffix("") / "__init__.py")
        if found := next(filter(is_file, candidates), None):
            return found
    return None
