"""JSON read and written again with every digit of its numbers, which a float would round."""

import json
from typing import Any


class Number(float):
    """A JSON number with a fraction or an exponent, which remembers how it was written."""

    text: str

    def __new__(cls, text: str) -> "Number":
        number = super().__new__(cls, text)
        number.text = text
        return number


def loads(text: str | bytes) -> Any:
    """Return JSON text as plain data, with a `Number` for each float."""
    return json.loads(text, parse_float=Number)


def dumps(data: Any) -> str:
    """Return what `json.dumps` would, with non-ASCII text as it is and each `Number` as written."""
    if isinstance(data, Number):
        return data.text
    if isinstance(data, list):
        return f"[{', '.join(map(dumps, data))}]"
    if isinstance(data, dict):
        return f"{{{', '.join(f'{dumps(key)}: {dumps(item)}' for key, item in data.items())}}}"
    return json.dumps(data, ensure_ascii=False)
