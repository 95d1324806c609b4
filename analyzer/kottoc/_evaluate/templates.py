"""Filling templates for review. A variable that is not given stays in view."""

import inspect
import json
import re
import string
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kottoc._evaluate import operations

KEEPING_TEXT: dict[str, Callable[[Any], str]] = {
    "textwrap.dedent": textwrap.dedent,
    "inspect.cleandoc": inspect.cleandoc,
    **dict.fromkeys(("builtins.str", "string.Template", "jinja2.Template"), str),
}
"""The functions that may be given a text with computed parts."""
FILLING = ("substitute", "safe_substitute", "render", "render_async")

_PLACEHOLDER = re.compile(r"<(computed|unknown): [^<>]*>|</?(either|or|optional)>")
_VARIABLE = re.compile(r"\{\{-?\s*(\w+)\s*-?\}\}|\$\{(\w+)\}|\$(\w+)")


def words(text: str) -> int:
    """Return how many words of a text are written in the source."""
    written = _PLACEHOLDER.sub(" ", text)
    # Chinese and Japanese have no spaces, and about two characters to a word.
    return len(re.findall(r"[\u3040-\u9fff]{1,2}|[^\W\d_]\S*", written))


def is_prose(value: object, least: int = 4) -> bool:
    return isinstance(value, str) and words(value[:2_000]) >= least


def formatted(
    template: str, values: Sequence[object], named: Mapping[str, object], word: str
) -> str:
    """Return what `str.format` gives, where it lacks an argument or cannot format one."""
    given = {str(at): value for at, value in enumerate(values)} | dict(named)
    parts, count = [], 0
    try:
        for text, field, _, _ in string.Formatter().parse(template):
            parts.append(text)
            if field is not None:
                parts.append(str(given.get(field or str(count), f"<{word}: {field or count}>")))
                count += not field
    except ValueError:
        return template
    return operations.joined("", parts)


def filled(template: str, variables: Any = None, /, **named: object) -> str:
    """Fill in the plain variables of a Jinja template or a `string.Template`."""
    given = {**(variables if isinstance(variables, dict) else {}), **named}
    parts, at = [], 0
    for found in _VARIABLE.finditer(template):
        if (name := found[1] or found[2] or found[3]) in given:
            parts += [template[at : found.start()], str(given[name])]
            at = found.end()
    return operations.joined("", [*parts, template[at:]])


def dumped(value: object, **options: object) -> str:
    if isinstance(value, str):
        raise ValueError
    indent = options.get("indent")
    return json.dumps(
        value, ensure_ascii=False, indent=min(indent, 8) if type(indent) is int else None
    )
