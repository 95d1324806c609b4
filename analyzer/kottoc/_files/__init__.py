"""The compiler's reading and writing of bytes, and its search for Python files."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from kotto._host import atomic, bounded
from kotto._manifest import documents, layout
from kotto._manifest.project import INSTALLED
from kottoc._diagnostics import Fault, Place
from kottoc._files import observed

MAX_BYTES = documents.MAX_SOURCE_BYTES

_SKIPPED = {*INSTALLED, "__pycache__", "node_modules"}
_BUILD_OUTPUT = {"build", "dist"}


def absolute(path: str | os.PathLike[str]) -> Path:
    """Return the path with links kept, since a module's name and manifest go by the given one."""
    return Path(os.path.abspath(path))


def is_file(path: Path | str) -> bool:
    return observed.ask("file", path)


def is_folder(path: Path | str) -> bool:
    return observed.ask("folder", path)


def modules_in(folder: Path) -> list[Path]:
    """Return the Python files that stand directly in a folder, in a fixed order."""
    return [folder / name for name in observed.listing(folder).split("/") if name]


def modules_under(folder: Path) -> Iterator[Path]:
    """Yield the project's own modules at any depth, in a way that is recorded."""
    yield from modules_in(folder)
    for name in filter(None, observed.subfolders(folder).split("/")):
        yield from modules_under(folder / name) if _is_own(folder / name) else ()


def is_installed(path: Path) -> bool:
    return not INSTALLED.isdisjoint(path.parts)


@observed.shared
def project_root(folder: Path) -> Path | None:
    """Return the repository around a folder, or else the outermost folder with a pyproject.toml."""
    above = (folder, *folder.parents)
    repositories = (up for up in above if is_folder(up / ".git") or is_file(up / ".git"))
    projects = (up for up in reversed(above) if is_file(up / "pyproject.toml"))
    return next(repositories, None) or next(projects, None)


def search_path(file: Path, extra: Sequence[Path]) -> list[Path]:
    """Return where a file's imports are looked for, in order."""
    return list(_search_path(file.parent, tuple(extra)))


@observed.shared
def _search_path(folder: Path, extra: tuple[Path, ...]) -> list[Path]:
    # Unless Python was told otherwise, the first entry is only where the program was started.
    own = sys.path if sys.flags.safe_path else sys.path[1:]
    folders = [*layout.import_roots(folder / "module.py", is_file), *extra, *map(Path, own)]
    return list(dict.fromkeys(map(absolute, folders)))


def size_limit(name: str) -> int:
    """Return the most bytes that a file of this name may have."""
    if name.endswith((layout.SUFFIX, ".mcp.json")):
        return documents.MAX_DATA_BYTES
    return documents.MAX_SETTINGS_BYTES if name == "pyproject.toml" else MAX_BYTES


def read(path: Path) -> bytes:
    if not is_file(path):
        problem = "this is not a file" if os.path.exists(path) else "there is no such file"
        raise Fault(Place(path), "unreadable-file", problem, "check the path")
    try:
        data = bounded.read(path, limit := size_limit(path.name))
    except OSError as error:
        observed.mark_uncacheable()
        if isinstance(error, bounded.TooLarge):
            message = f"the file is larger than {limit:,} bytes"
            raise Fault(Place(path), "too-large", message, "split it into smaller files") from None
        raise Fault(
            Place(path), "unreadable-file", str(error.strerror), "check the file's permissions"
        ) from None
    observed.note_content(path, data)
    return data


def read_if_there(path: Path) -> bytes | None:
    """Return a file's bytes, or None if it is missing or cannot be read.

    Settings that are too large raise `Fault`: without them, private comments might be sent.
    """
    try:
        return read(path) if is_file(path) else None
    except Fault as fault:
        if fault.diagnostic.code == "too-large" and path.name == "pyproject.toml":
            raise
        return None


def mentions(path: Path, word: bytes) -> bool:
    """Return whether a file of any size has an ASCII word in its readable part, in any encoding."""
    try:
        with path.open("rb") as stream:
            return word in stream.read(min(path.stat().st_size, documents.MAX_DATA_BYTES)).replace(
                b"\0", b""
            )
    except OSError:
        return False


def write(path: Path, data: bytes) -> None:
    """Replace a file in one step, or raise `Fault`."""
    try:
        atomic.write(path, data)
    except OSError as error:
        message = f"cannot write the manifest: {error.strerror}"
        remedy = "make the folder writable, or give another with --out-dir"
        raise Fault(Place(path), "unwritable-manifest", message, remedy) from None


def python_files(folder: Path, *other_suffixes: str) -> Iterator[Path]:
    """Yield the project's own modules under a folder, in a fixed order."""
    suffixes = (".py", *other_suffixes)
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if _is_own(Path(parent, name)))
        names = sorted(name for name in files if name.endswith(suffixes) and name[0] != ".")
        yield from (Path(parent, name) for name in names)


def _is_own(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _SKIPPED:
        return False
    if folder.name in _BUILD_OUTPUT:
        return is_file(folder / "__init__.py")
    return not any(os.path.exists(folder / sign) for sign in ("pyvenv.cfg", "conda-meta"))
