"""Resuming, where it meets modes, retries in the user's own code, and cancellation."""

import asyncio
import multiprocessing
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from uuid import UUID, uuid4

import pytest

import kotto
from kotto import Chat, Config, Journal, Mode, Paused, ServerError, Tool
from kotto.testing import Script, call
from support.bank import Bank, results

REFUND, CHARGE = call("refund", cents=900), call("charge", cents=5)


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "runs.db")


def go(journal, using, *replies, chat=None):
    config = Config(model=Script(*replies))
    return (chat or Chat()).gen(str, "Go.", using=[using, config, journal.run("t")])


def waiting(*arguments, **options):
    with pytest.raises(Paused) as caught:
        go(*arguments, **options)
    (only,) = caught.value.calls
    return only


def die(name):
    raise KeyboardInterrupt


@Mode
def retry(chat, generate):
    with suppress(Exception):
        return generate()
    return generate()


def test_an_unknown_outcome_waits_however_often_the_call_is_made(journal):
    log = []
    journal.decide("t", waiting(journal, Bank(log), REFUND).id, True)
    with pytest.raises(KeyboardInterrupt):
        go(journal, Bank(log, die))
    for approve in (None, None, lambda *_: True):
        assert waiting(journal, [Bank(log), Config(approve=approve)]).needs == "outcome"
    assert log == [("refund", 900)]


def test_a_mode_does_not_start_over_when_the_run_cannot_go_on(journal):
    waiting(journal, [bank := Bank(), retry], CHARGE, REFUND)
    with pytest.raises(kotto.ResumeError, match="no such tool"):
        go(journal, [bank.charge, retry], CHARGE, "done")
    assert bank.log == [("charge", 5)]


def test_what_a_failed_attempt_changed_is_set_back(journal):
    refund = waiting(journal, [Bank(), retry], CHARGE, ServerError("down"), REFUND)
    journal.decide("t", refund.id, True)
    go(journal, [bank := Bank(), retry], "done")
    assert bank.paid == 895


def test_a_chat_gains_the_exchange_once_when_a_resumed_attempt_fails(journal):
    def count(request):
        return str(sum(message.name == "charge" for message in request.messages))

    chat = Chat(Bank(), retry)
    journal.decide("t", waiting(journal, [], CHARGE, REFUND, chat=chat).id, True)
    assert go(journal, [], ServerError("down"), count, chat=chat) == "1"
    assert results(chat.history) == [("charge", '"charged"'), ("refund", '"refunded"')]


def test_a_failure_that_a_tool_caught_is_raised_to_it_again(journal):
    def settle():
        try:
            return kotto.gen(str, "First choice.", using=[bank])
        except ServerError:
            return kotto.gen(str, "Second choice.", using=[bank])

    bank, tool = Bank(), Tool("settle", "", {}, settle, idempotent=True)
    refund = waiting(journal, tool, call("settle"), ServerError("down"), REFUND)
    journal.decide("t", refund.id, True)
    with pytest.raises(kotto.QuotaError):
        go(journal, tool, kotto.QuotaError("empty"))
    assert go(journal, tool, "second", lambda request: request.messages[-1].text) == '"second"'
    assert bank.log == [("refund", 900)]


def test_a_cancelled_tools_thread_makes_no_call_off_the_record(journal):
    def specialist():
        entered.set()
        cancelled.wait(30)
        try:
            return kotto.gen(str, "Charge.", using=[bank])
        finally:
            left.set()

    async def main():
        using = [tool, Config(model=Script(call("ask"), CHARGE, "charged")), journal.run("t")]
        task = asyncio.create_task(kotto.agen(str, "Go.", using=using))
        await asyncio.to_thread(entered.wait, 30)
        task.cancel()
        await asyncio.wait([task])

    entered, cancelled, left = (threading.Event() for _ in range(3))
    bank, tool = Bank(), Tool("ask", "", {}, specialist, idempotent=True)
    asyncio.run(main())
    cancelled.set()
    left.wait(30)
    assert (go(journal, tool, CHARGE, "charged", "done"), bank.log) == ("done", [("charge", 5)])


def test_a_run_is_paused_while_any_of_its_attempts_is(journal):
    async def both(chat, generate):
        return (await asyncio.gather(generate(), generate()))[0]

    async def slowly(request):
        await asyncio.sleep(0.1)
        return CHARGE

    chat = Chat(Bank(), Mode(both))
    refund = waiting(journal, [], REFUND, slowly, "done", chat=chat)
    assert ("charge", '"charged"') in results(chat.history)
    assert [(run.status, run.calls) for run in journal.runs()] == [("paused", (refund,))]


def test_an_attempt_that_outlives_its_call_starts_no_tool():
    async def main():
        async def late(request):
            await asyncio.to_thread(over.wait, 30)
            return CHARGE

        async def both(chat, generate):
            attempts.extend(asyncio.ensure_future(generate()) for _ in range(2))
            return await asyncio.gather(*attempts)

        over, attempts = threading.Event(), []
        model = Script(late, ServerError("down"), "done")
        with pytest.raises(ServerError):
            await kotto.agen(str, using=[bank, Mode(both), Config(model=model)])
        over.set()
        await asyncio.wait(attempts)

    bank = Bank()
    asyncio.run(main())
    assert bank.log == []


def test_a_question_that_was_put_with_user_belongs_to_the_id(journal):
    def ask(question, *replies):
        (chat := Chat(Config(model=Script(*replies)))).user(question)
        return chat.gen(str, using=[journal.run("t")])

    assert ask("Refund order 7.", "done") == ask("Refund order 7.")
    with pytest.raises(kotto.ResumeError, match="other inputs"):
        ask("Refund order 8.")


def test_a_tool_that_was_never_entered_needs_no_outcome(journal):
    def broken(event):
        if event.type == "call_started":
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        go(journal, [bank := Bank(), kotto.Listener(broken)], CHARGE)
    assert (go(journal, bank, "done"), bank.log) == ("done", [("charge", 5)])


@kotto.schema
@dataclass
class Transfer:
    amount: Decimal
    reference: UUID = field(default_factory=uuid4)


class Clerk:
    files: kotto.Use[list[str]] = ()
    total: kotto.Use[Decimal] = Decimal(0)

    @kotto.use
    def note(self) -> None:
        self.files, self.total = ["caf\udce9", "\0"], Decimal("12345678901234567890.10")

    @kotto.use(confirm=True)
    def send(self, transfers: list[Transfer]) -> None:
        self.sent = transfers


def test_a_tool_gets_the_very_arguments_that_were_approved(journal):
    send = kotto.Call("", "send", '{"transfers": [{"amount": 0.1234567890123456789012}]}')
    asked = waiting(journal, first := Clerk(), call("note"), send)
    journal.decide("t", asked.id, True)
    go(journal, clerk := Clerk(), "done")
    reference = UUID(asked.arguments["transfers"][0]["reference"])
    assert clerk.sent == [Transfer(Decimal("0.1234567890123456789012"), reference)]
    assert (clerk.files, clerk.total) == (first.files, first.total)


def test_a_stored_answer_keeps_the_defaults_that_were_made_for_it(journal):
    def ask(*replies):
        return kotto.gen(Transfer, using=[Config(model=Script(*replies)), journal.run("t")])

    assert ask({"amount": "1.10"}) == ask()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_keeps_its_run_after_its_parents_has_ended(journal):
    def wait():
        inside.set()
        parent_done.wait(30)

    def work():
        using = [Tool("wait", "", {}, wait), Config(model=Script(call("wait"), "done"))]
        kotto.gen(str, using=[using, journal.run("child")])

    def fork():
        child.start()
        inside.wait(30)

    forking = multiprocessing.get_context("fork")
    inside, parent_done, child = forking.Event(), forking.Event(), forking.Process(target=work)
    go(journal, Tool("fork", "", {}, fork), call("fork"), "done")
    parent_done.set()
    child.join(30)
    assert [run.status for run in journal.runs()] == ["done", "done"]


def statuses(journal):
    return [run.status for run in journal.runs()]


def test_a_run_is_done_only_when_its_mode_is_and_then_stays_done(journal):
    def best_of_two(chat, generate):
        first = generate()
        seen.extend(statuses(journal))
        with suppress(ServerError):
            return generate()
        return first

    seen, using = [], [bank := Bank(), Mode(best_of_two)]
    assert go(journal, using, "one", ServerError("down")) == "one"
    assert (seen, statuses(journal)) == (["running"], ["done"])
    assert (go(journal, using, CHARGE, "two"), bank.log) == ("one", [])


def test_a_cancel_under_a_plain_mode_is_recorded(journal):
    async def main():
        async def never(request):
            asked.set()
            await asyncio.Event().wait()

        using = [retry, Config(model=Script(never)), journal.run("t")]
        task = asyncio.create_task(kotto.agen(str, using=using))
        await asyncio.to_thread(asked.wait, 30)
        task.cancel()
        await asyncio.wait([task])

    asked = threading.Event()
    asyncio.run(main())
    assert (statuses(journal), journal.events("t")[-1].outcome) == (["cancelled"], "cancelled")


def test_a_spent_budget_stops_the_same_turn_again(journal):
    using = [bank := Bank(), kotto.token_budget(1)]
    for replies in ([CHARGE], []):
        with pytest.raises(kotto.BudgetError):
            go(journal, using, *replies)
    assert bank.log == []


def test_an_agent_that_was_taking_over_has_todays_rules(journal):
    def hand_over(confirm):
        def pass_on():
            raise kotto.Handoff(Tool("pay", "", {}, lambda: None, confirm=confirm))

        return Tool("pass_on", "", {}, pass_on, idempotent=True)

    def stop(event):
        if event.type == "call_finished":
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        go(journal, [hand_over(False), kotto.Listener(stop)], [call("pass_on")] * 2)
    assert waiting(journal, hand_over(True), call("pay")).needs == "approval"


def test_generations_that_all_failed_before_any_call_go_on(journal):
    def settle():
        with suppress(kotto.QuotaError):
            return kotto.gen(str, "First choice.")
        return kotto.gen(str, "Second choice.")

    tool, empty = Tool("settle", "", {}, settle, idempotent=True), kotto.QuotaError("empty")
    with pytest.raises(kotto.QuotaError):
        go(journal, tool, call("settle"), empty, empty)
    echo = [lambda request: request.messages[-1].text] * 2
    assert go(journal, tool, *echo) == '"First choice."'
