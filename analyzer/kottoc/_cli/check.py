"""`kottoc check`."""

from typing import Annotated, Literal

import typer

from kottoc._cli import colour
from kottoc._cli.options import Paths, SearchPath
from kottoc._cli.output import print_stdout
from kottoc._diagnostics import Refusal
from kottoc._files import observed


def check(
    paths: Paths,
    max_tokens: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Fail an agent, prompt or schema that takes more."),
    ] = None,
    provider: Annotated[
        list[str] | None,
        typer.Option(metavar="P", help="Report what this provider would refuse. May be repeated."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Treat warnings as errors.")] = False,
    output_format: Annotated[
        Literal["text", "json", "github"], typer.Option(help="`github` annotates a pull request.")
    ] = "text",
    search_path: SearchPath = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither read nor write the cache of findings.")
    ] = False,
) -> None:
    """Find mistakes in prompts; exit 1 if there are any."""
    from kottoc._check import checker, formats, providers, rules, settings

    for name in provider or ():
        if not providers.find_limits(name):
            remedy = settings.suggest(name, providers.PROVIDERS)
            raise Refusal(f"`{name}` is not a provider; {remedy}")
    given = rules.Settings(max_tokens, tuple(provider or ()), strict)
    with observed.unchanging():
        report = checker.check(paths, given, search_path or (), cached=not no_cache)
    print_stdout(
        formats.FORMATS[output_format](report),
        colour.DIAGNOSTICS if output_format == "text" else (),
    )
    raise typer.Exit(report.status)
