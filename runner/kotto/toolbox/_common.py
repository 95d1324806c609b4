"""Checking what the tools are given, and giving long text a page at a time."""

import os
from pathlib import Path

from kotto._errors import UsageError
from kotto._signals import Feedback

# Well under the default `max_result_chars`, which also counts JSON's escapes.
PAGE = 20_000


def page(text: str, start: int) -> str:
    if start < 0 or start > len(text):
        raise Feedback(f"`start` must be from 0 to {len(text)}.")
    end = start + PAGE
    more = f"\n[{len(text) - end} more characters: call again with start={end}]"
    return text[start:end] + (more if end < len(text) else "")


def check_limits(**limits: float) -> None:
    for name, value in limits.items():
        if type(value) not in (int, float) or not value > 0:
            raise UsageError(f"`{name}` is {value!r}. Give a number above 0.")


def real_folder(folder: str | os.PathLike[str]) -> Path:
    """Fixed now, so that a later change of working folder moves nothing."""
    path = Path(folder).expanduser()
    if not path.is_dir():
        raise UsageError(f"{path} is not a folder. Create it, or give another.")
    return path.resolve()
