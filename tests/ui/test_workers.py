"""Catching up and stopping, where the request reaches another worker than the run is on."""

import pytest

from kotto.testing import call
from support.cluster import until
from support.front_ends import Gate

BOTH_STORES = pytest.mark.parametrize("location", ["sqlite", "postgres"], indirect=True)


@BOTH_STORES
def test_another_worker_follows_a_run(site, client, connect):
    site.model.add(call("track", order=7), ("It is ", gate := Gate(), "packed."))
    client.send("Where is it?", "m", waits=False)
    gate.reached()
    other = site.start()
    back, twin = connect(other), connect(other)
    back.catchUp(waits=False)
    twin.send("Where is it?", "m", waits=False)
    until(lambda: back.look().steps == twin.look().steps == [("track", "done")])
    gate.open()
    assert back.wait().said == twin.wait().said == ["Where is it?", "It is packed."]
    assert len(site.model.requests) == 2


@pytest.mark.parametrize(
    ("location", "elsewhere"),
    [("sqlite", False), ("sqlite", True), ("postgres", True)],
    indirect=["location"],
)
def test_a_stopped_run_stays_stopped(site, client, connect, worker, protocol, elsewhere):
    site.model.add(("It is ", gate := Gate()), "Hello.")
    client.send("Where is it?", waits=False)
    gate.reached()
    asked = site.start() if elsewhere else worker
    assert asked.http.delete(f"/{protocol}/t", headers={"x-user": "ben"}).status_code == 204
    assert site.statuses() == ["running"]
    assert asked.http.delete(f"/{protocol}/t").status_code in (202, 204)
    for view in (client.wait(), connect(asked).catchUp()):
        assert (view.status, view.error, view.said) == ("cancelled", None, ["Where is it?"])
    assert client.send("Hi.").said[-1] == "Hello."
    assert site.statuses() == ["cancelled", "done"]


@BOTH_STORES
def test_a_run_that_a_shutdown_cuts_off_goes_on_once(site, client, connect, worker):
    site.model.add(call("track", order=7), ("It is ", gate := Gate()), "It is packed.")
    client.send("Where is it?", waits=False)
    gate.reached()
    client.leave()
    worker.stop()
    assert site.statuses() == ["interrupted"]
    tabs = [connect(site.start()) for _ in range(2)]
    for each in tabs:
        each.catchUp(waits=False)
    for view in (each.wait() for each in tabs):
        assert (view.said, view.steps) == (["Where is it?", "It is packed."], [("track", "done")])
    assert (site.statuses(), len(site.model.requests)) == (["done"], 3)


def test_a_tool_that_outlasts_a_stop_is_recorded_and_nothing_follows(
    site, client, connect, worker, protocol
):
    site.rights = {"decides": True}
    site.model.add(call("wire"))
    client.send("Send it.", waits=False)
    assert site.shop.entered.wait(60)
    worker.http.delete(f"/{protocol}/t")
    assert client.wait().status == "cancelled"
    site.shop.release.set()
    until(lambda: not site.journal.runs()[0].calls)
    later = connect(worker).catchUp()
    assert (later.status, later.steps) == ("cancelled", [("wire", "done")])
    assert (site.shop.paid, len(site.model.requests)) == (["wired"], 1)


def test_stopping_a_run_that_waits_declines_its_calls(site, client, connect, worker, protocol):
    site.model.add(call("refund", order=7), "Hello.")
    client.send("Refund it.", "first")
    client.send("Hi.")
    worker.http.delete(f"/{protocol}/t")
    assert site.statuses() == ["paused", "done"]
    worker.http.delete(f"/{protocol}/t?message=first")
    assert connect(worker).catchUp().steps == [("refund", "declined")]
    assert (site.statuses(), site.journal.runs()[0].calls) == (["cancelled", "done"], ())


def test_a_stop_spares_an_approved_call_that_waits_for_its_turn(site, client, worker, protocol):
    site.model.add(call("refund", order=7), (gate := Gate(),), "It is paid.")
    client.send("Refund it.")
    client.send("Hello?", waits=False)
    gate.reached()
    run = site.journal.runs()[0]
    site.journal.decide(run.id, run.calls[0].id, True)
    worker.http.get("/vercel/t")
    worker.http.delete(f"/{protocol}/t")
    until(lambda: site.statuses() == ["done", "cancelled"])
    assert site.shop.paid == [(7, 100)]
