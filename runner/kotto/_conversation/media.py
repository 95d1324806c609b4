"""Pictures and documents, which are attached to a message and never sent as JSON text."""

import base64
import binascii
import re
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Self

from kotto._errors import UsageError

PDF = "application/pdf"

# Providers refuse a picture under the wrong type, so the type is read from the first bytes.
_PICTURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8": "image/gif",
    rb"RIFF": "image/webp",
}


@dataclass(frozen=True)
class Image:
    """A picture to send to a model: PNG, JPEG, GIF or WebP."""

    data: str = field(repr=False)
    """The picture in base64."""
    media_type: str = "image/png"

    @classmethod
    def from_base64(cls, data: str, media_type: str | None = None) -> Self:
        """Return the picture that base64 text holds. Its type is read from its first bytes."""
        start = _decoded(data)
        told = (kind for magic, kind in _PICTURES.items() if re.match(magic, start, re.DOTALL))
        return cls(data, media_type or next(told, "image/png"))

    @classmethod
    def from_bytes(cls, data: bytes, media_type: str | None = None) -> Self:
        """Return the picture that the bytes hold."""
        return cls.from_base64(base64.b64encode(data).decode(), media_type)

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        """Return the picture in a file, whatever the file's name says of its type."""
        return cls.from_bytes(Path(path).read_bytes())


@dataclass(frozen=True)
class Document:
    """A PDF or a text file to send to a model."""

    data: str = field(repr=False)
    """The file in base64. Text is UTF-8."""
    media_type: str = PDF
    """`application/pdf`, or a type of text such as `text/plain`."""
    name: str = ""
    """What the model is told that the file is called."""

    @property
    def text(self) -> str | None:
        """The content of a text file, or None for a PDF."""
        return None if self.media_type == PDF else base64.b64decode(self.data).decode()

    @classmethod
    def from_base64(cls, data: str, media_type: str | None = None, *, name: str = "") -> Self:
        """Return the document that base64 text holds."""
        return cls.from_bytes(_decoded(data), media_type, name=name)

    @classmethod
    def from_bytes(cls, data: bytes, media_type: str | None = None, *, name: str = "") -> Self:
        """Return the PDF or UTF-8 text that the bytes hold, or raise `UsageError`."""
        if data.startswith(b"%PDF-"):
            return cls(base64.b64encode(data).decode(), PDF, name)
        try:
            text = data.decode("utf-8-sig").replace("\r\n", "\n")
        except UnicodeDecodeError:
            raise UsageError(
                f"{name or 'This'} is neither a PDF nor UTF-8 text. Save it as one of them."
            ) from None
        return cls(base64.b64encode(text.encode()).decode(), media_type or "text/plain", name)

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        """Return the PDF or UTF-8 text in a file, under the file's name without its folder."""
        return cls.from_bytes(Path(path).read_bytes(), name=Path(path).name)


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except (binascii.Error, ValueError):
        raise UsageError("This is not base64. For a file, use `from_file`.") from None
