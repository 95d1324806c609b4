"""The limits on the files that kotto reads, and TOML and JSON parsed within them."""

import json
import re
from collections.abc import Callable
from typing import Any

from kotto._manifest.exact_json import reaches_depth

MAX_SETTINGS_BYTES = 1_000_000
MAX_SOURCE_BYTES = 2_000_000
MAX_DATA_BYTES = 50_000_000
MAX_DEPTH = 128
MAX_KEY_PARTS = 32

# Each closing quote is optional, so that no stretch of text is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{0,5} | "(?:[^"\\\n]|\\.)*+"?'''
    r"""| '''(?:[^']|'(?!''))*+'{0,5} | '[^'\n]*+'? | \#[^\n]*+""",
    re.VERBOSE | re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[\w \t-]*+){{{MAX_KEY_PARTS}}}")


class TooDeep(ValueError):
    """Its text completes a sentence about the file."""


def parse_toml(text: str) -> dict[str, Any]:
    """Return the table, or raise `TooDeep` or another `ValueError`."""
    import tomllib

    # tomllib's time and memory grow with the square of the number of parts in a dotted key.
    if _LONG_KEY.search(_STRING_OR_COMMENT.sub("", text)):
        raise TooDeep(f"it is too deep: a key has more than {MAX_KEY_PARTS} parts")
    table: dict[str, Any] = within_depth(lambda: tomllib.loads(text))
    return table


def parse_json(text: str | bytes) -> Any:
    """Return the value, or raise `TooDeep` or another `ValueError`."""
    return within_depth(lambda: json.loads(text))


def within_depth(parse: Callable[[], Any]) -> Any:
    """Refuse what would parse and then overflow the stack of code that walks it."""
    try:
        value = parse()
        if not reaches_depth(value, MAX_DEPTH + 1):
            return value
    except RecursionError:
        pass
    raise TooDeep(f"it is too deep: more than {MAX_DEPTH} levels are nested")
