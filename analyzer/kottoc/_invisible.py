"""Characters that a model reads and a reviewer cannot see."""

import json
import re
import unicodedata
from collections.abc import Iterator

from kotto._render.terminal import printable

# Controls, and Unicode's default-ignorable code points.
_SUSPECT = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
_JOINERS = ("\u200c", "\u200d", "\ufe0f\u200d")
_DIRECTION_MARKS = ("\u061c", "\u200e", "\u200f")
_FLAG = "\U0001f3f4"
_FLAG_REGIONS = ("gbeng\x7f", "gbsct\x7f", "gbwls\x7f")
_TAGS = 0xE0000


def runs(text: str) -> Iterator[re.Match[str]]:
    """Yield each run of such characters, but none that an emoji or a script needs."""
    return (run for run in _SUSPECT.finditer(text) if not _is_needed(run))


def visible(text: str) -> str:
    """Spell out all that is invisible, or that a terminal would act on. JSON stays valid JSON."""
    text = printable(text)
    return _SUSPECT.sub(lambda run: run[0] if _is_needed(run) else json.dumps(run[0])[1:-1], text)


def in_tags(run: str) -> str:
    """Return the ASCII text that a run spells in tag characters."""
    return "".join(chr(ord(each) - _TAGS) for each in run if 0 <= ord(each) - _TAGS < 0x80)


def _is_needed(run: re.Match[str]) -> bool:
    text, start, end = run.string, *run.span()
    before, after = text[max(0, start - 1) : start], text[end : end + 1]
    if run[0] in _DIRECTION_MARKS:
        near = text[max(0, start - 80) : end + 80]
        return any(unicodedata.bidirectional(each) in ("R", "AL") for each in near)
    if run[0] in _JOINERS:
        return _is_shaped(before)
    if before == _FLAG and len(run[0]) == len(_FLAG_REGIONS[0]):
        return in_tags(run[0]) in _FLAG_REGIONS
    if len(run[0]) == 1 and "VARIATION SELECTOR" in unicodedata.name(run[0], ""):
        return not before.isascii() or after == "\N{COMBINING ENCLOSING KEYCAP}"
    return False


def _is_shaped(character: str) -> bool:
    """Return whether it is an emoji, or is from a script whose letters change beside a joiner."""
    if not character or character < "\u0600":
        return False
    return unicodedata.category(character) in ("Lo", "Mn", "Mc", "So", "Sk", "Cn")
