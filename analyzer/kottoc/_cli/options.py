"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")]
SearchPath = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="Also look for imported modules here. May be repeated."),
]
