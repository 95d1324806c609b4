"""OpenTelemetry spans and metrics, made from a generation's events.

Nothing imports this folder by name. The engine looks for `instrument` once the application has
imported OpenTelemetry, and runs as well without it.
"""

from opentelemetry import metrics, trace

from kotto._engine.performing.context import RunContext
from kotto._loop.driver import Effects
from kotto._telemetry.effects import TracedEffects
from kotto._telemetry.instruments import get_instruments


def instrument(run: RunContext, effects: Effects) -> Effects:
    """Return the effects with spans and metrics, or as they are if no provider is set up."""
    tracers, meters = trace.get_tracer_provider(), metrics.get_meter_provider()
    if _is_placeholder(tracers) and _is_placeholder(meters):
        return effects
    return TracedEffects(run, effects, get_instruments(tracers, meters))


def _is_placeholder(provider: object) -> bool:
    """Return whether it is one of the API's own providers, which record nothing."""
    return type(provider).__module__.startswith(("opentelemetry.trace", "opentelemetry.metrics"))
