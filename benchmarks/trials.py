"""What the benchmarks on a real model share. They take long, so a stopped run can be resumed."""

import argparse
import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import kotto
from kotto._conversation.exchange import Emit, Reply, Request
from kotto._providers.choice import choose

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    made.add_argument(
        "--results",
        type=Path,
        required=True,
        help="the folder that keeps the replies; take a new one for another model or wording",
    )
    made.add_argument("--part", choices=["held-out", "tuning"], default="held-out")
    made.add_argument("--model", default="local")
    made.add_argument("--base-url")
    made.add_argument("--jobs", type=int, default=1, help="how many to ask of a server at once")
    return made


def config(options: argparse.Namespace) -> kotto.Config:
    return kotto.Config(
        model=options.model, base_url=options.base_url, temperature=0, max_tokens=300
    )


class Witness:
    """A model that keeps what another one replies."""

    def __init__(self, config: kotto.Config) -> None:
        self._model = model = choose(config)
        self.name, self.protocol = model.name, model.protocol
        self.context_window = model.context_window
        self.replies: list[str] = []
        self.usage = kotto.Usage()

    async def complete(self, request: Request, emit: Emit | None) -> Reply:
        reply = await self._model.complete(request, emit)
        # The embedded model's reply is one call, and the rest of its list is sealed in with it.
        sealed = reply.message.sealed
        self.replies.append(reply.message.text + (sealed.data if sealed else ""))
        self.usage += reply.usage
        return reply


async def run(
    cases: Mapping[str, T], attempt: Callable[[T], Awaitable[Json]], file: Path, jobs: int
) -> dict[str, Json]:
    """The row of each case. Those that `file` lacks are attempted, and added as they come."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    rows = {row["id"]: row for row in map(json.loads, file.read_bytes().splitlines())}
    waiting = (id for id in cases if id not in rows)

    async def work() -> None:
        for id in waiting:
            rows[id] = {"id": id, **await attempt(cases[id])}
            with file.open("a", encoding="utf-8") as out:
                print(json.dumps(rows[id]), file=out)

    await asyncio.gather(*(work() for _ in range(jobs)))
    return {id: rows[id] for id in cases}


def tally(title: str, verdicts: Sequence[str]) -> str:
    misses = Counter(verdicts)
    right = misses.pop("right", 0)
    kinds = "".join(f"; {count} {kind}" for kind, count in misses.most_common())
    return f"{title}: {right} of {len(verdicts)} right ({right / len(verdicts):.1%}){kinds}"
