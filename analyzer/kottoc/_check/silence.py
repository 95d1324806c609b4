"""The comments that silence a finding: `# kotto: ignore` and `# kotto: ignore[code, code]`."""

import io
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from kottoc import _files
from kottoc._check.rules import RULES, Finding
from kottoc._check.settings import suggest
from kottoc._diagnostics import Fault, Place
from kottoc._source.syntax import decode_file

_COMMENT = re.compile(r"(?:^|(?<=\s))#\s*kotto:\s*ignore\b(?:\s*\[([^\]]*)\]?)?")


@dataclass(frozen=True)
class Silence:
    place: Place
    lines: range
    codes: tuple[str, ...] | None
    """None for every rule."""

    def covers(self, code: str, place: Place) -> bool:
        return place.line in self.lines and (self.codes is None or code in self.codes)


def read(path: Path) -> list[Silence]:
    found: list[Silence] = []
    with suppress(Fault, SyntaxError, tokenize.TokenError):
        if b"kotto:" in (data := _files.read(path)) and _COMMENT.search(
            text := decode_file(path, data)
        ):
            found.extend(_comments(path, text))
    return found


def _comments(path: Path, text: str) -> Iterator[Silence]:
    """Yield the silencing comments. Each covers its line, or the whole statement that it ends.

    A string that spans lines has no room for a comment, and a formatter that splits a signature
    moves the comment to the last line. A decorator's comment goes on to cover the `def`.
    """
    tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    first = 0
    for token, following in pairwise(tokens):
        line, column = token.start
        if token.type == tokenize.NEWLINE:
            first = 0
        elif token.type not in (tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT):
            first = first or line
        for match in _COMMENT.finditer(token.string) if token.type == tokenize.COMMENT else ():
            start = first if first and following.type == tokenize.NEWLINE else line
            stop = line + 1 + token.line.lstrip().startswith("@")
            codes = None if match[1] is None else tuple(re.findall(r"[^\s,]+", match[1]))
            place = Place(path, line, column + match.start() + 1, token.line.rstrip("\n"))
            yield Silence(place, range(start, stop), codes)


def unknown_rules(silences: list[Silence]) -> Iterator[Finding]:
    for silence in silences:
        for code in silence.codes or ():
            if code not in RULES:
                message = f"`{code}` is not a rule, so it cannot be silenced"
                yield Finding(silence.place, "unknown-rule", message, suggest(code, RULES))
