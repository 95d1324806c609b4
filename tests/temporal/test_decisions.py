"""An approval runs exactly what was approved, once, on Temporal too."""

import asyncio
import json
import threading
from dataclasses import replace

import pytest
from temporalio.client import Client

import kotto
from kotto import use
from kotto.temporal import Cluster, _client
from kotto.testing import Script, call
from support.bank import Bank
from support.cluster import plan, until, waiting_in, worker_here
from support.process import command


def scripted(*replies):
    return kotto.Config(model=Script(*replies))


def told(settings):
    return [each.text for each in settings.model.requests[-1].messages if each.role == "tool"]


class Courier:
    def __init__(self, log):
        self.log = log

    @use(confirm=True)
    def send(self, parcel: str) -> None:
        self.log.append(parcel)
        raise kotto.Pause


def test_a_later_question_has_a_new_id_that_a_repeated_decision_misses(server, cluster, tmp_path):
    log, settings = [], scripted(call("send", parcel="a"), call("exit"))

    def decide(*words):
        words = "decide", "again", *words, "--temporal", server.address
        return command("kotto", *words, cwd=tmp_path)

    with worker_here(cluster, lambda: Courier(log), settings) as queue:
        (first,) = waiting_in(cluster, "again", queue)
        assert decide("--approve").returncode == 0
        (second,) = waiting_in(cluster, "again", queue)
        assert (first.needs, second.needs) == ("approval", "result") and first.id != second.id
        with pytest.raises(kotto.UsageError, match=f"decided already. These wait: {second.id}"):
            cluster.decide("again", first.id, True)
        unseen = decide("--approve")
        assert unseen.returncode == 2 and "not the run's first question" in unseen.stderr
        cluster.decide("again", second.id, kotto.Returned("Signed."))
        cluster.run("again", queue)
    assert log == ["a"] and told(settings) == ['"Signed."']


def test_an_invalid_edit_is_told_once_and_the_call_still_waits(cluster):
    log, settings = [], scripted([call("refund", cents=n) for n in (1, 2)], call("exit"))
    with worker_here(cluster, lambda: Bank(log), settings) as queue:
        first, second = waiting_in(cluster, "edited", queue)
        cluster.decide("edited", second.id, kotto.Edited({"cents": "many"}))
        until(lambda: cluster._info_of("edited").status == "paused")
        cluster.decide("edited", first.id, True)
        with pytest.raises(kotto.ResumeError, match=r"(?s)not valid, so the call still .*cents"):
            cluster.run("edited", queue)
        assert waiting_in(cluster, "edited", queue) == (second,)
        assert log == [("refund", 1)]
        cluster.decide("edited", second.id, kotto.Edited({"cents": 20}))
        cluster.run("edited", queue)
    assert log == [("refund", 1), ("refund", 20)] and "20" in told(settings)[1]


class Payments:
    def __init__(self, log):
        self.log = log

    @use(confirm=True)
    def pay(self, cents: int, account: str = "test") -> None:
        self.log.append(account)


class Payouts(Payments):
    @use(confirm=True)
    def pay(self, cents: int, account: str = "live") -> None:
        self.log.append(account)


def test_a_deploy_that_changes_a_call_voids_its_approval(cluster):
    log, deployed, settings = [], [Payments], scripted(call("pay", cents=1), call("exit"))
    with worker_here(cluster, lambda: deployed[-1](log), settings) as queue:
        (before,) = waiting_in(cluster, "redeployed", queue)
        deployed.append(Payouts)
        cluster.decide("redeployed", before.id, True)
        (after,) = waiting_in(cluster, "redeployed", queue)
        assert (before.agent, before.defaults) == ("Payments", {"account": "test"})
        assert (after.agent, after.defaults) == ("Payouts", {"account": "live"})
        assert after.id != before.id and not log
        cluster.decide("redeployed", after.id, True)
        cluster.run("redeployed", queue)
    assert log == ["live"]


class Fleet:
    def __init__(self, logs, labelled):
        self.logs, self.labelled = logs, labelled

    @use(idempotent=True)
    async def tidy(self) -> None:
        def one(name):
            def reply(request):
                has_called = any(each.role == "tool" for each in request.messages)
                return "Done." if has_called else call("refund", cents=1)

            label = [kotto.Label(name)] * self.labelled
            return kotto.agen(str, "Go.", using=[Bank(self.logs[name]), scripted(reply), *label])

        await asyncio.gather(*map(one, self.logs))


def test_labelled_siblings_keep_their_decisions_in_any_order_and_twins_are_refused(cluster):
    logs, labelled = {"staging": [], "production": []}, [True]

    def fleet():
        logs[name] = logs.pop(name := next(iter(logs)))
        return Fleet(logs, labelled[-1])

    with worker_here(cluster, fleet, scripted(call("tidy"), call("exit"), call("tidy"))) as queue:
        calls = {each.path: each for each in waiting_in(cluster, "siblings", queue)}
        cluster.decide("siblings", calls["tidy()", "staging"].id, True)
        assert waiting_in(cluster, "siblings", queue) == (calls["tidy()", "production"],)
        cluster.decide("siblings", calls["tidy()", "production"].id, False)
        cluster.run("siblings", queue)
        labelled.append(False)
        with pytest.raises(kotto.UsageError, match=r"kotto\.Label"):
            cluster.run("twins", queue)
    assert logs == {"staging": [("refund", 1)], "production": []}


class Priced(Script):
    async def complete(self, request, emit):
        return replace(await super().complete(request, emit), usage=kotto.Usage(90, 10, turns=1))


def test_a_budget_and_the_listed_usage_count_the_whole_run_across_moves(cluster):
    log, settings = [], kotto.Config(model=Priced(*[call("refund", cents=1)] * 3))
    with worker_here(cluster, lambda: [Bank(log), kotto.token_budget(250)], settings) as queue:
        for _ in range(2):
            cluster.decide("budgeted", waiting_in(cluster, "budgeted", queue)[0].id, True)
        with pytest.raises(kotto.BudgetError):
            cluster.run("budgeted", queue)
    assert len(log) == 2 and cluster._info_of("budgeted").usage == kotto.Usage(270, 30, 3)


class Slow:
    def __init__(self, log, go_on):
        self.log, self.go_on = log, go_on

    @use(timeout=0.3)
    def pay(self) -> str:
        self.log.append("paid")
        self.go_on.wait(60)
        return "receipt 7"

    @use(timeout=0.3)
    async def wire(self) -> None:
        await asyncio.sleep(60)


def test_a_run_is_held_until_a_timed_out_thread_ends_and_then_goes_on(cluster):
    log, go_on = [], threading.Event()
    settings = scripted(call("pay"), call("wire"), call("exit"))
    with worker_here(cluster, lambda: Slow(log, go_on), settings) as queue:
        (waiting,) = waiting_in(cluster, "late", queue)
        assert waiting.needs == "outcome"
        for refused in (
            lambda: cluster.decide("late", waiting.id, True),
            lambda: cluster.run("late", queue),
            lambda: cluster.delete("late"),
        ):
            with pytest.raises(kotto.RunBusyError, match="still running on its worker"):
                refused()
        go_on.set()
        # An async tool is cancelled, so nothing holds the run.
        (wire,) = until(lambda: [c for c in cluster._info_of("late").calls if c.name == "wire"])
        with pytest.raises(kotto.UsageError, match="not waiting"):
            cluster.decide("late", waiting.id, True)
        cluster.decide("late", wire.id, False)
        cluster.run("late", queue)
    assert log == ["paid"] and told(settings)[0] == '"receipt 7"'


def test_a_hold_ends_with_its_worker(server, hasty, new_site):
    site = new_site(server.address)
    (doomed,) = site.hire()
    asked = "unheld", site.queue, plan([("hurry", {"order": "slow"})], [("report", {})])
    site.hold("slow")
    (waiting,) = waiting_in(hasty, *asked)
    site.worker_in("slow")
    doomed.kill()
    site.hire()

    def is_decided():
        try:
            return hasty.decide("unheld", waiting.id, kotto.Returned(None)) is None
        except kotto.RunBusyError:
            return False

    until(is_decided)
    assert hasty.run(*asked) == {"shipped": 0, "calls": 0} and len(site.did("slow")) == 1


def test_many_clients_decide_at_once_and_no_decision_rewrites_the_others(
    server, cluster, monkeypatch
):
    monkeypatch.setattr(_client, "_DECIDING_AT_ONCE", 11)  # As with several processes.
    log, settings = [], scripted([call("refund", cents=n) for n in range(30)], call("exit"))
    deciding = threading.Event()

    def bank():
        if settings.model.requests:
            deciding.wait(60)
        return Bank(log)

    async def decide(calls):
        client = await Client.connect(server.address)
        await asyncio.gather(*(Cluster(client).adecide("many", c.id, c is calls[7]) for c in calls))
        return await client.get_workflow_handle("many").fetch_history()

    with worker_here(cluster, bank, settings) as queue:
        try:
            history = asyncio.run(decide(waiting_in(cluster, "many", queue)))
            assert cluster._info_of("many").calls == ()
        finally:
            deciding.set()
        cluster.run("many", queue)
    assert log == [("refund", 7)]
    memos = [e.workflow_properties_modified_event_attributes.upserted_memo for e in history.events]
    assert sum("kotto" in each.fields for each in memos) <= 4


def test_a_batch_knows_its_lines_by_content_and_finds_those_named_by_number(
    cluster, site, tmp_path
):
    message = plan([("ship", {"order": "line"})], [("report", {})])
    words = ["kotto", "run", "any.py", "--temporal", site.address, "--queue", site.queue]
    cluster._run(
        "lines:1", site.queue, _client.Inputs([message], '{"n": 1, "m": 0}'), _client.Options()
    )
    until(lambda: "lines:1" in [each.id for each in cluster.runs()])
    for lines in ('{"n": 2}\n{"n": 1, "m": 0}\n', '{"n":3}\n{"m":0,"n":1}\n{"n":2}\n'):
        more = "--run-id", "lines", "--input", "-", "--", message
        done = command(*words, *more, cwd=tmp_path, input=lines)
        assert {json.loads(each)["shipped"] for each in done.stdout.splitlines()} == {1}
    assert len(site.did("line")) == 3
