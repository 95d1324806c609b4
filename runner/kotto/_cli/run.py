"""`kotto run` and `kotto debug`."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from kotto._api import prompt
from kotto._api.chat import Chat
from kotto._cli import loader, mcp, temporal
from kotto._cli.failures import reporting_user_errors
from kotto._cli.lines import Line, LineRuns
from kotto._cli.start import Start, start_of
from kotto._config import Config
from kotto._conversation.encode import encode, escape_surrogates
from kotto._conversation.inputs import user_messages
from kotto._engine.concurrency.runtimes import Blocking, block
from kotto._engine.scoping import scope
from kotto._engine.scoping.pausing import Paused
from kotto._errors import ArgumentError, UsageError
from kotto._host.policy import POLICY
from kotto._manifest.layout import split_target
from kotto._render.terminal import printable

Answerer: TypeAlias = Callable[[str | Line | None], object]
"""Given an input, which may be a line of a batch, it returns the run's value."""


@dataclass(frozen=True, kw_only=True)
class Options:
    target: str
    argv: list[str]
    settings: dict[str, Any]
    """Fields of `Config`."""
    prompts: Path | None
    frozen: bool
    exit: bool
    trace: bool
    step: bool
    stream: bool
    input: str | None
    yes: bool
    record: Path | None
    replay: Path | None
    run_id: str | None
    journal: str | None
    temporal: str | None
    """A server's address."""
    queue: str | None
    servers: Path | None
    """An `mcpServers` file."""


def run(options: Options) -> int:
    """Run the target, and return the exit status."""
    if options.record and options.replay:
        raise UsageError("Give --record or --replay, not both.")
    if options.step and options.input == "-":
        raise UsageError("--step and `--input -` both need standard input. Step through one input.")
    if options.journal and options.run_id is None:
        raise UsageError("--journal keeps a run under an id. Give --run-id too.")
    if options.queue is not None and options.temporal is None:
        raise UsageError("--queue names the workers of a cluster. Give --temporal ADDRESS too.")
    on_cluster = None if options.temporal is None else temporal.answerer(options.temporal, options)
    POLICY.frozen = options.frozen
    config = Config(**options.settings, approve=_approve if options.yes else None)
    with ExitStack() as stack:
        stack.enter_context(scope.entered(scope.current().adding([config, _trace(options, stack)])))
        if file := options.record or options.replay:
            from kotto.testing._recording import record_or_replay

            stack.enter_context(
                record_or_replay(file, "record" if options.record else "replay", testing=False)
            )
        try:
            with reporting_user_errors(BrokenPipeError):
                answer = on_cluster or _answerer(options, mcp.open_servers(options.servers, stack))
                return _show(partial(_checked, answer), options)
        except Paused as paused:
            from kotto._cli.kept import journal_flag, tell_pause

            where = journal_flag(options.journal)
            where += ["--temporal", options.temporal] if options.temporal else []
            tell_pause(options.run_id, paused.calls, where)
            return 3


def _approve(name: str, arguments: dict[str, Any]) -> bool:
    return True


def _trace(options: Options, stack: ExitStack) -> list[object]:
    if not (options.trace or options.stream):
        return []
    from kotto._cli.stepper import Stepper
    from kotto._cli.trace import Trace

    trace = (Stepper if options.step else Trace)(steps=options.trace, streams=options.stream)
    stack.callback(trace.finish)
    return [trace]


def _answerer(options: Options, servers: list[object]) -> Answerer:
    """Load the file, and return what answers one input in this process."""
    place, name = split_target(options.target, os.path.exists)
    if "://" in place:
        from kotto._cli.remote import approved_copy

        place = str(approved_copy(place, yes=options.yes))
    sys.argv[:] = [place, *options.argv]
    start = start_of(loader.load(Path(place), options.prompts), name, options.argv)
    lines = _line_runs(options) if options.input == "-" and options.run_id is not None else None
    return partial(_answer, start, options, servers, lines)


def _show(answer: Answerer, options: Options) -> int:
    if options.input == "-":
        from kotto._cli.batch import run_lines

        return run_lines(answer)
    value = answer(options.input)
    if value is not None:
        text = value if isinstance(value, str) else encode(value)
        print(printable(text) if sys.stdout.isatty() else escape_surrogates(text))
    # A reader that has gone is noticed here, and not as a complaint while the interpreter exits.
    sys.stdout.flush()
    return 0


def _checked(answer: Answerer, input: str | Line | None) -> object:
    if input is not None:
        try:
            json.loads(input.text if isinstance(input, Line) else input)
        except (ValueError, RecursionError) as error:
            raise ArgumentError(f"The input is not JSON: {error}.") from None
    return answer(input)


def _answer(
    start: Start,
    options: Options,
    servers: list[object],
    lines: LineRuns | None,
    input: str | Line | None,
) -> Any:
    words = [" ".join(options.argv)] if options.argv and not start.takes_argv else []
    thing, run_id = start.make(), options.run_id
    if isinstance(input, Line):
        line, input, run_id = input, input.text, None
        if lines:
            run_id = lines.find(line, partial(_as_recorded, thing, words))
            # A typed prompt records its filled template, in which validation has set the order.
            input = input if isinstance(thing, prompt.Prompt) else lines.input_of(run_id, line)
    using = [*servers, *_kept(start, options, run_id)]
    if not isinstance(thing, prompt.Prompt):
        return Chat().run(thing, *words, *filter(None, [input]), using=using, exit=options.exit)
    if input is None or words:
        raise UsageError(
            f"`{type(thing).__name__}` is a typed prompt. Give its input as --input JSON, or as"
            " JSON Lines with `--input -`."
        )
    return block(prompt.answer(thing, prompt.Json(input), {}, using, None, Blocking()))


def _as_recorded(thing: object, words: list[str], input: str) -> str:
    """Return the user's message that a run of this input starts with."""
    if not isinstance(thing, prompt.Prompt):
        return user_messages([*words, input])[0].text
    _, bound, task = prompt.bind(thing)
    return str(prompt.read_input(prompt.Json(input), task, bound, type(thing).__name__)[1][0])


def _line_runs(options: Options) -> LineRuns:
    from kotto._cli.kept import journal_at
    from kotto._engine.records.run_info import checked_id

    journal = journal_at(options.journal, writing=True)

    def recorded_input(id: str) -> str:
        opening = getattr(next(iter(journal._all_events(id)), None), "opening", None)
        return "".join(each.text for each in opening.inputs) if opening else ""

    id = checked_id(options.run_id)
    return LineRuns(id, journal._ids_starting(f"{id}:"), recorded_input)


def _kept(start: Start, options: Options, run_id: str | None) -> list[object]:
    """Return the enablement that keeps the run, if it has an id."""
    if run_id is None:
        return []
    from kotto._cli.kept import journal_at
    from kotto._engine.records.run_info import checked_id
    from kotto._journal.holding import JournalRun

    arguments = json.dumps(options.argv) if start.takes_argv and options.argv else ""
    store = journal_at(options.journal, writing=True)._store
    return [JournalRun(store, checked_id(run_id), other_inputs=arguments)]
