"""What the commands print: text in which a terminal acts on nothing but our own colours."""

import sys
from collections.abc import Iterable
from typing import TextIO

from kottoc._cli import colour
from kottoc._diagnostics import Diagnostic
from kottoc._invisible import visible


def print_stdout(text: str, palette: colour.Palette = ()) -> None:
    _write(text, palette, sys.stdout)


def print_stderr(text: str, palette: colour.Palette = ()) -> None:
    _write(text, palette, sys.stderr)


def report(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        print_stderr(f"{diagnostic}\n", colour.DIAGNOSTICS)


def _write(text: str, palette: colour.Palette, stream: TextIO) -> None:
    text = visible(text)
    print(
        colour.paint(text, palette) if colour.is_wanted(stream) else text, file=stream, flush=True
    )
