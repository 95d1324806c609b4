"""Text from users and models, as a terminal shows it."""

import json
import re
from collections.abc import Mapping

# C0 and C1 controls but tab and newline, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out each character that a terminal would act on. JSON text stays valid JSON."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))


def spelled_call(name: str, arguments: Mapping[str, object]) -> str:
    listed = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items())
    return f"{name}({', '.join(listed)})"
