"""The tracer and the histograms, and one operation as a span with its duration."""

import time
from functools import lru_cache

from opentelemetry import metrics, trace

from kotto._manifest.version import __version__
from kotto._telemetry import conventions
from kotto._telemetry.conventions import Attributes

# The boundaries that the conventions advise.
_SECONDS = [0.01 * 2**n for n in range(14)]
_TOKENS = [4**n for n in range(14)]


class Instruments:
    def __init__(self, tracers: trace.TracerProvider, meters: metrics.MeterProvider) -> None:
        self.tracer = tracers.get_tracer("kotto", __version__)
        meter = meters.get_meter("kotto", __version__)
        self.durations = {
            operation: meter.create_histogram(
                name, "s", text, explicit_bucket_boundaries_advisory=_SECONDS
            )
            for operation, (name, text) in conventions.DURATIONS.items()
        }
        name, text = conventions.TOKEN_USAGE
        self.tokens = meter.create_histogram(
            name, "{token}", text, explicit_bucket_boundaries_advisory=_TOKENS
        )


get_instruments = lru_cache(maxsize=1)(Instruments)


class Operation:
    """A span that is under way. `labels` go on its metrics too, so they must have few values."""

    def __init__(
        self,
        instruments: Instruments,
        labels: Attributes,
        subject: str,
        attributes: Attributes,
        parent: "Operation | None",
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    ) -> None:
        self._instruments, self._labels = instruments, labels
        self._name = str(labels[conventions.OPERATION])
        self._began = time.perf_counter()
        self.span: trace.Span = instruments.tracer.start_span(
            f"{self._name} {subject}".strip(),
            trace.set_span_in_context(parent.span) if parent else None,
            kind,
            labels | attributes,
        )

    def count_tokens(self, counts: list[tuple[int, Attributes]]) -> None:
        for tokens, labels in counts:
            self._instruments.tokens.record(tokens, self._labels | labels)

    def end(self, error_type: str = "", description: str | None = None) -> None:
        """End the span, as failed if there is an `error_type`, and record its duration."""
        error = conventions.error(error_type)
        if error:
            self.span.set_attributes(error)
            self.span.set_status(trace.StatusCode.ERROR, description)
        self._instruments.durations[self._name].record(
            time.perf_counter() - self._began,
            self._labels | error,
            trace.set_span_in_context(self.span),
        )
        self.span.end()
