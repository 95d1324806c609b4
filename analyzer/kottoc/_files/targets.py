"""The files that a command's paths stand for. Each comes with whether it was named itself."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial
from pathlib import Path

from kottoc import _files
from kottoc._files.exclusions import is_excluded, is_test
from kottoc._files.prompts import is_prompt_file

PIN_SUFFIX = ".mcp.json"


def modules(paths: Sequence[Path]) -> dict[Path, bool]:
    return _expanded(paths, _files.python_files)


def reviewable(paths: Sequence[Path], only: Container[Path] | None = None) -> dict[Path, bool]:
    """Return the modules, pins and prompt files, without the tests below a folder.

    Where `only` is given, a folder stands for no other files.
    """
    return _expanded(paths, partial(_reviewable_in, only=only))


def reviewed(paths: Sequence[Path]) -> dict[Path, bool]:
    """Return what is `reviewable`, without the excluded files that were not named."""
    return {f: named for f, named in reviewable(paths).items() if named or not is_excluded(f)}


def is_pin(file: Path) -> bool:
    """Return whether a file in a folder is one. A list of servers may have the same suffix."""
    keys = (b'"format"', b'"inputSchema"')
    return file.name.endswith(PIN_SUFFIX) and all(_files.mentions(file, key) for key in keys)


def _reviewable_in(folder: Path, only: Container[Path] | None) -> Iterable[Path]:
    files = (file for file in _files.python_files(folder, "") if only is None or file in only)
    files = (file for file in files if not is_test(file, folder))
    return (f for f in files if f.suffix == ".py" or is_pin(f) or is_prompt_file(f))


def _expanded(paths: Sequence[Path], files: Callable[[Path], Iterable[Path]]) -> dict[Path, bool]:
    found: dict[Path, bool] = {}
    for path in map(_files.absolute, paths):
        if path.is_dir():
            found |= {file: found.get(file, False) for file in files(path)}
        else:
            found[path] = True
    return found
