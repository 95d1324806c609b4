from typing import Any


def fit(schema: dict[str, Any], subset: str) -> dict[str, Any]:
    return schema
