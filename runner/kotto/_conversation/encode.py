"""Any Python value as JSON text for a model, with work that is in proportion to the text."""

import base64
import json
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sequence, Set
from enum import Enum
from typing import Any

from pydantic_core import to_jsonable_python

from kotto._conversation import earlier, tables
from kotto._conversation.media import Document, Image, check_base64
from kotto._conversation.structures import (
    MAX_DEPTH,
    Repeats,
    dump_model,
    field_names,
    is_model,
    is_settings,
)
from kotto._errors import UsageError
from kotto._secrets import Withheld, mask

# A result is followed this many times as far as it is shown, to tell the model its full length.
_COUNTED_AHEAD = 10
_NUMBERS, _LONG = (int, float), 10**30


class Unfinished(str):
    """The start of a value's JSON text. The rest was not worked out, so its length is unknown."""


class FirstItems(list[object]):
    """The items that were taken from an iterator which may have more."""


class Attachments:
    """The pictures and documents that were found in values, in order."""

    def __init__(self) -> None:
        self.images: list[Image] = []
        self.documents: list[Document] = []

    def add(self, file: Image | Document) -> str:
        """Keep the file, and return the text that stands in its place."""
        check_base64(file)
        if isinstance(file, Image):
            self.images.append(file)
            return f"<image {len(self.images)}>"
        self.documents.append(file)
        return f"<document {len(self.documents)}{file.name and ': '}{file.name}>"


def encode(value: object) -> str:
    """Return the whole value as JSON text, with non-ASCII text as it is."""
    return Encoder().text(value)


def encode_result(
    value: object, most_chars: int, *, counts_ahead: bool = True
) -> tuple[str, tuple[Image, ...], tuple[Document, ...]]:
    """Return a tool's result as compact JSON, for the caller to cut, and the files found in it."""
    attached = Attachments()
    if isinstance(value, Image):
        attached.add(value)
        value = value.media_type
    followed = most_chars * _COUNTED_AHEAD if counts_ahead else most_chars
    text = Encoder(attached, followed, shown=most_chars).compact(value)
    return text, tuple(attached.images), tuple(attached.documents)


def escape_surrogates(text: str) -> str:
    """Return text that UTF-8 can carry: a lone surrogate, as from a file name, is spelled out."""
    return text.encode(errors="backslashreplace").decode()


class Encoder:
    """Writes one value.

    Args:
        attached: Takes the pictures and documents. Without it, they are written as their fields.
        most_chars: Where to stop, and give an `Unfinished` text.
        shown: Where the caller will cut the text. Without it, the caller needs all of it, and a
            value that repeats itself out of all proportion is a `UsageError`.
        check: Is given each object that is not plain JSON, and may raise.
        known_files: Pictures and documents that the value may hold as dicts of their fields.
    """

    def __init__(
        self,
        attached: Attachments | None = None,
        most_chars: float = math.inf,
        *,
        shown: float = math.inf,
        check: Callable[[object], None] | None = None,
        known_files: Iterable[Image | Document] = (),
    ) -> None:
        self._attached, self._most, self._shown, self._check = attached, most_chars, shown, check
        self._written = 0
        """Never more than the true count of characters, so a text is never stopped too soon."""
        self._stopped = False
        self._separators = (", ", ": ")
        self._inside: set[int] = set()
        self._repeats = Repeats()
        self._field_names: dict[type, Sequence[str]] = {}
        """Those of the record classes met so far. A table's rows are nearly all of one."""
        self._dumped_files = {file.data: file for file in known_files}

    def text(self, value: object) -> str:
        """Return the JSON text."""
        text = json.dumps(self._plain(value), ensure_ascii=False, separators=self._separators)
        text = escape_surrogates(text)
        return Unfinished(text) if self._stopped else text

    def compact(self, value: object) -> str:
        """Return the JSON text as a model reads it: without spaces, which cost tokens."""
        if not earlier.REPLAYING.get():
            self._separators = (",", ":")
        return self.text(value)

    def _plain(self, value: Any) -> Any:
        cls = type(value)
        if cls is str:
            self._written += len(value) + 2
            return value
        if cls in _NUMBERS and -_LONG < value < _LONG:
            self._written += len(repr(value))
            return value
        if cls in self._field_names or cls is list or cls is dict:
            return self._guarded(value)
        if isinstance(value, Enum):
            return self._plain(value.value)
        if isinstance(value, str):
            value = "[key]" if type(value) is Withheld else value
            self._written += len(value) + 2
            return value
        if isinstance(value, float) and not math.isfinite(value):
            return self._plain(str(value))
        if isinstance(value, int) and value.bit_length() > 10_000:
            return self._plain(hex(value))
        if value is None or isinstance(value, int | float):
            self._written += len(str(value)) if type(value) in (int, float) else 1
            return value
        if isinstance(value, bytes | bytearray):
            return self._plain(_from_bytes(value))
        return self._guarded(value)

    def _guarded(self, value: Any) -> Any:
        """Return a compound value, unless it is inside itself, too deep or repeated too often."""
        if id(value) in self._inside or len(self._inside) > MAX_DEPTH:
            return self._plain("...")
        if self._shown == math.inf and not self._repeats.allow(value, len(self._inside)):
            raise UsageError(
                f"A `{type(value).__name__}` is referred to from so many places in this value that"
                " its JSON would be huge. Refer to it by an id or a name."
            )
        self._inside.add(id(value))
        try:
            return self._compound(value)
        finally:
            self._inside.discard(id(value))

    def _compound(self, value: Any) -> Any:
        cls = type(value)
        if cls is list:
            return self._array(value)
        if cls is dict:
            dumped = isinstance(data := value.get("data"), str) and self._dumped_files.get(data)
            return self._plain(dumped) if dumped else self._object(value.items())
        if cls in self._field_names:
            if self._check:
                self._check(value)
            return self._object([(n, getattr(value, n, None)) for n in self._field_names[cls]])
        self._stopped |= cls is FirstItems
        if self._attached and isinstance(value, Image | Document):
            return self._plain(self._attached.add(value) if self._written < self._shown else "...")
        if self._check:
            self._check(value)
        if is_settings(cls):
            return self._plain(f"<{cls.__name__}>")
        if is_model(cls):
            return self._model(value)
        if (names := field_names(cls)) is not None:
            self._field_names[cls] = names
            return self._object((name, getattr(value, name, None)) for name in names)
        if isinstance(value, Mapping):
            return self._object(value.items())
        if (table := tables.convert(value)) is not value:
            return self._object(table.pairs) if type(table) is tables.Row else self._plain(table)
        if isinstance(value, Set) and not isinstance(value, MappingView):
            return self._set(value)
        if isinstance(value, Sequence | deque | Iterator | MappingView):
            return self._array(value)  # type: ignore[arg-type]
        return self._plain(to_jsonable_python(value, fallback=_described))

    def _model(self, model: Any) -> Any:
        def note(part: object) -> None:
            if self._attached and isinstance(part, Image | Document):
                self._dumped_files[part.data] = part
            elif self._check:
                self._check(part)

        data, whole = dump_model(model, note, self._most)
        if not whole and self._shown == math.inf:
            raise UsageError(
                f"The parts of this `{type(model).__name__}` refer to each other so often that its"
                " JSON would be huge. Refer to them by an id or a name."
            )
        self._stopped |= not whole
        return self._plain(data)

    def _array(self, values: Iterable[object]) -> list[Any]:
        items: list[Any] = []
        plain, comma = self._plain, len(self._separators[0])
        for value in values:
            if self._written > self._most or len(items) >= self._shown:
                self._stopped = True
                break
            items.append(plain(value))
            self._written += comma
        return items

    def _object(self, pairs: Iterable[tuple[object, object]]) -> Any:
        written: list[tuple[Any, Any]] = []
        plain, marks = self._plain, 2 * len(self._separators[0])
        keys_are_text = True
        for key, value in pairs:
            if self._written > self._most or len(written) >= self._shown:
                self._stopped = True
                break
            keys_are_text = keys_are_text and type(key) is str
            written.append((plain(key), plain(value)))
            self._written += marks
        named = dict(written) if keys_are_text else {_key(key): value for key, value in written}
        # An object would drop one of two keys that read the same, as 1 and "1" do.
        return named if len(named) == len(written) else written

    def _set(self, values: Set[Any]) -> list[Any]:
        """Return it sorted, so that equal sets give equal requests in every process."""
        if {*map(type, values)} in ({int}, {str}):
            return self._array(sorted(values))
        items = self._array(values)
        return sorted(items, key=None if {*map(type, items)} <= {int} else _key)


def _key(plain: object) -> str:
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _from_bytes(data: bytes | bytearray) -> object:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _described(value: object) -> str:
    """Return what an object says of itself. Its attributes and its address stay private."""
    if isinstance(value, BaseException):
        return mask(str(value))
    cls: Any = type(value)
    silent = cls.__str__ is object.__str__ and cls.__repr__ is object.__repr__
    return f"<{cls.__name__}>" if silent or callable(value) else str(value)
