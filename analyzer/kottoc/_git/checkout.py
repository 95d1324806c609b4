"""A scratch copy of the base commit, which the compiler reads in place of the work tree."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from kotto._manifest import layout
from kottoc import _files
from kottoc._files import observed
from kottoc._git.repository import Repository

_T = TypeVar("_T")


@dataclass(frozen=True)
class Checkout:
    """Its imports must find the copy of a module, however they find the original.

    What was never committed, such as generated code, is still found in the work tree.
    """

    root: Path
    original: Path
    """The root of the work tree."""
    uncopied: set[Path]
    """The unchanged files that are copied only once something asks for them, from `root`."""

    def read(
        self, file: Path, search_path: Sequence[Path], work: Callable[[Sequence[Path]], _T]
    ) -> _T:
        """Return what `work` makes of a file of the copy, given the search path that it needs."""
        roots = _files.search_path(self.original / file.relative_to(self.root), search_path)
        copies = self._copies(roots)
        while True:
            with observed.recording() as answers:
                result = work([*copies, *roots])
            # An editable install may point into the work tree from no entry of the path.
            strayed = self._copies(
                layout.module_location(path, _files.is_file)[0]
                for path in observed.read_files(answers)
                if path.suffix in (".py", ".pyi") and self._copies([path])
            )
            more = [each for each in dict.fromkeys(strayed) if each not in copies]
            if not (self._fill_in(observed.missing_files(answers)) or more):
                return result
            copies += more

    def _copies(self, paths: Iterable[Path]) -> list[Path]:
        inside = (real for path in paths if (real := path.resolve()).is_relative_to(self.original))
        copies = (self.root / path.relative_to(self.original) for path in inside)
        return [copy for copy in copies if copy.exists()]

    def _fill_in(self, missing: Iterable[Path]) -> bool:
        """Copy those of the files that the commit has, and return whether there were any."""
        inside = (path for path in map(_files.absolute, missing) if path.is_relative_to(self.root))
        wanted = self.uncopied.intersection(path.relative_to(self.root) for path in inside)
        self.uncopied.difference_update(wanted)
        for path in wanted:
            with suppress(OSError):
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.original / path, self.root / path)
        return bool(wanted)


@contextmanager
def checkout(
    repository: Repository, commit: str | None, also: Collection[Path] = ()
) -> Iterator[Checkout]:
    """Copy the commit's code and settings, its changed files, and the absolute paths in `also`."""
    with tempfile.TemporaryDirectory(prefix="kottoc-") as scratch:
        # The folder keeps its name, since a repository may itself be a package.
        root = Path(scratch).resolve() / repository.root.name
        (root / ".git").mkdir(parents=True)  # Searches for the top of a project stop here.
        uncopied = repository.copy(commit, root, also) if commit else set()
        yield Checkout(root, repository.root, uncopied)
