"""The two sides of a comparison: the work tree, and a copy of the base."""

from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from kottoc import _build
from kottoc._compile import Compilation, compile_foreign, compile_reviewed
from kottoc._diagnostics import Diagnostic
from kottoc._diff.foreign import units_of as foreign_units
from kottoc._diff.units import Unit, inline_units, search_units, units_of
from kottoc._files import observed, targets
from kottoc._files.exclusions import is_excluded
from kottoc._git.checkout import Checkout
from kottoc._source import recent

_Both: TypeAlias = tuple[Compilation, Compilation | None]
"""What a file declares for kotto, and for other frameworks."""


@dataclass
class Tree:
    """Files are named from `root`."""

    root: Path
    search_path: Sequence[Path]
    listed: Container[Path] | None = None
    """Where set, the only files that a folder stands for."""
    affected: Collection[Path] | None = None
    """Where set, the only files whose prompts can differ between the two sides."""
    units: list[Unit] = field(default_factory=list)
    faults: dict[Path, list[Diagnostic]] = field(default_factory=dict)
    unparsed: set[Path] = field(default_factory=set)
    """Those of `faults` that have only other frameworks' tools."""
    warnings: list[Diagnostic] = field(default_factory=list)
    """What was seen and could not be read."""
    compiled: list[Path] = field(default_factory=list)
    read: set[Path] = field(default_factory=set)
    """Every file that a compilation read, as an absolute path."""
    asked: dict[Path, observed.Answers] = field(default_factory=dict)
    """What the compilation of each file learned from the disk."""

    def files(self, paths: Iterable[Path]) -> dict[Path, bool]:
        """Return each file that the paths stand for, and whether it was named itself."""
        present = [self.root / path for path in paths if (self.root / path).exists()]
        only = None if self.affected is None else {self.root / file for file in self.affected}
        reviewable = targets.reviewable(present, only)
        found = {f.relative_to(self.root): named for f, named in reviewable.items()}
        return {f: named for f, named in found.items() if named or self._is_reviewed(f)}

    def _is_reviewed(self, file: Path) -> bool:
        wanted = self.listed is None or file in self.listed
        return wanted and not is_excluded(self._in_work_tree(file))

    def _in_work_tree(self, file: Path) -> Path:
        return self.root / file

    def add(self, files: dict[Path, bool]) -> None:
        for file, named in files.items():
            recent.release()
            with observed.recording() as self.asked[file]:
                compilation, foreign = self.compile(self.root / file)
            self.read.update(compilation.files)
            self.compiled.append(file)
            self.warnings += (each for each in compilation.advice if each.code == "computed-text")
            if compilation.manifest:
                self.units += units_of(file, compilation.manifest)
                self.units += inline_units(file, compilation.inline)
                self.units += search_units(file, compilation.searches)
            elif _build.has_faults(self.root / file, named, compilation, foreign):
                self.faults[file] = [d for d in compilation.diagnostics if d.severity == "error"]
            if foreign:
                self._add_foreign(file, foreign)

    def _add_foreign(self, file: Path, foreign: Compilation) -> None:
        self.read.update(foreign.files)
        if foreign.manifest:
            self.units += foreign_units(file, foreign)
            self.warnings += foreign.gaps
        elif file not in self.faults:
            self.faults[file] = list(foreign.diagnostics)
            self.unparsed.add(file)

    def compile(self, file: Path) -> _Both:
        return _both(file, self.search_path)


class Copy(Tree):
    """The base."""

    def __init__(
        self,
        checkout: Checkout,
        search_path: Sequence[Path] = (),
        affected: Collection[Path] | None = None,
    ) -> None:
        super().__init__(checkout.root, search_path, None, affected)
        self._checkout = checkout

    def compile(self, file: Path) -> _Both:
        return self._checkout.read(file, self.search_path, partial(_both, file))

    def add_beside(self, now: Tree, files: dict[Path, bool], changed: Collection[Path]) -> None:
        """Add files. One that learned nothing from a changed path is as it is today."""
        touched = {str(now.root / each) for each in changed}
        moved = {each for each in changed if (now.root / each).exists() != self._has(each)}
        folders = {str(now.root / up) for each in moved for up in each.parents}
        for file, named in files.items():
            # Through a link, a changed file is read by another name.
            answers = now.asked.get(file) if self.affected is not None else None
            if answers is None or file in now.faults or observed.concern(answers, touched, folders):
                self.add({file: named})
            else:
                self.units += (replace(each) for each in now.units if each.file == file)

    def _has(self, file: Path) -> bool:
        return (self.root / file).exists()

    def _in_work_tree(self, file: Path) -> Path:
        """Today's `exclude` holds for both sides, or excluding a tool would seem to remove it."""
        return self._checkout.original / file


def _both(file: Path, search_path: Sequence[Path]) -> _Both:
    own = compile_reviewed(file, search_path)
    return own, compile_foreign(own)
