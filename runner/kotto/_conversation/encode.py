"""Any Python value as JSON text for a model. Nothing here fails on an odd value."""

import base64
import dataclasses
import json
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence, Set
from enum import Enum
from itertools import islice
from typing import Any

from pydantic_core import to_jsonable_python

from kotto._conversation.media import Document, Image

MAX_DEPTH = 100


class Attachments:
    """The pictures and documents that were found in values, in order."""

    def __init__(self) -> None:
        self.images: list[Image] = []
        self.documents: list[Document] = []

    def add(self, file: Image | Document) -> str:
        """Keep the file, and return the text that stands in its place."""
        if isinstance(file, Image):
            self.images.append(file)
            return f"<image {len(self.images)}>"
        self.documents.append(file)
        return f"<document {len(self.documents)}{file.name and ': '}{file.name}>"


def encode_result(
    value: object, most_chars: int
) -> tuple[str, tuple[Image, ...], tuple[Document, ...]]:
    """Return a tool's result as JSON text, for the caller to cut, and the files found in it."""
    if isinstance(value, Image):
        return json.dumps(value.media_type), (value,), ()
    attached = Attachments()
    text = encode(value, most_chars, attached)
    return text, tuple(attached.images), tuple(attached.documents)


def encode(
    value: object, most_items: int | None = None, attached: Attachments | None = None
) -> str:
    """JSON text, with non-ASCII text as is. Each collection gives at most `most_items`."""
    return sendable(json.dumps(_Walk(most_items, attached).plain(value), ensure_ascii=False))


def sendable(text: str) -> str:
    """Text that UTF-8 can carry: a lone surrogate, as from an odd file name, is spelled out."""
    return text.encode(errors="backslashreplace").decode()


class _Walk:
    def __init__(self, most_items: int | None, attached: Attachments | None) -> None:
        self._attached = attached
        self._most = most_items
        self._inside: set[int] = set()

    def plain(self, value: Any) -> Any:
        if isinstance(value, Enum):
            return self.plain(value.value)
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        if isinstance(value, int) and value.bit_length() > 10_000:
            return hex(value)
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, bytes | bytearray):
            return _from_bytes(value)
        if self._attached and isinstance(value, Image | Document):
            return self._attached.add(value)
        if id(value) in self._inside or len(self._inside) > MAX_DEPTH:
            return "..."
        self._inside.add(id(value))
        try:
            return self._compound(value)
        finally:
            self._inside.discard(id(value))

    def _compound(self, value: Any) -> Any:
        cls = type(value)
        if hasattr(cls, "__pydantic_serializer__"):
            return self.plain(_by_pydantic(value))
        if (names := _field_names(cls)) is not None:
            return {name: self.plain(getattr(value, name, None)) for name in names}
        if isinstance(value, Mapping):
            pairs = islice(value.items(), self._most)
            return {_key(self.plain(key)): self.plain(item) for key, item in pairs}
        if isinstance(value, Set) and not isinstance(value, MappingView):
            # Sorted, so that equal sets give equal requests in every process.
            items = self._items(value)
            return sorted(items, key=None if len({*map(type, items)} - {int}) == 0 else _key)
        if isinstance(value, Sequence | deque | Iterator | MappingView):
            return self._items(value)  # type: ignore[arg-type]
        if hasattr(cls, "tolist"):
            return self.plain(value.tolist())
        return to_jsonable_python(value, fallback=_described)

    def _items(self, values: Iterable[object]) -> list[Any]:
        return [self.plain(item) for item in islice(values, self._most)]


def _by_pydantic(model: Any) -> Any:
    serializer = model.__pydantic_serializer__
    try:
        return serializer.to_python(model, mode="json", by_alias=True, warnings=False)
    except ValueError:
        # It holds something that only our own walk can spell, such as binary data.
        return serializer.to_python(model, by_alias=True, warnings=False)


def _field_names(cls: Any) -> Sequence[str] | None:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if not _is_private(field)]
    if hasattr(cls, "__attrs_attrs__"):
        return [field.name for field in cls.__attrs_attrs__]
    return getattr(cls, "_fields", None) if issubclass(cls, tuple) else None


def _is_private(field: "dataclasses.Field[Any]") -> bool:
    """As the compiler has it: an underscore hides a field that the constructor can do without."""
    needed = field.init and field.default is field.default_factory is dataclasses.MISSING
    return field.name.startswith("_") and not needed


def _key(plain: object) -> str:
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _from_bytes(data: bytes | bytearray) -> object:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _described(value: object) -> str:
    """What an object says of itself. Its attributes stay private, and so does its address."""
    cls: Any = type(value)
    silent = cls.__str__ is object.__str__ and cls.__repr__ is object.__repr__
    return f"<{cls.__name__}>" if silent or callable(value) else str(value)
