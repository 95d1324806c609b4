"""Which engine checks a `pattern`."""

import re

from pydantic_core import SchemaError, SchemaValidator, core_schema


def prepare_pattern(pattern: str) -> str | re.Pattern[str]:
    """Return a pattern for pydantic's linear-time engine, or for Python's if it needs that."""
    try:
        SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError:
        return re.compile(pattern)
    return pattern
