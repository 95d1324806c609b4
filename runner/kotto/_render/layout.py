"""Whether the line breaks in a text mean something, or only wrap it."""

import re

FENCE = re.compile(r"\s*(`{3,}|~{3,})[\w+-]*\s*$")
_ITEM = re.compile(r"\s*([-*+•] |\d{1,2}[.)] |\|.*\|$|>>> |[{\[]$)")
_ROW = re.compile(r"""\s*["'`]?[\w.-]+["'`]?( \(.*?\))?(:| -| =) """)


def has_layout(text: str) -> bool:
    """Return whether a text holds a list, a table or a block of code."""
    first, *rest = text.split("\n")
    if any(_ITEM.match(line) or FENCE.match(line) for line in rest):
        return True
    return first.endswith(":") and sum(bool(_ROW.match(line)) for line in rest) > 1
