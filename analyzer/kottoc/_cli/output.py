"""What the commands print: plain text, with nothing that a terminal would act on."""

import sys
from collections.abc import Iterable

from kotto._render.terminal import printable
from kottoc._diagnostics import Diagnostic


def say(text: str) -> None:
    print(printable(text), flush=True)


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def report(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        tell(f"{diagnostic}\n")
