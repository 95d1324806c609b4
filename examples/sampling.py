"""A mode that samples three drafts at once and merges them: python examples/sampling.py"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import kotto


@kotto.schema
@dataclass
class Slogan:
    text: str  # At most eight words.


async def merge_drafts(chat: kotto.Chat, generate: Callable[[], Awaitable[Slogan]]) -> Slogan:
    with kotto.configure(temperature=0.9):
        drafts = await asyncio.gather(generate(), generate(), generate())
    for draft in drafts:
        print("draft:", draft.text)
    return await kotto.agen(Slogan, "Write one slogan from the best of these drafts.", drafts)


def main() -> None:
    with kotto.track() as spent, kotto.enable(kotto.Mode(merge_drafts)):
        print(kotto.gen(Slogan, "Write a slogan for a bakery."))
    print(f"{spent.total.turns} turns, {spent.total.total_tokens} tokens")


if __name__ == "__main__":
    main()
