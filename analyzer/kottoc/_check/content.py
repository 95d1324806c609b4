"""The rules about the text that a file would send: secrets, and invisible characters."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from kottoc import _files, _invisible, _secrets
from kottoc._check.rules import Finding
from kottoc._check.strings import texts
from kottoc._check.subject import Part
from kottoc._diagnostics import Place

_MOVE = "take it out and read it in the tool's body, which is never sent; replace it if it leaked"
_ESCAPES = {"\a": "a", "\b": "b", "\f": "f", "\v": "v"}


def secret(what: str, found: _secrets.Secret, owner: Place, files: Sequence[Path] = ()) -> Finding:
    message = f"{what} would send the model what looks like {found.kind}"
    return Finding(spelled(found.text.split()[0], owner, files), "secret", message, _MOVE, owner)


def invisible(part: Part) -> Iterator[Finding]:
    """Yield one finding for each text of a part that has invisible characters."""
    for text, is_value in texts(part.node):
        # A control character in a value may be a separator, and just what is meant.
        runs = [run[0] for run in _invisible.runs(text) if not (is_value and run[0].isascii())]
        if not runs:
            continue
        first, count = runs[0][0], sum(map(len, runs))
        name = f"U+{ord(first):04X} {unicodedata.name(first, '')}".strip()
        message = f"{part.what} would send the model the invisible character {name}"
        message += f" and {count - 1} more" if count > 1 else ""
        remedy, written = "take it out" if count == 1 else "take them out", runs[0]
        if hidden := _invisible.in_tags("".join(runs)):
            message += f", which spell {json.dumps(hidden[:100])}"
        if first in _ESCAPES:
            written = f"\\{_ESCAPES[first]}"
            remedy = f'if `{written}` was meant as it is written, make the string raw: r"..."'
        place = spelled(written, part.place, part.files)
        yield Finding(place, "invisible-text", message, remedy, part.place)


def spelled(text: str, owner: Place, files: Sequence[Path]) -> Place:
    """Return the nearest line that has the text, or the owner's if it is joined from pieces."""
    for path in dict.fromkeys([owner.path, *files]):
        places = [
            Place(path, number, line.index(text) + 1, line)
            for number, line in enumerate(_lines(path), 1)
            if text in line
        ]
        if places:
            return min(places, key=lambda place: abs(place.line - owner.line))
    return owner


def _lines(path: Path) -> list[str]:
    text = (_files.read_if_there(path) or b"").decode("utf-8-sig", "replace")
    return re.split(r"\r\n?|\n", text)
