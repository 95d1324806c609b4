"""The types that kotto knows by name, without reading their source."""

from typing import Any, NamedTuple


class Known(NamedTuple):
    module: str
    """Where the type of this name is imported from."""
    schema: dict[str, Any]
    hint: str = ""
    """What a stub adds, where the name alone does not say how to write a value."""


def _text(module: str, format: str, hint: str = "") -> Known:
    return Known(module, {"type": "string", "format": format}, hint)


_DATE = "YYYY-MM-DD"
_DATETIME = "ISO 8601, as 2030-01-31T09:30:00Z"
_DECIMAL = {"type": "string", "pattern": r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"}

SCALARS: dict[str, Known] = {
    "Any": Known("typing", {}),
    "None": Known("builtins", {"type": "null"}),
    "bool": Known("builtins", {"type": "boolean"}),
    "int": Known("builtins", {"type": "integer"}),
    "float": Known("builtins", {"type": "number"}),
    "str": Known("builtins", {"type": "string"}),
    "bytes": Known("builtins", {"type": "string"}, "UTF-8 text"),
    "date": _text("datetime", "date", _DATE),
    "time": _text("datetime", "time", "HH:MM:SS"),
    "datetime": _text("datetime", "date-time", _DATETIME),
    "timedelta": _text("datetime", "duration", "ISO 8601, as PT1H30M"),
    "Decimal": Known("decimal", {"anyOf": [{"type": "number"}, _DECIMAL]}),
    "UUID": _text("uuid", "uuid"),
    "Path": Known("pathlib", {"type": "string"}),
    "PurePath": Known("pathlib", {"type": "string"}),
    "PurePosixPath": Known("pathlib", {"type": "string"}),
    "IPv4Address": _text("ipaddress", "ipv4"),
    "IPv6Address": _text("ipaddress", "ipv6"),
    "IPv4Network": _text("ipaddress", "ipv4network", "as 10.0.0.0/8"),
    "IPv6Network": _text("ipaddress", "ipv6network", "as 2001:db8::/32"),
    "ZoneInfo": _text("zoneinfo", "zoneinfo", "an IANA time zone, as Europe/Oslo"),
    "Pattern": _text("re", "regex"),
    "IPvAnyAddress": _text("pydantic", "ipvanyaddress"),
    "UUID4": _text("pydantic", "uuid"),
    "FilePath": Known("pydantic", {"type": "string"}, "a file that exists"),
    "DirectoryPath": Known("pydantic", {"type": "string"}, "a folder that exists"),
    "Base64Bytes": _text("pydantic", "base64"),
    "FileUrl": _text("pydantic", "uri"),
    "AnyUrl": _text("pydantic", "uri"),
    "AnyHttpUrl": _text("pydantic", "uri"),
    "HttpUrl": _text("pydantic", "uri"),
    "EmailStr": _text("pydantic", "email"),
    "SecretStr": Known("pydantic", {"type": "string"}),
    "AwareDatetime": _text("pydantic", "date-time", _DATETIME),
    "NaiveDatetime": Known("pydantic", {"type": "string"}, "ISO 8601, as 2030-01-31T09:30:00"),
    "PastDatetime": _text("pydantic", "date-time", _DATETIME),
    "FutureDatetime": _text("pydantic", "date-time", _DATETIME),
    "PastDate": _text("pydantic", "date", _DATE),
    "FutureDate": _text("pydantic", "date", _DATE),
}
