"""`kotto ui`. It imports what it needs when it runs."""

import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from kotto._cli.interrupt import interrupted
from kotto._cli.options import BaseUrl, Journal, Model, drop_unset
from kotto._errors import UsageError
from kotto._extras import needs


def ui(
    target: Annotated[
        str | None, typer.Argument(metavar="[FILE[:NAME]]", help="An agent to chat with.")
    ] = None,
    argv: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS...]", help="For the `agent` factory.")
    ] = None,
    journal: Journal = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8484, or else any free one.")
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
) -> None:
    """Serve a page to chat with an agent and look into kept runs."""
    if not find_spec("uvicorn"):
        raise UsageError(needs("`kotto ui`", "ui"))
    from kotto._cli.kept import journal_at
    from kotto._config import Config
    from kotto._manifest.layout import split_target
    from kotto.ui._page import server
    from kotto.ui._page.source import Source

    source = None
    if target is not None:
        place, name = split_target(target, os.path.exists)
        if not (Path(place).is_file() and place.endswith(".py")):
            fault = "is not a Python file" if Path(place).exists() else "does not exist"
            raise UsageError(f"{place} {fault}. Give the path of an agent's .py file.")
        sys.argv[:] = [place, *(argv or [])]
        file = Path(os.path.abspath(place))
        source = Source(file, name, partial(_load, file, name, argv or []))
    config = Config(**drop_unset(model=model, base_url=base_url))
    try:
        server.serve(journal_at(journal, writing=source is not None), source, config, port)
    except KeyboardInterrupt:
        interrupted()


def _load(file: Path, name: str, argv: list[str]) -> Callable[[], object]:
    """Import the file. Return a function that makes its agent."""
    from kotto._cli import loader
    from kotto._cli.failures import reporting_user_errors
    from kotto._cli.start import start_of

    with reporting_user_errors():
        return reporting_user_errors()(start_of(loader.load(file, None), name, argv).make)
