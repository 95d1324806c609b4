"""What the compiler has to say about a source: where, what, and how to mend it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kottoc._invisible import visible

_WIDTH = 160


@dataclass(frozen=True, order=True)
class Place:
    path: Path
    line: int = 0
    """From 1; 0 stands for the whole file."""
    column: int = 0
    """In characters, from 1; 0 stands for the whole line."""
    source: str = ""
    """The text of the line."""

    def __str__(self) -> str:
        return ":".join([display_path(self.path), *(str(n) for n in (self.line, self.column) if n)])

    def excerpt(self) -> list[str]:
        """Return the line, or its part around the column, and a pointer under it."""
        if not self.source.strip():
            return []
        start = max(0, self.column - _WIDTH // 2) if len(self.source) > _WIDTH else 0
        line = self.source[start : start + _WIDTH].replace("\t", " ").rstrip()
        indent = len(visible(line[: max(0, self.column - 1 - start)]))
        pointer = [f" {' ' * len(str(self.line))} | {' ' * indent}^"] if self.column else []
        return [f" {self.line} | {line}", *pointer]


@dataclass(frozen=True, order=True)
class Diagnostic:
    place: Place
    code: str
    """Stable, and listed in docs/diagnostics.md."""
    message: str
    remedy: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        head = f"{self.place}: {self.severity}[{self.code}]: {self.message}"
        return visible("\n".join([head, *self.place.excerpt(), f" help: {self.remedy}"]))


class Fault(Exception):
    """Stops the reading of one thing. Whoever catches it notes the diagnostic and reads on."""

    def __init__(self, place: Place, code: str, message: str, remedy: str) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(place, code, message, remedy)


class CompileError(Exception):
    """The source does not compile. The text holds every fault, each with its place and remedy."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(sorted(set(diagnostics)))
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class Refusal(Exception):
    """A command cannot do as it was asked, for a reason that has no place in a source."""


def display_path(path: Path) -> str:
    """Return a path as the user would type it here."""
    here = Path(os.getcwd())
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
