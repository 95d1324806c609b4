"""The one setting that changes a manifest, `docstrings-only`. The caller does the reading."""

import re
from collections.abc import Callable
from pathlib import Path

from kotto._manifest import documents

INSTALLED = {"site-packages", "dist-packages"}
_KEY = "docstrings-only"
# A near miss counts too, since overlooking it would send the comments.
_DIRECTIVE = re.compile(rb"(?i)#(?<![`'\"]#)[-\s]*kottoc?\s*:\s*docstrings?[-_ ]only")


class UnreadableSetting(ValueError):
    """The setting is named in a file that does not give it a value. The argument is the path."""


def package_files(file: Path) -> list[Path]:
    """Return each `__init__.py` that may speak for a module. A namespace package lacks its own."""
    return [up / "__init__.py" for up in file.parents]


def has_directive(source: bytes | None) -> bool:
    """Return whether a module's source has the comment `kotto: docstrings-only`."""
    return bool(source and _DIRECTIVE.search(source))


def docstrings_only(file: Path, read: Callable[[Path], bytes | None]) -> bool | None:
    """Return pyproject.toml's setting for a module, or None where no such file is above it.

    The file is not among a manifest's sources, because it is seldom deployed with them.
    """
    paths = [] if INSTALLED.intersection(file.parts) else file.parents
    found = {
        path: data for up in paths if (data := read(path := up / "pyproject.toml")) is not None
    }
    for path in (path for path, data in found.items() if len(data) > documents.MAX_SETTINGS_BYTES):
        raise UnreadableSetting(path)
    if not any(_KEY.encode() in data for data in found.values()):
        return False if found else None
    for path, data in found.items():
        try:
            table = documents.parse_toml(data.decode("utf-8-sig")).get("tool", {}).get("kotto")
            value = None if table is None else table.get(_KEY, False)
        except (ValueError, AttributeError):
            raise UnreadableSetting(path) from None
        if isinstance(value, bool):
            return value
        if value is not None:
            raise UnreadableSetting(path)
    return False


def setting_changed(built_with: bool, file: Path, read: Callable[[Path], bytes | None]) -> bool:
    """Return whether a manifest that was built with this value of the setting is now stale."""
    if any(has_directive(read(each)) for each in (file, *package_files(file))):
        return not built_with
    try:
        return docstrings_only(file, read) not in (None, built_with)
    except UnreadableSetting:
        return True
