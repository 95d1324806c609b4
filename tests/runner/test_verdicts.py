"""What counts as a yes, and what a chat and a later agent get to read."""

import asyncio
import re
import threading

import pandas
import pytest

import kotto
from kotto import Chat, Check, Config, Handoff, Instruction, Listener, Tool
from kotto.testing import call
from support.bank import Bank, results
from support.requests import last

NUMPY_TRUE, NUMPY_FALSE = pandas.Series([True, False]).to_numpy()
NO_VERDICTS = ["no", "", 0, 1, [], (False, "why"), re.match("", ""), pandas.Series([True])]


def test_a_check_reads_numpys_booleans(script):
    script(1, 2)
    assert kotto.gen(int, using=[Check(lambda n: NUMPY_TRUE if n == 2 else NUMPY_FALSE)]) == 2


@pytest.mark.parametrize("verdict", NO_VERDICTS, ids=type)
def test_another_type_is_never_a_yes(script, verdict):
    script(1, call("refund", cents=1), approve=lambda *_: verdict)
    for using in (Check(lambda _: verdict), bank := Bank()):
        with pytest.raises(kotto.UsageError, match="Return True"):
            kotto.gen(int, using=[using])
    assert bank.log == []


@pytest.mark.parametrize("answer", ["secret", ["secret"], [call("result", value=["secret"])]])
@pytest.mark.parametrize("how", [ValueError(), kotto.Interrupt(ValueError()), kotto.Exit])
def test_a_blocked_answer_stays_out_of_the_chat(script, answer, how):
    def block(value):
        raise kotto.Exit("safe" if wanted is str else ["safe"]) if how is kotto.Exit else how

    wanted = str if answer == "secret" else list[str]
    script(call("charge", cents=1), answer)
    chat = Chat(Bank(), Check(block))
    if how is kotto.Exit:
        chat.gen(wanted, "Go.")
        assert "safe" in chat.history[-1].text
    else:
        with pytest.raises(ValueError):
            chat.gen(wanted, "Go.")
    assert ("secret" in chat.history.to_json(), len(results(chat.history))) == (False, 1)


def test_each_agent_reads_only_its_own_reminders(script):
    def transfer():
        raise Handoff(Instruction(reminder="Billing's rule."))

    model = script(call("transfer"), "Billed.", "Hello.")
    chat = Chat(Tool("transfer", "", {}, transfer), Instruction(reminder="Reception's rule."))
    chat.gen(str, "Bill?"), chat.gen(str, "Hi.")
    read = [{m.text for m in each.messages if m.role == "system"} for each in model.requests]
    assert read == [{"Reception's rule."}, {"Billing's rule."}, {"Reception's rule."}]


def test_of_two_handoffs_the_first_in_order_counts(script, do):
    async def transfer(desk):
        await asyncio.sleep(0.02 if desk == "billing" else 0)
        raise Handoff(Instruction(desk))

    model = script([call("transfer", desk="billing"), call("transfer", desk="repairs")], "Hi.")
    do(chat := Chat(Tool("transfer", "", {}, transfer, read_only=True)), "gen", str)
    assert model.requests[-1].system == "billing"
    assert [each.failed for each in chat.history if each.role == "tool"] == [False, True]


class Reader:
    def __init__(self):
        self.threads = set()

    @kotto.use(read_only=True)
    def look(self) -> None:
        self.threads.add(threading.current_thread())

    @kotto.use(read_only=True, parallel=True)
    def fetch(self) -> None:
        self.look()


@pytest.mark.parametrize(("name", "stays"), [("look", True), ("fetch", False)])
def test_only_an_explicit_parallel_overrides_inline_tools(script, do, name, stays):
    script([call(name), call(name)], "Done.")
    do(kotto, "gen", str, using=[reader := Reader(), Config(inline_tools=True)])
    assert (reader.threads == {threading.current_thread()}) is stays


def test_the_model_is_told_each_error_of_a_group(script):
    def fail():
        raise ExceptionGroup("two", [KeyError("a"), ExceptionGroup("one", [OSError("b")])])

    model = script(call("fail"), "Sorry.")
    kotto.gen(str, using=[Tool("fail", "", {}, fail)])
    assert "KeyError: 'a'; OSError: b" in last(model)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_tools_progress_is_heard_before_its_result(script, do, asynchronous):
    def work():
        kotto.current_call().progress(1, 2, "half")

    async def awork():
        work()

    async def hear(event):
        heard.append(event)

    heard = []
    script(call("work"), "Done.")
    do(
        kotto,
        "gen",
        str,
        using=[Tool("work", "", {}, awork if asynchronous else work), Listener(hear)],
    )
    _, progress, _ = (each for each in heard if each.type.startswith("call_"))
    assert (progress.call.name, progress.done, progress.total, progress.message) == (
        *("work", 1, 2, "half"),
    )
