import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import kotto
from kotto import Chat, Config, History, Instruction
from kotto.testing import Script, call
from support.requests import texts
from support.shop import Till


def said(chat):
    return [message.text for message in chat.history]


def echo(request):
    return f"re {request.messages[-1].text}"


def test_a_chat_remembers_and_others_do_not(script, do):
    model = script("a", "b", "c", "d")
    one, other = Chat(), Chat()
    one.system("Be kind.")
    one.user("Hello.")
    do(one, "gen", str)
    do(other, "gen", str, "Other.")
    do(kotto, "gen", str, "Alone.")
    do(one, "gen", str, "Again.")
    assert [texts(request) for request in model.requests] == [
        ["Be kind.", "Hello."],
        ["Other."],
        ["Alone."],
        ["Be kind.", "Hello.", "a", "Again."],
    ]


def test_a_chat_keeps_the_configuration_that_it_was_made_under():
    seen = []
    with kotto.configure(model=Script("first"), temperature=0.5):
        chat = Chat(kotto.Observer(lambda turn: seen.append(turn.config)))
    with kotto.configure(model=Script("second"), temperature=1, seed=7):
        assert chat.gen(str) == "first"
    assert (seen[0].temperature, seen[0].seed) == (0.5, 7)


def test_a_failure_before_any_tool_leaves_the_history_as_it_was(script, do):
    script("a", kotto.ServerError("down"))
    chat = Chat()
    do(chat, "gen", str, "One.")
    with pytest.raises(kotto.ServerError):
        do(chat, "gen", str, "Two.")
    assert said(chat) == ["One.", "a"]


def test_a_failure_after_a_tool_keeps_what_was_done(script, do):
    script(call("add", n=3), kotto.ServerError("down"))
    chat = Chat()
    with pytest.raises(kotto.ServerError):
        do(chat, "run", Till(), "Add.")
    assert said(chat) == ["Add.", "", "3"]


@pytest.mark.parametrize("named", [True, False])
def test_forget_rolls_back(script, do, named):
    model = script(*[echo] * 3)
    one, other = Chat(), Chat()
    do(one, "gen", str, "kept")
    with kotto.forget(*[one] * named):
        do(one, "gen", str, "lost")
        do(other, "gen", str, "other")
        assert len(one.history) == 4
    assert texts(model.requests[1]) == ["kept", "re kept", "lost"]
    assert said(one) == ["kept", "re kept"]
    assert said(other) == (["other", "re other"] if named else [])


@pytest.mark.parametrize("named", [True, False])
def test_fresh_starts_blank_and_keeps_enablements(script, do, named):
    model = script(echo)
    one, other = Chat(Instruction("Rule.")), Chat()
    one.user("before")
    other.user("before")
    with kotto.fresh(*[one] * named):
        do(one, "gen", str, "blank")
        with kotto.forget():
            assert said(one) == ["blank", "re blank"]
        assert said(other) == (["before"] if named else [])
    assert (model.requests[0].system, texts(model.requests[0])) == ("Rule.", ["blank"])
    assert said(one) == ["before"]


def test_scopes_do_not_reach_a_new_thread():
    chat, seen = Chat(), []

    def elsewhere():
        chat.user("from the thread")
        seen.append((kotto.current_config().seed, said(chat)))

    chat.user("before")
    with kotto.configure(seed=3), kotto.fresh():
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
    assert seen == [(None, ["before", "from the thread"])]
    assert said(chat) == ["before", "from the thread"]


def test_recover_makes_a_new_chat_from_a_snapshot(script, do):
    model = script(echo, echo)
    chat = Chat(Instruction("Rule."))
    chat.user("shared")
    saved = chat.snapshot()
    chat.enable(Instruction("Later."))
    do(chat, "gen", str, "branch")
    do(Chat.recover(saved), "gen", str, "other")
    assert [request.system for request in model.requests] == ["Rule.\n\nLater.", "Rule."]
    assert texts(model.requests[1]) == ["shared", "other"]


def test_concurrent_generations_share_a_start_and_append_whole_exchanges(script):
    def reply(request):
        return call("add", n=1) if request.messages[-1].role == "user" else "done"

    async def main():
        async with asyncio.TaskGroup() as group:
            for name in "abc":
                group.create_task(chat.agen(str, name, using=[Till()]))

    model = script(*[reply] * 6)
    chat = Chat(history=History().user("shared"))
    asyncio.run(main())
    assert sorted(len(request.messages) for request in model.requests) == [2, 2, 2, 4, 4, 4]
    roles = [message.role for message in chat.history]
    assert roles == ["user", *["user", "assistant", "tool", "assistant"] * 3]
    assert len({m.call_id for m in chat.history if m.role == "tool"}) == 3


def test_scopes_do_not_leak_between_branches(script):
    async def branch(name):
        with kotto.enable(Instruction(name)):
            await asyncio.sleep(0)
            return await kotto.agen(str)

    async def main():
        return await asyncio.gather(*map(branch, "abcd"))

    script(*[lambda request: request.system] * 4)
    assert asyncio.run(main()) == list("abcd")


def test_threads_can_share_a_chat():
    chat = Chat(Config(model=Script(*[echo] * 20)))
    with kotto.track() as spent, ThreadPoolExecutor(8) as pool:
        work = [
            pool.submit(contextvars.copy_context().run, chat.gen, str, str(n)) for n in range(20)
        ]
    assert [each.result() for each in work] == [f"re {n}" for n in range(20)]
    assert said(chat)[1::2] == [f"re {text}" for text in said(chat)[::2]]
    assert spent.of(chat).turns == 20
