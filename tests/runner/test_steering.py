"""Fallback models, checks, handoffs and budgets; and that a call which ran is never forgotten."""

import asyncio
from contextlib import closing, suppress

import pytest

import kotto
from kotto import Chat, Check, Config, Feedback, Handoff, Instruction, Listener, Mode, ServerError
from kotto.testing import Script, call, recording
from support.asking import KEY
from support.bank import Bank, results
from support.requests import last, texts, tool_names
from support.servers import Failure, Server, calls, says
from support.shop import Answer, Doer, look_up

CHARGE, CHARGED = call("charge", cents=5), ("charge", '"charged"')
LONG = "A sentence that is long enough to come in several pieces."


def test_a_fallback_takes_one_request_and_no_tool_runs_again(do):
    first, second = Script(CHARGE, ServerError("down"), "done"), Script(call("balance", account=""))
    heard, config = [], Config(model=first, fallback=[Config(model=second, protocol="stubs")])
    assert do(kotto, "gen", str, using=[bank := Bank(), config, Listener(heard.append)]) == "done"
    assert bank.log == [("charge", 5), ("balance", "")]
    assert any('charge returned "charged"' in text for text in texts(second.requests[0]))
    assert [event.error for event in heard if event.type == "retry"] == ["ServerError: down"]


@pytest.mark.parametrize("first", ["openai", "anthropic", "compatible:test"])
@pytest.mark.parametrize("second", ["openai", "anthropic", "compatible:other"])
def test_a_fallback_goes_across_wires(first, second):
    with Server(calls("charge", cents=5), then=Failure(500)) as one, Server(says("ok")) as other:
        fallback = Config(model=second, base_url=other.url, api_key="other-key")
        config = Config(model=first, base_url=one.url, api_key=KEY, retries=0, fallback=fallback)
        assert kotto.gen(str, using=[bank := Bank(), config]) == "ok"
    assert (bank.log, "charged" in str(other.bodies)) == ([("charge", 5)], True)
    assert KEY not in str(other.requests[0].headers)


def test_a_key_of_an_unnamed_model_does_not_follow_a_fallback(monkeypatch):
    monkeypatch.setenv("KOTTO_MODEL", "openai")
    with Server(Failure(401)) as one, Server(says("ok")) as other:
        fallback = [Config(model="compatible:test", base_url=other.url)]
        assert kotto.gen(str, using=[Config(base_url=one.url, api_key=KEY, fallback=fallback)])
    assert KEY not in str(other.requests[0].headers)


def test_a_model_with_no_key_is_passed_over():
    assert kotto.gen(str, using=[Config(model="openai", fallback=[Script("ok")])]) == "ok"


def test_when_all_fail_the_last_error_tells_of_the_others():
    config = Config(model=Script(ServerError("one")), fallback=[Script(kotto.QuotaError("two"))])
    with pytest.raises(kotto.QuotaError) as caught:
        kotto.gen(str, using=[config])
    assert "ServerError: one" in caught.value.__notes__[0]


@pytest.mark.parametrize("fallback", [["opeani"], [5], {"openai"}])
def test_a_bad_fallback_is_refused_before_it_is_needed(fallback):
    with pytest.raises(kotto.UsageError):
        kotto.gen(str, using=[Config(model=Script("ok"), fallback=fallback)])


def test_a_run_with_a_fallback_replays(tmp_path):
    stubs = Config(model=Script('{"name": "charge", "arguments": {"cents": 6}}'), protocol="stubs")
    recorded = Config(model=Script(CHARGE, ServerError("down"), "done"), fallback=[stubs])
    for config in (recorded, Config(model="openai", fallback=["anthropic"])):
        with recording(tmp_path / "t.jsonl"):
            assert kotto.gen(str, using=[bank := Bank(), config]) == "done"
        assert bank.log == [("charge", 5), ("charge", 6)]


async def sure_enough(answer):
    if answer.confidence < 1:
        raise Feedback("Be sure.")


@pytest.mark.parametrize(
    ("check", "told"),
    [
        (sure_enough, "Be sure."),
        (lambda answer: None if answer.confidence else Feedback("Be sure."), "Be sure."),
        (lambda answer: answer.confidence == 1, "not accepted"),
    ],
)
def test_a_check_sends_an_answer_back(script, do, check, told):
    model = script(CHARGE, Answer("a", 0), Answer("b", 1))
    assert do(kotto, "gen", Answer, using=[bank := Bank(), Check(check)]) == Answer("b", 1)
    assert (told in last(model), len(bank.log)) == (True, 1)


def test_a_stream_gives_nothing_that_a_check_refuses(script, do):
    script("a secret " * 5, LONG)
    assert do(kotto, "stream", str, using=[Check(lambda text: "secret" not in text)]) == [LONG]


def test_a_check_that_never_passes_ends_the_run(script):
    script(*["no"] * 5)
    with pytest.raises(kotto.FailedTurnsError):
        kotto.gen(str, using=[Check(lambda text: False)])


def test_a_handoff_changes_the_instructions_and_tools(script, do):
    model = script([call("to_vault"), CHARGE], call("unlock"), Answer("a", 0), Answer("b", 1))
    chat = Chat(bank := Bank(), Instruction("Smile."), Check(sure_enough))
    assert do(chat, "gen", Answer, "Open up.") == Answer("b", 1)
    after = model.requests[1]
    assert tool_names(after) == ["unlock", "withdraw", "result"]
    assert [text in after.system for text in ("Guard", "Count twice", "Smile")] == [1, 1, 0]
    assert ("Open up." in texts(after), texts(after)[-1], bank.log) == (True, "opened = 0", [])


def test_a_handoff_may_change_the_model(script):
    def hand_off():
        raise Handoff(look_up, Config(model=Script("from the specialist")))

    script(call("act"))
    assert kotto.gen(str, using=[Doer(hand_off)]) == "from the specialist"


@pytest.mark.parametrize("signal", [Handoff(look_up), kotto.Pause()])
def test_a_signal_from_the_wrong_place_says_where_it_belongs(script, signal):
    def check(answer):
        raise signal

    script("hi")
    with pytest.raises(kotto.UsageError, match="only from a tool"):
        kotto.gen(str, using=[Check(check)])


def test_a_spent_budget_sends_nothing(script, do):
    model, chat = script(*["x" * 400] * 3), Chat(kotto.token_budget(5))
    for _ in range(3):
        with pytest.raises(kotto.BudgetError):
            do(chat, "gen", str)
    assert len(model.requests) == 1


def test_every_budget_counts_a_turn_that_another_stops(script):
    model, small, large = script("x" * 400), kotto.token_budget(5), kotto.token_budget(50)
    for using in ([small, large], [large]):
        with pytest.raises(kotto.BudgetError):
            kotto.gen(str, using=using)
    assert len(model.requests) == 1


def fails(chat, generate):
    generate()
    raise ValueError("too late")


MODES = {
    "fails": fails,
    "rewrites": lambda chat, generate: generate().upper(),
    "chooses the second": lambda chat, generate: [generate(), generate()][1],
    "chooses the first": lambda chat, generate: [generate(), generate()][0],
}


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_a_mode_never_loses_a_call(script, do, mode):
    script(CHARGE, "a secret", "another")
    chat = Chat(Bank(), Mode(mode))
    with suppress(ValueError):
        do(chat, "gen", str, "Charge me.")
    said = [message.text for message in kotto.History.from_json(chat.history.to_json())]
    assert (results(chat.history), said.count("Charge me.")) == ([CHARGED], 1)
    assert ("a secret" in said) is (mode is MODES["chooses the first"])


@pytest.mark.parametrize("failure", [[ServerError("down")], [call("nothing")] * 5])
def test_after_a_failed_attempt_the_next_one_knows_what_was_done(script, do, failure):
    def fall_back(chat, generate):
        with suppress(kotto.KottoError):
            return generate()
        with kotto.configure(model=other):
            return generate()

    other = Script("done")
    script(CHARGE, *failure)
    assert do(chat := Chat(Bank(), Mode(fall_back)), "gen", str, "Charge me.") == "done"
    assert results(other.requests[0].messages)[0] == results(chat.history)[0] == CHARGED
    assert [message.text for message in chat.history].count("Charge me.") == 1


def test_a_closed_stream_keeps_the_calls_that_ran(script, do):
    async def leave():
        pieces = chat.astream(str)
        await anext(pieces)
        await pieces.aclose()

    script(CHARGE, call("result", value=LONG))
    chat = Chat(Bank(), Listener((heard := []).append))
    if do.asynchronous:
        asyncio.run(leave())
    else:
        with closing(chat.stream(str)) as pieces:
            next(pieces)
    assert (results(chat.history), heard[-1].outcome) == ([CHARGED], "cancelled")


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, MemoryError])
def test_any_exception_keeps_the_calls_that_ran(script, error):
    script(CHARGE, error())
    with pytest.raises(error):
        (chat := Chat(Bank())).gen(str)
    assert results(chat.history) == [CHARGED]


@pytest.mark.parametrize(
    ("protocol", "broken"),
    [
        ("stubs", '{"name": "charge", "arguments": {"cents": 5}'),
        ("stubs", "I will now: {'name': 'charge', 'arguments': {'cents': 5}}"),
        ("stubs", '{"name": "charge", "cents": 5}'),
        ("stubs", '{"name": "result", "arguments": {"value": "cut sh'),
        ("stubs", '{"reasoning": "I should charge the'),
        ("stubs", "<tool_call>charge 5</tool_call>"),
        ("stubs", "```python\ncharge(cents=5)\n```"),
        ("native", '<tool_call>{"name": "charge", "arguments": {"cents": 5}}</tool_call>'),
        ("native", '{"name": "charge", "arguments": {"cents": 5}}'),
    ],
)
def test_a_broken_call_is_no_answer(script, protocol, broken):
    model = script(broken, "ok", protocol=protocol)
    assert kotto.gen(str, using=[bank := Bank()]) == "ok"
    assert (bank.log, "not a function call" in last(model)) == ([], True)


@pytest.mark.parametrize("protocol", ["native", "stubs"])
@pytest.mark.parametrize("answer", ['{"name": "Ada", "age": 3}', "A charge (small) is due.", "{x}"])
def test_an_answer_may_hold_json_or_a_tools_name(script, protocol, answer):
    script(answer, protocol=protocol)
    assert kotto.gen(str, using=[Bank()]) == answer


def test_equal_requests_replay_to_their_own_callers(tmp_path):
    async def caller(delay):
        await kotto.agen(str, "Ready?")
        await asyncio.sleep(delay)
        return await kotto.agen(str, "Name a band.")

    async def main(delays):
        return await asyncio.gather(*map(caller, delays))

    with recording(tmp_path / "t.jsonl"), kotto.configure(model=Script(*"...abc")):
        recorded = asyncio.run(main([0.1, 0.05, 0]))
    with recording(tmp_path / "t.jsonl"):
        assert asyncio.run(main([0, 0.05, 0.1])) == recorded
