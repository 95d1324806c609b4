import asyncio
import multiprocessing
import threading

import pytest

import kotto
from kotto import Chat, Config, Paused
from kotto.testing import Script, call
from support.bank import Bank, results
from support.kept import CHARGE, REFUND, go
from support.process import command
from support.shop import Answer, Doer, Till


def test_a_refund_waits_is_decided_and_then_is_stored(journal):
    log = []
    with pytest.raises(Paused) as caught:
        go(journal, Bank(log), CHARGE, REFUND)
    (run,) = journal.runs()
    assert (run.id, run.agent, run.status, run.calls) == (
        "t-1",
        "Bank",
        "paused",
        caught.value.calls,
    )
    with pytest.raises(kotto.UsageError, match=r"journal\.decide"):
        caught.value.resume({})
    journal.decide("t-1", run.calls[0].id, True)
    with pytest.raises(kotto.UsageError, match="decided already"):
        journal.decide("t-1", run.calls[0].id, False)
    assert go(journal, Bank(log), "done") == "done"
    events = journal.events("t-1")
    assert (go(journal, bank := Bank(log)), bank.paid) == ("done", 0)
    assert (log, journal.events("t-1")) == ([("charge", 5), ("refund", 900)], events)
    assert [e.outcome for e in events if e.type == "run_finished"] == ["paused", "done"]


def exits():
    raise kotto.Exit(Answer("from a tool", 1))


@pytest.mark.parametrize("reply", [Answer("a", 0.5), call("act")])
def test_a_stored_value_has_its_type_and_needs_no_model(journal, reply):
    first = go(journal, Doer(exits), reply, wanted=Answer)
    assert (
        go(journal, Doer(None), using=Config(model="openai", api_key=None), wanted=Answer) == first
    )


def test_a_chat_gains_a_kept_exchange_once(journal):
    def ask(chat, *replies):
        chat.gen(str, "Go.", using=[Bank(), Config(model=Script(*replies)), journal.run("t")])

    with pytest.raises(kotto.ServerError):
        ask(chat := Chat(), CHARGE, kotto.ServerError("down"))
    assert len(results(chat.history)) == 1
    ask(chat, "done")
    ask(chat)
    ask(restarted := Chat())
    assert (chat.history, len(results(chat.history))) == (restarted.history, 1)


def test_a_run_that_was_ended_on_purpose_stays_ended(journal):
    with pytest.raises(OSError, match="jammed"):
        go(journal, Till(), call("close", how="interrupt"))
    with pytest.raises(kotto.KottoError, match="OSError: drawer jammed"):
        go(journal, Till())


def test_a_reply_that_an_observer_stopped_is_put_to_it_again(journal):
    def veto(turn):
        raise PermissionError

    for replies in ([CHARGE], []):
        with pytest.raises(PermissionError):
            go(journal, bank := Bank(), *replies, using=kotto.Observer(veto))
        assert bank.log == []
    assert (go(journal, bank, "done"), bank.log) == ("done", [("charge", 5)])


def test_an_approver_is_asked_if_there_was_none_before(journal):
    with pytest.raises(Paused):
        go(journal, Bank(), REFUND)
    assert go(journal, Bank(), "done", using=Config(approve=lambda *_: True)) == "done"


def test_an_approved_call_that_no_longer_fits_can_be_denied(journal):
    with pytest.raises(Paused) as caught:
        go(journal, bank := Bank(), REFUND)
    journal.decide("t-1", caught.value.calls[0].id, True)
    with pytest.raises(kotto.ResumeError, match="no such tool"):
        go(journal, bank.charge)
    journal.decide("t-1", caught.value.calls[0].id, False)
    assert go(journal, bank.charge, "done") == "done"


@pytest.mark.parametrize(
    "other", [(str, "Stop.", Bank()), (int, "Go.", Bank()), (str, "Go.", Doer(0))]
)
def test_an_id_belongs_to_one_call(journal, other):
    go(journal, Bank(), "done")
    with pytest.raises(kotto.ResumeError, match="new id"):
        kotto.gen(*other[:2], using=[other[2], journal.run("t-1")])
    journal.delete("t-1")
    assert (journal.runs(), go(journal, Bank(), "anew")) == ([], "anew")


def test_a_held_run_is_refused_to_others(journal):
    def meanwhile():
        with pytest.raises(kotto.RunBusyError):
            go(journal, Doer(None))
        with pytest.raises(kotto.RunBusyError):
            journal.delete("t-1")
        return [run.status for run in journal.runs()], go(journal, [], "other", id="t-2")

    go(journal, Doer(meanwhile), call("act"), "done")
    assert journal.events("t-1")[3].result == '[["running"],"other"]'


def test_threads_and_tasks_share_a_new_file(journal):
    async def many(prefix):
        config = Config(model=Script(*["ok"] * 5))
        runs = (kotto.agen(str, using=[config, journal.run(f"{prefix}{n}")]) for n in range(5))
        await asyncio.gather(*runs)

    threads = [threading.Thread(target=asyncio.run, args=[many(prefix)]) for prefix in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [run.status for run in journal.runs()] == ["done"] * 20


def test_a_cancel_inside_a_tool_leaves_its_outcome_to_a_person(journal):
    async def hang():
        entered.set()
        await asyncio.Event().wait()

    async def main():
        using = [Doer(hang), Config(model=Script(call("act"))), journal.run("t-1")]
        async with kotto.watch(kotto.agen(str, "Go.", using=using)):
            await entered.wait()

    entered = asyncio.Event()
    asyncio.run(main())
    (run,) = journal.runs()
    with pytest.raises(Paused) as caught:
        go(journal, Doer(None))
    assert (run.status, run.calls, run.calls[0].needs) == ("paused", caught.value.calls, "outcome")


@pytest.mark.parametrize("use", ["events", "delete", "decide"])
def test_an_unknown_id_is_named(journal, use):
    for _ in range(2):
        with pytest.raises(kotto.UsageError, match="no run 'nothing'"):
            getattr(journal, use)("nothing", *["call_1", True] * (use == "decide"))
        go(journal, Bank(), "done")


@pytest.mark.parametrize("id", ["", 5, None, "a\nb", "x" * 201])
def test_a_bad_id_is_refused(journal, id):
    with pytest.raises(kotto.UsageError, match="printable text"):
        journal.run(id)


@pytest.mark.parametrize(
    "arguments",
    ['{"\\ud800": "\\udfff"}', '{"cents": 1e999}', '{"a":' * 400 + "1" + "}" * 400, "{\udcff"],
    ids=["surrogates", "huge", "deep", "broken"],
)
def test_whatever_a_model_writes_can_be_stored(journal, arguments):
    def ask(*replies):
        chat = Chat(Bank(), history=kotto.History().user("caf\udce9"))
        return chat.gen(str, using=[Config(model=Script(*replies)), journal.run("t")])

    odd = [kotto.Call("\udcff", "charge", arguments), kotto.Call("", "\udcff", "{}")]
    with pytest.raises(kotto.ServerError):
        ask(odd, kotto.ServerError("\udcff"))
    assert (ask("done"), ask()) == ("done", "done")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_that_a_tool_forks_does_not_write_to_the_run(journal):
    def fork():
        worker = multiprocessing.get_context("fork").Process(target=kotto.gen, args=[str])
        worker.start()
        worker.join(30)
        return worker.exitcode

    assert go(journal, Doer(fork), call("act"), "done") == "done"
    assert [each.result for each in journal.events("t-1") if each.type == "call_finished"] == ["0"]


def test_a_program_that_keeps_no_run_imports_nothing_for_it(tmp_path):
    program = (
        "import sys, kotto; from kotto.testing import Script;"
        " kotto.gen(str, using=[kotto.Config(model=Script('Hi.'))]); print(*sys.modules)"
    )
    loaded = command("python", "-c", program, cwd=tmp_path).stdout.split()
    assert "kotto._loop.state" in loaded
    assert {"filelock", "kotto._journal", "sqlite3", "temporalio"}.isdisjoint(loaded)
