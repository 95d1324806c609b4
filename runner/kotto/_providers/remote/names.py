"""Tool names and call ids, in the spelling that every provider takes."""

import hashlib
import re
from functools import lru_cache

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


@lru_cache(maxsize=4_096)
def tool_name(name: str) -> str:
    return name if _NAME.fullmatch(name) else _sanitize(name, "tool")


def call_id(id: str) -> str:
    """For the wires that check ids, which may have come from another provider."""
    return id if _ID.fullmatch(id) else _sanitize(id, "call")


def _sanitize(text: str, lead: str) -> str:
    """The digest keeps apart two texts that come to the same letters."""
    letters = re.sub(r"[^A-Za-z0-9_-]", "_", text)[:48]
    return f"{lead}_{letters}_{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}"
