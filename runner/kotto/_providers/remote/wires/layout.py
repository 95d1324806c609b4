"""The order of a reply's parts, for the wires that want reasoning back in its place.

A layout holds the reasoning itself, but only the places of text and calls: those are taken from
the message, which the loop may have mended since.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kotto._conversation.messages import Call, Message
from kotto._render.schema import Json


class Text(NamedTuple):
    text: str
    marks: Json
    """Keys that go back with it."""


def kept(block: Json) -> Json:
    return {"kept": block}


def text_place(length: int, marks: Json | None = None) -> Json:
    return {"text": length, "marks": marks or {}}


CALL_PLACE: Json = {"call": True}


def state(layout: list[Json]) -> tuple[Any, bool]:
    bound = any("kept" in place for place in layout)
    return (layout if bound or any(place.get("marks") for place in layout) else None), bound


def arrange(message: Message, layout: list[Json] | None) -> list[Json | Text | Call]:
    parts = [
        part
        for part in _filled(message, layout or [])
        if not isinstance(part, Text) or part.text.strip()
    ]
    while parts and isinstance(parts[-1], dict):  # Reasoning that led to nothing is refused.
        parts.pop()
    return parts


def _filled(message: Message, layout: list[Json]) -> Iterator[Json | Text | Call]:
    text, calls = message.text, list(message.calls)
    same_text = len(text) == sum(place.get("text", 0) for place in layout)
    for place in layout:
        if "kept" in place:
            yield place["kept"]
        elif "text" in place:
            end = place["text"] if same_text else len(text)
            yield Text(text[:end], place["marks"])
            text = text[end:]
        elif calls:
            yield calls.pop(0)
    yield Text(text, {})
    yield from calls
