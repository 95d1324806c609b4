"""The `kotto` command's words and flags. Each command imports what it needs when it runs."""

import gc
import io
import subprocess
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from kotto._cli import evals, mcp, temporal, ui
from kotto._cli.interrupt import interrupted
from kotto._cli.options import BaseUrl, Frozen, Journal, Model, drop_unset
from kotto._errors import ArgumentError, KottoError, ManifestError, ResumeError, UsageError
from kotto._manifest.version import __version__
from kotto._render.terminal import printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Protocol(StrEnum):
    STUBS = "stubs"
    NATIVE = "native"


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"kotto {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Let a language model drive your Python code."""


@app.command("debug", help="Run with a trace of what the model reads and does.")
@app.command("run", help="Run an agent or a typed prompt.")
def _run(
    context: typer.Context,
    target: Annotated[
        str, typer.Argument(metavar="FILE[:NAME]", help="A Python file, or its URL.")
    ],
    argv: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- ARGS...]", help="For the `agent` factory, or else the model."),
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    protocol: Annotated[Protocol | None, typer.Option(help="How tools are shown.")] = None,
    prompts: Annotated[
        Path | None, typer.Option(metavar="MANIFEST", help="Use this manifest.")
    ] = None,
    frozen: Frozen = False,
    no_exit: Annotated[bool, typer.Option("--no-exit", help="Offer no `exit` tool.")] = False,
    max_steps: Annotated[
        int | None, typer.Option(min=1, help="Give up after this many turns (100).")
    ] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Show each step.")] = False,
    step: Annotated[bool, typer.Option("--step", help="Trace, and stop before each call.")] = False,
    stream: Annotated[bool, typer.Option("--stream", help="Show replies as they arrive.")] = False,
    input: Annotated[
        str | None, typer.Option(metavar="JSON", help="The input; `-` reads JSON Lines.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Approve everything without asking.")] = False,
    record: Annotated[Path | None, typer.Option(metavar="FILE", help="Record the replies.")] = None,
    replay: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Replay them, with no model.")
    ] = None,
    run_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Keep the run, or go on with it.")
    ] = None,
    journal: Journal = None,
    address: temporal.AddressOption = None,
    queue: temporal.QueueOption = None,
    servers: mcp.ServersOption = None,
) -> None:
    from kotto._cli.run import Options, run
    from kotto._engine.concurrency.executions import finish_executions

    settings = drop_unset(
        model=model, base_url=base_url, protocol=protocol and protocol.value, max_steps=max_steps
    )
    options = Options(
        target=target,
        argv=argv or [],
        settings=settings,
        prompts=prompts,
        frozen=frozen,
        exit=not no_exit,
        trace=trace or step or context.info_name == "debug",
        step=step,
        stream=stream,
        input=input,
        yes=yes,
        record=record,
        replay=replay,
        run_id=run_id,
        journal=journal,
        temporal=address,
        queue=queue,
        servers=servers,
    )
    try:
        status = run(options)
        raise typer.Exit(status if finish_executions() else status or 1)
    except KeyboardInterrupt:
        interrupted()


@app.command("runs")
def _runs(
    run_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    status: Annotated[
        Literal["running", "interrupted", "paused", "done", "failed", "cancelled"] | None,
        typer.Option(metavar="STATUS", help="Only those that are `paused`, `failed`, ..."),
    ] = None,
    owner: Annotated[str | None, typer.Option(help="Only this owner's.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="AGE|DATE", help="Only those changed since, as in 1d.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the newest.")] = None,
    request: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="What the model read in this turn of ID.")
    ] = None,
    output_format: Annotated[Literal["text", "json"], typer.Option()] = "text",
    journal: Journal = None,
    address: temporal.AddressOption = None,
) -> None:
    """List the kept runs, or show one as a trace."""
    from kotto._cli import kept

    if run_id is None and request is not None:
        raise UsageError("--request shows a turn of one run. Name it: `kotto runs ID --request N`.")
    if run_id is not None and drop_unset(status=status, owner=owner, since=since, limit=limit):
        raise UsageError(
            "--status, --owner, --since and --limit filter the list. Leave out the ID."
        )
    start = None if since is None else kept.time_of("--since", since)
    keeper = kept.keeper_of(journal, address)
    if run_id is None:
        kept.list_runs(keeper, output_format, status=status, owner=owner, since=start, limit=limit)
    else:
        kept.show_one(keeper, run_id, request, output_format)


@app.command("purge")
def _purge(
    owner: Annotated[str | None, typer.Option(help="All of this owner's runs and chats.")] = None,
    before: Annotated[
        str | None,
        typer.Option(metavar="AGE|DATE", help="Those older, as in 30d, unless they wait or run."),
    ] = None,
    journal: Journal = None,
) -> None:
    """Remove kept runs and chats, with all their text."""
    from kotto._cli import kept

    if (owner is None) == (before is None):
        raise UsageError("Give one of --owner OWNER and --before AGE, such as --before 30d.")
    end = None if before is None else kept.time_of("--before", before)
    keeper = kept.journal_at(journal)
    count = keeper.purge(owner=owner, before=end)
    print(printable(f"Removed {count} run{'s' * (count != 1)} from {keeper._store.name}."))


@app.command("decide")
def _decide(
    run_id: Annotated[str, typer.Argument(metavar="ID")],
    call: Annotated[
        str | None,
        typer.Argument(metavar="[CALL]", help="Needed for all but a run's first question."),
    ] = None,
    approve: Annotated[bool, typer.Option("--approve", help="Run the call.")] = False,
    deny: Annotated[bool, typer.Option("--deny", help="Do not run it.")] = False,
    reason: Annotated[str | None, typer.Option(help="With --deny: tell the model why.")] = None,
    edit: Annotated[
        str | None, typer.Option(metavar="JSON", help="Run the call with these arguments.")
    ] = None,
    result: Annotated[
        str | None, typer.Option(metavar="JSON", help="Do not run it: this was its result.")
    ] = None,
    journal: Journal = None,
    address: temporal.AddressOption = None,
) -> None:
    """Decide on a call that waits."""
    from kotto._cli import kept

    decision = kept.decision_of(approve, deny, reason, result, edit)
    keeper = kept.keeper_of(journal, address)
    call = call or kept.only_call(keeper._info_of(run_id), keeper._all_events(run_id))
    keeper.decide(run_id, call, decision)
    then = "to go on" if address is None else "for its result: the workers go on with it now"
    print(f"Decided. Give the run's `kotto run` command again {then}.", file=sys.stderr)


app.command()(ui.ui)
app.command("eval")(evals.score)
app.command("cases")(evals.make_cases)
app.command()(temporal.worker)
app.command()(mcp.serve)
app.command()(mcp.pin)
app.command()(mcp.login)
app.command()(mcp.logout)


@app.command("config")
def _config(
    key: Annotated[str | None, typer.Argument(help="`model`, `openai.key`, ...")] = None,
    value: Annotated[
        str | None, typer.Argument(help="Empty removes it; `-` reads it from standard input.")
    ] = None,
) -> None:
    """Show or change your settings."""
    from kotto._cli.config import config

    config(key, value)


@app.command("models")
def _models() -> None:
    """List the known models, and say which would be used now."""
    from kotto._cli.models import models

    models()


@app.command(
    "build",
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def _build(context: typer.Context) -> None:
    """Compile manifests. The same as `kottoc build`."""
    raise typer.Exit(
        subprocess.call([sys.executable, "-P", "-m", "kottoc", "build", *context.args])
    )


def main() -> None:
    gc.set_threshold(50_000)  # Imports make no garbage, yet would start hundreds of collections.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Files and pipes get UTF-8 whatever the locale, which is also what JSON needs.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(prog_name="kotto")
    except KottoError as error:
        text = printable(str(error))
        # The compiler's diagnostics come with their own headings.
        headed = isinstance(error, ManifestError) and "error" in text.partition("\n")[0]
        print(text if headed else f"error: {text}", file=sys.stderr)
        misuse = isinstance(error, UsageError | ManifestError | ArgumentError | ResumeError)
        sys.exit(2 if misuse else 1)
    finally:
        # The interpreter's last collection would walk every imported object, for nothing.
        gc.freeze()
