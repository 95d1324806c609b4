"""The one setting in pyproject.toml that changes a manifest. The caller does the reading."""

from collections.abc import Callable
from pathlib import Path

INSTALLED = {"site-packages", "dist-packages"}
_KEY = "docstrings-only"


class UnreadableSetting(ValueError):
    """The setting is named in a file that does not give it a value. The argument is the path."""


def docstrings_only(file: Path, read: Callable[[Path], bytes | None]) -> bool | None:
    """Return the setting for a module, or None where no pyproject.toml is above it.

    The file is not among a manifest's sources, because it is seldom deployed with them.
    """
    paths = [] if INSTALLED.intersection(file.parts) else file.parents
    found = {
        path: data for up in paths if (data := read(path := up / "pyproject.toml")) is not None
    }
    if not any(_KEY.encode() in data for data in found.values()):
        return False if found else None
    import tomllib

    for path, data in found.items():
        try:
            table = tomllib.loads(data.decode("utf-8-sig")).get("tool", {}).get("kotto")
            value = None if table is None else table.get(_KEY, False)
        except (ValueError, AttributeError, RecursionError):
            raise UnreadableSetting(path) from None
        if isinstance(value, bool):
            return value
        if value is not None:
            raise UnreadableSetting(path)
    return False


def setting_changed(built_with: bool, file: Path, read: Callable[[Path], bytes | None]) -> bool:
    """Return whether a manifest that was built with this value of the setting is now stale."""
    try:
        return docstrings_only(file, read) not in (None, built_with)
    except UnreadableSetting:
        return True
