"""A chat behind a mailbox, which takes its messages in turn: python examples/actor.py"""

import asyncio
from dataclasses import dataclass

import kotto


@kotto.schema
@dataclass
class Reply:
    answer: str  # A few words.


async def guide(chat: kotto.Chat, question: str) -> Reply:
    return await chat.agen(Reply, question)


async def main() -> None:
    async with kotto.Actor(guide, kotto.Instruction("You are a travel guide.")) as desk:
        questions = ["Which city has the Colosseum?", "What river flows through that city?"]
        for reply in await asyncio.gather(*map(desk.ask, questions)):
            print(reply.answer)


if __name__ == "__main__":
    asyncio.run(main())
