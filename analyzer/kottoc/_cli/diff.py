"""`kottoc diff`."""

from typing import Annotated, Literal

import typer

from kottoc._cli import colour
from kottoc._cli.options import Paths, SearchPath
from kottoc._cli.output import print_stdout, report


def diff(
    paths: Paths,
    base: Annotated[
        str, typer.Option(metavar="GIT_REF", help="The branch, tag or commit to compare with.")
    ] = "HEAD",
    output_format: Annotated[
        Literal["text", "json", "markdown"],
        typer.Option(help="`markdown` fits a pull-request comment."),
    ] = "text",
    search_path: SearchPath = None,
) -> None:
    """Show how prompts differ from a git ref; exit 1 if a change is breaking."""
    from kottoc._diff import formats, review

    result = review.review(paths, base, search_path or ())
    report(result.warnings)
    print_stdout(
        formats.FORMATS[output_format](result), colour.DIFF if output_format == "text" else ()
    )
    raise typer.Exit(int(result.verdict == "breaking"))
