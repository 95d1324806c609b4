"""How a call is run: together with others, under a time limit, after approval, and if it fails."""

import asyncio
import logging
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from types import SimpleNamespace

import pytest

import kotto
from kotto import Chat, Config, Exit, Feedback, Tool, use
from kotto.testing import Script, call
from support.bank import Bank, results
from support.keyboard import typing
from support.requests import last
from support.servers import Server, calls
from support.shop import Doer

EXIT = call("exit")


class Crowd:
    """Its parallel calls return only once three of them are under way."""

    def __init__(self):
        self.barrier, self.log = threading.Barrier(3), []

    @use(parallel=True)
    def meet(self, n: int) -> int:
        self.barrier.wait(30)
        self.log.append("met")
        return n

    @use(read_only=True)
    async def meet_later(self, n: int) -> int:
        return await asyncio.to_thread(self.meet, n)

    @use(parallel=True)
    def leave(self) -> None:
        self.barrier.wait(30)
        raise Exit("left")

    @use
    def alone(self) -> None:
        self.log.append("alone")


@pytest.mark.parametrize("inline", [False, True])
def test_neighbouring_parallel_calls_run_together_and_keep_their_order(script, do, inline):
    three = [call("meet", n=1), call("meet_later", n=2), call("meet", n=3)]
    script([*three, call("alone"), *three], EXIT, inline_tools=inline)
    do(chat := Chat(), "run", crowd := Crowd())
    assert crowd.log == [*["met"] * 3, "alone", *["met"] * 3]
    assert [text for _, text in results(chat.history)[:7]] == [*"123", "null", *"123"]


def test_calls_that_are_under_way_finish_when_a_neighbour_ends_the_run(script, do):
    script([call("leave"), call("meet", n=1), call("meet_later", n=2), call("alone")])
    assert do(chat := Chat(), "run", Crowd()) == "left"
    assert [text[:7] for _, text in results(chat.history)] == ["Accepte", "1", "2", "Not run"]


def test_a_cancel_keeps_the_results_of_parallel_calls_that_had_ended():
    async def main():
        async with kotto.watch(chat.agen(str, using=tools)) as run:
            async for event in run:
                if event.type == "call_finished":
                    break

    hang = Tool("hang", "", {}, lambda: asyncio.Event().wait(), parallel=True)
    tools = [hang, Tool("quick", "", {}, lambda: 1, read_only=True)]
    chat = Chat(Config(model=Script([call("hang"), call("quick")])))
    asyncio.run(main())
    assert [text[:9] for _, text in results(chat.history)] == ["Cancelled", "1"]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_call_that_takes_too_long_fails(script, do, asynchronous):
    async def sleep():
        try:
            await asyncio.Event().wait()
        finally:
            over.set()

    over, model = threading.Event(), script(call("slow"), "ok", inline_tools=True)
    slow = Tool("slow", "", {}, sleep if asynchronous else lambda: over.wait(30), timeout=0.05)
    assert do(kotto, "gen", str, using=[slow]) == "ok"
    assert "may have taken effect" in last(model)
    assert over.is_set() is asynchronous
    with pytest.raises(TimeoutError, match="slow"):
        do(slow, "call")
    over.set()


def test_a_tools_own_timeout_error_is_an_ordinary_failure(script, do):
    def fetch():
        raise TimeoutError("the mirror is slow")

    model = script(call("fetch"), "ok")
    do(kotto, "gen", str, using=[Tool("fetch", "", {}, fetch, timeout=30)])
    assert "the mirror is slow" in last(model)


def test_a_tool_that_timed_out_pays_for_no_more_requests(script):
    def slow():
        try:
            go.wait(30)
            kotto.gen(str)
        finally:
            over.set()

    go, over, model = threading.Event(), threading.Event(), script(call("slow"), "ok", "unused")
    kotto.gen(str, using=[Tool("slow", "", {}, slow, timeout=0.05)])
    go.set()
    assert (over.wait(30), len(model.requests)) == (True, 2)


@pytest.mark.parametrize("timeout", [0, -1, "5", True, float("nan")])
def test_a_bad_timeout_is_refused(timeout):
    with pytest.raises(kotto.UsageError, match="seconds"):
        Tool("slow", "", {}, print, timeout=timeout)


def test_each_call_knows_itself(script, do):
    script(*[[call("act"), call("act")], EXIT] * 2)
    seen, heard = [], []
    for _ in range(2):
        agent = Doer(lambda: seen.append(kotto.current_call()))
        do(kotto, "run", agent, using=[kotto.Listener(heard.append)])
    started = [(event.run_id, event.call.id) for event in heard if event.type == "call_started"]
    assert [(each.run_id, each.id) for each in seen] == started
    assert len({each.key for each in seen}) == 4
    with pytest.raises(kotto.UsageError, match="inside a tool"):
        kotto.current_call()


@dataclass
class Verdict:
    approved: bool


@use(confirm=True)
def pay(amount: Decimal, on: date, dry_run: bool = True) -> None: ...


def test_approval_judges_the_validated_arguments(script, do):
    asked, written = [], {"amount": "1.50", "on": "2030-01-31", "dry_run": "false"}
    script(call("pay", **written), "ok", approve=lambda *call: not asked.append(call))
    do(kotto, "gen", str, using=[pay])
    do(kotto.tools(pay)[0], "call", written)
    assert asked == [("pay", written | {"dry_run": False})] * 2


@pytest.mark.parametrize("verdict", ["no", "", b"no", (False, "no"), [], {"a": 0}, Verdict(False)])
def test_text_or_a_container_is_no_verdict(script, do, verdict):
    script(call("consult", question="?"), call("refund", cents=1), approve=lambda *_: verdict)
    with pytest.raises(kotto.UsageError, match="Return True, False"):
        do(kotto, "gen", str, using=[bank := Bank()])
    assert bank.log == []


@pytest.mark.parametrize("raises", [False, True])
def test_feedback_refuses_with_a_reason(script, do, raises):
    def approve(name, arguments):
        if raises:
            raise Feedback("Over the limit.")
        return Feedback("Over the limit.")

    model = script(call("refund", cents=1), "ok", approve=approve)
    do(kotto, "gen", str, using=[bank := Bank()])
    assert (bank.log, "Over the limit." in last(model)) == ([], True)


def test_a_cancelled_question_leaves_the_terminal_to_the_next(script, monkeypatch, capsys):
    async def ask(cents):
        script(call("refund", cents=cents))
        async with kotto.watch(kotto.agen(str, using=[Bank()])):
            shown = ""
            while f"cents={cents}" not in (shown := shown + capsys.readouterr().err):
                await asyncio.sleep(0.01)
        return cents

    async def main():
        return [await asyncio.wait_for(ask(cents), 30) for cents in (1, 2)]

    with typing("") as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert asyncio.run(main()) == [1, 2]


def crash():
    raise KeyError("the password")


@pytest.mark.parametrize("setting", ["tell", "hide"])
def test_a_crash_is_logged_with_its_traceback(script, do, caplog, setting):
    model = script(call("act"), EXIT, tool_errors=setting)
    do(kotto, "run", Doer(crash))
    (record,) = caplog.records
    assert (record.levelno, "in crash" in caplog.text) == (logging.ERROR, True)
    assert ("the password" in last(model)) is (setting == "tell")


def test_a_crash_can_end_the_run(script, do, caplog):
    script(call("act"), tool_errors="raise")
    with pytest.raises(KeyError):
        do(chat := Chat(), "run", Doer(crash))
    assert (len(results(chat.history)), len(caplog.records)) == (1, 1)


@pytest.mark.parametrize("error", [kotto.AuthenticationError, kotto.QuotaError])
def test_a_refused_key_inside_a_tool_reaches_the_caller(script, do, error):
    script(call("act"), error("No."), EXIT)
    with pytest.raises(error):
        do(kotto, "run", Doer(lambda: kotto.gen(str)))


def test_only_a_script_lets_a_failed_assert_through():
    class OwnModel:
        name, protocol, context_window = "own", "native", None
        complete = Script(call("act"), call("exit", value=1)).complete

    def check():
        raise AssertionError("not in stock")

    assert kotto.run(Doer(check), using=[Config(model=OwnModel())]) == 1


class Line:
    """As a connection, it belongs to the loop that it was first used on."""

    def __init__(self):
        self.loops = set()

    @use(parallel=True)
    async def send(self) -> None:
        await asyncio.sleep(0.001)
        self.loops.add(asyncio.get_running_loop())


def send(line, *using):
    model = Script(call("send"), [call("send"), call("send")], EXIT)
    kotto.run(line, using=[Config(model=model), *using])


def test_async_tools_meet_one_loop_from_any_sync_caller():
    async def in_notebook():
        send(line)

    async def passing(chat, generate):
        return await generate()

    send(line := Line())
    asyncio.run(in_notebook())
    send(line, kotto.Mode(passing))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, [line] * 12))
    assert len(line.loops) == 1


def test_async_tools_stay_on_an_async_callers_loop_inside_a_plain_tool(script):
    async def main():
        await kotto.arun(Doer(lambda: send(line)))
        return asyncio.get_running_loop()

    line = Line()
    script(call("act"), EXIT)
    assert {asyncio.run(main())} == line.loops


def test_an_async_tool_may_call_a_sync_entry_point(script, do):
    async def blocks():
        send(line)

    line = Line()
    script(call("act"), EXIT)
    do(kotto, "run", Doer(blocks))
    assert len(line.loops) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_has_its_own_loop_and_no_held_lock():
    def hold():
        with chat._memory._lock:
            held.set()
            done.wait(30)

    send(line := Line())
    held, done = threading.Event(), threading.Event()
    with Server(then=calls("exit")) as server:
        chat = Chat(Config(model="compatible:test", base_url=server.url))
        threading.Thread(target=hold).start()
        held.wait(30)
        if not (child := os.fork()):
            try:
                send(line)
                chat.run(line)
            finally:
                os._exit(len(line.loops))
        done.set()
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    send(line)
    assert len(line.loops) == 1


@pytest.mark.parametrize(
    "verdict", [Enum("Verdict", "DENIED").DENIED, SimpleNamespace(ok=False), Future(), print]
)
def test_an_object_that_is_always_true_is_no_approval(script, verdict):
    script(call("refund", cents=900), approve=lambda *_: verdict)
    with pytest.raises(kotto.UsageError, match="was not run"):
        kotto.gen(str, using=[bank := Bank()])
    assert bank.log == []


def test_the_model_is_told_what_a_failed_specialist_had_done(script):
    inner = [call("balance", account="a"), call("charge", cents=5)]
    asked = script(call("consult_once", question="?"), inner, kotto.ServerError("down"), "done")
    kotto.gen(str, using=[Bank()])
    assert "down [It had already called charge, which may" in last(asked)


def test_a_call_with_an_odd_id_runs(script):
    script(kotto.Call("\udcff", "charge", '{"cents": 5}'), "done")
    kotto.gen(str, using=[bank := Bank()])
    assert bank.log == [("charge", 5)]
