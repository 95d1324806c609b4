"""A journal's chats, on both stores."""

import asyncio
import os
import threading

import pytest

import kotto
from kotto import Config, Journal, Paused, ResumeError, RunBusyError, UsageError
from kotto._journal import chat_memory, holding
from kotto.testing import Script, call
from support.bank import Bank, results
from support.kept import CHARGE, REFUND, go, stored_bytes
from support.shop import Doer, Till


class Slow:
    @kotto.use(timeout=0.2)
    def act(self) -> None:
        self.over.wait(60)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(holding, "TO_WAIT", 0.05)
    monkeypatch.setattr(chat_memory, "TO_WAIT", 0.05)


def chat_of(journal, *replies, agent=None, id="c", owner="ann"):
    """Return a new object each time, as another process would have."""
    return journal.chat(id, agent or Bank(), Config(model=Script(*replies)), owner=owner)


def said(chat):
    return [each.text for each in chat.history if each.kind == "said" and each.role != "tool"]


def test_a_chat_is_shared_and_each_message_is_a_run(journal, location):
    plain = kotto.Chat(Config(model=Script(CHARGE, "One.", CHARGE, "Two.")))
    for chat in (plain, chat_of(journal)):
        chat.system("Be brief.")
    assert chat_of(journal, CHARGE, "One.").gen(str, "1?", using=[journal.run("m-1")]) == "One."
    assert chat_of(Journal(location), CHARGE, "Two.").gen(str, "2?") == "Two."
    for text in ("1?", "2?"):
        plain.gen(str, text, using=[Bank()])
    assert chat_of(journal).history == plain.history
    first, second = journal.runs(owner="ann", chat="c")
    assert (first.id, first.owner, second.chat, second.usage.turns) == ("m-1", "ann", "c", 2)


def test_a_chats_id_is_its_owners(journal):
    for owner in ("ann", "bob", None):
        chat_of(journal, f"To {owner}.", owner=owner).gen(str, "Hello.")
    for owner in ("ann", "bob", None):
        assert said(chat_of(journal, owner=owner)) == ["Hello.", f"To {owner}."]
        assert [run.owner for run in journal.runs(chat="c", owner=owner)] == [owner]


def test_a_run_is_opened_only_where_it_was_started(journal, tmp_path):
    chat_of(journal, "Hi.").gen(str, "Go.", using=[journal.run("m")])
    go(journal, Bank(), "Hi.", id="alone", owner="ann")
    for other in (chat_of(journal, owner="bob"), chat_of(journal, id="d")):
        with pytest.raises(ResumeError, match="new id"):
            other.gen(str, "Go.", using=[journal.run("m")])
        with pytest.raises(UsageError, match="has no run 'm'"):
            other.resume("m", str)
        assert len(other.history) == 0
    for id, owner in [("m", "ann"), ("alone", "bob"), ("alone", None)]:
        with pytest.raises(ResumeError, match="new id"):
            go(journal, Bank(), id=id, owner=owner)
    for run in (journal.run("n", owner="bob"), Journal(tmp_path / "other.db").run("n")):
        with pytest.raises(UsageError, match="chat 'c'"):
            chat_of(journal).gen(str, "Go.", using=[run])


def test_a_paused_message_stays_and_is_replaced_by_its_whole_exchange(journal):
    bank = Bank()
    with pytest.raises(Paused) as caught:
        chat_of(journal, REFUND).gen(str, "Refund.", using=[journal.run("m-1")])
    chat_of(journal, "Soon.").gen(str, "When?", using=[journal.run("m-2")])
    assert said(chat_of(journal)) == ["Refund.", "", "When?", "Soon."]
    journal.decide("m-1", caught.value.calls[0].id, True)
    assert chat_of(journal, "Paid.", agent=bank).resume("m-1", str) == "Paid."
    history = chat_of(journal).history
    assert said(chat_of(journal)) == ["When?", "Soon.", "Refund.", "", "Paid."]
    assert (results(history), bank.log) == ([("refund", '"refunded"')], [("refund", 900)])
    assert [chat_of(journal).resume(id, str) for id in ("m-2", "m-1")] == ["Soon.", "Paid."]
    assert chat_of(journal).history == history


def test_equal_messages_are_told_apart(journal):
    for id in "abab":
        chat_of(journal, "Yes.").gen(str, "Sure?", using=[journal.run(id)])
    assert said(chat_of(journal)) == ["Sure?", "Yes."] * 2


def test_a_chat_answers_one_message_at_a_time(journal):
    def meanwhile():
        for use in (lambda: chat.gen(str, "Too."), lambda: chat_of(journal).user("Too.")):
            with pytest.raises(RunBusyError, match="another message"):
                use()
        seen.append(chat_of(journal, "Free.", id="d").gen(str, "Other."))

    def act():
        (thread := threading.Thread(target=meanwhile)).start()
        thread.join()

    seen, chat = [], chat_of(journal, call("act"), "Done.", agent=Doer(act))
    chat.gen(str, "Go.")
    assert (seen, said(chat), len(journal.runs())) == (["Free."], ["Go.", "", "Done."], 2)


def test_messages_that_come_together_are_answered_in_turn(journal, monkeypatch):
    async def main():
        await chat.asystem("Count.")
        await asyncio.gather(*(chat.agen(str, "Next.") for _ in range(4)))
        await chat.auser("End.")
        return await chat.ahistory(), await chat.asnapshot()

    monkeypatch.setattr(holding, "TO_WAIT", 60)
    chat = chat_of(journal, *[lambda request: str(len(request.messages))] * 4, agent=[[]])
    history, snapshot = asyncio.run(main())
    assert [each.text for each in history if each.role == "assistant"] == ["2", "4", "6", "8"]
    assert type(recovered := chat.recover(snapshot)) is kotto.Chat and recovered.history == history


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_next_message_is_told_what_a_crashed_one_did(journal):
    if not (child := os.fork()):
        try:
            dies = lambda request: os._exit(0)  # noqa: E731
            chat_of(journal, CHARGE, dies).gen(str, "Charge.", using=[journal.run("m-1")])
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    if journal.path is None:
        journal._store.read("UPDATE {leases} SET expires = now() - interval '1 second'")
    assert [run.id for run in journal.runs(status="interrupted")] == ["m-1"]
    for text in ("And?", "Well?"):
        chat_of(journal, lambda r: str(results(r.messages))).gen(str, text)
    assert said(chat_of(journal))[3::2] == [str([("charge", '"charged"')])] * 2
    assert asyncio.run(chat_of(journal, "Done.").aresume("m-1", str)) == "Done."
    assert said(chat_of(journal))[4:] == ["Charge.", "", "Done."]
    assert journal.purge(owner="ann") == 3 and b"Charge." not in stored_bytes(journal)


def test_a_modes_own_use_of_the_chat_is_part_of_the_run(journal):
    def warm_up(chat, generate):
        chat.gen(str, "Ready?")
        return generate()

    mode = kotto.Mode(warm_up)
    with pytest.raises(Paused) as caught:
        chat_of(journal, "Ready.", REFUND).gen(str, "Refund.", using=[mode])
    journal.decide(caught.value.run_id, caught.value.calls[0].id, False)
    assert chat_of(journal, "No.").resume(caught.value.run_id, str, using=[mode]) == "No."
    assert said(chat_of(journal)) == ["Ready?", "Ready.", "Refund.", "", "No."]
    assert len(journal.runs()) == 1


def test_an_answer_that_a_mode_gives_with_no_generation_is_kept_once(journal):
    cached = kotto.Mode(lambda chat, generate: "Cached.")
    for id in ("m-1", "m-1", "m-2"):
        assert chat_of(journal).gen(str, f"{id}?", using=[cached, journal.run(id)]) == "Cached."
    assert said(chat_of(journal)) == ["m-1?", "Cached.", "m-2?", "Cached."]
    journal.purge(owner="ann")
    assert b"Cached." not in stored_bytes(journal)


def test_streams_runs_and_forgetting_work_as_in_a_plain_chat(journal):
    chat = chat_of(journal, "A b.", "Lost.", kotto.ServerError("down"), call("exit"), agent=[[]])
    assert "".join(chat.stream(str, "Stream.")) == "A b."
    with kotto.forget(chat):
        chat.gen(str, "Secret.")
        assert len(chat.history) == 4
    with pytest.raises(kotto.ServerError):
        chat.run(Till(), "Close up.", using=[journal.run("r")])
    assert said(chat) == ["Stream.", "A b."]
    chat.resume("r", object, using=[Till()])
    assert said(chat_of(journal))[:3] == ["Stream.", "A b.", "Close up."]


def test_a_late_tool_holds_its_run_but_not_the_chat(journal):
    (slow := Slow()).over = over = threading.Event()
    chat = chat_of(journal, call("act"), "Hello.", agent=slow)
    with pytest.raises(Paused):
        chat.gen(str, "Go.", using=[journal.run("slow")])
    assert chat.gen(str, "Hello?") == "Hello."
    with pytest.raises(RunBusyError):
        journal.purge(owner="ann")
    over.set()


@pytest.mark.parametrize("kind", ["plain", "kept"])
def test_messages_are_not_stored_again_for_each_run(journal, kind):
    config = Config(model=Script(*[f"answer-{n}-" for n in range(12)]))
    chat = kotto.Chat(config) if kind == "plain" else journal.chat("c", config)
    for number in range(12):
        chat.gen(str, f"question-{number}-", using=[journal.run(str(number))])
    stored = stored_bytes(journal)
    assert stored.count(b"question-0-") == stored.count(b"question-10-") == 2
    assert [each.text for each in journal.requests("11")[0].messages][:2] == said(chat)[:2]


def test_dropping_the_stream_of_a_finished_run_leaves_its_answer_in_the_chat(journal):
    assert chat_of(journal, CHARGE, "Done.").gen(str, "Go.", using=[journal.run("m")]) == "Done."
    pieces = chat_of(journal).stream(str, "Go.", using=[journal.run("m")])
    next(pieces)
    pieces.close()
    assert said(chat_of(journal)) == ["Go.", "", "Done."]


@pytest.mark.parametrize("front", ["tool", "actor"])
def test_a_chat_inside_resumed_code_goes_on_with_its_runs(journal, front):
    bank, model = Bank(), Config(model=Script(CHARGE, "One.", REFUND, "Two."))
    outer = Config(model=Script(call("ask"), "Done."))

    def ask(*_):
        return [journal.chat("c", bank, model).gen(str, "Next.") for _ in range(2)]

    def call_it():
        if front == "actor":
            return asyncio.run(kotto.Actor(ask).ask("Go.", using=[journal.run("outer")]))
        tool = kotto.Tool("ask", "", {}, ask, idempotent=True)
        return kotto.gen(str, "Go.", using=[tool, outer, journal.run("outer")])

    with pytest.raises(Paused) as caught:
        call_it()
    journal.decide(caught.value.run_id, caught.value.calls[0].id, True)
    call_it()
    assert [name for name, _ in bank.log] == ["charge", "refund"]
    assert said(journal.chat("c")) == ["Next.", "", "One.", "Next.", "", "Two."]
