"""`kotto eval` and `kotto cases`. Each imports what it needs when it runs."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from kotto._errors import UsageError
from kotto._render.terminal import printable

Target = Annotated[
    str, typer.Argument(metavar="FILE[:NAME]", help="A Python file. It is read, and never run.")
]
Using = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Also enable this instruction or tool of the file."),
]


def eval_command(
    target: Target,
    cases: Annotated[Path, typer.Argument(metavar="CASES", help="A TOML or JSON Lines file.")],
    model: Annotated[str | None, typer.Option(help="PROVIDER or PROVIDER:NAME.")] = None,
    base_url: Annotated[str | None, typer.Option(help="Where the model's server is.")] = None,
    protocol: Annotated[
        Literal["stubs", "native"] | None, typer.Option(help="How tools are shown.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, max=1000, help="Trials for each case (1).")] = 1,
    base: Annotated[
        str | None, typer.Option(metavar="GIT_REF", help="Compare with this commit's prompt.")
    ] = None,
    min_pass: Annotated[
        float | None, typer.Option(metavar="RATE", help="Fail only under this rate, from 0 to 1.")
    ] = None,
    output_format: Annotated[Literal["text", "json", "markdown"], typer.Option()] = "text",
    using: Using = None,
    max_steps: Annotated[
        int, typer.Option(min=1, help="Fail a trial after this many turns (20).")
    ] = 20,
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Trials at once (8; 1 on the embedded model).")
    ] = None,
    cache: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep replies here, not in your own cache.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Use no earlier reply.")] = False,
) -> None:
    """Score a prompt on cases, from its manifest alone.

    None of your code runs: no tool, and no validator.
    """
    from kotto._config import Config
    from kotto._evals import prompts

    if min_pass is not None and not 0 <= min_pass <= 1:
        raise UsageError(f"--min-pass is {min_pass:g}. Give a rate from 0 to 1, such as 0.9.")
    given: dict[str, Any] = {"model": model, "base_url": base_url, "protocol": protocol}
    config = Config(max_steps=max_steps, **{name: value for name, value in given.items() if value})
    comparison = prompts.prepare(target, cases, base, using or ())
    for warning in comparison.warnings:
        print(printable(warning), file=sys.stderr)
    report = comparison.run(config, repeat, concurrency, cache, fresh=fresh)
    forms = {"text": report.__repr__, "json": report.to_json, "markdown": report.to_markdown}
    print(printable(forms[output_format]()), flush=True)
    raise typer.Exit(prompts.exit_status(report, min_pass))
