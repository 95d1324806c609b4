"""Calls that may or may not have taken effect, and threads that outlive their callers."""

import asyncio
import threading

import pytest

import kotto
from kotto import Chat, Config, OutcomeUnknown, Tool
from kotto._journal import deciding, holding
from kotto.testing import Script, call
from support.cluster import until
from support.interrupts import sweep
from support.process import command, write_files
from support.requests import last

PAY = call("pay", order=7)
ORDER = {"properties": {"order": {"type": "integer"}}}


class Slow:
    """A payment that returns only when it is let go."""

    def __init__(self):
        self.entered, self.go_on, self.paid = threading.Event(), threading.Event(), []

    def __call__(self, order):
        self.entered.set()
        self.go_on.wait(30)
        self.paid.append(order)
        return "paid"


def time_out(kept, slow):
    (asked,) = kept.waits(Tool("pay", "", ORDER, slow, timeout=0.2), PAY)
    return asked


def cancel(kept, slow):
    async def main():
        using = [Tool("pay", "", ORDER, slow), kept.using(PAY)]
        async with kotto.watch(kotto.agen(str, "Go.", using=using)):
            await asyncio.to_thread(slow.entered.wait, 30)

    asyncio.run(main())
    return kept.journal.runs()[0].calls[0]


@pytest.mark.parametrize("give_up", [time_out, cancel])
def test_a_run_is_held_until_its_tools_thread_has_the_real_result(kept, monkeypatch, give_up):
    monkeypatch.setattr(deciding, "TO_WAIT", 0.05)
    asked, tool = give_up(kept, slow := Slow()), Tool("pay", "", ORDER, slow)
    assert asked.needs == "outcome"
    for interfere in (lambda: kept.decide(asked, True), lambda: kept.go(tool)):
        with pytest.raises(kotto.RunBusyError):
            interfere()
    slow.go_on.set()
    until(lambda: not kept.journal.runs()[0].calls and slow.paid)
    monkeypatch.setattr(holding, "TO_RUN", 30)
    assert (kept.go(tool, "done"), last(kept.model), slow.paid) == ("done", '"paid"', [7])


def lose_the_connection(order):
    raise OutcomeUnknown("The connection was reset.")


def test_a_lost_connection_pauses_a_kept_run(kept):
    (asked,) = kept.waits(tool := Tool("pay", "", ORDER, lose_the_connection), PAY)
    kept.decide(asked, kotto.Returned("paid"))
    assert (asked.needs, kept.go(tool, "done")) == ("outcome", "done")


def test_an_idempotent_tool_only_fails(kept):
    tool = Tool("pay", "", ORDER, lose_the_connection, idempotent=True)
    assert kept.go(tool, PAY, PAY, "done") == "done"


class Till:
    def __init__(self):
        self.tries = []

    @kotto.use
    def pay(self, order: int, fast: bool = False) -> None:
        self.tries.append(order)
        if len(self.tries) == 1:
            raise OutcomeUnknown("The connection was reset.")


@pytest.mark.parametrize("verdict", [True, False])
def test_repeating_an_uncertain_call_needs_approval_also_later_in_the_chat(verdict):
    def approve(name, arguments):
        asked.append(arguments["order"])
        return verdict

    asked, again = [], call("pay", fast=False, order="7")
    model = Script(PAY, "Unsure.", call("pay", order=8), again, "Done.")
    chat = Chat(till := Till(), Config(model=model, approve=approve))
    chat.gen(str, "Pay.")
    assert "may have taken effect" in last(model) and "try another" not in last(model)
    stored = kotto.History.from_json(chat.history.to_json())
    Chat(till, Config(model=model, approve=approve), history=stored).gen(str, "Try again.")
    assert (asked, till.tries) == ([7], [7, 8, *[7] * verdict])


def test_a_timeout_around_a_payment_that_is_under_way_pauses_the_run(kept, monkeypatch):
    def ask():
        return kotto.gen(str, "Pay.", using=[Tool("pay", "", ORDER, slow)])

    slow, tool = Slow(), Tool("ask", "", {}, ask, idempotent=True, timeout=1)
    (asked,) = kept.waits(tool, call("ask"), PAY)
    slow.go_on.set()
    monkeypatch.setattr(deciding, "TO_WAIT", 30)
    kept.decide(asked, True)
    assert (kept.go(tool, "Paid.", "Done."), slow.paid) == ("Done.", [7])


OUTLIVES = """
import sys, time
import kotto
from kotto._engine.concurrency import executions
from kotto.testing import Script, call

def transfer():
    time.sleep(float(sys.argv[1]))
    print("credited")

executions.TO_FINISH = 3
tool = kotto.Tool("transfer", "", {}, transfer, timeout=0.1)
kotto.run(tool, using=[kotto.Config(model=Script(call("transfer"), call("exit")))])
"""


@pytest.mark.parametrize("seconds", [0.5, 60])
def test_a_program_waits_for_a_tools_thread_or_says_that_it_cut_it_off(tmp_path, seconds):
    write_files(tmp_path, {"main.py": OUTLIVES})
    done = command("python", "main.py", seconds, cwd=tmp_path)
    assert ("credited" in done.stdout, "cuts off `transfer`" in done.stderr) == (
        seconds < 3,
        seconds > 3,
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_after_ctrl_c_the_run_goes_on_and_the_chat_has_it_once(journal):
    assert sweep(journal, stride=13) > 50
