"""Workers and servers that are killed, frozen or told to stop."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import kotto
from kotto.temporal import Cluster
from support import cluster as rig
from support.cluster import plan, until

REPORT = [("report", {})]


def ship(order):
    return [("ship", {"order": order})]


@pytest.fixture
def pool():
    pool = ThreadPoolExecutor()
    yield pool
    pool.shutdown(wait=False)


def test_after_a_kill_only_requests_and_idempotent_tools_are_repeated(
    server, hasty, new_site, pool
):
    site, asking, answer = new_site(server.address), threading.Event(), threading.Event()
    (doomed,) = site.hire()
    packing = [("pack", {"order": "quick"}), ("pack", {"order": "slow"})]
    asked = {
        "in-request": plan(ship("before"), REPORT),
        "in-safe": plan(ship("first"), [("look", {"shelf": "safe"})], REPORT),
        "in-unsafe": plan(ship("unsafe"), REPORT),
        "in-parallel": plan(packing, REPORT),
    }

    def stall(request):
        asking.set()
        answer.wait(60)
        return rig.follow_plan(request)

    def start(name):
        return pool.submit(hasty.run, name, site.queue, asked[name])

    holds = [site.hold(each) for each in ("safe", "unsafe", "slow")]
    site.model.steps.extend([rig.follow_plan, stall])
    runs = {"in-request": start("in-request")}
    assert asking.wait(60)
    runs |= {name: start(name) for name in list(asked)[1:]}
    assert {site.worker_in(each) for each in ("safe", "unsafe", "slow")} == {doomed}
    until(lambda: any(each.type == "call_finished" for each in hasty.events("in-parallel")))
    doomed.kill()
    answer.set()
    for each in holds:
        each.unlink()
    site.hire()

    assert runs["in-request"].result() == runs["in-safe"].result() == {"shipped": 1, "calls": 0}
    for name, order in [("in-unsafe", "unsafe"), ("in-parallel", "slow")]:
        (waiting,) = runs[name].exception().calls
        assert (waiting.arguments, waiting.needs) == ({"order": order}, "outcome")
        hasty.decide(name, waiting.id, kotto.Returned(None))
        assert start(name).result() == {"shipped": 0, "calls": 0}
    once = ["before", "first", "unsafe", "quick", "slow"]
    assert [len(site.did(each)) for each in [*once, "safe"]] == [1, 1, 1, 1, 1, 2]
    assert site.model.count == 2 + 3 + 2 + 2 + 1


def test_a_worker_that_was_given_up_on_starts_nothing_more(server, hasty, new_site, pool):
    site = new_site(server.address)
    site.hire(2)
    hold, turns = site.hold("shelf"), plan([("look", {"shelf": "shelf"}), *ship("once")], REPORT)
    run = pool.submit(hasty.run, "frozen", site.queue, turns)
    frozen = site.worker_in("shelf").child
    frozen.send_signal(signal.SIGSTOP)
    hold.unlink()
    assert run.result() == {"shipped": 1, "calls": 1}
    frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    assert frozen.wait(60) == 0  # It may spend its grace period on the run that has moved on.
    assert len(site.did("once")) == 1 and site.model.count == 2


def test_a_tool_that_blocks_its_loop_keeps_its_worker(hasty, site):
    turns = plan([("block_the_loop", {"seconds": 4})], ship("kept"), REPORT)
    assert hasty.run("blocked", site.queue, turns) == {"shipped": 1, "calls": 1}


def test_a_worker_that_is_told_to_stop_finishes_the_turn_and_hands_over(
    server, cluster, new_site, pool
):
    site = new_site(server.address)
    site.hire(2)
    hold, turns = site.hold("a"), plan([*ship("a"), *ship("b")], ship("c"), REPORT)
    run = pool.submit(cluster.run, "deployed", site.queue, turns)
    old = site.worker_in("a")
    old.child.terminate()
    until(lambda: "Stopping" in old.output)
    hold.unlink()
    assert run.result() == {"shipped": 3, "calls": 1}
    assert site.did("a") == site.did("b") != site.did("c")
    assert old.child.wait(20) == 0 and "Traceback" not in old.output


@pytest.mark.skipif(not rig.BINARY, reason=rig.MISSING)
def test_an_approval_survives_a_restart_of_the_workers_and_the_server(new_site, tmp_path):
    with rig.temporal(tmp_path) as server:
        site, cluster = new_site(server.address), Cluster(server.address)
        (worker,) = site.hire()
        asked = "t-812", site.queue, plan(ship("a"), [("refund", {"order": "b"})], REPORT)
        with pytest.raises(kotto.Paused) as caught:
            cluster.run(*asked)
        worker.kill()
        server.kill()
        server.start().wait()
        site.hire()
        cluster.decide("t-812", caught.value.calls[0].id, True)
        assert cluster.run(*asked) == {"shipped": 1, "calls": 0}
        assert (len(site.did("a")), len(site.did("b")), site.model.count) == (1, 1, 3)
