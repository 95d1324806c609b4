"""Fields that a server refuses and that a request can do without, or can name otherwise.

The catalog cannot know every model or gateway, so such a request is corrected and sent again.
"""

import re
from typing import Any

from kotto._render.schema import Json

_UNSUPPORTED = (
    r"unsupported|not support|deprecated|not permitted|extra_forbidden|unrecognized"
    r"|unknown (name|field|param)|only (be set to )?1\b"
)
# By the field's path, how a server says that it refuses it.
_OPTIONAL = {
    "tool_choice": r"tool.choice",
    "stream_options": r"stream_options",
    "include": r"encrypted.content.*not supported",
    "prompt_cache_key": r"prompt_cache_key",
    "cache_control": r"cache_control",
    "thinking.display": r"thinking.*display",
    "temperature": rf"\A(?=.*temperature).*({_UNSUPPORTED})",
    "seed": rf"\A(?=.*\bseed\b).*({_UNSUPPORTED})",
}
_OTHER_NAMES = {
    "max_tokens": ("max_completion_tokens", r"max_completion_tokens"),
    "max_completion_tokens": ("max_tokens", rf"\A(?=.*max_completion_tokens).*({_UNSUPPORTED})"),
}
# Signed reasoning stops being valid when the key, the account or the cloud changes.
_STALE_REASONING = (
    r"invalid.{0,3}signature.*thinking|encrypted.content.*(not be (verified|decrypted)|invalid)"
    r"|invalid.encrypted.content|'reasoning' was provided without its required"
    r"|(corrupted|invalid) thought.signature"
)
USER_SETTINGS = ("temperature", "seed")
"""Leaving one of these out deserves a warning."""


def find_correction(message: str, fields: Json, fixed: Json) -> tuple[str, Json] | None:
    """Return the field that the message refuses, and the change to merge. `fixed` is left alone."""
    for path, words in _OPTIONAL.items():
        key, _, inner = path.partition(".")
        sent = key in fields and (not inner or inner in fields[key]) if key not in fixed else False
        if sent and _says(words, message):
            return path, {key: {inner: None} if inner else None}
    for key, (other, words) in _OTHER_NAMES.items():
        if key in fields and not {key, other} & fixed.keys() and _says(words, message):
            return key, {key: None, other: fields[key]}
    return None


def refuses_reasoning(message: str) -> bool:
    """Return whether the message refuses the reasoning of an earlier turn."""
    return _says(_STALE_REASONING, message)


def _says(words: str, message: str) -> bool:
    return bool(re.search(words, message[:4_000], re.IGNORECASE | re.DOTALL))


def merge(base: Json, changes: Json) -> Json:
    """Return `base` with the changes. Objects of the same `type` merge, and None removes a key."""
    merged = dict(base)
    for key, value in changes.items():
        below: Any = merged.get(key)
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(below, dict):
            same_type = value.get("type", below.get("type")) == below.get("type")
            merged[key] = merge(below, value) if same_type else value
        else:
            merged[key] = value
    return merged
