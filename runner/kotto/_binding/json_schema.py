"""Decoding the arguments of a tool that is described at run time, by its JSON Schema."""

import json
from collections.abc import Callable
from functools import reduce
from itertools import islice
from operator import getitem
from typing import Any

from kotto._manifest.decoder import MAX_FAULTS, Invalid


def schema_decoder(schema: dict[str, Any]) -> Callable[[str], dict[str, Any]]:
    """Return a function that checks JSON text and gives its values, or raises `Invalid`."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # An empty registry: a reference to another document is never fetched.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())

    def decode(text: str) -> dict[str, Any]:
        try:
            values: dict[str, Any] = json.loads(text)
        except ValueError as error:
            raise Invalid(f"Invalid JSON: {error}") from None
        faults = list(islice(validator.iter_errors(values), MAX_FAULTS))
        if sum(_unquote(values, fault) for fault in faults):
            faults = list(islice(validator.iter_errors(values), MAX_FAULTS))
        if faults:
            lines = (f"{fault.json_path.lstrip('$.')}: {fault.message}" for fault in faults)
            raise Invalid("\n".join(line.removeprefix(": ") for line in lines))
        return values

    return decode


def _unquote(values: Any, fault: Any) -> bool:
    """Open text that holds an array or object where no text fits. Return whether there was any."""
    tried = fault.context or [fault]
    if not (fault.absolute_path and all(each.validator == "type" for each in tried)):
        return False
    *path, last = fault.absolute_path
    holder = reduce(getitem, path, values)
    try:
        inner = json.loads(holder[last])
    except (TypeError, ValueError, RecursionError):
        return False
    kind = "array" if isinstance(inner, list) else "object" if isinstance(inner, dict) else None
    if fits := bool(kind) and any(kind in each.validator_value for each in tried):
        holder[last] = inner
    return fits
