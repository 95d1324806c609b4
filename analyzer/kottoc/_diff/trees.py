"""The two sides of a comparison: the work tree, and a copy of the base."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kotto._manifest import layout
from kottoc import _build, _files
from kottoc._compile import Compilation, compile_file
from kottoc._diagnostics import Diagnostic
from kottoc._diff.units import Unit, inline_units, units_of


@dataclass
class Tree:
    """Files are named from `root`."""

    root: Path
    search_path: Sequence[Path]
    listed: Container[Path] | None = None
    """Where set, the only files that a folder stands for."""
    units: list[Unit] = field(default_factory=list)
    faults: dict[Path, list[Diagnostic]] = field(default_factory=dict)
    read: set[Path] = field(default_factory=set)
    """Every file that a compilation read, as an absolute path."""

    def files(self, paths: Iterable[Path]) -> dict[Path, bool]:
        """Each file that the paths stand for, and whether it was named itself."""
        present = [self.root / path for path in paths if (self.root / path).exists()]
        found = {f.relative_to(self.root): named for f, named in _build.targets(present).items()}
        return {
            f: named
            for f, named in found.items()
            if named or self.listed is None or f in self.listed
        }

    def add(self, files: dict[Path, bool]) -> None:
        for file, named in files.items():
            compilation = self._compile(self.root / file)
            self.read.update(compilation.files)
            if compilation.manifest:
                self.units += units_of(file, compilation.manifest)
                self.units += inline_units(file, compilation.inline)
            elif named or _build.concerns_kotto(self.root / file, compilation):
                self.faults[file] = [d for d in compilation.diagnostics if d.severity == "error"]

    def _compile(self, file: Path) -> Compilation:
        return compile_file(file, self.search_path)


@dataclass(kw_only=True)
class Copy(Tree):
    """The base. Its imports must find the copy of a module, however they find the original.

    What was never committed, such as generated code, is still found in the work tree.
    """

    original: Path

    def _compile(self, file: Path) -> Compilation:
        roots = _files.search_path(self.original / file.relative_to(self.root), self.search_path)
        compilation = compile_file(file, [*self._copies(roots), *roots])
        # An editable install may point into the work tree from no entry of the path.
        strayed = [
            layout.module_location(path, _files.is_file)[0]
            for path in compilation.files
            if self._copies([path])
        ]
        if not strayed:
            return compilation
        return compile_file(file, [*self._copies([*roots, *strayed]), *roots])

    def _copies(self, paths: Iterable[Path]) -> list[Path]:
        inside = (real for path in paths if (real := path.resolve()).is_relative_to(self.original))
        copies = (self.root / path.relative_to(self.original) for path in inside)
        return [copy for copy in copies if copy.exists()]
