"""Tools and answers that are described at run time, and decoding them by their JSON Schema."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from operator import getitem
from typing import Any, cast

from typing_extensions import TypeVar

from kotto._errors import UsageError
from kotto._manifest.decoder import MAX_FAULTS, Invalid
from kotto._render.references import rewrite

T = TypeVar("T", default=Any)


class SchemaType:
    """What `JsonSchema` returns."""

    def __init__(self, schema: Mapping[str, Any], decode: Callable[[Any], object] | None) -> None:
        try:
            self._text = json.dumps(
                dict(schema), ensure_ascii=False, separators=(",", ":"), allow_nan=False
            )
        except (TypeError, ValueError, RecursionError):
            raise UsageError(
                "`JsonSchema` takes the schema as a dict of plain JSON data."
            ) from None
        if not (decode is None or callable(decode)):
            raise UsageError("`decode` must be a function of the JSON data.")
        check_schema(data := json.loads(self._text), "What `JsonSchema` was given is")
        rewrite(data, partial(_check_reference, data))
        self._check, self._decode = schema_decoder(data), decode

    def __repr__(self) -> str:
        return f"<JsonSchema at {id(self):#x}>"

    def _validate(self, data: Any) -> object:
        try:
            data = self._check(json.dumps(data))
        except Invalid:
            # A model may put an object or an array in quotes.
            if not (isinstance(data, str) and data.lstrip().startswith(("{", "["))):
                raise
            data = self._check(data)
        return self._decode(data) if self._decode else data


def JsonSchema(schema: Mapping[str, Any], *, decode: Callable[[Any], T] | None = None) -> type[T]:
    """Return a type for `gen` or `stream` that only a run can know, such as a customer's form.

    Args:
        schema: The answer is checked against it, and sent back for repair if it does not fit.
        decode: Turns the checked JSON data into the value. A `ValueError` from it is repaired too.
    """
    # To checkers it is a type: a union in the signature of `gen` would spoil what they infer.
    return cast(type[T], SchemaType(schema, decode))


def check_schema(schema: dict[str, Any], subject: str) -> None:
    """Raise `UsageError`, with a message that starts with `subject`, unless it is a JSON Schema."""
    from jsonschema import Draft202012Validator, SchemaError, validators

    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise UsageError(
            f"{subject} no JSON Schema at {error.json_path}: {error.message}"
        ) from None


def _check_reference(root: dict[str, Any], node: dict[str, Any]) -> dict[str, Any]:
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable

    if isinstance(target := node.get("$ref"), str):
        with suppress(Unresolvable, ValueError, TypeError):
            if target == "#" or target.startswith("#/"):
                Registry().resolver_with_root(Resource.opaque(root)).lookup(target)
                return node
        raise UsageError(
            f"The schema refers to {target!r}, which is no path inside it. Put that part under"
            ' `$defs`, and refer to it as "#/$defs/NAME".'
        )
    return node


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
