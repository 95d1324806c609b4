"""The commands and their options. `build` is only listed here: `main` starts it itself."""

from typing import Annotated, Literal

import typer

from kotto._manifest.version import __version__
from kottoc._cli import check, diff, listing
from kottoc._cli.options import SearchPath
from kottoc._cli.output import print_stdout, report

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(wanted: bool) -> None:
    if wanted:
        print_stdout(f"kottoc {__version__}")
        raise typer.Exit


@app.callback()
def _kottoc(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Compile marked Python declarations into prompts, without running them."""


@app.command()
def build() -> None:
    """Write a manifest for each file, and for each file with marks in a folder."""
    raise typer.BadParameter("`build` must be the first word")


@app.command()
def show(
    target: Annotated[str, typer.Argument(metavar="FILE[:NAME]")],
    format: Annotated[
        Literal["stubs", "openai", "anthropic", "mcp"],
        typer.Option(help="The system prompt with its stubs, or tool definitions as JSON."),
    ] = "stubs",
    tokens: Annotated[
        bool, typer.Option("--tokens", help="Print what each tool and type costs instead.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(metavar="PROVIDER[:NAME]", help="Print what this model reads instead."),
    ] = None,
    search_path: SearchPath = None,
) -> None:
    """Print exactly what is sent to the model."""
    from kottoc._cli import costs
    from kottoc._cli import show as command
    from kottoc._selection import select

    if model is not None and (tokens or format != "stubs"):
        raise typer.BadParameter("--model chooses the format. Leave out --format and --tokens")
    selection = select(target, search_path or ())
    report(selection.compilation.diagnostics)
    if model is not None:
        from kottoc._cli import show_model

        print_stdout(show_model.text(selection, model))
    else:
        print_stdout(
            costs.text(selection.prompt_specs) if tokens else command.text(selection, format)
        )


app.command("list")(listing.list_tools)
app.command()(check.check)
app.command()(diff.diff)
