"""JSON whose numbers are written out as they were read.

Stubs and some wires carry a call's arguments as an object, not as text. Passing that through
`float` would round 0.12345678901234567890, drop the zero of 1.50, and make 1e999 infinite.
"""

import json
import os
import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

_MARK = os.urandom(16).hex()
_MARKED = re.compile(f'"{_MARK}([^"]+)"')
DECIMAL = f"decimal-{_MARK}"
"""The key of an object that `with_decimals` reads as a `Decimal`."""


@dataclass(frozen=True, repr=False)
class Number:
    """A JSON number that `float` would write differently."""

    text: str

    def __repr__(self) -> str:
        return self.text

    def __float__(self) -> float:
        return float(self.text)


def _parse_float(text: str) -> float | Number:
    return value if repr(value := float(text)) == text else Number(text)


def float_or_decimal(text: str) -> float | Decimal:
    """Return a number with all its digits, for a value that is to be encoded again."""
    try:
        exact = Decimal(text)
    except InvalidOperation:
        raise ValueError("a number's exponent is too large") from None
    return float(text) if Decimal(repr(float(text))) == exact else exact


def _mark(number: Number) -> str:
    return _MARK + number.text


# Not strict: small models put raw line ends inside strings.
DECODER = json.JSONDecoder(parse_float=_parse_float, strict=False)
_SPACED = json.JSONEncoder(ensure_ascii=False, default=_mark)
_COMPACT = json.JSONEncoder(ensure_ascii=False, default=_mark, separators=(",", ":"))


def loads(text: str | bytes) -> Any:
    """Return the value, with a `Number` for each number that a float cannot stand for."""
    return DECODER.decode(text if isinstance(text, str) else text.decode())


def with_decimals(text: str) -> Any:
    """Return the value, with a `Decimal` for each object that is marked as one."""
    return json.loads(text, object_hook=lambda d: Decimal(d[DECIMAL]) if DECIMAL in d else d)


def dumps(value: Any, *, compact: bool = False) -> str:
    """Return the JSON text, with each `Number` as it was read."""
    text = (_COMPACT if compact else _SPACED).encode(value)
    return _MARKED.sub(r"\1", text) if _MARK in text else text


def reaches_depth(value: object, depth: int) -> bool:
    """Return whether anything in JSON data stands inside this many arrays and objects."""
    level = [value]
    for _ in range(depth):
        holders = (each for each in level if isinstance(each, dict | list))
        contents = (each.values() if isinstance(each, dict) else each for each in holders)
        if not (level := [item for each in contents for item in each]):
            return False
    return True
