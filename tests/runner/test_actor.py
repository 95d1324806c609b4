import asyncio

import pytest

import kotto
from kotto import Actor, ActorClosedError, Exit, Instruction
from support.requests import texts


async def answer_later(chat, message):
    return await chat.agen(str, message)


def answer(chat, message):
    return chat.gen(str, message)


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


@pytest.mark.parametrize("behaviour", [answer, answer_later])
def test_it_takes_one_message_at_a_time_and_remembers(script, behaviour):
    async def main():
        async with Actor(behaviour, Instruction("Rule.")) as desk:
            with kotto.track() as spent, kotto.enable(Instruction("The asker's own.")):
                return await asyncio.gather(desk.ask("one"), desk.ask("two")), spent.total.turns

    model = script("a", "b")
    assert asyncio.run(main()) == (["a", "b"], 2)
    assert (model.requests[1].system, texts(model.requests[1])) == ("Rule.", ["one", "a", "two"])


def test_an_error_reaches_the_asker_and_the_actor_goes_on():
    async def main():
        async with Actor(lambda chat, n: 6 // n) as desk:
            with pytest.raises(ZeroDivisionError):
                await desk.ask(0)
            return await desk.ask(2)

    assert asyncio.run(main()) == 3


def test_close_finishes_the_message_in_hand_and_returns_the_queue():
    async def main():
        gate = asyncio.Event()

        async def slow(chat, message):
            await gate.wait()
            return message

        desk = Actor(slow, mailbox=2)
        asks = [asyncio.create_task(desk.ask(n)) for n in range(5)]
        await settle()
        closing = asyncio.create_task(desk.close())
        await settle()
        gate.set()
        return await closing, await asyncio.gather(*asks, return_exceptions=True)

    left, (first, *rest) = asyncio.run(main())
    assert (first, left) == (0, [1, 2])
    assert [type(each) for each in rest] == [ActorClosedError] * 4


def test_a_behaviour_can_stop_the_actor():
    async def until_two(chat, n):
        if n == 2:
            raise Exit("last")
        return n

    async def main():
        desk = Actor(until_two)
        replies = await asyncio.gather(*map(desk.ask, [1, 2, 3]), return_exceptions=True)
        with pytest.raises(ActorClosedError):
            await desk.ask(4)
        return replies, await desk.close(), len(asyncio.all_tasks())

    replies, left, tasks = asyncio.run(main())
    assert (replies[:2], type(replies[2]), left, tasks) == ([1, "last"], ActorClosedError, [3], 1)


def test_a_cancelled_ask_is_withdrawn():
    async def main():
        gate, seen = asyncio.Event(), []

        async def note(chat, message):
            await gate.wait()
            seen.append(message)

        async with Actor(note) as desk:
            asks = [asyncio.create_task(desk.ask(n)) for n in range(3)]
            await settle()
            asks[1].cancel()
            gate.set()
            await asks[2]
        return seen

    assert asyncio.run(main()) == [0, 2]


def test_an_actor_cannot_ask_itself():
    async def main():
        async with Actor(lambda chat, message: desk.ask(message)) as desk:
            await desk.ask(1)

    with pytest.raises(kotto.UsageError, match="cannot ask itself"):
        asyncio.run(main())
