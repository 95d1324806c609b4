"""Compiling each file of a check once, though its neighbours' rules ask about it too."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from kottoc._compile import Compilation, compile_foreign, compile_reviewed
from kottoc._files import observed
from kottoc._source import recent

Both: TypeAlias = tuple[Compilation, Compilation | None]
"""What a file declares for kotto, and for other frameworks."""


class Compiler:
    def __init__(self, search_path: Sequence[Path]) -> None:
        self._search_path = search_path
        self._kept: dict[Path, tuple[Both, observed.Answers]] = {}

    def compile(self, file: Path) -> Both:
        if file not in self._kept:
            with observed.recording() as answers:
                own = compile_reviewed(file, self._search_path)
                self._kept[file] = (own, compile_foreign(own)), answers
        both, answers = self._kept[file]
        observed.replay(answers)
        return both

    def release(self) -> None:
        """Forget the compilations along with the syntax trees that they hold, if those are many."""
        if recent.is_full():
            self._kept.clear()
            recent.release()
