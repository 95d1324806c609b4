"""Calling a function or a class with decoded values."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic.fields import FieldInfo

from kotto._manifest.nodes import Field


def call_with(function: Any, fields: Sequence[Field], values: dict[str, Any]) -> Any:
    """Call with decoded values, supplying the defaults that Python would not supply itself."""
    keywords = dict(values)
    missing = [field for field in fields if field.name not in values]
    names, defaults = _parameter_values(function) if missing else ((), {})
    for field in missing:
        default = defaults.get(field.name)
        if isinstance(default, FieldInfo):
            keywords[field.name] = default.get_default(
                call_default_factory=True, validated_data=keywords
            )
        elif field.name in defaults:
            if field.positional_only:
                keywords[field.name] = default
        elif field.default is not None and field.name in names:
            # Its default is inside `Annotated`, where Python does not look.
            keywords[field.name] = json.loads(field.default)
    leading = [field.name for field in fields if field.positional_only and field.name in keywords]
    return function(*[keywords.pop(name) for name in leading], **keywords)


def _parameter_values(function: Any) -> tuple[Sequence[str], dict[str, Any]]:
    """Return the names that a function's code takes, and the default values that it holds."""
    if isinstance(function, type):
        function = getattr(function, "__new__" if issubclass(function, tuple) else "__init__")
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    if not hasattr(function, "__code__"):
        return (), {}
    code = function.__code__
    names = code.co_varnames[: code.co_argcount]
    positional = zip(reversed(names), reversed(function.__defaults__ or ()), strict=False)
    defaults = {**dict(positional), **(function.__kwdefaults__ or {})}
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], defaults
