"""The commands and their options. Each imports its own work, so that a start costs little."""

import io
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from kotto._manifest.version import __version__
from kottoc._cli import check, diff
from kottoc._cli.options import Paths, SearchPath
from kottoc._cli.output import report, say, tell
from kottoc._diagnostics import CompileError, Refusal

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(wanted: bool) -> None:
    if wanted:
        say(f"kottoc {__version__}")
        raise typer.Exit


@app.callback()
def _kottoc(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Compile marked Python declarations into prompts, without running them."""


@app.command()
def build(
    paths: Paths,
    out_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the manifests here.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit 1 if a manifest is out of date.")
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Build again after each change.")] = False,
    search_path: SearchPath = None,
) -> None:
    """Write a manifest for each file, and for each file with marks in a folder."""
    from kottoc._build import Options
    from kottoc._cli import build as command

    options = Options(out_dir, search_path or (), check)
    if watch:
        command.watch(paths, options)
    raise typer.Exit(command.once(paths, options)[0])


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
    search_path: SearchPath = None,
) -> None:
    """Print exactly what is sent to the model."""
    from kottoc._cli import costs
    from kottoc._cli import show as command
    from kottoc._selection import select

    selection = select(target, search_path or ())
    report(selection.compilation.diagnostics)
    say(costs.text(selection.briefs) if tokens else command.text(selection.briefs, format))


app.command()(check.check)
app.command()(diff.diff)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="kottoc")
    except CompileError as error:
        report(error.diagnostics)
        sys.exit(2)
    except Refusal as refusal:
        tell(f"error: {refusal}")
        sys.exit(2)
