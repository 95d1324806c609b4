"""Whether a manifest still describes its sources. The caller does the reading."""

import codecs
import hashlib
from collections.abc import Callable

from kotto._manifest.declarations import Manifest, Source


def digest(data: bytes) -> str:
    """A hash that ignores a byte-order mark and the kind of line end."""
    plain = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return hashlib.sha256(plain).hexdigest()


def changed_source(manifest: Manifest, read: Callable[[Source], bytes | None]) -> Source | None:
    """The first source that differs or is gone, where `read` gives None for a missing file."""
    for source in manifest.sources:
        data = read(source)
        if data is None or digest(data) != source.digest:
            return source
    return None
