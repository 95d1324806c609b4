"""kotto's loggers. They mask credentials, and a line from a generation names its run."""

import logging
from contextlib import suppress
from contextvars import ContextVar

from kotto._secrets import mask

LOG = logging.getLogger("kotto")
MCP_LOG = LOG.getChild("mcp")

_RUN_ID: ContextVar[str | None] = ContextVar("kotto_run_id", default=None)


class LoggingFor:
    """A block whose log lines belong to a run, as do those of the tasks and threads it starts."""

    def __init__(self, run_id: str | None) -> None:
        self._run_id = run_id

    def __enter__(self) -> None:
        self._token = _RUN_ID.set(self._run_id)

    def __exit__(self, *error: object) -> None:
        # A dropped coroutine is closed in whatever context collects it.
        with suppress(ValueError):
            _RUN_ID.reset(self._token)


def _name_run(record: logging.LogRecord) -> bool:
    run_id = vars(record)["run_id"] = _RUN_ID.get()
    if run_id and f"run {run_id}" not in record.getMessage():
        # The id may be the user's own, and must not act as a format.
        record.msg = f"In run {run_id.replace('%', '%%') if record.args else run_id}: {record.msg}"
    return True


def _mask(record: logging.LogRecord) -> bool:
    if (masked := mask(message := record.getMessage())) != message:
        record.msg, record.args = masked, ()
    if record.exc_info:
        traceback = logging.Formatter().formatException(record.exc_info)
        if (masked := mask(traceback)) != traceback:
            # A handler that had the exception would format it again, unmasked.
            record.exc_info, record.exc_text = None, masked
    return True


LOG.addFilter(_name_run)
LOG.addFilter(_mask)
MCP_LOG.addFilter(_mask)
