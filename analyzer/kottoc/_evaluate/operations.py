"""The values, functions and operators that a constant expression may use. No other is ever run."""

import ast
import datetime
import decimal
import inspect
import logging
import math
import operator
import os
import re
import string
import sys
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

MAX_SIZE = 100_000
MAX_TEXT = 1_000_000
"""The review reads longer texts than a build takes, such as whole files."""


def _range(*bounds: int) -> tuple[int, ...]:
    if len(numbers := range(*bounds)) > MAX_SIZE:
        raise OverflowError
    return tuple(numbers)


def distinct(items: Iterable[object] = ()) -> list[object]:
    """Return a set as a list in the order written, so that equal sources give equal manifests."""
    return list(dict.fromkeys(items))


def joined(gap: str, parts: Iterable[str]) -> str:
    parts = list(parts)
    if sum(map(len, parts)) + len(gap) * len(parts) > MAX_TEXT:
        raise OverflowError
    return str.join(gap, parts)


def _replaced(text: str, old: str, new: str, *count: int) -> str:
    if str.count(text, old) * len(new) > MAX_TEXT:
        raise OverflowError
    return str.replace(text, old, new, *count)


_LEVELS = ("NOTSET", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
_ALPHABETS = ("ascii_letters", "ascii_lowercase", "ascii_uppercase", "digits", "hexdigits")
VALUES: dict[str, object] = {
    "typing.TYPE_CHECKING": True,
    "sys.version_info": tuple(sys.version_info),
    "sys.version_info.major": sys.version_info.major,
    "sys.version_info.minor": sys.version_info.minor,
    "sys.platform": sys.platform,
    "sys.maxsize": sys.maxsize,
    "os.name": os.name,
    "pydantic.VERSION": "2.",
    "datetime.UTC": datetime.UTC,
    "datetime.timezone.utc": datetime.UTC,
    **{f"logging.{name}": getattr(logging, name) for name in _LEVELS},
    **{f"string.{name}": getattr(string, name) for name in _ALPHABETS},
    **{f"math.{name}": getattr(math, name) for name in ("pi", "tau", "e", "inf")},
    **{f"re.{name}": flag for name, flag in re.RegexFlag.__members__.items() if name != "DEBUG"},
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"builtins.{f.__name__}": f for f in (int, float, str, len, min, max, abs, sorted)},
    **{f"builtins.{f.__name__}": f for f in (tuple, list, dict, bool, sum)},
    **dict.fromkeys(("builtins.set", "builtins.frozenset"), distinct),
    "builtins.range": _range,
    "builtins.round": lambda number, *digits: round(number, *(max(d, -308) for d in digits)),
    "inspect.cleandoc": inspect.cleandoc,
    "re.escape": re.escape,
    **{f"datetime.{n}": getattr(datetime, n) for n in ("date", "time", "datetime", "timedelta")},
    "decimal.Decimal": decimal.Decimal,
    "re.compile": re.compile,
    "textwrap.dedent": textwrap.dedent,
}
_TEXT_METHODS = {"lower", "upper", "title", "capitalize", "strip", "lstrip", "rstrip", "split"}
_TEXT_METHODS |= {"startswith", "endswith", "removeprefix", "removesuffix", "isupper", "splitlines"}
METHODS: dict[str, Callable[..., Any]] = {
    **{name: getattr(str, name) for name in _TEXT_METHODS},
    "join": joined,
    "replace": _replaced,
    "keys": lambda table: list(dict.keys(table)),
    "values": lambda table: list(dict.values(table)),
    "items": lambda table: list(dict.items(table)),
    "get": dict.get,
    "copy": lambda items: items[:] if isinstance(items, list) else dict.copy(items),
}
"""Each takes the text or the dict that it is called on."""
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.Mod: operator.mod,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.NotIn: lambda item, items: item not in items,
    ast.In: lambda item, items: item in items,
}


def size(value: object) -> int:
    if isinstance(value, int):
        return value.bit_length() * 10
    return len(value) if isinstance(value, str | bytes | list | tuple) else 0


def formatted(template: str, /, *values: object, **named: object) -> str:
    """Apply `str.format`, but refuse a template that reads attributes or pads very widely."""
    if re.search(r"\{[^{}:]*[.\[]|\{[^{}]*(\d{4}|:[^{}]*\{)", template):
        raise ValueError(template)
    if template.count("{") * max(map(size, [*values, *named.values()]), default=0) > 100 * MAX_TEXT:
        raise OverflowError
    return template.format(*values, **named)


def applied(op: ast.AST, left: Any, right: Any) -> Any:
    """Apply an operator, or raise `OverflowError` at once where that would take long."""
    numbers = [side for side in (left, right) if isinstance(side, int)]
    if isinstance(op, ast.Pow | ast.LShift) and abs(right) > 1024:
        raise OverflowError
    if (
        isinstance(op, ast.Mod)
        and isinstance(left, str | bytes)
        and re.search(r"%[^a-z]*(\d{4}|\*)", str(left))
    ):
        raise OverflowError
    if isinstance(op, ast.Mult) and len(numbers) == 1:
        repeated = right if isinstance(left, int) else left
        if size(repeated) * numbers[0] > MAX_SIZE:
            raise OverflowError
    return OPERATORS[type(op)](left, right)
