"""Text from users and models inside Markdown: as code, where it is read as no markup."""

import re


def code_span(line: str) -> str:
    """Return one line of text as inline code."""
    ticks, pad = fence(line, 1), " " * ("`" in line or not line)
    return f"{ticks}{pad}{line}{pad}{ticks}"


def fence(text: str, least: int = 3) -> str:
    """Return a run of backticks that is longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
