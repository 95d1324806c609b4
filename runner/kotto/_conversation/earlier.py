"""How releases 0.1 and 0.2 wrote requests. Their recordings and kept runs hold that text."""

import re
from contextvars import ContextVar

REPLAYING = ContextVar("kotto.earlier", default=False)
"""True while a recording of format 1 plays.

JSON is then spaced, a large result is cut, and summaries are planned as they were. Sizes decide
when a summary is asked for, so a looser comparison of requests would not be enough.
"""

_STRING_OR_SEPARATOR = re.compile(r'("(?:[^"\\]++|\\.)*+")|([,:]) ?')


def spaced(json_text: str) -> str:
    """Return JSON text with a space after each comma and colon."""
    return _STRING_OR_SEPARATOR.sub(lambda found: found[1] or f"{found[2]} ", json_text)


def without_spacing(text: str) -> str:
    """Return what is the same for a text with spaced JSON in it and its compact form."""
    return text.replace(", ", ",").replace(": ", ":")
