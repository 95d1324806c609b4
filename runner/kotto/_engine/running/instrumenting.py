"""Where OpenTelemetry joins in, if the application uses it."""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from kotto._engine.performing.context import RunContext
from kotto._loop.driver import Effects

_TELEMETRY = "kotto._telemetry"


def instrumented(run: RunContext, effects: Effects) -> Effects:
    """Return the effects, with spans and metrics if those may be wanted."""
    # An application cannot have set up a provider without importing one of these.
    is_used = "opentelemetry.trace" in sys.modules or "opentelemetry.metrics" in sys.modules
    instrument = _load() if is_used else None
    return instrument(run, effects) if instrument else effects


@cache
def _load() -> Callable[[RunContext, Effects], Effects] | None:
    return import_module(_TELEMETRY).instrument if find_spec(_TELEMETRY) else None
