"""Colours for a terminal, after those of git and ruff. They are put on finished, printable text."""

import os
import re
from collections.abc import Sequence
from typing import TextIO, TypeAlias

Palette: TypeAlias = Sequence[tuple[str, tuple[str, ...]]]
"""Patterns for the start of a line, each with a style for each of its groups. The first wins."""

_BOLD, _DIM, _RED, _GREEN, _CYAN = "1", "2", "31", "32", "36"
_ERROR, _FINE, _WARNING, _GUTTER, _HELP = "1;31", "1;32", "1;33", "1;34", "1;36"

DIAGNOSTICS: Palette = (
    (r" +(\|) +(\^)$", (_GUTTER, _ERROR)),
    (r" (\d+ \|)", (_GUTTER,)),
    (r" (help):", (_HELP,)),
    (r"(.+?): (?:(error\[[\w-]+\])|(warning\[[\w-]+\])):", (_BOLD, _ERROR, _WARNING)),
    (r"(error):", (_ERROR,)),
    (r"(no findings)", (_FINE,)),
    (r"(\d+ errors?)?(?: and )?(\d+ warnings?)? in \d", (_ERROR, _WARNING)),
)
DIFF: Palette = (
    (r"    (?:(\+.*)|(-.*)|(@@)$)", (_GREEN, _RED, _CYAN)),
    (r"  (?:(breaking)|(compatible)|(wording)|(tokens .*))", (_ERROR, _FINE, _WARNING, _DIM)),
    (
        r"Against .*?: (\d+ breaking)?(?:, )?(\d+ compatible)?(?:, )?(\d+ wording)?",
        (_ERROR, _FINE, _WARNING),
    ),
    (r"(Not compared):", (_WARNING,)),
    (r"(\S.*\.py: .*)", (_BOLD,)),
)


def is_wanted(stream: TextIO) -> bool:
    """Return whether to colour: in a terminal, unless `NO_COLOR` or `FORCE_COLOR` decides."""
    if os.environ.get("NO_COLOR"):
        return False
    is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
    return is_terminal or os.environ.get("FORCE_COLOR", "0") not in ("", "0")


def paint(text: str, palette: Palette) -> str:
    return "\n".join(_line(line, palette) for line in text.split("\n"))


def _line(line: str, palette: Palette) -> str:
    for pattern, styles in palette:
        if match := re.match(pattern, line):
            for group, style in reversed(list(enumerate(styles, 1))):
                if match[group]:
                    start, end = match.span(group)
                    line = f"{line[:start]}\x1b[{style}m{line[start:end]}\x1b[0m{line[end:]}"
            break
    return line
