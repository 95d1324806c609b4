import asyncio
import threading

import pytest

import kotto
from kotto import Chat, Config, Feedback, Instruction, Mode, Observer, Thought, Usage
from kotto.testing import Script, call
from support.requests import last, texts, tool_names
from support.shop import Answer, Doer, Plan, Review, Till, look_up


def test_instructions_are_tidied_ordered_and_given_once(script, do):
    async def later():
        return "Computed later."

    model = script("ok", seed=4)
    indented = Instruction("""
        First.
          - nested
    """)
    computed = Instruction(lambda: f"Seed {kotto.current_config().seed}.")
    with kotto.enable(indented):
        chat = Chat(computed, Instruction("\nFirst.\n  - nested"))
        do(chat, "gen", str, using=[Instruction(later)])
    assert model.requests[0].system == "First.\n  - nested\n\nSeed 4.\n\nComputed later."


def test_a_reminder_comes_just_before_each_generation(script, do):
    model = script("a", "b")
    chat = Chat(Instruction("Rule.", reminder="Cite."), Instruction(reminder="Cite."))
    do(chat, "gen", str, "One.")
    do(chat, "gen", str, "Two.")
    assert texts(model.requests[1]) == ["One.", "Cite.", "a", "Two.", "Cite."]


def test_enable_ends_with_its_block(script):
    model = script("a", "b")
    with kotto.enable(look_up):
        kotto.gen(str)
    kotto.gen(str)
    assert list(map(tool_names, model.requests)) == [["look_up"], []]


def test_thoughts_stand_around_the_value_and_reach_their_hooks(script, do):
    whole = call("result", Plan={"steps": "add"}, value="4", Review={"sound": True})
    model, seen = script(call("result", value="4"), whole), []
    using = [Thought.closing(Review, seen.append), Thought.opening(Plan, seen.append)]
    assert do(kotto, "gen", str, "Sum?", using=using) == "4"
    assert model.requests[0].tools[0].parameters["required"] == ["Plan", "value", "Review"]
    assert "Plan: Field required" in last(model)
    assert seen == [Plan("add"), Review(True)]


def test_one_type_can_be_thought_twice(script):
    model = script(call("result", Plan={"steps": "a"}, value=1, Plan_2={"steps": "b"}))
    seen = []
    kotto.gen(int, using=[Thought.opening(Plan), Thought.closing(Plan, seen.append)])
    assert (len(model.requests), seen) == (1, [Plan("b")])


def test_a_hook_can_send_an_answer_back(script, do):
    def check(review):
        if not review.sound:
            raise Feedback("Then try again.")

    model = script(*(call("result", value=n, Review={"sound": n == 2}) for n in (1, 2)))
    assert do(kotto, "gen", int, using=[Thought.closing(Review, check)]) == 2
    assert "Then try again." in last(model)


def wrapping(mark):
    return Mode(lambda chat, generate: f"{mark}{generate()}{mark}")


async def shout(chat, generate):
    return (await generate()).upper()


def test_modes_nest_in_order_whether_sync_or_async(script, do):
    script("hi")
    assert do(kotto, "gen", str, using=[wrapping("x"), Mode(shout), wrapping("y")]) == "xYHIYx"


def test_a_mode_may_not_generate_at_all(script, do):
    model, chat = script(), Chat(Mode(lambda chat, generate: "cached"))
    assert do(chat, "gen", str, "Q?") == "cached"
    assert model.requests == []
    assert [(m.role, m.text) for m in chat.history] == [("user", "Q?"), ("assistant", "cached")]


def test_attempts_share_a_start_and_the_chosen_one_is_remembered(script, do):
    async def best(chat, generate):
        return max(await asyncio.gather(generate(), generate()), key=len)

    model = script("short", "the longest", "tiny")
    chat = Chat(Mode(best))
    with kotto.track() as spent:
        assert do(chat, "gen", str, "Q?") == "the longest"
    assert list(map(texts, model.requests)) == [["Q?"], ["Q?"]]
    assert [message.text for message in chat.history] == ["Q?", "the longest"]
    assert spent.total.turns == 2


def test_a_mode_can_reconfigure_and_speak_to_its_chat(script, do):
    other = Script("from the other model")

    def switch(chat, generate):
        chat.system("Be brief.")
        with kotto.configure(model=other), kotto.enable(Instruction("Added.")):
            return generate()

    script()
    assert do(Chat(Mode(switch), look_up), "gen", str, "Q?") == "from the other model"
    (request,) = other.requests
    assert (texts(request), tool_names(request)) == (["Be brief.", "Q?"], ["look_up"])
    assert "Added." in request.system


def test_a_mode_does_not_wrap_its_own_generations(script, do):
    script("draft", "polished")
    chat = Chat(Mode(lambda chat, generate: chat.gen(str, "Polish:", generate())))
    assert do(chat, "gen", str, "Q?") == "polished"


def test_tools_stay_on_the_callers_thread_under_an_async_mode(script):
    script(call("add", n=1), "ok")
    kotto.gen(str, using=[till := Till(), Mode(shout)])
    assert till.threads == [threading.current_thread()]


def test_cancelling_reaches_a_generation_inside_a_sync_mode(script):
    async def main():
        started, stopped = asyncio.Event(), asyncio.Event()

        async def hang():
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                stopped.set()

        task = asyncio.create_task(kotto.agen(str, using=[wrapping("x"), Doer(hang)]))
        await started.wait()
        task.cancel()
        return await asyncio.wait_for(stopped.wait(), 30)

    script(call("act"))
    assert asyncio.run(main())


def test_an_observer_sees_each_turn(script, do):
    script(call("add", n=1), Answer("a", 1))
    turns = []
    chat = Chat(Observer(turns.append), Config(seed=2))
    do(chat, "gen", Answer, "Q?", using=[Till()])
    assert [turn.message.calls[0].name for turn in turns] == ["add", "result"]
    assert [len(turn.history) for turn in turns] == [1, 3]
    assert {(t.chat, t.model, t.config.seed, t.usage.turns) for t in turns} == {
        (chat, "script", 2, 1)
    }


def test_an_observer_stops_the_run_before_its_calls(script, do):
    async def refuse(turn):
        raise PermissionError

    script(call("add", n=1))
    with kotto.track() as spent, pytest.raises(PermissionError):
        do(kotto, "run", till := Till(), using=[Observer(refuse)])
    assert (till.log, spent.total.turns) == ([], 1)


def test_an_observer_may_generate(script):
    script("answer", "verdict")
    verdicts = []
    kotto.gen(str, using=[Observer(lambda turn: verdicts.append(kotto.gen(str, "Judge.")))])
    assert verdicts == ["verdict"]


def test_a_budget_stops_a_run_even_from_inside_a_tool(script, do):
    model = script(call("act"), "x" * 4000, call("exit"))
    with pytest.raises(kotto.BudgetError, match="budget of 500"):
        do(kotto, "run", Doer(lambda: kotto.gen(str)), using=[kotto.token_budget(500)])
    assert len(model.requests) == 2


def test_tracking_counts_by_chat_and_rolled_back_turns_too(script, do):
    script("a", "b", "c")
    chat, idle = Chat(), Chat()
    with kotto.track() as outer:
        do(kotto, "gen", str)
        with kotto.track() as inner, kotto.forget():
            do(chat, "gen", str)
    do(chat, "gen", str)
    assert (outer.total.turns, inner.total.turns, outer.of(chat).turns) == (2, 1, 1)
    assert outer.of(idle) == Usage(0, 0, 0)
    assert outer.total.cached_input_tokens is None


def test_usage_keeps_zero_apart_from_not_reported():
    total = Usage(5, 1, 1, cached_input_tokens=0) + Usage(None, 2, 1)
    assert total == Usage(5, 3, 2, cached_input_tokens=0, reasoning_tokens=None)
