"""The text of an expression that a model reads: a string, a list of them, or messages."""

from collections.abc import Iterator
from typing import Any

from kottoc._components import Text
from kottoc._diagnostics import Diagnostic
from kottoc._evaluate import templates
from kottoc._evaluate.review import Reading
from kottoc._evaluate.values import Value
from kottoc._frameworks import gaps
from kottoc._frameworks.tracer import Tracer

SYSTEM_ROLES = ("system", "developer")
ROLES = (*SYSTEM_ROLES, "user", "human", "assistant", "ai")
CONTENTS = ("content", "text", "parts")


def read(
    value: Value, label: str, what: str, tracer: Tracer, *, only_prose: bool = False
) -> tuple[Text, list[Diagnostic]]:
    """Return a text, and a gap for each file of it that cannot be read.

    With `only_prose`, a dict loses its settings and keys, which may be private.
    """
    data = (reading := Reading(tracer)).read(value)
    text = flattened(_prose(data) if only_prose else data)
    is_whole = not (reading.computed or reading.choices)
    lost = [gaps.unread_prompt(*gap, what) for gap in reading.lost[:1]]
    return Text(text, value.place, label, reading.sources, is_whole), lost


def is_unknown(text: Text) -> bool:
    """Return whether nothing of a text is in the source."""
    return not (text.is_whole or templates.words(text.text))


def _prose(data: Any) -> Any:
    if isinstance(data, list):
        return list(map(_prose, data))
    if not isinstance(data, dict) or data.keys() & {"role", "text"}:
        return data
    entries = ((key, _prose(item)) for key, item in data.items())
    return {key: item for key, item in entries if templates.is_prose(flattened(item), 2)}


def flattened(data: Any) -> str:
    return "\n".join(_lines(data)).strip("\n").rstrip()


def _lines(data: Any) -> Iterator[str]:
    match data:
        case [str(role), content] if role in ROLES:
            yield f"{role}: {flattened(content)}"
        case list():
            yield from (line for item in data for line in _lines(item))
        case {"role": str(role), "content": content}:
            yield f"{role}: {flattened(content)}"
        case {"type": "text", "text": content}:
            yield flattened(content)
        case {"text": content} | {"content": content} | {"messages": content} if len(data) < 3:
            yield flattened(content)
        case dict():
            yield from (f"{key}: {flattened(item)}" for key, item in data.items())
        case _ if data is not None:
            yield str(data)
