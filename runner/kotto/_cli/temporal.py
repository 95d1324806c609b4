"""`kotto worker`, and `--temporal` for `run`, `runs` and `decide`."""

from __future__ import annotations

import io
import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kotto._cli import mcp
from kotto._cli.options import BaseUrl, Frozen, Model, Target, drop_unset
from kotto._errors import UsageError
from kotto._host.policy import POLICY
from kotto._manifest.layout import split_target
from kotto._render.terminal import printable

if TYPE_CHECKING:
    from kotto._cli.run import Answerer, Options
    from kotto.temporal import Cluster

AddressOption = Annotated[
    str | None,
    typer.Option("--temporal", metavar="ADDRESS", help="Use the Temporal server at HOST:PORT."),
]
QueueOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The workers' queue (FILE's name without .py).")
]


def worker(
    target: Target,
    address: Annotated[
        str, typer.Option("--temporal", metavar="ADDRESS", help="The server, as HOST:PORT.")
    ],
    queue: QueueOption = None,
    model: Model = None,
    base_url: BaseUrl = None,
    frozen: Frozen = False,
    servers: mcp.ServersOption = None,
) -> None:
    """Perform an agent's runs for a Temporal cluster."""
    from kotto._cli import loader
    from kotto._cli.failures import reporting_user_errors
    from kotto._cli.start import start_of
    from kotto._config import Config
    from kotto._engine.scoping import scope
    from kotto.temporal._cluster import Cluster, until_stopped
    from kotto.temporal._session import Made

    cluster, queue = Cluster(address), _queue_of(target) if queue is None else queue
    POLICY.frozen = frozen
    config = Config(**drop_unset(model=model, base_url=base_url))
    place, name = split_target(target, os.path.exists)
    sys.argv[:] = [place]
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What tools print is a worker's log, which must not wait in a buffer.
        sys.stdout.reconfigure(line_buffering=True)

    def make(argv: list[str]) -> Made:
        start = start_of(module, name, argv)
        return Made(start.make(), start.takes_argv)

    def ready() -> None:
        print(printable(f"Working on the queue {queue!r} at {address}."), file=sys.stderr)

    with ExitStack() as stack:
        stack.enter_context(scope.entered(scope.current().adding([config])))
        with reporting_user_errors():
            module = loader.load(Path(place), None)
            start_of(module, name, [])
        with scope.entered(scope.current().adding(mcp.open_servers(servers, stack))):
            until_stopped(cluster._serve(queue, make, ready))


def cluster_at(address: str, journal: str | None = None) -> Cluster:
    """Return the cluster of `--temporal`, for a command that is a client."""
    if journal:
        raise UsageError("Give --journal or --temporal, not both.")
    from kotto.temporal._cluster import Cluster, silence_sdk

    silence_sdk()
    return Cluster(address)


def answerer(address: str, options: Options) -> Answerer:
    """Return what has the workers answer one input. Each line of a batch is a run."""
    cluster, run_id = cluster_at(address, options.journal), options.run_id
    if run_id is None:
        raise UsageError("--temporal keeps a run under an id. Give --run-id too.")
    _refuse_local_options(options)

    from kotto._cli.lines import Line, LineRuns
    from kotto.temporal import _protocol

    queue = _queue_of(options.target) if options.queue is None else options.queue
    sent = _protocol.Options(options.exit, options.settings.get("max_steps"), options.yes)

    stored = (run.id for run in cluster.runs()) if options.input == "-" else ()
    lines = LineRuns(run_id, stored, lambda id: cluster._inputs_of(id).json or "")

    def answer(input: str | Line | None) -> object:
        id = run_id
        if isinstance(input, Line):
            input = lines.input_of(id := lines.find(input), input)
        return json.loads(cluster._run(id, queue, _protocol.Inputs(options.argv, input), sent))

    return answer


def _queue_of(target: str) -> str:
    place, name = split_target(target, os.path.exists)
    return Path(place).stem + (f":{name}" if name else "")


def _refuse_local_options(options: Options) -> None:
    settings = options.settings
    for_workers = {
        "--model": settings.get("model"),
        "--base-url": settings.get("base_url"),
        "--frozen": options.frozen,
        "--mcp": options.servers,
    }
    for flag in (flag for flag, given in for_workers.items() if given):
        raise UsageError(f"With --temporal the workers choose {flag}. Give it to `kotto worker`.")
    if options.trace or options.stream:
        raise UsageError(
            "With --temporal a run cannot be followed from here. `kotto runs ID --temporal ADDRESS`"
            " shows its trace."
        )
    local = {
        "--protocol": settings.get("protocol"),
        "--prompts": options.prompts,
        "--record": options.record,
        "--replay": options.replay,
    }
    for flag in (flag for flag, given in local.items() if given):
        raise UsageError(f"{flag} is for a run in this process. Leave it out with --temporal.")
