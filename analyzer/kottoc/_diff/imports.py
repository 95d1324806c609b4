"""Which files a change can reach through imports. It may name too many, and compiles none."""

import os
import re
import symtable
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeAlias

from kottoc import _files

_Name: TypeAlias = tuple[str, ...]

_CODE = (".py", ".pyi")
_IMPORTED = re.compile(r"import\b[ \t]*(\((?:#[^\n]*|[^)#])*\)|[^\n#;]*)")
_ORIGIN = re.compile(r"from[ \t]*(\.*)[ \t]*([\w.]*)[ \t]*$")


def affected_by(
    changed: Collection[Path], root: Path, listed: Collection[Path]
) -> set[Path] | None:
    """Return the changed files and all that lead to one, or None if that cannot be told.

    Paths are from `root`. A file that has not changed has the same imports on both sides, so the
    work tree alone is read. A file that names kotto and is not Python is returned too, so that it
    is reported.
    """
    names = {str(each) for each in listed}
    if any(os.path.islink(at := f"{root}/{name}") and _may_be_imported(at) for name in names):
        return None
    # Ignored files, such as generated code, may stand between two others.
    files = {str(root / name) for name in names if name.endswith(_CODE)}
    files |= set(map(str, _files.python_files(root)))
    graph = _Graph(files, [path for path in changed if path.suffix not in _CODE])
    found = {str(root / path) for path in changed} | graph.readers
    for path in changed:
        # These decide where imports are looked for, and what a module is called.
        if path.name in ("pyproject.toml", "__init__.py"):
            folder = os.path.join(root / path.parent, "")
            found |= {file for file in files if file.startswith(folder)}
    waiting = [file for file in found if file.endswith(_CODE)]
    while waiting:
        importers = graph.importers(waiting.pop()) - found
        found |= importers
        waiting += importers
    return {Path(file).relative_to(root) for file in found | graph.broken}


class _Graph:
    """An import is matched with the end of a file's path, whichever folder it starts from."""

    def __init__(self, files: Collection[str], data: Collection[Path]) -> None:
        self._opened: dict[_Name, set[str]] = defaultdict(set)
        """The files that take a name from a module."""
        self._bound: dict[_Name, set[str]] = defaultdict(set)
        """The files that hold a module itself, and so may reach any module inside it."""
        self.readers: set[str] = set()
        """The files that may name one of the data files."""
        self.broken: set[str] = set()
        endings = {f"{path.suffix or path.name}{quote}" for path in data for quote in "'\""}
        for file in files:
            text = _text(file)
            if any(ending in text for ending in endings):
                self.readers.add(file)
            if "kotto" in text and not _parses(text):
                self.broken.add(file)
            for origin, names in _imports(text, _module(os.path.dirname(file))):
                self._opened[origin].add(file)
                for name in names:
                    self._bound[origin if name == "*" else (*origin, name)].add(file)

    def importers(self, file: str) -> set[str]:
        name = _module(os.path.splitext(file)[0])
        found: set[str] = set()
        for start in range(len(name)):
            found.update(self._opened.get(name[start:], ()))
            for stop in range(start + 1, len(name) + 1):
                found.update(self._bound.get(name[start:stop], ()))
        return found


def _imports(text: str, package: _Name) -> Iterator[tuple[_Name, list[str]]]:
    """Yield the module that each statement takes from, which is empty for `import a`, and what."""
    for match in _IMPORTED.finditer(text):
        items = re.sub(r"#.*|[()]", "", match[1]).split(",")
        names = [item.split()[0].partition(".")[0] for item in items if item.split()]
        line = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        if origin := _ORIGIN.search(line):
            start = package[: len(package) - len(origin[1]) + 1] if origin[1] else ()
            yield (*start, *filter(None, origin[2].split("."))), names
        else:
            yield (), names


def _module(path: str) -> _Name:
    parts = tuple(path.split(os.sep))
    return parts[:-1] if parts[-1] == "__init__" else parts


def _text(file: str) -> str:
    try:
        with open(file, encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(_files.MAX_BYTES).replace("\\\n", " ")
    except OSError:
        return ""


def _parses(text: str) -> bool:
    """Return whether the text is Python. A symbol table is cheaper to make than a tree."""
    try:
        with warnings.catch_warnings(action="ignore"):
            symtable.symtable(text, "", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _may_be_imported(link: str) -> bool:
    return link.endswith((*_CODE, ".json")) or os.path.isdir(link)
