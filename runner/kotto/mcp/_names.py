"""A server's tool names, in a spelling that kotto and every provider take."""

import hashlib
import re
from collections.abc import Sequence

from kotto._manifest.declarations import RESERVED_NAMES, TOOL_NAME


def local_names(names: Sequence[str], prefix: str) -> dict[str, str]:
    """Return what the model calls each tool. A name that needs no change never gets one."""
    prefix += "_" if prefix and prefix[-1] not in "_-" else ""
    wanted = {name: prefix + name for name in names}
    local = {name: each for name, each in wanted.items() if _is_usable(each)}
    for name in sorted(wanted.keys() - local.keys()):
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", wanted[name])
        plain = plain if _is_usable(plain[:64]) else f"tool_{plain}"
        if len(plain) > 64 or plain in local.values():
            plain = f"{plain[:55]}_{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
        local[name] = plain
    return local


def _is_usable(name: str) -> bool:
    return bool(re.fullmatch(TOOL_NAME, name)) and name not in RESERVED_NAMES
