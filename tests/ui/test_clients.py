"""Conversations through the real `@ag-ui/client` and `ai` packages."""

import base64
import json

import pytest

import kotto
from kotto.testing import call
from support.cluster import until
from support.front_ends import RESTART, Gate

AWKWARD = 'data: {"type":"x"}\n\n<b>é</b> \u2028 😀 \x00'
YES = {"approved": True}


def test_text_arrives_in_pieces_and_the_thread_remembers(site, client):
    site.model.add(("Hel", gate := Gate(), "lo."), AWKWARD)
    client.send("Hi.", waits=False)
    until(lambda: client.look().said == ["Hi.", "Hel"])
    gate.open()
    assert client.wait().status == "done"
    assert client.send(AWKWARD).said == ["Hi.", "Hello.", AWKWARD, AWKWARD]
    assert [each.text for each in site.model.requests[1].messages] == ["Hi.", "Hello.", AWKWARD]


@pytest.mark.parametrize("shows", [False, True])
def test_arguments_and_results_are_shown_only_on_request(site, client, connect, worker, shows):
    site.rights = {"show_results": shows}
    site.model.add([call("track", order=7301), call("track", order=0)], "It is on its way.")
    for view in (client.send("Where is it?"), connect(worker).catchUp()):
        assert view.said == ["Where is it?", "It is on its way."]
        assert view.steps == [("track", "done"), ("track", "failed")]
        sent = json.dumps([view.raw, view.events])
        assert [each in sent for each in ("packed", "no order 0")] == [shows, shows]
        assert view.calls[0]["arguments"] == ({"order": 7301} if shows else {})


@pytest.mark.parametrize(
    ("reply", "answer"), [(call("result", value="So."), "So."), (call("leave"), "Goodbye.")]
)
def test_an_answer_may_come_from_a_call(site, client, connect, worker, reply, answer):
    site.model.add(reply)
    assert client.send("Hi.").said == connect(worker).catchUp().said == ["Hi.", answer]


def test_a_picture_reaches_the_model(site, client):
    site.model.add("A dot.")
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(20)).decode()
    assert client.send("What is this?", image=picture).status == "done"
    assert site.model.requests[0].messages[0].images == (kotto.Image(picture),)


def test_an_approved_call_runs_once_and_continues_the_message(site, client):
    site.rights = {"decides": True}
    site.model.add(call("track", order=7), call("refund", order=7), "It is paid.")
    asked = client.send("Refund it.")
    assert (asked.status, asked.steps) == ("paused", [("track", "done"), ("refund", "asked")])
    assert [each["arguments"] for each in asked.calls] == [{}, {"order": 7}]
    assert '"cents": 100' in json.dumps([asked.raw, asked.events])
    done = client.decide(YES)
    assert (done.said, done.status) == (["Refund it.", "It is paid."], "done")
    assert done.steps == [("track", "done"), ("refund", "done")]
    assert (site.shop.paid, getattr(done, "wouldSend", True)) == ([(7, 100)], True)


def test_each_of_several_calls_gets_its_own_decision(site, client, connect, worker):
    site.rights = {"decides": True}
    site.model.add([call("refund", order=1), call("refund", order=2)], "One is paid.")
    client.send("Refund both.")
    done = client.decide({"approved": False, "reason": "Too late."}, YES)
    assert done.steps == [("refund", "declined"), ("refund", "done")]
    assert connect(worker).catchUp().steps == done.steps
    assert site.shop.paid == [(2, 100)]
    assert "Too late." in site.model.requests[1].messages[-2].text


def test_a_call_inside_a_tool_is_asked_about_and_its_text_stays_private(site, client):
    site.rights = {"decides": True}
    site.model.add(call("delegate", task="Pay 7."), call("refund", order=7), "Inner.", "Outer.")
    assert client.send("Go.").steps == [("delegate", "open"), ("refund", "asked")]
    done = client.decide(YES)
    assert (done.said, getattr(done, "wouldSend", True)) == (["Go.", "Outer."], True)
    assert (done.steps, site.shop.paid) == ([("delegate", "done"), ("refund", "done")], [(7, 100)])


def test_a_tool_that_asks_gets_the_clients_result(site, client):
    site.rights = {"decides": True}
    site.model.add(call("ask", question="Which colour?"), "Blue it is.")
    assert client.send("Order one.").calls[0]["arguments"] == {"question": "Which colour?"}
    assert client.decide({"result": "blue"}).said == ["Order one.", "Blue it is."]
    assert site.model.requests[1].messages[-1].text == '"blue"'
    # The client's messages still hold that result, which must not count as a decision again.
    site.model.add(kotto.ServerError("down"), "Red too.")
    assert client.send("And a red one.").status == "failed"
    assert client.again().said[-2:] == ["And a red one.", "Red too."]


def test_a_question_is_still_asked_after_a_reload(site, client, connect, worker):
    site.rights = {"decides": True}
    site.model.add(call("refund", order=7), "Paid.")
    client.send("Refund it.")
    reloaded = connect(worker)
    assert reloaded.catchUp().steps == [("refund", "asked")]
    assert reloaded.decide(YES).said == ["Refund it.", "Paid."]
    # The first tab still shows the question. Its decision comes too late, and it is told the truth.
    assert client.decide({"approved": False}).steps == [("refund", "done")]
    assert site.shop.paid == [(7, 100)]


def test_a_client_that_does_not_decide_chats_on_and_learns_the_outcome(
    site, client, connect, worker
):
    site.model.add(call("refund", order=7), "You are welcome.", "It is paid.")
    waiting = client.send("Refund it.")
    assert (waiting.status, waiting.calls[0]["arguments"]) == ("paused", {})
    assert client.send("Thanks.").status == "done"
    run = site.journal.runs()[0]
    site.journal.decide(run.id, run.calls[0].id, True)
    later = connect(worker).catchUp()
    assert sorted(later.said) == ["It is paid.", "Refund it.", "Thanks.", "You are welcome."]
    assert (later.steps, site.shop.paid) == ([("refund", "done")], [(7, 100)])


def test_text_before_a_retry_is_withdrawn(site, client, protocol):
    site.model.add("First.", ("It is lo", RESTART, "It is packed."))
    client.send("Hi.")
    view = client.send("Where is it?")
    assert view.said == ["Hi.", "First.", "Where is it?", "It is packed."]
    assert any("retry" in (each["type"][5:], each.get("name")) for each in view.events)
    assert ("It is lo […]" in json.dumps(view.raw, ensure_ascii=False)) == (protocol == "vercel")


@pytest.mark.parametrize("guard", ["check", "mode"])
def test_an_answer_that_the_users_code_refuses_is_never_sent(site, client, connect, worker, guard):
    if guard == "check":
        site.more = [kotto.Check(lambda answer: "secret" not in answer)]
        site.model.add(("The secret", " is 4."), "No.")
    else:
        site.more = [kotto.Mode(lambda chat, generate: generate() and "No.")]
        site.model.add(("The secret", " is 4."))
    for view in (client.send("Tell me."), connect(worker).catchUp()):
        assert view.said == ["Tell me.", "No."]
        assert "secret" not in json.dumps([view.raw, view.events])


def test_an_error_is_plain_and_trying_again_repeats_no_call(site, client, caplog):
    site.more = [kotto.Config(approve=lambda name, arguments: True)]
    down = kotto.ServerError("db-7.internal is down")
    site.model.add(call("refund", order=7), ("It is", down), "It is paid.")
    failed = client.send("Refund it.")
    assert failed.error == "The model is not available. Try again later."
    assert (failed.said, failed.steps) == (["Refund it."], [("refund", "done")])
    assert "db-7" in caplog.text and "db-7" not in json.dumps([failed.raw, failed.events])
    done = client.again()
    assert (done.said, done.steps) == (["Refund it.", "It is paid."], [("refund", "done")])
    assert (done.error, site.shop.paid, site.statuses()) == (None, [(7, 100)], ["done"])


def test_a_run_goes_on_when_its_client_leaves(site, client, connect, worker):
    site.model.add(("It is ", gate := Gate(), "packed."))
    client.send("Where is it?", waits=False)
    gate.reached()
    client.leave()
    back = connect(worker)
    back.catchUp(waits=False)
    until(lambda: back.look().said == ["Where is it?", "It is "])
    gate.open()
    assert back.wait().said == ["Where is it?", "It is packed."]
    assert len(site.model.requests) == 1


def test_the_same_message_twice_is_one_run(site, client, connect, worker):
    site.model.add(("Hel", gate := Gate(), "lo."))
    twin = connect(worker)
    client.send("Hi.", "m", waits=False)
    twin.send("Hi.", "m", waits=False)
    gate.reached()
    gate.open()
    late = connect(worker).send("Hi.", "m")
    assert client.wait().said == twin.wait().said == late.said == ["Hi.", "Hello."]
    assert client.again().said == ["Hi.", "Hello."]
    assert (site.statuses(), len(site.model.requests)) == (["done"], 1)


def test_threads_belong_to_their_owners(site, connect, worker):
    site.model.add("One.", "Two.")
    thread = "a/b é?/stream"
    connect(worker, thread).send("My code is 1234.", "m")
    assert connect(worker, thread, "ben").catchUp().said == []
    assert connect(worker, thread, "ben").send("Hi.", "m").said == ["Hi.", "Two."]
    assert [each.text for each in site.model.requests[1].messages] == ["Hi."]
    assert connect(worker, thread).catchUp().said == ["My code is 1234.", "One."]


@pytest.mark.parametrize("protocol", ["vercel"])
def test_a_large_number_is_asked_about_with_all_its_digits(site, client, connect, worker):
    site.rights, large = {"decides": True}, 2**53 + 1
    site.model.add(call("refund", order=large, cents=5), "Paid.")
    for view in (client.send("Refund it."), connect(worker).catchUp()):
        assert view.calls[0]["arguments"] == {"order": str(large), "cents": 5}
    assert (client.decide(YES).said[-1], site.shop.paid) == ("Paid.", [(large, 5)])
