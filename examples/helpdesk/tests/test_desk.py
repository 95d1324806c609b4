"""The whole application through HTTP, with a script in place of the model."""

import json
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

import kotto
from helpdesk.desk import DOLLARS_A_DAY, Desk
from helpdesk.web import create_app
from kotto.testing import Script, call

MANAGER = {"X-User": "manager"}
LARGE_REFUND = call("to_billing"), call("refund", order=2)


@pytest.fixture
def start(tmp_path):
    """Start the application. Each start finds the files of the one before."""

    @contextmanager
    def start(*replies, fallback=()):
        model = Script(*replies)
        desk = Desk(tmp_path, kotto.Config(model=model, fallback=fallback))
        with TestClient(create_app(desk), headers={"X-User": "customer-1"}) as client:
            client.desk, client.requests = desk, model.requests
            yield client

    return start


def say(client, text, user="customer-1"):
    lines = client.post("/messages", json={"text": text}, headers={"X-User": user}).iter_lines()
    return [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data")]


def decide(client, waiting, approve):
    body = {"run": waiting["message"]["id"], "call": waiting["call"], "approve": approve}
    return client.post("/approvals", json=body, headers=MANAGER).status_code


def refunded(client):
    with client.desk.store.session("manager") as session:
        return session.cents_refunded()


def test_tool_progress_and_text_are_streamed(start):
    with start(call("to_shipping"), call("track", order=3), "It is packed.") as client:
        *events, end = say(client, "Where is my kettle?")
    assert [each["name"] for each in events if "name" in each] == ["to_shipping", "track"]
    assert "".join(each.get("text", "") for each in events) == "It is packed."
    assert end == {"type": "end", "status": "answered", "answer": "It is packed."}


def test_text_stays_text(start):
    text = "'); DROP TABLE messages; --\n\ndata: <b>é</b>"
    with start(text) as client:
        assert say(client, text)[-1]["answer"] == text
        [kept] = client.get("/messages").json()
    assert kept["text"] == kept["answer"] == text


@pytest.mark.parametrize("text", ["", "x" * 2001, "\ud800"], ids=["empty", "long", "broken"])
def test_a_bad_message_is_refused(start, text):
    with start() as client:
        kind = {"Content-Type": "application/json"}
        response = client.post("/messages", content=json.dumps({"text": text}), headers=kind)
    assert (response.status_code, response.json()["detail"][:5]) == (422, "text:")


def test_a_small_refund_is_paid_at_once_and_only_once(start):
    ask = call("to_billing"), call("refund", order=1), "OK."
    with start(*ask, *ask) as client:
        say(client, "Refund the mug.")
        say(client, "Refund it again.")
        assert refunded(client) == 1200
    assert any("refunded before" in each.text for each in client.requests[-1].messages)


def test_a_large_refund_waits_for_a_manager_across_a_restart(start):
    with start(*LARGE_REFUND, "You are welcome.") as client:
        assert say(client, "Refund order 2.")[-1]["status"] == "waiting"
        assert say(client, "Thank you.")[-1]["status"] == "answered"
        assert refunded(client) == 0
    with start("It is refunded.", "Yes.") as client:
        [waiting] = client.get("/approvals", headers=MANAGER).json()
        assert (waiting["message"]["user"], waiting["order"]["cents"]) == ("customer-1", 34900)
        assert [decide(client, waiting, True) for _ in range(2)] == [204, 409]
        assert refunded(client) == 34900
        assert client.get("/messages").json()[0]["answer"] == "It is refunded."
        say(client, "Was it paid?")
    remembered = [each.text for each in client.requests[-1].messages]
    assert remembered.count("Refund order 2.") == remembered.count("Thank you.") == 1


def test_a_restart_does_not_touch_a_refund_that_is_undecided(start):
    with start(*LARGE_REFUND) as client:
        say(client, "Refund order 2.")
    before = client.desk.journal.runs()
    with start() as client:
        pass
    assert client.desk.journal.runs() == before


def test_a_declined_refund_is_not_paid(start):
    with start(*LARGE_REFUND, "Sorry.") as client:
        say(client, "Refund order 2.")
        decide(client, client.get("/approvals", headers=MANAGER).json()[0], False)
        assert (refunded(client), client.get("/messages").json()[0]["answer"]) == (0, "Sorry.")


def test_a_decision_made_just_before_a_crash_is_carried_out(start):
    with start(*LARGE_REFUND) as client:
        say(client, "Refund order 2.")
        [run] = client.desk.journal.runs()
        client.desk.journal.decide(run.id, run.calls[0].id, True)
    with start("It is refunded.") as client:
        pass
    assert refunded(client) == 34900


def test_customers_have_their_own_orders_and_conversations(start):
    with start("Hello.", *LARGE_REFUND, "That is not your order.") as client:
        say(client, "My door code is 1234.")
        assert say(client, "Refund order 2.", "customer-2")[-1]["status"] == "answered"
        assert (refunded(client), len(client.get("/messages").json())) == (0, 1)
    assert "1234" not in repr(client.requests[-1].messages)


@pytest.mark.parametrize(("user", "status"), [("manager", "shipped"), ("customer-1", "packed")])
def test_only_admins_get_the_back_office(start, user, status):
    with start(call("mark_shipped", order=3), "OK.") as client:
        say(client, "Order 3 has left.", user)
        assert client.get("/orders").json()[2]["status"] == status


@pytest.mark.parametrize(("user", "status"), [("customer-1", 403), ("nobody", 401)])
def test_only_admins_decide(start, user, status):
    with start() as client:
        assert client.get("/approvals", headers={"X-User": user}).status_code == status
        assert client.post("/approvals", json={}, headers={"X-User": user}).status_code == status


def test_no_model_is_asked_once_the_days_budget_is_spent(start):
    with start() as client:
        with client.desk.store.session("customer-1") as session:
            session.save(session.add_message("Hi."), "", DOLLARS_A_DAY)
        assert "tomorrow" in say(client, "Hello?")[-1]["answer"]
    assert client.requests == []


def test_the_fallback_answers_in_an_outage(start):
    down = kotto.ServerError("overloaded")
    with start(down, down, fallback=[Script("Hello.", down)]) as client:
        assert say(client, "Hello?")[-1]["answer"] == "Hello."
        assert say(client, "Still there?")[-1]["status"] == "failed"
