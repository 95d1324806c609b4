"""The arguments and options that several commands take."""

from typing import Annotated, Any

import typer

Target = Annotated[str, typer.Argument(metavar="FILE[:NAME]", help="A Python file.")]
Model = Annotated[str | None, typer.Option(help="PROVIDER or PROVIDER:NAME.")]
BaseUrl = Annotated[str | None, typer.Option(help="Where the model's server is.")]
Frozen = Annotated[bool, typer.Option("--frozen", help="Never build a manifest.")]
Journal = Annotated[
    str | None,
    typer.Option(
        metavar="FILE|URL", help="Where runs are kept (KOTTO_JOURNAL, or .kotto/runs.db)."
    ),
]


def drop_unset(**settings: Any) -> dict[str, Any]:
    """Return the fields of `Config` that the command line gives."""
    return {name: value for name, value in settings.items() if value is not None}
