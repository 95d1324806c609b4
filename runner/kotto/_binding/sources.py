"""A manifest's sources as this process loaded them, which may not be as they are on disk."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kotto._host import bounded
from kotto._manifest import documents, freshness, layout, project
from kotto._manifest.declarations import Manifest, Source
from kotto._marks import LOADED, Namespace
from kotto._notebooks import globals_of

RESTART = "has changed since it was imported. Restart the program, or reload the module."


def is_packaged(namespace: Namespace) -> bool:
    """Return whether a module is in a zip file or a frozen executable, where nothing is built."""
    is_executable = getattr(sys, "frozen", False) or "__compiled__" in namespace
    return bool(is_executable) or hasattr(namespace.get("__loader__"), "archive")


class Sources:
    """Reads the files of one module. Before it is imported, its `namespace` is empty."""

    def __init__(self, file: Path, namespace: Namespace) -> None:
        self._file = file
        self._namespace = namespace
        self._loaded = LOADED.get(id(namespace))
        self.is_packaged = is_packaged(namespace)

    def read(self, path: Path) -> bytes:
        """Return a file's bytes, from the disk or from the module's zip file."""
        loader = self._namespace.get("__loader__")
        if (archive := getattr(loader, "archive", None)) and loader:
            inside = Path(os.path.relpath(path, archive))
            if ".." not in inside.parts:
                return bytes(loader.get_data(str(inside)))
        return bounded.read(path, documents.MAX_DATA_BYTES)

    def is_file(self, path: Path) -> bool:
        """Return whether there is such a file, on the disk or in the module's zip file."""
        return self._now(path) is not None if self.is_packaged else os.path.isfile(path)

    def staleness(self, manifest: Manifest) -> str | None:
        """Return what has changed since the manifest was built. With no source, it is trusted."""
        if self._as_loaded(self._file) is None:
            return None
        if self.is_packaged:
            shipped = (each for each in manifest.sources if self._bytes(manifest, each) is not None)
            manifest = replace(manifest, sources=tuple(shipped), missing=())
        if changed := freshness.changed_source(manifest, lambda each: self._bytes(manifest, each)):
            return changed.path
        if project.setting_changed(manifest.docstrings_only, self._file, self._now):
            return None if self.is_packaged else "`docstrings-only`"
        return None

    def edit(self) -> str | None:
        """Return a message if the module's own file is no longer the one that was imported."""
        then, now = self._as_loaded(self._file), self._now(self._file)
        same = then is None or (now is not None and freshness.digest(then) == freshness.digest(now))
        return None if same else f"{self._file} {RESTART}"

    def mismatch(self, manifest: Manifest) -> str | None:
        """Return a message if a manifest that has just been built is not of the loaded code."""
        for source in (*manifest.sources, *manifest.missing):
            path = self._path(manifest, source)
            if not path or (data := self._as_loaded(path)) is None:
                continue
            if freshness.digest(data) != source.digest and data != self._now(path):
                return f"{path} {RESTART}"
            if freshness.digest(data) != source.digest and imported_file(source):
                return (
                    f"`{source.imported_as}` was imported from {path}, but a build of {self._file}"
                    " finds another module of that name first. Rename or remove one of the two."
                )
        return None

    def patch(self, manifest: Manifest) -> str | None:
        """Return a message if an imported constant had another value than its source gives it."""
        copies = self._loaded.values if self._loaded else {}
        for name, digest in manifest.constants:
            first, *rest = name.split(".")
            value = copies.get(id(self._namespace), {}).get(first, ...)
            for step in rest:
                copy = copies.get(id(globals_of(value)))
                value = getattr(value, step, ...) if copy is None else copy.get(step, ...)
            is_plain = type(value) in freshness.PLAIN_CONSTANTS
            if is_plain and freshness.constant_digest(value) != digest:
                return (
                    f"A marked declaration in {self._file} uses `{name}`, whose value at import was"
                    " not the one in its source. Set it only where it is defined, or check the"
                    " value in the tool's body."
                )
        return None

    def _bytes(self, manifest: Manifest, source: Source) -> bytes | None:
        path = self._path(manifest, source)
        return self._as_loaded(path) if path else None

    def _path(self, manifest: Manifest, source: Source) -> Path | None:
        if source is manifest.sources[0]:
            return self._file
        if path := imported_file(source):
            return path
        roots = self._roots(source.imported_as or source.path.partition("/")[0])
        return freshness.find_source(source, self._file.parent, roots, self.is_file)

    def _as_loaded(self, path: Path) -> bytes | None:
        noted = self._loaded and self._loaded.files.get(os.path.abspath(path))
        return noted[1] if noted else self._now(path)

    def _now(self, path: Path) -> bytes | None:
        try:
            return self.read(path)
        except bounded.TooLarge:
            return b"\0"  # Unlike any source, so that a build is tried, which names the file.
        except OSError:
            return None

    def _roots(self, top: str) -> Iterator[Path]:
        yield from layout.import_roots(self._file, self.is_file)
        yield from map(Path, sys.path)
        # An editable install may be found only by its import hook. Asking for it runs none of it.
        try:
            spec = importlib.util.find_spec(top.partition(".")[0])
        except (ImportError, ValueError):
            return
        if spec:
            places = spec.submodule_search_locations or filter(None, [spec.origin])
            yield from (Path(place).parent for place in places)


def imported_file(source: Source) -> Path | None:
    """Return the file that the source's module was really imported from, if it was."""
    namespace = globals_of(sys.modules.get(source.imported_as or ""))
    file = str(namespace.get("__file__"))
    is_that_module = namespace.get("__name__") == source.imported_as
    return Path(file) if is_that_module and file.endswith(".py") else None
