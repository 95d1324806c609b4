"""`kotto eval` and `kotto cases`. Each imports what it needs when it runs."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from kotto._cli.interrupt import interrupted
from kotto._cli.options import BaseUrl, Journal, Model
from kotto._errors import ReplayError, UsageError
from kotto._render.terminal import printable

Target = Annotated[
    str, typer.Argument(metavar="FILE[:NAME]", help="A Python file. It is read, and never run.")
]


def score(
    target: Target,
    cases: Annotated[Path, typer.Argument(metavar="CASES", help="A TOML or JSON Lines file.")],
    model: Model = None,
    base_url: BaseUrl = None,
    repeat: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Trials for each case.")
    ] = 1,
    base: Annotated[
        str | None, typer.Option(metavar="GIT_REF", help="Compare with this commit's prompt.")
    ] = None,
    min_pass: Annotated[
        float | None, typer.Option(metavar="RATE", help="Fail only under this rate, from 0 to 1.")
    ] = None,
    output_format: Annotated[
        Literal["text", "json", "markdown"], typer.Option(help="Markdown suits a pull request.")
    ] = "text",
) -> None:
    """Score a prompt on cases, from its manifest alone.

    None of your code runs: no tool, and no validator.
    """
    from kotto._config import Config
    from kotto._evals import prompts

    if min_pass is not None and not 0 <= min_pass <= 1:
        raise UsageError(f"--min-pass is {min_pass:g}. Give a rate from 0 to 1, such as 0.9.")
    config = Config(model=model, base_url=base_url)
    try:
        comparison = prompts.prepare(target, cases, base)
        _warn(comparison.warnings)
        report = comparison.run(config, repeat)
    except KeyboardInterrupt:
        interrupted()
    forms = {"text": report.__repr__, "json": report.to_json, "markdown": report.to_markdown}
    print(forms[output_format](), flush=True)
    raise typer.Exit(0 if prompts.has_passed(report, min_pass) else 1)


def make_cases(
    target: Target,
    run_ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID", help="Kept runs. By default, all of them.")
    ] = None,
    journal: Journal = None,
    recording: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use a recording instead of kept runs.")
    ] = None,
    output_format: Annotated[Literal["toml", "jsonl"], typer.Option()] = "toml",
) -> None:
    """Print cases for `kotto eval`, made from kept runs or a recording."""
    from kotto._evals import case_writer, conversations, drafts

    if recording is None:
        from kotto._cli.kept import journal_at

        found = conversations.read_journal(journal_at(journal), run_ids or [])
    elif run_ids or journal:
        raise UsageError("Give either --recording, or kept runs with their --journal.")
    else:
        from kotto.testing import _recording_file

        try:
            _, recorded = _recording_file.read(recording)
            entries = [(each.request, each.reply) for each in recorded]
        except ReplayError as error:
            raise UsageError(str(error)) from None
        found = conversations.read_recording(entries, recording.stem)
    cases, notes = drafts.draft_cases(target, found)
    text, lost = case_writer.write_cases(cases, output_format)
    _warn([*notes, *lost])
    print(printable(text), end="", flush=True)


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(printable(warning), file=sys.stderr)
