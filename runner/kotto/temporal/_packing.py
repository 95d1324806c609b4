"""Fitting text into a payload.

The server refuses a payload of 2 MiB, and the SDK's JSON escapes can make a text six times as long.
So limits count the text itself, and a text that is long once it is escaped travels compressed.
"""

import base64
import json
import zlib

MAX_BYTES = 1_000_000
"""The most UTF-8 for a run's inputs, for a decision, and for how a run stopped."""
_PACKED = "zlib\t"
"""What is packed is JSON or a piece of it, which never holds a tab."""


def size_of(data: object) -> int:
    """Return the bytes of all the strings in JSON data, with no escapes."""
    if isinstance(data, dict):
        data = list(data.values())
    if isinstance(data, list | tuple):
        return sum(map(size_of, data))
    return len(data.encode(errors="surrogatepass")) if isinstance(data, str) else 0


def escaped_size(data: object) -> int:
    """Return the bytes of the payload for JSON data or dataclasses."""
    return len(json.dumps(data, default=vars))


def pack(text: str) -> str:
    """Return JSON text in the form that makes the smaller payload."""
    packed = _PACKED + base64.b64encode(zlib.compress(text.encode(errors="surrogatepass"))).decode()
    return min(text, packed, key=escaped_size)


def unpack(text: str) -> str:
    """Return the text that `pack` was given. Any other text is returned as it is."""
    if not text.startswith(_PACKED):
        return text
    return zlib.decompress(base64.b64decode(text[len(_PACKED) :])).decode(errors="surrogatepass")
