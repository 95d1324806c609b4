"""Listing, reading, stopping and removing runs, on both stores."""

import asyncio
import pickle
import random
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import kotto
from kotto import Config, Journal, JournalError, Paused, RunBusyError, UsageError
from kotto._journal import rows
from kotto.testing import Script, call
from support.bank import Bank
from support.kept import CHARGE, REFUND, go, stored_bytes
from support.shop import Doer


def pause(journal, id, *replies, **more):
    with pytest.raises(Paused) as caught:
        go(journal, Bank(), *replies or [REFUND], id=id, **more)
    return caught.value.calls


def test_runs_are_filtered(journal):
    def listed(**filters):
        assert asyncio.run(journal.aruns(**filters)) == journal.runs(**filters)
        return "".join(run.id for run in journal.runs(**filters))

    go(journal, [], "ok", id="a", owner="ann")
    (waiting,) = pause(journal, "b", owner="bob")
    then = datetime.now(UTC)
    pause(journal, "c", owner="ann")
    go(journal, [], "ok", id="d")
    assert (listed(), listed(limit=2), listed(since=then)) == ("abcd", "cd", "cd")
    assert (listed(owner="ann"), listed(status="paused", limit=1)) == ("ac", "c")
    assert (listed(owner="ann", status="done"), listed(since=datetime.min)) == ("a", "abcd")
    asyncio.run(journal.adecide("b", waiting.id, True))
    assert listed(since=then.astimezone().replace(tzinfo=None)) == "bcd"


@pytest.mark.parametrize(
    "use",
    [
        lambda j: j.runs(status="waiting"),
        lambda j: j.runs(limit=-1),
        lambda j: j.runs(since="1d"),
        lambda j: j.runs(owner=""),
        lambda j: j.run("a", owner=7),
        lambda j: j.chat("a\0"),
        lambda j: j.decide("a", 1, True),
        lambda j: j.purge(),
        lambda j: j.purge(owner=None, before=None),
        lambda j: j.purge(owner=""),
        lambda j: j.purge(owner="a", before=datetime.now()),
        lambda j: j.purge(before=timedelta(30)),
    ],
)
def test_a_bad_argument_is_refused(tmp_path, use):
    with pytest.raises(UsageError):
        use(Journal(tmp_path / "runs.db"))


@pytest.mark.parametrize(
    "place",
    [
        "mysql://app:quince@db/shop",
        Path("postgresql://app:quince@db/shop"),
        "host=db password=quince",
        "postgresql://app:1@quince@db/shop",
        "postgresql://app:quince/1@db/shop",
        "postgresql://app:quince%@db/shop",
        "postgresql://app:quince@db/shop?colour=red",
        None,
    ],
)
def test_a_bad_place_is_refused_without_its_password(place):
    with pytest.raises(UsageError) as caught:
        Journal(place)
    assert "quince" not in str(caught.value)


def test_a_journal_can_be_sent_to_another_process(journal):
    go(journal, [], "ok")
    assert pickle.loads(pickle.dumps(journal)).runs() == journal.runs()
    assert kotto.gen(str, "Go.", using=pickle.loads(pickle.dumps(journal.run("t-1")))) == "ok"


def test_usage_counts_nested_generations_and_every_pass(journal):
    (waiting,) = pause(journal, "t-1", call("consult", question="?"), REFUND)
    assert (journal.runs()[0].usage.turns, journal.runs()[0].calls) == (2, (waiting,))
    journal.decide("t-1", waiting.id, True)
    go(journal, Bank(), "Inner.", "Outer.")
    spent = [each.usage for each in journal.events("t-1") if each.type == "reply"]
    assert (journal.runs()[0].usage, len(spent)) == (sum(spent, kotto.Usage()), 4)


def test_deciding_reads_no_event(journal, monkeypatch):
    calls = pause(journal, "t-1", [call("refund", cents=n) for n in range(5)])
    with monkeypatch.context() as patch:
        patch.setattr(rows, "read_events", None)
        for each in calls[1::2]:
            journal.decide("t-1", each.id, False)
        assert journal.runs()[0].calls == calls[::2]
    with pytest.raises(Paused):
        go(journal, Bank())
    assert journal.runs()[0].calls == calls[::2]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE {events} SET event = 'x' WHERE run = 'a' AND number = 1",
        "DELETE FROM {events} WHERE run = 'a' AND number = 1",
        "UPDATE {questions} SET question = '[]' WHERE run = 'a'",
    ],
)
def test_a_damaged_run_hides_no_other_and_can_be_removed(journal, damage):
    (first,), second = pause(journal, "a"), pause(journal, "b")
    journal._store.transact([damage])
    assert [(run.id, run.calls) for run in journal.runs()][1:] == [("b", second)]
    with pytest.raises(JournalError, match="run 'a' cannot be read"):
        journal.decide("a", first.id, True)
        go(journal, Bank(), id="a")
    journal.delete("a")
    assert [run.id for run in journal.runs()] == ["b"]


@pytest.mark.parametrize("protocol", ["native", "stubs"])
def test_requests_are_what_the_model_read(journal, protocol):
    replies = [call("nothing"), call("consult", question="Inner?"), CHARGE, "Inner.", REFUND]
    replies += [call("to_vault"), call("unlock"), call("result", value="Done.")]
    script = Script("Hello.", *replies)
    using = [Bank(), Config(model=script, protocol=protocol), kotto.Instruction(reminder="Hurry.")]
    chat = journal.chat("c", using)
    chat.gen(
        str, "Hello \0", kotto.Image.from_bytes(b"\x89PNG\r\n\x1a\n"), using=[journal.run("a")]
    )
    with pytest.raises(Paused) as caught:
        chat.gen(str, "Go.", using=[journal.run("b")])
    journal.decide("b", caught.value.calls[0].id, False)
    chat.resume("b", str, using=[kotto.Instruction("Deployed since.")])
    assert journal.requests("a") + asyncio.run(journal.arequests("b")) == script.requests
    assert len(script.requests) == 9


def test_a_request_is_not_made_up_where_a_release_would_word_it_otherwise(journal, monkeypatch):
    go(journal, Bank(), CHARGE, "ok")
    monkeypatch.setattr("kotto._loop.window.sent", lambda messages: messages[-1:])
    with pytest.raises(UsageError, match="cannot be told"):
        journal.requests("t-1")


def test_requests_include_summaries(journal):
    script = Script(*[lambda request: "word " * 300] * 30)
    chat = journal.chat("c", Config(model=script, context_window=2000))
    for number in range(8):
        chat.gen(str, "More.", using=[journal.run(str(number))])
    assert any(each.kind == "summary" for each in chat.history)
    assert [each for n in range(8) for each in journal.requests(str(n))] == script.requests


def test_purge_leaves_none_of_an_owners_text(journal):
    dice, owners = random.Random(1), ["ann@a", "bob@b", "cy@c"]
    for number in range(18):
        owner = dice.choice(owners)
        text = f"<{owner}>" * dice.choice([2, 30, 900])
        script = Script(dice.choice([text, call("ask_customer", question=text)]))
        using = [Bank(), Config(model=script), kotto.Instruction(text)]
        chat = dice.choice([kotto.Chat(using), journal.chat(f"<{owner}>", using, owner=owner)])
        chat.user(text)
        try:
            chat.gen(str, text, using=[journal.run(f"{number}{owner}", owner=owner)])
        except Paused as paused:
            journal.decide(paused.run_id, paused.calls[0].id, kotto.Returned(text))
            chat.user(text)
            again = [Config(model=Script(text)), journal.run(paused.run_id, owner=owner)]
            chat.gen(str, text, using=again)
    for at, owner in enumerate(owners):
        count = len(journal.runs(owner=owner))
        assert asyncio.run(journal.apurge(owner=owner)) == count > 0
        stored = stored_bytes(journal)
        assert [each for each in owners if each.encode() in stored] == owners[at + 1 :]
        assert all(journal.requests(run.id) for run in journal.runs())


def test_purge_by_age_spares_what_waits_is_held_or_is_recent(journal):
    def purge():
        with pytest.raises(RunBusyError, match="'held'"):
            journal.purge(owner="ann")
        counts.append(journal.purge(before=datetime.now(UTC) + timedelta(1)))

    counts, chat = [], journal.chat("c", Config(model=Script("Old.", "New.")))
    chat.gen(str, using=[journal.run("old")])
    pause(journal, "waits")
    then = datetime.now(UTC)
    chat.gen(str, using=[journal.run("new")])
    assert (journal.purge(before=then), len(chat.history)) == (1, 4)
    go(journal, [], "ok", id="free", owner="ann")
    go(journal, Doer(purge), call("act"), "ok", id="held", owner="ann")
    assert (counts, [run.id for run in journal.runs()]) == ([2], ["waits", "held"])
    assert len(chat.history) == 0 and b"Old." not in stored_bytes(journal)


def test_a_deleted_runs_text_stays_only_while_a_later_run_has_read_it(journal):
    chat = kotto.Chat(Config(model=Script("quince", "medlar", "sloe")))
    for id in "abc":
        chat.gen(str, "A fruit.", using=[journal.run(id)])
    for id, left in [("c", [b"quince", b"medlar"]), ("a", [b"quince", b"medlar"]), ("b", [])]:
        asyncio.run(journal.adelete(id))
        stored = stored_bytes(journal)
        assert [each for each in (b"quince", b"medlar", b"sloe") if each in stored] == left


def test_stopping_cancels_a_free_run_and_flags_a_held_one(journal):
    def stop():
        (thread := threading.Thread(target=journal._stop, args=["held"])).start()
        thread.join()
        return journal._flagged_to_stop(["held", "free"])

    pause(journal, "free")
    journal._stop("free")
    assert [(run.status, run.calls) for run in journal.runs()] == [("cancelled", ())]
    assert (go(journal, bank := Bank(), "ok", id="free"), bank.log) == ("ok", [])
    go(journal, Doer(stop), call("act"), "ok", id="held")
    results = [each.result for each in journal.events("held") if each.type == "call_finished"]
    assert (results, journal._flagged_to_stop(["held"])) == (['["held"]'], [])
