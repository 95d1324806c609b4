"""The command `helpdesk`."""

import argparse
from pathlib import Path
from typing import TextIO

import uvicorn
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

import kotto
from helpdesk.desk import Desk
from helpdesk.web import create_app


def write_spans(file: TextIO) -> None:
    """Write one line for each span. For a collector, use an OTLP exporter in its place."""
    exporter = ConsoleSpanExporter(out=file, formatter=lambda span: span.to_json(None) + "\n")
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve the help desk on this machine.")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--data", type=Path, default=".helpdesk", help="the folder for its files")
    parser.add_argument("--fallback", action="append", help="a model to ask if the first fails")
    options = parser.parse_args()

    options.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    desk = Desk(options.data, kotto.Config(fallback=options.fallback or []))
    with (options.data / "spans.jsonl").open("a", encoding="utf-8") as spans:
        write_spans(spans)
        uvicorn.run(create_app(desk), host="127.0.0.1", port=options.port)
