"""The files that a review of a folder leaves out: tests, and those in the setting `exclude`."""

import os
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from kotto._manifest import documents
from kottoc import _files
from kottoc._diagnostics import Fault
from kottoc._files import observed

_TEST_FOLDERS = {"test", "tests"}


def is_test(file: Path, named: Path) -> bool:
    """Return whether a file under the folder `named` is a test that was not asked for."""
    *folders, name = file.parts[len(named.parts) :]
    is_suspect = name.startswith("test_") or name.endswith("_test.py") or name == "tests.py"
    if name == "conftest.py" or not _TEST_FOLDERS.isdisjoint(folders):
        return not _is_among_tests(named)
    # A module of tools may well be called `test_runs.py`.
    signs = (b"pytest", b"unittest", b"assert")
    is_one = is_suspect and any(_files.mentions(file, sign) for sign in signs)
    return is_one and not _is_among_tests(named)


@observed.shared
def _is_among_tests(folder: Path) -> bool:
    """Return whether a folder is, or is inside, one of its own project's folders of tests."""
    is_top = any(os.path.exists(folder / sign) for sign in (".git", "pyproject.toml"))
    if is_top or folder == folder.parent:
        return False
    return folder.name in _TEST_FOLDERS or _is_among_tests(folder.parent)


def is_excluded(file: Path) -> bool:
    """Return whether a pattern matches the file or one of its folders, by path or by name."""
    root, patterns = _find_patterns(file.parent)
    if not patterns:
        return False
    inside = file.relative_to(root)
    names = [*inside.parts, *(path.as_posix() for path in (inside, *inside.parents[:-1]))]
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)


def _find_patterns(folder: Path) -> tuple[Path, list[str]]:
    root, settings = table_for(folder)
    given = settings["exclude"] if is_valid(settings.get("exclude")) else []
    return root, [each.removeprefix("./").rstrip("/") for each in given]


@observed.shared
def table_for(folder: Path) -> tuple[Path, dict[str, Any]]:
    """Return the nearest folder with `[tool.kotto]`, and that table. `check` reports a bad one."""
    try:
        data = _files.read_if_there(folder / "pyproject.toml") or b""
        settings = documents.parse_toml(data.decode("utf-8-sig")) if b"kotto" in data else {}
    except (Fault, ValueError):
        return folder, {}
    match settings:
        case {"tool": {"kotto": table}}:
            return folder, table if isinstance(table, dict) else {}
    return (folder, {}) if folder == folder.parent else table_for(folder.parent)


def is_valid(setting: object) -> bool:
    return isinstance(setting, list) and all(isinstance(each, str) for each in setting)
