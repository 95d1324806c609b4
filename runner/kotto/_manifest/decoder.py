"""JSON into the user's own types, or a list of its faults."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pydantic
from pydantic_core import SchemaValidator

from kotto._manifest import exact_json, nodes
from kotto._manifest.corrections import Corrections, Path
from kotto._manifest.expressions import Expressions, Resolve
from kotto._manifest.link import Types
from kotto._manifest.nodes import Field, Type
from kotto._secrets import mask

MAX_FAULTS = 20
# Past this many values, each array or object is checked only as far as its first fault.
_MANY_VALUES = 3000
_COLLECTIONS = ("list", "tuple", "set", "frozenset", "deque", "dict", "ordered-dict", "counter")


class Invalid(ValueError):
    """JSON that does not fit its type. Its text has a line for each fault, with the path."""


class Decoder:
    """Decodes one type.

    Without `resolve` it only checks the shape and imports nothing of the user's: records come out
    as dicts, enum members as their values, and validators do not run. It then corrects a model's
    slips, such as JSON in quotes, only if it is `lenient`.
    """

    def __init__(
        self, node: Type, types: Types, resolve: Resolve | None = None, *, lenient: bool = False
    ) -> None:
        self._node, self._types, self._resolve = node, types, resolve
        self._adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(
            Expressions(types, resolve).of(node)
        )
        self._corrections = Corrections(node, types) if resolve or lenient else None

    @classmethod
    def of_fields(cls, fields: Sequence[Field], types: Types, resolve: Resolve | None) -> "Decoder":
        """Return a decoder of arguments, into a dict by parameter name."""
        record = nodes.Record("(arguments)", "arguments", "dict", None, tuple(fields))
        return cls(nodes.Named(record.key), {**types, record.key: record}, resolve, lenient=True)

    def decode(self, text: str | bytes) -> Any:
        """Return the value, or raise `Invalid`."""
        try:
            return self._decode(text)
        except pydantic.ValidationError as error:
            raise Invalid(_describe(error)) from None

    def _decode(self, text: str | bytes) -> Any:
        if (corrections := self._corrections) is None:
            return self._validator(text).validate_json(text)
        try:
            return self._decode_exactly(text, corrections)
        except pydantic.ValidationError:
            # Only now, because a validator of the user's may be there to read such text.
            if (unquoted := corrections.unquote(text)) is text:
                raise
        return self._decode_exactly(unquoted, corrections)

    def _decode_exactly(self, text: str | bytes, corrections: Corrections) -> Any:
        exact = corrections.keep_digits(text) if corrections.has_decimals else text
        if isinstance(exact, str) and exact_json.DECIMAL in exact:
            value = self._validate_objects(exact_json.with_decimals(exact), text)
        else:
            value = self._validator(exact).validate_json(exact)
        if corrections.has_lenient_models:
            for path, data, meant in corrections.slips(text, value):
                self._check_as(meant, exact_json.dumps(data), path)
        return value

    def _check_as(self, records: list[nodes.Record], text: str, path: Path) -> None:
        """Raise the object's faults as each of the records, unless it fits one of them."""
        faults = []
        for record in records:
            try:
                Decoder(nodes.Named(record.key), self._types, self._resolve)._decode(text)
            except pydantic.ValidationError as error:
                faults.append(_describe(error, (*path, record.name)))
            else:
                return
        raise Invalid("\n".join(faults))

    def _validate_objects(self, data: Any, text: str | bytes) -> Any:
        """Validate parsed JSON: only a real `Decimal` wins a union with every digit."""
        validator = self._validator(text)
        try:
            return validator.validate_python(data)
        except pydantic.ValidationError:
            # A strict type takes a date as text only from JSON, so the JSON decides on strictness.
            validator.validate_json(text)
        return validator.validate_python(data, strict=False)

    def _validator(self, text: str | bytes) -> "SchemaValidator | pydantic.TypeAdapter[Any]":
        values = text.count(",") if isinstance(text, str) else text.count(b",")
        return self._failing_fast if values > _MANY_VALUES else self._adapter

    @cached_property
    def _failing_fast(self) -> SchemaValidator:
        return SchemaValidator(_fail_fast(self._adapter.core_schema))


def _fail_fast(schema: Any) -> Any:
    """Return a copy of a pydantic schema in which each collection stops at its first fault."""
    if type(schema) in (list, tuple):
        return type(schema)(map(_fail_fast, schema))
    if type(schema) is not dict:
        return schema
    kind = schema.get("type")
    kept = ("default", "metadata", "serialization", "config") if isinstance(kind, str) else ()
    copied = {key: part if key in kept else _fail_fast(part) for key, part in schema.items()}
    if kind in ("model", "dataclass") and not schema.get("custom_init"):
        copied["cls"] = _maker_of(schema["cls"])
    return copied | {"fail_fast": True} if kind in _COLLECTIONS else copied


def _maker_of(cls: Any) -> type:
    """Return a stand-in for a model, whose own validator would replace its changed schema."""
    meta = type("Maker", (type,), {"__instancecheck__": lambda _, value: isinstance(value, cls)})
    maker: type = meta(cls.__name__, (), {"__new__": lambda _: cls.__new__(cls)})
    return maker


def _describe(error: pydantic.ValidationError, at: Path = ()) -> str:
    faults = error.errors(include_url=False, include_input=False, include_context=False)
    lines: dict[str, None] = {}
    for fault in faults[:_MANY_VALUES]:
        # A union names the option that it tried, in pydantic's own notation.
        steps = [step for step in (*at, *fault["loc"]) if "[" not in str(step) or step == "[key]"]
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step:.200}" for step in steps)
        message = "Unknown name" if fault["type"] == "extra_forbidden" else fault["msg"]
        # These hold the text of an exception from the user's validator.
        message = mask(message) if fault["type"] in ("value_error", "assertion_error") else message
        lines[f"{path.removeprefix('.')}: {message}" if path else message] = None
    more = len(lines) - MAX_FAULTS + len(faults[_MANY_VALUES:])
    return "\n".join([*list(lines)[:MAX_FAULTS], *([f"and {more} more"] if more > 0 else [])])
