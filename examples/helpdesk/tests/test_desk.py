"""The whole application through HTTP, with a script in place of the model."""

import time
from contextlib import contextmanager
from uuid import uuid4

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import create_engine

import kotto
from helpdesk import desk as desks
from helpdesk.store import Account, create_tables
from helpdesk.web import create_app
from kotto.testing import Script, call

MANAGER = {"X-User": "manager"}
LARGE_REFUND = call("to_billing"), call("refund", order=2)


class Priced(Script):
    name, is_free = "openai:gpt-4o", False


@pytest.fixture
def start(tmp_path):
    """Start the application. Each start finds the files of the one before."""

    @contextmanager
    def start(*replies, fallback=()):
        create_tables(db := create_engine(f"sqlite:///{tmp_path}/shop.db"))
        models = kotto.Config(model=Priced(*replies), fallback=fallback)
        desk = desks.Desk(db, kotto.Journal(tmp_path / "runs.db"), models)
        with TestClient(create_app(desk), headers={"X-User": "customer-1"}) as client:
            client.desk, client.requests = desk, models.model.requests
            client.refunded = Account(db, "manager").cents_refunded
            yield client

    return start


def post(client, text, user="customer-1"):
    message = {"id": uuid4().hex, "role": "user", "parts": [{"type": "text", "text": text}]}
    body = {"id": "main", "messages": [message]}
    return client.post("/chat/vercel", json=body, headers={"X-User": user})


def say(client, text, user="customer-1"):
    """Return the status of the answer."""
    post(client, text, user)
    return answers(client, user)[-1]["metadata"]["status"]


def answers(client, user="customer-1"):
    return client.get("/chat/vercel/main", headers={"X-User": user}).json()[1::2]


def decide(client, approve, order=2):
    return client.post(
        f"/approvals/{order}", json={"approve": approve}, headers=MANAGER
    ).status_code


def settle(client):
    """Wait, without a request that would itself resume them, until no run is left to go on."""
    deadline = time.monotonic() + 60
    while any(run.status not in ("done", "failed") for run in client.desk.journal.runs()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_message_that_is_too_long_is_refused(start):
    with start() as client:
        assert post(client, "x" * 2001).status_code == 413


def test_a_small_refund_is_paid_at_once_and_only_once(start):
    ask = call("to_billing"), call("refund", order=1), "OK."
    with start(*ask, *ask) as client:
        say(client, "Refund the mug.")
        say(client, "Refund it again.")
        assert client.refunded() == 1200
    assert any("refunded before" in each.text for each in client.requests[-1].messages)


def test_a_large_refund_waits_for_a_manager_across_a_restart(start):
    with start(*LARGE_REFUND, "You are welcome.") as client:
        assert [say(client, "Refund order 2."), say(client, "Thank you.")] == ["paused", "done"]
        assert client.refunded() == 0
    with start("It is refunded.", "Yes.") as client:
        [waiting] = client.get("/approvals", headers=MANAGER).json()
        assert (waiting["message"], waiting["order"]["cents"]) == ("Refund order 2.", 34900)
        assert [decide(client, True), decide(client, True)] == [204, 409]
        settle(client)
        assert client.refunded() == 34900
        assert answers(client)[0]["parts"][-1]["text"] == "It is refunded."
        say(client, "Was it paid?")
    remembered = [each.text for each in client.requests[-1].messages]
    assert remembered.count("Refund order 2.") == remembered.count("Thank you.") == 1


@pytest.mark.parametrize("approve", [True, False])
@pytest.mark.parametrize("in_one_turn", [True, False])
def test_a_refund_that_is_asked_for_twice_is_decided_once(start, approve, in_one_turn):
    together = call("to_billing"), [call("refund", order=2)] * 2
    with start(*(together if in_one_turn else LARGE_REFUND * 2), "OK.", "OK.") as client:
        for _ in range(1 if in_one_turn else 2):
            say(client, "Refund order 2.")
        assert len(client.get("/approvals", headers=MANAGER).json()) == 1
        assert [decide(client, approve), decide(client, not approve)] == [204, 409]
        settle(client)
        parts = [part for each in answers(client) for part in each["parts"]]
        states = [part["state"] for part in parts if part["type"] == "tool-refund"]
        assert client.refunded() == 34900 * approve
    assert (states.count("output-available"), "manager declined" in str(parts)) == (
        approve,
        not approve,
    )


def test_a_decision_made_just_before_a_crash_is_carried_out(start):
    with start(*LARGE_REFUND) as client:
        say(client, "Refund order 2.")
    client.desk.decide(2, True)
    with start("It is refunded.") as client:
        settle(client)
    assert client.refunded() == 34900


def test_customers_have_their_own_orders_and_conversations(start):
    with start("Hello.", *LARGE_REFUND, "That is not your order.") as client:
        say(client, "My door code is 1234.")
        assert say(client, "Refund order 2.", "customer-2") == "done"
        assert (client.refunded(), len(answers(client))) == (0, 1)
    assert "1234" not in repr(client.requests[-1].messages)


@pytest.mark.parametrize("first", [[], [call("to_billing")], [call("to_shipping")]])
@pytest.mark.parametrize(("user", "status"), [("manager", "shipped"), ("customer-1", "packed")])
def test_only_admins_get_the_back_office_and_they_keep_it(start, first, user, status):
    with start(*first, call("mark_shipped", order=3), "OK.") as client:
        say(client, "Order 3 has left.", user)
        assert client.get("/orders").json()[2]["status"] == status


@pytest.mark.parametrize(("user", "status"), [("customer-1", 403), ("nobody", 401)])
def test_only_admins_decide(start, user, status):
    with start() as client:
        assert client.get("/approvals", headers={"X-User": user}).status_code == status
        assert client.post("/approvals/2", json={}, headers={"X-User": user}).status_code == status
        assert post(client, "Hello?", "nobody").status_code == 401


def test_no_model_is_asked_once_the_days_budget_is_spent(start, monkeypatch):
    with start("Hello.") as client:
        say(client, "Hi.")
        monkeypatch.setattr(desks, "DOLLARS_A_DAY", client.desk.journal.runs()[0].usage.cost)
        say(client, "Hello?")
        assert answers(client)[-1]["metadata"]["error"]["code"] == "budget"
    assert len(client.requests) == 1


def test_the_fallback_answers_in_an_outage(start):
    down = kotto.ServerError("overloaded")
    with start(down, down, fallback=[Script("Hello.", down)]) as client:
        assert [say(client, "Hello?"), say(client, "Still there?")] == ["done", "failed"]
