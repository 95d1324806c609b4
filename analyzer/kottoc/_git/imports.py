"""Which files a change can reach through imports. It may name too many, and compiles none."""

import ast
import os
import symtable
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from kotto._host import bounded
from kottoc import _files
from kottoc._source.syntax import BLOCKS

_Name: TypeAlias = tuple[str, ...]

_CODE = (".py", ".pyi")
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


def affected_by(
    changed: Collection[Path],
    root: Path,
    listed: Collection[Path],
    search_path: Sequence[Path] = (),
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
    files = {os.path.join(root, name) for name in names if name.endswith(_CODE)}
    files |= set(map(str, _files.python_files(root)))
    sources = {file: _source(file) for file in files}
    found = {str(root / path) for path in changed} | _readers(changed, sources)
    for path in changed:
        # These decide where imports are looked for, and what a module is called.
        if path.name in ("pyproject.toml", "__init__.py"):
            folder = os.path.join(root / path.parent, "")
            found |= {file for file in files if file.startswith(folder)}
    graph = _Graph(sources, _files.search_path(root / "module.py", search_path))
    waiting = [file for file in found if file.endswith(_CODE)]
    while waiting:
        importers = graph.importers(waiting.pop(), found)
        found |= importers
        waiting += importers
    found |= {file for file in files - found if b"kotto" in (s := sources[file]) and not _parses(s)}
    return {Path(file).relative_to(root) for file in found}


def _readers(changed: Collection[Path], sources: dict[str, bytes]) -> set[str]:
    """Return the modules that may name a changed data file, by a string with the same ending."""
    data = (path for path in changed if path.suffix not in _CODE)
    endings = {os.fsencode(f"{p.suffix or p.name}{quote}") for p in data for quote in "'\""}
    return {file for file, source in sources.items() if any(each in source for each in endings)}


class _Graph:
    """An import is matched with the end of a file's path, whichever folder it starts from.

    A file is parsed only once it is seen to have the names that an import of some module needs.
    """

    def __init__(self, sources: dict[str, bytes], search_path: Sequence[Path]) -> None:
        self._sources = sources
        self._unread = dict(sources)
        self._roots = {str(each.resolve()) for each in search_path}
        self._opened: dict[_Name, set[str]] = defaultdict(set)
        """The files that take a name from a module."""
        self._bound: dict[_Name, set[str]] = defaultdict(set)
        """The files that hold a module itself, and so may reach any module inside it."""
        self._unparsed: set[str] = set()

    def importers(self, file: str, known: Collection[str]) -> set[str]:
        """Return the files that may use a module, but for those that are known to be affected."""
        name = _module(os.path.splitext(file)[0])
        suspects = self._suspects(name, known)
        for suspect in suspects & self._unread.keys():
            self._read(suspect)
        found = set(self._unparsed)
        for start in range(len(name)):
            found.update(self._opened.get(name[start:], ()))
            for stop in range(start + 1, len(name) + 1):
                found.update(self._bound.get(name[start:stop], ()))
        # Its package may have been imported by another file, and taken from there.
        dotted = os.fsencode(".".join(name[-2:]))
        return {each for each in suspects if each in found or dotted in self._sources[each]}

    def _suspects(self, name: _Name, known: Collection[str]) -> set[str]:
        """Return the files that spell out enough of a module's name to reach it."""
        folder, inside = os.sep.join(name[:-1]), os.sep.join([*name, ""])
        is_package = os.path.join(folder, "__init__.py") in self._sources
        stem = os.fsencode(name[-1])
        package = os.fsencode(name[-2]) if is_package and folder not in self._roots else b""
        return {
            file
            for file, source in self._sources.items()
            if file not in known
            if file.startswith(inside)
            or ((file.startswith(folder) or package in source) and stem in source)
        }

    def _read(self, file: str) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self._unread.pop(file))
        except _UNPARSABLE:
            self._unparsed.add(file)
            return
        for origin, names in _imports(tree, _module(os.path.dirname(file))):
            self._opened[origin].add(file)
            for name in names:
                self._bound[origin if name == "*" else (*origin, name)].add(file)


def _imports(tree: ast.Module, package: _Name) -> Iterator[tuple[_Name, list[str]]]:
    """Yield the module that each statement takes from, which is empty for `import a`, and what."""
    nodes: list[ast.AST] = list(tree.body)
    while nodes:
        match node := nodes.pop():
            case ast.Import(names):
                yield (), [each.name.partition(".")[0] for each in names]
            case ast.ImportFrom(module, names, level):
                start = package[: len(package) - level + 1] if level else ()
                yield (*start, *(module.split(".") if module else ())), [n.name for n in names]
            case _:
                for block in BLOCKS:
                    nodes += getattr(node, block, ())


def _module(path: str) -> _Name:
    parts = tuple(path.split(os.sep))
    return parts[:-1] if parts[-1] == "__init__" else parts


def _source(file: str) -> bytes:
    try:
        return bounded.read(file, _files.MAX_BYTES) if os.path.isfile(file) else b""
    except OSError:
        return b""


def _parses(source: bytes) -> bool:
    """Return whether it is Python. A symbol table is cheaper to make than a tree."""
    try:
        with warnings.catch_warnings(action="ignore"):
            symtable.symtable(source.decode("utf-8-sig", "replace"), "", "exec")
    except _UNPARSABLE:
        return False
    return True


def _may_be_imported(link: str) -> bool:
    return link.endswith((*_CODE, ".json")) or os.path.isdir(link)
