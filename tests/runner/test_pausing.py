import asyncio
import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import kotto
from kotto import Chat, Config, Feedback, Mode, Paused, Prompt, Returned, Tool, use
from kotto.testing import Script, call
from support.bank import Bank, results, wait_for_manager
from support.requests import last, texts

REFUND, CHARGE = call("refund", cents="900"), call("charge", cents=5)
CONSULT = call("consult", question="Refund?")


@pytest.fixture
def model(script):
    return lambda *replies, **more: script(*replies, **{"approve": wait_for_manager, **more})


def pause_of(function, *args, **kwargs):
    """The pause that a call ends in, as another process would load it."""
    with pytest.raises(Paused) as caught:
        function(*args, **kwargs)
    return Paused.from_json(caught.value.to_json())


def yes(paused):
    return paused.resume({each.id: True for each in paused.calls})


class Settle(Prompt[str, str]):
    """Settle: {{input}}"""


FRONTS = {
    "gen": lambda do, using: do(kotto, "gen", str, "Go.", using=using),
    "stream": lambda do, using: "".join(do(kotto, "stream", str, "Go.", using=using)),
    "run": lambda do, using: do(kotto, "run", [], "Go.", using=using),
    "prompt": lambda do, using: do(Settle(), "run", "Go.", using=using),
    "mode": lambda do, using: do(kotto, "gen", str, using=[Mode(lambda _, go: go()), using]),
    "actor": lambda do, using: asyncio.run(
        kotto.Actor(lambda chat, text: chat.gen(str, text)).ask("Go.", using=using)
    ),
}


@pytest.mark.parametrize("front", FRONTS)
def test_every_front_pauses_and_goes_on(model, do, front):
    asked = model(CHARGE, REFUND, call("exit" if front == "run" else "result", value="done"))
    paused = pause_of(FRONTS[front], do, [Bank(log := [])])
    (waiting,) = paused.calls
    assert (waiting.name, waiting.arguments, waiting.needs) == (
        "refund",
        {"cents": 900},
        "approval",
    )
    assert FRONTS[front](do, [bank := Bank(log), yes(paused)]) == "done"
    assert (log, len(asked.requests), bank.paid) == ([("charge", 5), ("refund", 900)], 3, 895)


@pytest.mark.parametrize("reply", [REFUND, call("ask_customer", question="Which?")])
@pytest.mark.parametrize(
    ("decision", "told"),
    [(False, "declined: The user"), (Feedback("Too much."), "Too much."), (Returned([1]), "[1]")],
)
def test_a_call_can_be_refused_or_answered(model, reply, decision, told):
    asked, bank = model(reply, "done"), Bank()
    paused = pause_of(kotto.gen, str, using=[bank])
    assert paused.calls[0].needs == ("approval" if reply is REFUND else "result")
    kotto.gen(str, using=[bank, paused.resume({paused.calls[0].id: decision})])
    assert (told in last(asked), bank.log) == (True, [])


def test_one_pause_lists_a_turns_calls_and_they_run_in_order(model):
    model([call("refund", cents=1), CHARGE, call("refund", cents=2)], "done")
    paused = pause_of(kotto.gen, str, using=[bank := Bank()])
    first, second = (each.id for each in paused.calls)
    paused = pause_of(kotto.gen, str, using=[bank, paused.resume({second: True})])
    assert ([each.id for each in paused.calls], bank.log) == ([first], [])
    kotto.gen(str, using=[bank, yes(paused)])
    assert bank.log == [("refund", 1), ("charge", 5), ("refund", 2)]


def test_a_yes_ahead_of_its_turn_is_asked_for_again(model):
    def within_limit(name, arguments):
        if arguments["cents"] > 100:
            raise kotto.Pause
        return bank.paid + arguments["cents"] <= 100

    model(
        [REFUND, call("refund", cents=60), call("refund", cents=60)], "done", approve=within_limit
    )
    paused = pause_of(kotto.gen, str, using=[bank := Bank()])
    kotto.gen(str, using=[bank, paused.resume({paused.calls[0].id: False})])
    assert bank.log == [("refund", 60)]


@pytest.mark.parametrize("before", [[], [CHARGE]])
@pytest.mark.parametrize("same_chat", [True, False])
def test_a_chat_gains_the_exchange_once(model, do, before, same_chat):
    model("Hello.", *before, REFUND, REFUND, "done")
    (chat := Chat(Bank())).gen(str, "Hi.")
    using = []
    for _ in range(2):
        using = [yes(pause_of(do, chat, "gen", str, "Refund me.", using=using))]
        assert len(results(chat.history)) >= len(before)
        if not same_chat:
            chat = Chat(Bank(), history=kotto.History.from_json(chat.history.to_json()))
    do(chat, "gen", str, "Refund me.", using=using)
    said = [m.text for m in chat.history if m.text and m.kind == "said"]
    assert said == [
        *("Hi.", "Hello.", "Refund me.", *['"charged"'] * len(before)),
        *('"refunded"', '"refunded"', "done"),
    ]


def test_a_specialists_conversation_goes_on(model, do):
    asked, log = model(CONSULT, CHARGE, REFUND, "It is refunded.", "done"), []
    paused = pause_of(do, kotto, "gen", str, using=[Bank(log)])
    assert [each.name for each in paused.calls] == ["refund"]
    assert do(kotto, "gen", str, using=[Bank(log), yes(paused)]) == "done"
    assert (log, len(asked.requests)) == ([("charge", 5), ("refund", 900)], 5)
    assert texts(asked.requests[3])[-2:] == ['"refunded"', "paid = 895"]


def test_concurrent_specialists_all_reach_their_pause(model, do):
    def reply(request):
        question = request.messages[1].text
        return call("refund", cents=question) if len(request.messages) == 2 else question

    async def both():
        return await asyncio.gather(*(kotto.agen(str, n, using=[Bank(log)]) for n in "12"))

    asked, log = model(call("both"), *[reply] * 4, "done"), []
    tool = Tool("both", "", {}, both, idempotent=True)
    paused = pause_of(do, kotto, "gen", str, using=[tool])
    assert len({each.id for each in paused.calls}) == 2
    do(kotto, "gen", str, using=[tool, yes(paused)])
    assert (sorted(log), last(asked)) == ([("refund", 1), ("refund", 2)], '["1","2"]')


def test_a_specialist_that_is_asked_something_else_is_an_error(model):
    questions, bank = iter(["At noon?", "At one?"]), Bank()
    ask = Tool("ask", "", {}, lambda: kotto.gen(str, next(questions), using=bank), idempotent=True)
    model(call("ask"), REFUND)
    paused = pause_of(kotto.gen, str, using=[ask])
    with pytest.raises(kotto.ResumeError, match="other inputs"):
        kotto.gen(str, using=[ask, yes(paused)])


def test_a_handoff_and_its_attributes_are_taken_up_again(model, do):
    asked = model(CHARGE, call("to_vault"), call("unlock"), call("withdraw", bars=2), "done")
    paused = pause_of(do, kotto, "gen", str, using=[Bank()])
    do(kotto, "gen", str, using=[bank := Bank(), yes(paused)])
    assert (bank.log, bank.paid, last(asked)) == ([("withdraw", 2)], -5, "1")
    assert asked.requests[-1].system == asked.requests[-2].system


@pytest.mark.parametrize(
    "replies",
    [
        [call("consult_once", question="?"), REFUND],
        [call("to_vault_once"), call("withdraw", bars=1)],
    ],
)
def test_a_tool_that_must_be_entered_again_must_be_idempotent(model, replies):
    model(*replies)
    with pytest.raises(kotto.UsageError, match=r"_once.*idempotent=True"):
        kotto.gen(str, using=[Bank()])


def test_a_mode_that_catches_the_pause_does_not_start_over(model):
    def insist(chat, generate):
        with suppress(Exception):
            return generate()
        return generate()

    asked = model(REFUND)
    assert len(pause_of(kotto.gen, str, using=[Bank(), Mode(insist)]).calls) == 1
    assert len(asked.requests) == 1


def test_an_actors_earlier_generations_are_not_paid_for_again(model):
    def behave(chat, text):
        return chat.gen(str, "Classify."), chat.gen(str, text)

    async def main():
        async with kotto.Actor(behave, Bank()) as actor:
            with pytest.raises(Paused) as caught:
                await actor.ask("Refund.")
            with kotto.enable(yes(caught.value)):
                return await actor.ask("Refund."), [m.text for m in actor.chat.history]

    model("money", REFUND, "done")
    answers, said = asyncio.run(main())
    assert (answers, said.count("Classify."), said.count("Refund.")) == (("money", "done"), 1, 1)


@pytest.mark.parametrize("arguments", [(str, "Another."), (int, "Go.")])
def test_resuming_another_call_is_an_error(model, arguments):
    model(REFUND)
    paused = pause_of(kotto.gen, str, "Go.", using=[Bank()])
    with pytest.raises(kotto.ResumeError, match="same call again"):
        kotto.gen(*arguments, using=[Bank(), yes(paused)])


class Stricter(Bank):
    @use(confirm=True)
    def refund(self, cents: int, reason: str) -> str: ...


def test_a_waiting_call_that_no_longer_fits_can_only_be_denied(model):
    model(REFUND, "done")
    paused = pause_of(kotto.gen, str, using=[Bank()])
    with pytest.raises(kotto.ResumeError, match="reason: Field required"):
        kotto.gen(str, using=[Stricter(), yes(paused)])
    assert kotto.gen(str, using=[Stricter(), paused.resume({paused.calls[0].id: False})]) == "done"


def test_bad_decisions_and_bad_json_are_refused(model):
    model(REFUND, api_key="sk-private")
    paused = pause_of(kotto.gen, str, using=[Bank()])
    text, call_id = paused.to_json(), paused.calls[0].id
    assert "sk-private" not in text
    assert pickle.loads(pickle.dumps(paused)).calls == Paused.from_json("\ufeff" + text).calls
    for decisions in ({"other": True}, {call_id: "no"}, {call_id: None}, [True]):
        with pytest.raises(kotto.UsageError):
            paused.resume(decisions)
    stored = json.loads(text)
    spoiled = [stored | {"events": each} for each in ([], stored["events"][1:], [{}], [5])]
    for bad in (text[:-9], "[]", "{}", *map(json.dumps, spoiled)):
        with pytest.raises(kotto.UsageError, match="not a paused run"):
            Paused.from_json(bad)
    with pytest.raises(kotto.UsageError, match="Upgrade"):
        Paused.from_json(json.dumps(stored | {"format": 3}))


def test_the_key_of_a_call_is_the_same_after_a_pause():
    def sign():
        keys.append(kotto.current_call().key)
        if len(keys) == 1:
            raise kotto.Pause

    keys, using = [], [Tool("sign", "", {}, sign), Config(model=Script(call("sign"), "done"))]
    kotto.gen(str, using=[using, yes(pause_of(kotto.gen, str, using=using))])
    assert keys == [keys[0]] * 2


def test_trying_a_resumed_call_again_makes_no_call_twice(model, do):
    asked, log = model(REFUND, kotto.ServerError("down"), "done"), []
    paused = pause_of(kotto.gen, str, using=[Bank(log)])
    with pytest.raises(kotto.ServerError):
        do(kotto, "gen", str, using=[Bank(log), yes(paused)])
    for _ in range(2):
        assert do(kotto, "gen", str, using=[Bank(log), yes(paused)]) == "done"
    assert (log, len(asked.requests)) == ([("refund", 900)], 3)


def test_a_resumed_run_has_one_holder(model):
    async def twice():
        runs = (kotto.agen(str, using=[bank, yes(paused)]) for _ in range(2))
        return await asyncio.gather(*runs, return_exceptions=True)

    model(REFUND, "done")
    paused = pause_of(kotto.gen, str, using=[bank := Bank()])
    first, second = asyncio.run(twice())
    assert (first, type(second), bank.log) == ("done", kotto.RunBusyError, [("refund", 900)])


def test_a_tool_cannot_resume_its_own_generation(model):
    def ask():
        try:
            return kotto.gen(str, using=[Bank()])
        except Paused as paused:
            return kotto.gen(str, using=[Bank(), yes(paused)])

    model(call("ask"), REFUND)
    with pytest.raises(kotto.UsageError, match="outermost call"):
        kotto.gen(str, using=[Tool("ask", "", {}, ask)])


def test_a_resumed_specialist_goes_on_after_a_halt(model):
    model(CONSULT, REFUND, kotto.QuotaError("empty"), "It is refunded.", "done")
    paused = pause_of(kotto.gen, str, using=[bank := Bank()])
    with pytest.raises(kotto.QuotaError):
        kotto.gen(str, using=[bank, yes(paused)])
    assert (kotto.gen(str, using=[bank, yes(paused)]), len(bank.log)) == ("done", 1)


def test_a_pause_in_a_thread_that_lost_its_context_names_the_remedy(model):
    def ask():
        with ThreadPoolExecutor() as pool:
            return pool.submit(kotto.gen, str, using=[Bank(), kotto.current_config()]).result()

    model(call("ask"), REFUND)
    with pytest.raises(kotto.UsageError, match="copy_context"):
        kotto.gen(str, using=[Tool("ask", "", {}, ask, idempotent=True)])


def test_a_specialist_that_a_halt_left_behind_makes_no_call(model):
    async def both():
        tasks[:] = (asyncio.ensure_future(kotto.agen(str, n, using=[bank])) for n in "12")
        return await asyncio.gather(*tasks)

    async def late(request):
        await asyncio.to_thread(over.wait, 30)
        return CHARGE

    async def main():
        with pytest.raises(kotto.QuotaError):
            await kotto.agen(str, using=[using, yes(paused)])
        over.set()
        await asyncio.wait(tasks)

    over, tasks = threading.Event(), []
    using = [bank := Bank(), Tool("both", "", {}, both, idempotent=True)]
    model(REFUND, call("both"), late, kotto.QuotaError("empty"), "done")
    paused = pause_of(kotto.gen, str, using=using)
    asyncio.run(main())
    assert bank.log == [("refund", 900)]


def test_a_failure_beside_another_generation_does_not_count_as_caught(model):
    def fail_once(event):
        if event.type == "run_started" and event.parent_id and not failed:
            failed.append(event)
            raise BrokenPipeError

    async def both():
        runs = (kotto.agen(str, n, using=[bank]) for n in "12")
        first, second = await asyncio.gather(*runs, return_exceptions=True)
        if isinstance(first, Exception):
            raise first
        return first, second

    failed, bank = [], Bank()
    using = [bank, Tool("both", "", {}, both, idempotent=True), kotto.Listener(fail_once)]
    asked = model(REFUND, call("both"), CHARGE, "second", "first", "done")
    paused = pause_of(kotto.gen, str, using=using)
    with pytest.raises(BrokenPipeError):
        kotto.gen(str, using=[using, yes(paused)])
    kotto.gen(str, using=[using, yes(paused)])
    assert '["first","second"]' in texts(asked.requests[-1])
