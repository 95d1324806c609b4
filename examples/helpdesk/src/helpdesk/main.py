"""The command `helpdesk`."""

import argparse
import logging
import os
from asyncio import CancelledError
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from sqlalchemy import URL, create_engine

import kotto
from helpdesk.desk import Desk
from helpdesk.store import create_tables
from helpdesk.web import create_app

parser = argparse.ArgumentParser(description="Serve the help desk on this machine.")
parser.add_argument("--port", type=int, default=8000)
parser.add_argument("--workers", type=int, default=1)
parser.add_argument("--data", type=Path, default=".helpdesk", help="the folder for its files")
parser.add_argument("--fallback", action="append", default=[], help="a model for an outage")


def open_desk(options: argparse.Namespace) -> Desk:
    postgres = os.environ.get("HELPDESK_DATABASE")
    shop = postgres or URL.create("sqlite", database=str(options.data / "shop.db"))
    journal = kotto.Journal(postgres or options.data / "runs.db")
    models = kotto.Config(fallback=options.fallback, timeout=60)
    return Desk(create_engine(shop, pool_pre_ping=True), journal, models)


def worker() -> FastAPI:
    """Return one process's app. It writes a line for each span: for a collector, use OTLP."""
    options = parser.parse_args()
    spans = (options.data / "spans.jsonl").open("a", encoding="utf-8")
    exporter = ConsoleSpanExporter(out=spans, formatter=lambda span: span.to_json(None) + "\n")
    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # Ctrl-C cancels the open streams, which uvicorn would report with a traceback for each.
    logging.getLogger("uvicorn.error").addFilter(lambda r: CancelledError not in (r.exc_info or ()))
    return create_app(open_desk(options))


def main() -> None:
    options = parser.parse_args()
    if any(each.partition(":")[0] == "local" for each in options.fallback):
        parser.error("`local` would be downloaded during an outage. Fall back on a running server.")
    options.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    create_tables(open_desk(options).db)
    uvicorn.run(
        "helpdesk.main:worker",
        factory=True,
        port=options.port,
        workers=options.workers,
        access_log=False,
        timeout_graceful_shutdown=1,  # An answer that is cut off goes on after the restart.
    )
