import asyncio
import multiprocessing
import threading
import time

import pytest

import kotto
from kotto import Chat, Instruction
from kotto._engine.concurrency import io_loop
from kotto._providers import choice
from support.servers import Server, says


async def other_tasks():
    return len(asyncio.all_tasks()) - 1


def test_500_chats_keep_apart_keep_to_the_limit_and_leave_nothing_behind():
    lock, load = threading.Lock(), {"now": 0, "most": 0}

    def repeat_all(request):
        with lock:
            load["now"] += 1
            load["most"] = max(load.values())
        time.sleep(0.005)
        with lock:
            load["now"] -= 1
        said = [m["content"] for m in request.body["messages"] if m["role"] != "assistant"]
        return says(" ".join(said))

    async def talk(n):
        chat = Chat(Instruction(f"rule-{n}"))
        await chat.agen(str, f"first-{n}")
        return await chat.agen(str, f"second-{n}")

    async def main():
        return await asyncio.gather(*map(talk, range(500))), await other_tasks()

    with Server(then=repeat_all, keep=False) as server:
        with kotto.configure(model="compatible:test", base_url=server.url, concurrency=8):
            answers, left = asyncio.run(main())
        assert len(server.connections) <= 8
        io_loop.submit(choice.release()).result()
        for _ in range(3000):
            if server.connections or io_loop.submit(other_tasks()).result():
                time.sleep(0.01)
            else:
                break
        assert (server.connections, io_loop.submit(other_tasks()).result(), left) == (set(), 0, 0)
    assert answers == [f"rule-{n} first-{n} second-{n}" for n in range(500)]
    assert 1 < load["most"] <= 8


def test_the_losing_branch_of_a_race_still_counts(script):
    async def lose():
        await kotto.agen(str)
        answered.set()
        await asyncio.Event().wait()

    async def main():
        loser = asyncio.create_task(lose())
        await answered.wait()
        loser.cancel()

    script("spent")
    answered = asyncio.Event()
    with kotto.track() as spent:
        asyncio.run(main())
    assert spent.total.turns == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_can_generate(script):
    script("parent", "child")
    kotto.gen(str)
    forking = multiprocessing.get_context("fork")
    answers = forking.Queue()
    worker = forking.Process(target=lambda: answers.put(kotto.gen(str)), daemon=True)
    worker.start()
    assert answers.get(timeout=30) == "child"
