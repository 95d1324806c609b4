"""Finding and loading the modules that one build needs, and noting which it has read."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from kotto._manifest import layout, project
from kotto._manifest.declarations import Source
from kotto._manifest.freshness import digest
from kottoc import _files
from kottoc._diagnostics import Fault, Place
from kottoc._files import observed
from kottoc._source import recent
from kottoc._source.scopes import Import, Module
from kottoc._source.syntax import for_this_python


class Modules:
    def __init__(
        self, file: Path, search_path: Sequence[Path] = (), *, lenient: bool = False
    ) -> None:
        """`lenient` is for the review, and no build may rest on it.

        It reads syntax that this Python lacks, and finds a package in the folders above a module.
        """
        self._lenient = lenient
        self._search_path = _files.search_path(file, search_path)
        self.root, name = layout.module_location(file, _files.is_file)
        self._package = self.root / name.partition(".")[0] if file.parent != self.root else None
        self._file = file
        self._loaded: dict[str, Module | Fault] = {}
        self._sources: dict[Path, Source] = {}
        self._missing: dict[Path, Source] = {}
        self._found: dict[str, list[Path]] = {}
        self._own: dict[str, bool] = {}
        self._directives: dict[Module, Path | None] = {}
        self._imported: dict[tuple[Module | None, str], Module] = {}
        self.consulted: set[Path] = set()
        """The files that the result depends on."""
        self.importers: dict[Module, set[Module]] = {}
        """For each module, those through which the build has reached it."""
        self.main = self._load(file, None)

    @cached_property
    def docstrings_only(self) -> bool:
        """Whether the module, its package or its project says that comments are not sent."""
        try:
            return self._says_private(self.main) or _docstrings_only(self._file.parent)
        except project.UnreadableSetting as error:
            message = "cannot read `docstrings-only` from this file"
            remedy = (
                "make it valid TOML, with true or false as the value; `kottoc check` says where"
            )
            raise Fault(Place(error.args[0]), "invalid-config", message, remedy) from None

    def keeps_comments_private(self, module: Module) -> bool:
        """Return whether `docstrings-only` covers a module, or one that it was imported for."""
        # pyproject.toml speaks for its project only. A directive must hold once installed, too.
        if self.docstrings_only and not (module.name and _files.is_installed(module.path)):
            return True
        reached = [module]
        for each in reached:
            if each is not self.main:
                reached += self.importers.get(each, set()).difference(reached)
        return any(map(self._says_private, [self.main, *sorted(reached, key=lambda m: m.path)]))

    def note_comment_sent(self, module: Module) -> None:
        """Make a module's packages sources, since a directive added there changes the result."""
        # Those above the main module are searched whenever its manifest is checked.
        for path in set(project.package_files(module.path)) - {*project.package_files(self._file)}:
            if path != module.path and _files.is_file(path):
                self.read_beside(module, path)

    def _says_private(self, module: Module) -> bool:
        if module not in self._directives:
            own = module.path if project.has_directive(module.text.encode()) else None
            self._directives[module] = own or _package_with_directive(module.path.parent)
        if (path := self._directives[module]) and path != module.path:
            self.read_beside(module, path)
        return path is not None

    @property
    def opened(self) -> list[Path]:
        """Every file that was read, whether or not it contributed."""
        return list(self._sources)

    def be_lenient(self) -> None:
        """From here on, load as if `lenient` had been given."""
        self._lenient = True
        self._loaded = {key: each for key, each in self._loaded.items() if isinstance(each, Module)}
        self._found = {}

    def sources(self) -> tuple[Source, ...]:
        others = {
            self._sources[path] for path in self.consulted - {self._file} if path in self._sources
        }
        return (self._sources[self._file], *sorted(others, key=lambda s: (not s.local, s.path)))

    def missing(self) -> tuple[Source, ...]:
        """Return the optional modules whose absence the result depends on."""
        return tuple(self._missing[path] for path in sorted(self.consulted & self._missing.keys()))

    def note_missing(self, origin: Module, imported: Import) -> None:
        """Note an import that was passed over, since the result may change once it is there."""
        names = [*imported.module.split("."), (imported.attribute or "").strip("*")]
        names = list(filter(None, names))
        is_standard = not imported.level and names[0] in sys.stdlib_module_names
        if is_standard or imported.level > len(origin.path.parents):
            return
        if imported.level:
            found: Path | None = origin.path.parents[imported.level - 1] / "__init__.py"
        else:
            found = next(iter(self._top_level(top := names.pop(0))), None)
            # A module would also win over a mere folder of that name.
            if not (found and _files.is_file(found)):
                path = self.root / f"{top}.py"
                self._missing[path] = Source(path.name, "", False, top)
                self.consulted.add(path)
        for name in names:
            if not found or found.stem != "__init__" or _files.is_installed(found):
                return
            path, found = found.parent / f"{name}.py", _module_file(found.parent, name)
            if not found:
                relative = Path(os.path.relpath(path, self._file.parent))
                self._missing[path] = Source(relative.as_posix(), "")
                self.consulted.add(path)

    def read(self, path: Path, name: str | None = None) -> bytes:
        """Return the bytes of a file, which becomes a source."""
        data = _files.read(path)
        imported_as = name if path.suffix == ".py" else None
        own = path.is_relative_to(self._package or self.root) or not _files.is_installed(self.root)
        under_root = path.is_relative_to(self.root) and own
        if name is None or (under_root and not _files.is_installed(path.relative_to(self.root))):
            relative = Path(os.path.relpath(path, self._file.parent))
            self._sources[path] = Source(relative.as_posix(), digest(data), True, imported_as)
        elif name.partition(".")[0] != "kotto":
            depth = name.count(".") + 1 + (path.stem == "__init__")
            self._sources[path] = Source(
                "/".join(path.parts[-depth:]), digest(data), False, imported_as
            )
        self.consulted.add(path)
        return data

    def read_beside(self, module: Module, path: Path) -> bytes:
        """Return the bytes of a data file that a module names. It becomes a source too."""
        known, owner = self._sources.get(path), self._sources.get(module.path)
        data = self.read(path)
        if known:
            self._sources[path] = known
        elif owner and not owner.local:
            inside = Path(owner.path).parent / os.path.relpath(path, module.path.parent)
            self._sources[path] = Source(
                Path(os.path.normpath(inside)).as_posix(), digest(data), False
            )
        return data

    def reference(self, module: Module) -> str:
        """Return how the manifest names a module."""
        if module is self.main:
            return ""
        if module.name is not None:
            return module.name
        target = (
            module.path.parent if module.path.stem == "__init__" else module.path.with_suffix("")
        )
        parts = Path(os.path.relpath(target, self._file.parent)).parts
        return "." * (1 + parts.count("..")) + ".".join(part for part in parts if part != "..")

    def is_own(self, name: str) -> bool:
        """Return whether a top-level name is a module beside the user's, which hides any other."""
        if name not in self._own:
            self._own[name] = _module_file(self.root, name) is not None
        return self._own[name]

    def is_installed(self, name: str) -> bool:
        return all(map(_files.is_installed, self._top_level(name.partition(".")[0])))

    def absolute(self, name: str) -> Module | None:
        top, *rest = name.split(".")
        if not (files := self._top_level(top)):
            return None
        if (None, top) not in self._imported:
            own = files[0].parent == self._package
            self._imported[None, top] = self._load(files[0], None if own else top)
        return self._descend(self._imported[None, top], rest)

    def relative(self, origin: Module, level: int, name: str) -> Module | None:
        if origin.name is not None:
            package = origin.name.split(".")[: None if origin.path.stem == "__init__" else -1]
            if level > len(package):
                return None
            return self.absolute(
                ".".join(filter(None, [*package[: len(package) - level + 1], name]))
            )
        if level > len(origin.path.parents):
            return None
        package_file = origin.path.parents[level - 1] / "__init__.py"
        return self._descend(self._load(package_file, None), name.split(".") if name else [])

    def submodule(self, package: Module, name: str) -> Module | None:
        if package.path.stem != "__init__":
            return None
        folders = [package.path.parent]
        if package.name is not None:
            top, *rest = package.name.split(".")
            folders += [file.parent.joinpath(*rest) for file in self._top_level(top)]
        files = [file for folder in folders if (file := _module_file(folder, name))]
        files += [f / name / "__init__.py" for f in folders if _files.is_folder(f / name)]
        if files:
            return self._load(files[0], package.name and f"{package.name}.{name}")
        return self._in_other_portion(package, name)

    def _in_other_portion(self, package: Module, name: str) -> Module | None:
        """Return a submodule of a package that `pkgutil` or `pkg_resources` spreads over roots."""
        if "extend_path" not in package.text and "declare_namespace" not in package.text:
            return None
        dotted = package.name or layout.module_location(package.path, _files.is_file)[1]
        file = _first_module([root.joinpath(*dotted.split(".")) for root in self._roots], name)
        return self._load(file, f"{dotted}.{name}") if file else None

    def stub(self, module: Module) -> Module | None:
        path = module.path.with_suffix(".pyi")
        return (
            self._load(path, module.name) if path != module.path and _files.is_file(path) else None
        )

    def _descend(self, module: Module, names: Sequence[str]) -> Module | None:
        for name in names:
            inner = self._imported.get((module, name)) or self.submodule(module, name)
            if inner is None:
                return None
            self._imported[module, name] = inner
            module = inner
        return module

    @cached_property
    def _roots(self) -> list[Path]:
        """The search path, with what `.pth` files and editable installs add. None is run."""
        installed = filter(_files.is_installed, self._search_path)
        stamped = tuple((p, os.stat(p).st_mtime_ns) for p in installed if _files.is_folder(p))
        return list(dict.fromkeys([*self._search_path, *_with_editables(stamped)]))

    def _top_level(self, name: str) -> list[Path]:
        """Return a module's file, or an `__init__.py` path for each part of a namespace package."""
        if name not in self._found:
            # Editable installs come last, and are slow to find.
            file = _first_module(self._search_path, name) or _first_module(self._roots, name)
            parts = () if file else (root / name for root in self._roots)
            packages = [part / "__init__.py" for part in parts if _files.is_folder(part)]
            if self._lenient and not (file or packages):
                packages = [up / "__init__.py" for up in self._file.parents if up.name == name][:1]
                packages = packages or _further_up(self._file.parent, name)
            elif self._lenient and file and _files.is_installed(file) and self._is_hiding(name):
                file, packages = None, _further_up(self._file.parent, name)
            self._found[name] = [file] if file else packages
        return self._found[name]

    def _is_hiding(self, name: str) -> bool:
        """Return whether an installed package is named like one further up that the file means."""
        inside = [each for each in self.main.words.imports if each.startswith(f"{name}.")]
        own = _further_up(self._file.parent, name) if inside else []
        return any(
            _files.is_file(package.parents[1].joinpath(*each.split(".")).with_suffix(".py"))
            for package in own
            for each in inside
        )

    def _parsed(self, path: Path, name: str | None, data: bytes | None) -> Module:
        try:
            return recent.parse(path, name, data)
        except Fault as fault:
            is_syntax = self._lenient and fault.diagnostic.code == "syntax-error"
            if data and is_syntax and (rewritten := for_this_python(data)):
                with suppress(Fault):
                    return recent.parse(path, name, rewritten)
            raise

    def _load(self, path: Path, name: str | None) -> Module:
        identity = os.path.realpath(path)
        if identity not in self._loaded:
            known = set(self.consulted)
            try:
                exists = _files.is_file(path) or path == self._file
                self._loaded[identity] = self._parsed(
                    path, name, self.read(path, name) if exists else None
                )
            except Fault as fault:
                self._loaded[identity] = fault
            # Passing through a package does not consult it; looking up a name in it does.
            self.consulted = known
        loaded = self._loaded[identity]
        if isinstance(loaded, Fault):
            self.consulted.add(path)
            raise loaded
        return loaded


@observed.shared
def _docstrings_only(folder: Path) -> bool:
    return bool(project.docstrings_only(folder / "module.py", _files.read_if_there))


@observed.shared
def _package_with_directive(folder: Path) -> Path | None:
    files = project.package_files(folder / "module.py")
    return next((f for f in files if project.has_directive(_files.read_if_there(f))), None)


@lru_cache(maxsize=4)
def _with_editables(stamped: tuple[tuple[Path, int], ...]) -> list[Path]:
    """Return the folders with what `.pth` files and editable installs add. None is run."""
    import griffe

    return griffe.ModuleFinder([folder for folder, _ in stamped]).search_paths


@observed.shared
def _further_up(folder: Path, name: str) -> list[Path]:
    """Return a module of an application that is run from one of the folders above, if any."""
    root = None if name in sys.stdlib_module_names else _files.project_root(folder)
    for up in (each for each in folder.parents if root and each.is_relative_to(root)):
        if (file := _module_file(up, name)) or _files.is_folder(up / name):
            return [file or up / name / "__init__.py"]
    return []


def _first_module(roots: Sequence[Path], name: str) -> Path | None:
    return next(filter(None, (_module_file(root, name) for root in roots)), None)


@observed.shared
def _module_file(folder: Path, name: str) -> Path | None:
    stem = os.path.join(folder, name)
    is_package = _files.is_folder(stem)
    for suffix in (".py", ".pyi"):
        if is_package and _files.is_file(file := os.path.join(stem, f"__init__{suffix}")):
            return Path(file)
        if _files.is_file(stem + suffix):
            return Path(stem + suffix)
    return None
