"""Ending a command after Ctrl-C."""

import os
import sys
from contextlib import suppress
from typing import NoReturn

from kotto._engine.concurrency.executions import finish_executions


def interrupted() -> NoReturn:
    # Ctrl-C also ends the other commands of a pipeline.
    with suppress(BrokenPipeError):
        print("\nInterrupted.", file=sys.stderr, flush=True)
        sys.stdout.flush()
        finish_executions(0)
    # An orderly exit would wait for threads that are busy in a model or in the user's code.
    os._exit(130)
