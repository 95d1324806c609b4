"""Which engine checks a `pattern`."""

import re

from pydantic_core import SchemaError, SchemaValidator, core_schema


def usable(pattern: str) -> str | re.Pattern[str]:
    """pydantic's engine takes linear time. Python's is for what it lacks, such as look-ahead."""
    try:
        SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError:
        return re.compile(pattern)
    return pattern
