"""Text as the words that are indexed and searched for. SQLite then folds case and stems them."""

import re
import unicodedata
from itertools import pairwise

_STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be been before being both but by can could
    did do does each for from had has have he her here him his how i if in into is it its just let
    like may me might more most much must my need no not of on or our please s shall she should so
    some such t tell than that the their them then there these they this those to us very want was
    we were what when where which while who whom why will with would you your""".split()  # noqa: SIM905
)
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Spaces do not tell their words apart.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
_APART = r"\x00-/:-@\[-`{-\xbf\u2000-\u206f\u3000-\u3004\u3006-\u303f\u30fb\ud800-\udfff"
_PIECE = re.compile(f"([{_UNSPACED}]+)|([^{_UNSPACED}{_APART}]+)")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def split(text: str) -> list[str]:
    """Return a text's words. A name in camel case counts both whole and as its parts."""
    words: list[str] = []
    for unspaced, word in _PIECE.findall(unicodedata.normalize("NFKC", text)):
        if unspaced:
            # Most words have one or two characters, and a longer one is found by its pairs.
            words += [*unspaced, *map("".join, pairwise(unspaced))]
        elif word.islower() or len(parts := _HUMP.split(word)) == 1:
            words.append(word)
        else:
            words += [word, *parts]
    return words


def keywords(text: str) -> list[str]:
    """Return a text's words, less those that say nothing, unless no others are left."""
    words = [word.lower() for word in split(text)]
    return [word for word in words if word not in _STOP_WORDS] or words
