"""JSON data as it would come out of the user's types, as far as the manifest can say."""

import json
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, TypeAlias

from kotto._conversation.encode import encode
from kotto._manifest.decoder import Decoder, Invalid
from kotto._manifest.link import Types, underlying
from kotto._manifest.nodes import Field, Fixed, Many, Map, Named, OneOf, Record, Type

Fields: TypeAlias = dict[str, Field]
"""By the names that the model reads."""


class Values:
    """Converts data by one prompt's types. Validators are code, so they do not run."""

    def __init__(self, types: Types) -> None:
        self._types = types
        self._decoders: dict[Type, Decoder] = {}

    def normalise(self, data: Any, node: Type, *, to_compare: bool = False) -> Any:
        """Return data converted to a type and with its defaults filled in, or raise `Invalid`.

        With `to_compare`, equal decimals and equal instants are also written alike.
        """
        value = self._decode(self._filled(data, node), node)
        return self._written(json.loads(encode(_canonical(value) if to_compare else value)), node)

    def list_fields(self, node: Type) -> Fields:
        """Return the fields of a record, and none for any other type."""
        named = underlying(node, self._types)
        record = self._types[named.key] if isinstance(named, Named) else None
        return {each.key: each for each in record.fields} if isinstance(record, Record) else {}

    def _decode(self, data: Any, node: Type) -> Any:
        if node not in self._decoders:
            self._decoders[node] = Decoder(node, self._types, None, lenient=True)
        return self._decoders[node].decode(json.dumps(data))

    def _fits(self, data: Any, node: Type) -> bool:
        try:
            self._decode(data, node)
        except Invalid:
            return False
        return True

    def _filled(self, data: Any, node: Type) -> Any:
        """Return data with literal defaults, and with the nulls that TOML cannot hold."""
        return self._walk(data, node, decoded=False)

    def _written(self, data: Any, node: Type) -> Any:
        """Return decoded data under the names that the model reads, with each set in one order."""
        return self._walk(data, node, decoded=True)

    def _walk(self, data: Any, node: Type, *, decoded: bool) -> Any:
        match underlying(node, self._types), data:
            case OneOf(options), dict() | list():
                walked = ((self._walk(data, each, decoded=decoded), each) for each in options)
                return next((new for new, each in walked if self._fits(new, each)), data)
            case Many(item, container), list():
                items = [self._walk(each, item, decoded=decoded) for each in data]
                if decoded and container in ("set", "frozenset"):
                    return [json.loads(text) for text in sorted(set(map(json.dumps, items)))]
                return items
            case Fixed(parts), list() if len(parts) == len(data):
                return [self._walk(*p, decoded=decoded) for p in zip(data, parts, strict=True)]
            case Map(value=item), dict():
                return {key: self._walk(each, item, decoded=decoded) for key, each in data.items()}
            case Named(key), dict() if isinstance(record := self._types[key], Record):
                rest, known = dict(data), {}
                for field in record.fields:
                    if (name := field.name if decoded else field.key) in rest:
                        known[field.key] = self._walk(rest.pop(name), field.type, decoded=decoded)
                    elif not decoded:
                        known |= self.default(field)
                return known | rest
        return data

    def default(self, field: Field) -> dict[str, Any]:
        """Return the value of a field that is left out, by its key. It is empty if unknown."""
        value = json.loads(field.default or "null")
        is_known = field.default is not None or field.required
        return {field.key: value} if is_known and self._fits(value, field.type) else {}


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _canonical(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(_canonical, value))
    if isinstance(value, datetime) and value.utcoffset() is not None:
        with suppress(OverflowError):
            return value.astimezone(UTC)
    if isinstance(value, time) and value.utcoffset() is not None:
        return datetime.combine(date(2000, 1, 2), value).astimezone(UTC).timetz()
    if isinstance(value, Decimal) and "." in (text := str(value)) and "E" not in text:
        return text.rstrip("0").rstrip(".")
    return value
