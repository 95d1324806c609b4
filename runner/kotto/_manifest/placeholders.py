"""The `{{variables}}` of templates and typed prompts."""

import re
from collections.abc import Callable

_PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d][\w.]*)\s*\}\}")


def variables(template: str) -> list[str]:
    return _PLACEHOLDER.findall(template)


def fill(template: str, value_of: Callable[[str], str]) -> str:
    """Fill in one pass, so that a value is never read as a template."""
    return _PLACEHOLDER.sub(lambda match: value_of(match[1]), template)
