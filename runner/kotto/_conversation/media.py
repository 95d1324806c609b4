"""Pictures and documents, which are attached to a message and never sent as JSON text."""

import base64
import re
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Self

from kotto._errors import UsageError

PDF = "application/pdf"

_DATA_URL = re.compile(r"\A\s*data:([^;,]*)[^,]*;base64,")
_CONVERT = "Convert it to PNG, JPEG, GIF or WebP."
_DOCUMENT = "Give it as a `kotto.Document`."
# What well-known first bytes are, and the remedy. Unknown ones are left for the provider to judge.
_NO_PICTURES = {
    rb"\Z": ("empty", "Give the bytes of a picture."),
    rb"\s*%PDF-": ("a PDF", _DOCUMENT),
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|svg|!doctype svg)": ("SVG or XML", _CONVERT),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html)": ("a web page", "Download the picture itself."),
    rb"iVBORw0KGg|/9j/|R0lGOD|UklGR|data:": ("base64 text", "Use `Image.from_base64`."),
    rb"BM.{4}\0{4}": ("a BMP file", _CONVERT),
    rb"II\*\0|MM\0\*": ("a TIFF file", _CONVERT),
    rb"\0\0\x01\0": ("an icon file", _CONVERT),
    rb".{4}ftyp": ("HEIC, AVIF or video", _CONVERT),
    rb"RIFF.{4}(?!WEBP).{4}|ID3|OggS|fLaC|\x1aE\xdf\xa3": ("sound or video", "Give a picture."),
    rb"PK\x03\x04|\x1f\x8b|\xd0\xcf\x11\xe0": ("an archive or an Office file", _CONVERT),
    rb"(?!GIF8|RIFF)(\s*(\{\s*\"|\[[\s\d{\"])|[^\0-\x08\x0e-\x1f]*\n|[^\0-\x08\x0e-\x1f]{48})": (
        "text",
        _DOCUMENT,
    ),
}
# Providers refuse a picture under the wrong type, so the type is read from the first bytes.
_PICTURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8": "image/gif",
    rb"RIFF(.{4}WEBP|.{0,7}\Z)": "image/webp",
}


@dataclass(frozen=True)
class Image:
    """A picture to send to a model."""

    data: str = field(repr=False)
    """The picture in base64."""
    media_type: str = "image/png"

    def __post_init__(self) -> None:
        _unwrap(self)

    @classmethod
    def from_base64(cls, data: str, media_type: str | None = None) -> Self:
        """Return the picture that base64 text, or a `data:` URL, holds."""
        return cls.from_bytes(_decode(data, cls), media_type)

    @classmethod
    def from_bytes(cls, data: bytes, media_type: str | None = None) -> Self:
        """Return the picture that the bytes hold, or raise `UsageError` for another kind of file.

        Args:
            media_type: Needed only for a format beyond the usual four, which a provider takes.
        """
        return cls(_encode(data, cls), _picture_type(bytes(data[:512]), media_type, "This"))

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        """Return the picture in a file, whatever the file's name says of its type."""
        data = Path(path).read_bytes()
        return cls(_encode(data, cls), _picture_type(data[:512], None, f"`{path}`"))


@dataclass(frozen=True)
class Document:
    """A PDF or a text file to send to a model."""

    data: str = field(repr=False)
    """The file in base64. Text is UTF-8."""
    media_type: str = PDF
    """`application/pdf`, or a type of text such as `text/plain`."""
    name: str = ""
    """What the model is told that the file is called."""

    def __post_init__(self) -> None:
        _unwrap(self)

    @property
    def text(self) -> str | None:
        """The content of a text file, or None for a PDF."""
        if self.media_type == PDF:
            return None
        return base64.b64decode(self.data).decode(errors="replace")

    @classmethod
    def from_base64(cls, data: str, media_type: str | None = None, *, name: str = "") -> Self:
        """Return the document that base64 text, or a `data:` URL, holds."""
        return cls.from_bytes(_decode(data, cls), media_type, name=name)

    @classmethod
    def from_bytes(cls, data: bytes, media_type: str | None = None, *, name: str = "") -> Self:
        """Return the PDF or UTF-8 text that the bytes hold, or raise `UsageError`."""
        encoded, data = _encode(data, cls), bytes(data)
        name = name.encode(errors="backslashreplace").decode()
        if re.match(rb"(\xef\xbb\xbf)?\s*%PDF-", data):
            return cls(encoded, PDF, name)
        text = _document_text(data, media_type, name or "This")
        return cls(_encode(text.encode(), cls), media_type or "text/plain", name)

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        """Return the PDF or UTF-8 text in a file, under the file's name without its folder."""
        return cls.from_bytes(Path(path).read_bytes(), name=Path(path).name)


def _read_picture_type(start: bytes) -> str | None:
    return next((kind for magic, kind in _PICTURES.items() if re.match(magic, start, re.S)), None)


def _picture_type(start: bytes, stated: str | None, subject: str) -> str:
    if found := _read_picture_type(start):
        return found
    if stated and not stated.startswith("image/"):
        raise UsageError(f"`{stated}` is no type of picture. For a PDF or text, use `Document`.")
    for magic, (what, remedy) in _NO_PICTURES.items():
        if re.match(magic, start, re.S) and not (stated and remedy == _CONVERT):
            raise UsageError(f"{subject} is {what}, not a picture that a model takes. {remedy}")
    return stated or "image/png"


def _document_text(data: bytes, stated: str | None, subject: str) -> str:
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text and _read_picture_type(data):
        raise UsageError(f"{subject} is a picture. Give it as a `kotto.Image`.")
    if "\0" in text:
        raise UsageError(f"{subject} is neither a PDF nor UTF-8 text. Save it as one of them.")
    if stated == PDF:
        raise UsageError(f"{subject} is text, not a PDF. Leave `media_type` out.")
    if not text.strip():
        raise UsageError(f"{subject} is empty, and providers refuse that. Leave it out.")
    return text


def _unwrap(file: Image | Document) -> None:
    """Take a `data:` URL apart, since a wire would wrap it in another."""
    if not isinstance(file.data, str):
        raise _wrong_argument(file.data, type(file), "base64 text")
    if url := _DATA_URL.match(file.data):
        vars(file).update(data=file.data[url.end() :], media_type=url[1] or file.media_type)


def check_base64(file: Image | Document) -> None:
    """Raise `UsageError` if the constructor was given a path or an address."""
    if not re.fullmatch(r"[\w+/=\s-]*", file.data[:500], re.ASCII):
        raise _wrong_argument(file.data, type(file), "base64 text")


def _encode(data: bytes, cls: type) -> str:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise _wrong_argument(data, cls, "bytes")
    return base64.b64encode(data).decode()


def _decode(data: str, cls: type) -> bytes:
    if isinstance(data, str):
        bare = "".join(_DATA_URL.sub("", data).split())
        try:
            return base64.b64decode(bare + "=" * (-len(bare) % 4), b"-_", validate=True)
        except ValueError:
            pass
    raise _wrong_argument(data, cls, "base64 text")


def _wrong_argument(given: object, cls: type, wanted: str) -> UsageError:
    if isinstance(given, Image | Document):
        return UsageError(f"This is already a `kotto.{type(given).__name__}`. Give it as it is.")
    name = cls.__name__
    return UsageError(
        f"This `{type(given).__name__}` is not {wanted}. Use `{name}.from_file` for a path,"
        f" `{name}.from_bytes` for bytes, or `{name}.from_base64` for base64 or a `data:` URL."
        " kotto fetches no address."
    )
