"""`Cluster`, against a real server and workers that stay up."""

import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

import pytest
from temporalio.client import Client

import kotto
from kotto.temporal import Cluster, ClusterError, _client, _relay
from kotto.testing import Script, call
from support.bank import Bank
from support.cluster import free_port, plan, until
from support.servers import Failure

REPORT = [("report", {})]


@kotto.schema
@dataclass
class Tally:
    shipped: int
    calls: int


def ship(order):
    return [("ship", {"order": order})]


def pause_of(cluster, *asked):
    with pytest.raises(kotto.Paused) as caught:
        cluster.run(*asked)
    return caught.value


def history_of(server, run_id):
    async def fetch():
        client = await Client.connect(server.address)
        return await client.get_workflow_handle(run_id).fetch_history()

    return asyncio.run(fetch())


def activities(history):
    scheduled = (each.activity_task_scheduled_event_attributes for each in history.events)
    return [each for each in scheduled if each.activity_type.name]


def results(cluster, run_id):
    return [each.result for each in cluster.events(run_id) if each.type == "call_finished"]


@asynccontextmanager
async def serving(cluster, queue, factory, *using):
    worker = asyncio.create_task(cluster.aserve(queue, factory, using=using))
    try:
        yield
    finally:
        worker.cancel()
        with suppress(asyncio.CancelledError):
            await worker


def test_each_request_and_call_is_an_activity_and_no_key_is_stored(server, cluster, site):
    asked, before = ("plain", site.queue, plan(ship("plain"), REPORT)), site.model.count
    assert cluster.run(*asked) == {"shipped": 1, "calls": 1}
    assert cluster.run(*asked, returns=Tally) == Tally(1, 1)
    assert len(site.did("plain")) == 1 and site.model.count == before + 2
    history = history_of(server, "plain")
    names = [each.activity_type.name.removeprefix("kotto.") for each in activities(history)]
    assert names == ["resume", "ask", "call", "ask", "call"]
    assert {each.heartbeat_timeout.seconds for each in activities(history)} == {10}
    assert site.KEY in str(site.model.requests[-1].headers)
    stored = b"".join(each.SerializeToString() for each in history.events)
    assert b"shipped" in stored and site.KEY.encode() not in stored
    turn = ["reply", "call_started", "call_finished"]
    assert [e.type for e in cluster.events("plain")] == ["run_started", *turn * 2, "run_finished"]
    with pytest.raises(kotto.ResumeError, match="other inputs"):
        cluster.run("plain", site.queue, "Something else.")
    with pytest.raises(kotto.ResumeError, match="does not fit `returns`"):
        cluster.run(*asked, returns=int)


def test_each_decision_is_taken_once_and_only_marked_attributes_are_set_back(cluster, site):
    refunds = [("refund", {"order": f"r{n}"}) for n in range(3)]
    asked = "decided", site.queue, plan(ship("r"), refunds, REPORT)
    paused = pause_of(cluster, *asked)
    assert [(c.name, c.arguments, c.needs) for c in paused.calls] == [
        (*each, "approval") for each in refunds
    ]
    assert pickle.loads(pickle.dumps(paused)).calls == paused.calls
    with pytest.raises(kotto.UsageError, match=r"cluster\.decide"):
        paused.resume({})
    listed = until(lambda: [r for r in cluster.runs() if r.id == "decided" and r.calls])[0]
    assert (listed.status, listed.agent, listed.calls) == ("paused", "Warehouse", paused.calls)

    def approve(_):
        try:
            return cluster.decide("decided", paused.calls[0].id, True)
        except kotto.UsageError as error:
            return "decided already" in str(error)

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(approve, range(4)), key=bool) == [None, True, True, True]
    cluster.decide("decided", paused.calls[2].id, kotto.Returned(7))
    assert pause_of(cluster, *asked).calls == paused.calls[1:2]
    cluster.decide("decided", paused.calls[1].id, kotto.Feedback("Too late."))
    assert cluster.run(*asked) == {"shipped": 1, "calls": 0}
    assert [len(site.did(f"r{n}")) for n in range(3)] == [1, 0, 0]
    assert {"Too late.", "7"} < set(results(cluster, "decided"))


def test_a_generation_inside_a_tool_pauses_and_goes_on(cluster, site):
    asked = "consulted", site.queue, plan([("consult", {"order": "n"})], REPORT)
    before = site.model.count
    cluster.decide("consulted", pause_of(cluster, *asked).calls[0].id, True)
    cluster.run(*asked)
    assert (len(site.did("n-a")), len(site.did("n")), site.model.count - before) == (1, 1, 5)


def test_callers_that_race_share_one_run(cluster, site):
    async def race():
        asked = "raced", site.queue, plan(ship("raced"), REPORT)
        return await asyncio.gather(*(cluster.arun(*asked) for _ in range(8)))

    assert asyncio.run(race()) == [{"shipped": 1, "calls": 1}] * 8
    assert len(site.did("raced")) == 1


def test_a_failed_run_goes_on_unless_it_was_ended_on_purpose(cluster, site):
    site.model.steps.extend([site.model.then, Failure(401, f"{site.KEY} is wrong")])
    asked = "mended", site.queue, plan(ship("mended"), [("give_up", {})])
    with pytest.raises(kotto.AuthenticationError) as caught:
        cluster.run(*asked)
    assert site.KEY not in str(caught.value)
    for _ in range(2):
        with pytest.raises(kotto.KottoError, match="ValueError: no stock"):
            cluster.run(*asked)
    assert len(site.did("mended")) == 1
    assert [each.type for each in cluster.events("mended")].count("run_started") == 2


def test_history_grows_in_step_with_the_run(server, cluster, site):
    sizes = []
    for steps in (2, 20):
        turns = [[("look", {"shelf": "s", "size": 5000})]] * steps
        cluster.run(f"long-{steps}", site.queue, plan(*turns, REPORT))
        sizes.append(sum(each.ByteSize() for each in history_of(server, f"long-{steps}").events))
    assert 5 < sizes[1] / sizes[0] < 11


def test_what_temporal_cannot_take_is_refused(cluster, site):
    with pytest.raises(kotto.UsageError, match="inputs are over 1,000,000 bytes"):
        cluster.run("large", site.queue, "x" * 1_000_001)
    with pytest.raises(kotto.UsageError, match="1,000,000 bytes for its value"):
        cluster.run("large", site.queue, plan([("report", {"size": 1_100_000})]))


def test_a_deleted_run_is_unknown(cluster, site):
    run_id = "gone \"é' OR 1"
    pause_of(cluster, run_id, site.queue, plan([("refund", {"order": "gone"})]))
    cluster.delete(run_id)

    def is_gone():
        try:
            cluster.events(run_id)
        except kotto.UsageError as error:
            return "There is no run" in str(error)
        except ClusterError:
            return False

    assert until(is_gone)


def test_no_worker_no_server_and_no_namespace(server, cluster, monkeypatch):
    monkeypatch.setattr(_client, "WORKER_WAIT", 0)
    with pytest.raises(ClusterError, match="No worker answers on the queue 'nobody'"):
        cluster.run("unserved", "nobody", "Hi")
    with pytest.raises(kotto.UsageError, match="There is no run 'unserved'"):
        cluster.decide("unserved", "call", True)
    with pytest.raises(ClusterError, match=r"Cannot reach Temporal at 127\.0\.0\.1"):
        Cluster(f"127.0.0.1:{free_port()}").runs()
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "misspelt")
    with pytest.raises(ClusterError, match=r"misspelt.*TEMPORAL_NAMESPACE"):
        Cluster(server.address).run("any", "any")


def test_a_worker_in_this_process_runs_modes_handoffs_and_listeners(cluster):
    log, heard = [], []
    script = Script(call("to_vault"), call("unlock"), call("withdraw", bars=2), call("exit"))

    async def wrap(chat, generate):
        return {"wrapped": await generate()}

    async def main():
        using = kotto.Config(model=script), kotto.Listener(heard.append), kotto.Mode(wrap)
        async with serving(cluster, "bank", lambda: Bank(log), *using):
            with pytest.raises(kotto.Paused) as caught:
                await cluster.arun("vault", "bank", "Two bars.", kotto.Image("eA=="))
            await cluster.adecide("vault", caught.value.calls[0].id, True)
            return await cluster.arun("vault", "bank", "Two bars.", kotto.Image("eA=="))

    assert asyncio.run(main()) == {"wrapped": None}
    assert log == [("withdraw", 2)] and results(cluster, "vault")[2] == "1"
    assert any(each.images for each in script.requests[0].messages)
    assert [e.outcome for e in heard if e.type == "run_finished"] == ["paused", "done"]


class Count(kotto.Prompt[Tally, int]):
    """Add {{shipped}} and {{calls}}."""


def test_a_typed_prompt_takes_a_value_and_a_bad_one_leaves_the_id_free(cluster):
    script = Script(3)

    async def main():
        async with serving(cluster, "sums", Count, kotto.Config(model=script)):
            with pytest.raises(kotto.ArgumentError, match="calls"):
                await cluster.arun("sum", "sums", {"shipped": 1})
            return await cluster.arun("sum", "sums", Tally(1, 2), returns=int)

    assert asyncio.run(main()) == 3
    assert "Add 1 and 2." in script.requests[0].messages[-1].text


class Saboteur:
    entered = 0

    @kotto.use(idempotent=True)
    async def drop_the_run(self) -> None:
        Saboteur.entered += 1
        asyncio.current_task().cancel()
        await asyncio.sleep(1)


def test_a_step_that_loses_every_worker_is_not_tried_for_ever(cluster):
    async def main():
        settings = kotto.Config(model=Script(call("drop_the_run")))
        async with serving(cluster, "saboteurs", Saboteur, settings):
            await cluster.arun("dropped", "saboteurs")

    with pytest.raises(ClusterError, match="5 workers in a row"):
        asyncio.run(main())
    assert Saboteur.entered == 5


def test_a_call_that_was_approved_otherwise_takes_no_decision(cluster):
    log, started, go_on = [], threading.Event(), threading.Event()
    settings = [kotto.Config(model=Script(call("refund", cents=1), call("exit")))]

    def bank():
        return [Bank(log, lambda _: (started.set(), go_on.wait(60))), *settings]

    async def main():
        async with serving(cluster, "tellers", bank):
            with pytest.raises(kotto.Paused) as caught:
                await cluster.arun("overtaken", "tellers")
            settings.append(kotto.Config(approve=lambda *_: True))
            run = asyncio.create_task(cluster.arun("overtaken", "tellers"))
            await asyncio.to_thread(started.wait, 60)
            with pytest.raises(kotto.UsageError, match="decided already"):
                await cluster.adecide("overtaken", caught.value.calls[0].id, False)
            with pytest.raises(kotto.RunBusyError):
                await cluster.adelete("overtaken")
            go_on.set()
            await run

    asyncio.run(main())
    assert log == [("refund", 1)]


def test_a_run_that_is_cancelled_on_temporal_stays_so(server, cluster, site):
    hold, turns = site.hold("halted"), plan(ship("halted"), ship("never"), REPORT)

    async def main():
        run = asyncio.create_task(cluster.arun("halted", site.queue, turns))
        await asyncio.to_thread(site.worker_in, "halted")
        await (await Client.connect(server.address)).get_workflow_handle("halted").cancel()
        await run

    with pytest.raises(kotto.KottoError, match="was cancelled"):
        asyncio.run(main())
    hold.unlink()
    with pytest.raises(kotto.KottoError, match="was cancelled"):
        cluster.run("halted", site.queue, turns)
    assert not site.did("never")


def test_a_call_that_reached_no_worker_runs_with_no_decision(hasty, monkeypatch):
    log, perform, lost = [], _relay.Relay.perform, []

    async def vanish_before_the_call(relay):
        report = await perform(relay)
        if report.step.name != "kotto.call" or lost:
            return report
        lost.append(relay.end())
        return replace(report, step=replace(report.step, queue="gone"))

    async def main():
        settings = kotto.Config(model=Script(call("charge", cents=1), call("exit")))
        async with serving(hasty, "cashiers", lambda: Bank(log), settings):
            await hasty.arun("unreached", "cashiers")

    monkeypatch.setattr(_relay.Relay, "perform", vanish_before_the_call)
    asyncio.run(main())
    assert lost and log == [("charge", 1)]
    started = [each.call.name for each in hasty.events("unreached") if each.type == "call_started"]
    assert started == ["charge"]


def test_a_kept_result_of_the_largest_size_is_read_after_a_pause(cluster):
    rows = [{"id": n, "text": "é" * 80} for n in range(19_000)]
    model = Script(
        call("rows"),
        call("sign"),
        call("read_result", id="call_1", containing='"id":18999'),
        call("exit"),
    )

    def factory():
        return [
            kotto.Tool("rows", "", {}, lambda: rows),
            kotto.Tool("sign", "", {}, str, confirm=True),
        ]

    async def main():
        async with serving(cluster, "kept", factory, kotto.Config(model=model)):
            with pytest.raises(kotto.Paused):
                await cluster.arun("kept", "kept", {"value": [1, 2]})
            await cluster.adecide("kept", "call_2", True)
            await cluster.arun("kept", "kept", {"value": [1, 2]})

    asyncio.run(main())
    assert model.requests[0].messages[0].text == '{"value":[1,2]}'
    assert model.requests[-1].messages[-1].text.startswith('{"id":18999,')


def test_an_id_is_bound_to_the_hash_that_release_0_2_gave_a_value(cluster, monkeypatch):
    async def refuse(client, id, queue, start):
        raise kotto.UsageError(start.memo.asked)

    monkeypatch.setattr(_client, "_set_going", refuse)
    with pytest.raises(kotto.UsageError, match="73397ed1494f1323ab8253b911c8113e"):
        cluster.run("value", "queue", {"a": [1, "x, y"]})
