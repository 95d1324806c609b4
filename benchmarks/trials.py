"""The options that the accuracy benchmarks share."""

import argparse
from pathlib import Path

import kotto

MAX_TOKENS = 300


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--results",
        type=Path,
        default=Path(".results"),
        help="the folder that keeps the replies, so that a stopped run goes on",
    )
    parser.add_argument("--part", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    return parser


def make_config(options: argparse.Namespace) -> kotto.Config:
    return kotto.Config(
        model=options.model, base_url=options.base_url, temperature=0, max_tokens=MAX_TOKENS
    )
