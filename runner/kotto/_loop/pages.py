"""A large result, kept as lines of text and read a page at a time. Offsets count characters."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kotto._conversation.encode import Unfinished, escape_surrogates
from kotto._loop.data import Paging
from kotto._render import wording

_write = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_AFTER_ESCAPED_LINE_END = re.compile(r"(?:[^\\]++|\\[^n])*+(?:\\n)?")
_FIRST_PAGE_AT_LEAST = 2000
_AROUND_A_MATCH = 200


def keep(json_text: str, call_id: str, paging: Paging) -> tuple[str, dict[str, Any]]:
    """Return what the model is told of a result, and its event's other fields if that is a page."""
    is_unfinished = isinstance(json_text, Unfinished)
    if len(json_text) <= paging.page and not is_unfinished:
        return json_text, {}
    # The first page stays in every later request, whether or not it holds what is needed.
    room = max(paging.page // 5, min(paging.page, _FIRST_PAGE_AT_LEAST))
    value = json.loads(json_text)
    kept = escape_surrogates(value if isinstance(value, str) else _as_lines(value, room))
    notes = []
    if len(json_text) > paging.most or is_unfinished:
        end = _page_end(kept, 0, paging.most)
        if end < len(kept) or is_unfinished:
            notes = [wording.rest_is_lost(end, len(kept), at_least=is_unfinished)]
            kept = "\n".join([kept[:end].removesuffix("\n"), *notes])
    told = "\n".join([_page(kept, 0, room, call_id, paging.reader), *notes])
    return told, {"kept": kept, "tools": (paging.reader,)}


def read(kept: str, call_id: str, paging: Paging, offset: int, containing: str | None) -> str:
    """Return the page at an offset, or the lines from there on that hold a text."""
    line_start = kept.rfind("\n", 0, offset) + 1
    if _page_end(kept, line_start, paging.page) > offset:
        offset = line_start  # A model may guess an offset, and half a row would mislead it.
    if not containing:
        return _page(kept, offset, paging.page, call_id, paging.reader)
    shown: list[str] = []
    room, matches = paging.page, list(_matches(kept, containing, offset, paging.page))
    for start, end in matches:
        if shown and end - start >= room:
            break
        shown.append(kept[start:end])
        room -= end - start + 1
    more = matches[len(shown)][0] if len(shown) < len(matches) else None
    return "\n".join([*shown, wording.matches(len(shown), len(matches), more)])


def _page(kept: str, start: int, room: int, call_id: str, reader: str) -> str:
    end = _page_end(kept, start, room)
    text = kept[start:end].removesuffix("\n")
    return f"{text}\n{wording.page(start, end, len(kept), call_id, reader)}"


def _page_end(text: str, start: int, room: int) -> int:
    """Return the end of the last whole line that fits, or of the last row or word in a long one."""
    stop = start + room
    if stop >= len(text):
        return len(text)
    line_end = text.rfind("\n", start, stop) + 1
    is_next_too_long = text.find("\n", stop, line_end + room) < 0 and len(text) - line_end > room
    if line_end and (line_end > start + room // 2 or not is_next_too_long):
        return line_end
    ends = (text.rfind(mark, start + room // 2, stop) + len(mark) for mark in ("},", " ", ","))
    return next((end for end in ends if end > start + room // 2 + 1), stop)


def _matches(kept: str, wanted: str, at: int, room: int) -> Iterator[tuple[int, int]]:
    """Yield the span of each line that holds the text, or of its surroundings in a long line."""
    spellings = {wanted, _write(wanted)[1:-1]}
    pattern = re.compile("|".join(map(re.escape, sorted(spellings))), re.IGNORECASE)
    while found := pattern.search(kept, at):
        low, high = max(found.start() - room, 0), min(found.end() + room, len(kept))
        start = kept.rfind("\n", low, found.start()) + 1 or low
        end = high if (line_end := kept.find("\n", found.end(), high)) < 0 else line_end
        if end - start > room:
            around = min(_AROUND_A_MATCH, room // 2)
            start, end = max(found.start() - around, start, at), min(found.end() + around, end)
        yield start, end
        at = end


def _as_lines(value: Any, room: int) -> str:
    """Return JSON with each item on a line. An item that exceeds the room is spread likewise."""

    def item(each: Any) -> str:
        return text if len(text := _write(each)) < room else _as_lines(each, room)

    if isinstance(value, list):
        return "[" + ",\n".join(map(item, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",\n".join(f"{_write(key)}:{item(each)}" for key, each in value.items()) + "}"
    return "\n".join(filter(None, _AFTER_ESCAPED_LINE_END.findall(_write(value))))
