"""Cases as the text of a case file."""

import json
import re
from collections.abc import Sequence
from typing import Any

_HEADING = "# These cases expect what the model did. Correct those in which it was wrong.\n"
_USE_JSON = "`--output-format jsonl` keeps them."


def write_cases(cases: Sequence[dict[str, Any]], form: str) -> tuple[str, list[str]]:
    """Return the text, as `toml` or `jsonl`, and a note if it could not hold everything."""
    if form == "jsonl":
        return "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases), []
    lossy = ", ".join(repr(case["name"]) for case in cases if _has_null(case))
    notes = [f"note: TOML has no null, so nulls are left out of {lossy}. {_USE_JSON}"]
    return "\n".join([_HEADING, *map(_write_case, cases)]), notes if lossy else []


def _write_case(case: dict[str, Any]) -> str:
    lines = ["[[case]]"]
    for key, value in case.items():
        if key in ("history", "calls") and value:
            lines += [f"{key} = [", *(f"    {_write(each)}," for each in value), "]"]
        elif value is not None:
            lines.append(f"{key} = {_write(value)}")
    return "\n".join([*lines, ""])


def _write(value: Any) -> str:
    """Return JSON data as one line of TOML. Text, numbers and booleans are written as in JSON."""
    if isinstance(value, list):
        return f"[{', '.join(_write(each) for each in value if each is not None)}]"
    if isinstance(value, dict):
        pairs = [f"{_write_key(k)} = {_write(v)}" for k, v in value.items() if v is not None]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    return str(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _write_key(key: str) -> str:
    return key if re.fullmatch("[A-Za-z0-9_-]+", key) else _write(key)


def _has_null(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_null, value.values() if isinstance(value, dict) else value))
    return value is None
