"""The rules about the text that a file would send: secrets, and invisible characters."""

import json
import unicodedata
from collections.abc import Iterator

from kottoc import _invisible, _secrets
from kottoc._check.rules import Finding
from kottoc._check.strings import texts
from kottoc._check.subject import Part

_MOVE = "take it out and read it in the tool's body, which is never sent; replace it if it leaked"
_ESCAPES = {"\a": "a", "\b": "b", "\f": "f", "\v": "v"}


def secret(part: Part, found: _secrets.Secret) -> Finding:
    message = f"{part.what} would send the model what looks like {found.kind}"
    return Finding(part.find(found.text.split()[0]), "secret", message, _MOVE, part.place)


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
        if first.isascii():
            written = "\\" + _ESCAPES.get(first, f"x{ord(first):02x}")
            remedy = f'if `{written}` was meant as it is written, make the string raw: r"..."'
        place = part.find(written)
        yield Finding(place, "invisible-text", message, remedy, part.place)
