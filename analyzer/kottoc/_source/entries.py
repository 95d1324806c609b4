"""The entries of a docstring's section, such as `size (int): How big.`"""

import re
from collections.abc import Collection
from typing import TypeAlias

Entry: TypeAlias = tuple[str, list[str]]
"""A name and the lines of its text, of which the first stood beside the name."""

_NAME = r"[`*\\]*[\w.]+[`*]*"
_NAMES = rf"(?P<bullet>[-*]\s+)?(?P<names>{_NAME}(?:(?:, ?| ?/ ?| and | or ){_NAME})*)"
_TYPE = r"\s*(?:\(.*?\)|\[.*?\])"
_GOOGLE = re.compile(rf"{_NAMES}(?:{_TYPE})?\s*(?::(?!//)|--?\s|[\u2013\u2014])\s*(?P<text>.*)")
_WITHOUT_COLON = re.compile(rf"{_NAMES}{_TYPE}[.,]?\s*(?P<text>.*)")
_NUMPY = re.compile(rf"{_NAMES}\s*(?::(?!//)\s*(?P<text>.*))?$")
_LABELS = ("Note", "Notes", "Example", "Examples", "Default", "Format", "Warning", "Important")


def indent(line: str) -> int:
    """Return the number of spaces that a line starts with."""
    return len(line) - len(line.lstrip())


def starts_a_table(lines: list[str]) -> bool:
    """Return whether the first line is one of several `name: text` lines."""
    rows = [line for line in lines if _GOOGLE.match(line)]
    return len(rows) > 1 and rows[0] == lines[0] and not lines[0].endswith(":")


def google(lines: list[str], known: Collection[str]) -> list[Entry]:
    """Return the entries, or none where the lines do not start with one."""
    found: list[Entry] = []
    text: list[str] = []
    first = _GOOGLE.match(lines[0].strip()) if lines else None
    if not first:
        return []
    for line in lines:
        entry = _GOOGLE.match(line.strip())
        head = entry or _WITHOUT_COLON.match(line.strip())
        names = _names(head) if head else []
        described = {name for name, _ in found}
        if head and all(name in known for name in names) and (entry or not indent(line)):
            # One that is indented too far still starts an entry, unless it is an item of a list.
            in_list = head["bullet"] or any(each.endswith(":") for each in text)
            starts = indent(line) < 2 or (described.isdisjoint(names) and not in_list)
        else:
            is_sub_item = entry and (entry["bullet"] and not first["bullet"])
            continues = is_sub_item or _opens_list(text) or (names and names[0] in _LABELS)
            starts = bool(entry) and not indent(line) and not continues
        if head and names and (parent := names[0].partition(".")[0]) in described - {names[0]}:
            next(each for name, each in found if name == parent).append(line)
        elif head and (starts or not found):
            text = [head["text"]]
            found += [(name, text) for name in names]
        else:
            text.append(line)
    return found


def numpy(lines: list[str], known: Collection[str]) -> list[Entry]:
    """Return the entries, or none where the lines do not start with one."""
    found: list[Entry] = []
    text: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        head = _NUMPY.match(line) or _WITHOUT_COLON.match(line) or _GOOGLE.match(line)
        names = _names(head) if head else []
        is_known = all(name in known for name in names)
        if head and (
            is_known or indent(following) or not (found and (head["bullet"] or not head["text"]))
        ):
            # The colon is followed by the type, unless that reads as a sentence.
            beside = head["text"] or ""
            is_prose = not indent(following) and re.match(
                r"[A-Z][a-z]* (?!o[fr] )\w+\b[ .]", beside
            )
            text = [beside if is_prose else ""]
            found += [(name, text) for name in names]
        elif not found:
            return []
        else:
            text.append(line)
    return found


def _names(head: re.Match[str]) -> list[str]:
    return [name for name in re.findall(r"[\w.]+", head["names"]) if name not in ("and", "or")] or [
        head["names"]
    ]


def _opens_list(text: list[str]) -> bool:
    """Return whether an entry's text ends in a colon, or in an unindented list after one."""
    opened = [at for at, line in enumerate(text) if line.endswith(":")]
    return bool(opened) and not any(map(indent, text[opened[-1] + 1 :])) and text[-1] != ""
