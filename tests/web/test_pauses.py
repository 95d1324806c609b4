import asyncio

import httpx2

import kotto
from kotto.testing import Script, call
from support.bank import Bank


def test_a_pause_is_a_202_and_the_same_request_goes_on(tmp_path):
    def post(text):
        client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://a.test")
        return asyncio.run(client.post("/t-1", content=text))

    journal, log = kotto.Journal(tmp_path / "runs.db"), []
    model = Script(call("refund", cents=900), call("exit", value="done"))
    app = kotto.handler(
        lambda request: [Bank(log), journal.run(request.path[1:])], using=kotto.Config(model=model)
    )
    waiting = {"id": "call_1", "name": "refund", "arguments": {"cents": 900}, "needs": "approval"}
    waiting |= {"agent": "Bank", "path": [], "defaults": {"dry_run": False}}
    paused = post("Refund.")
    assert (paused.status_code, paused.json()) == (202, {"run_id": "t-1", "calls": [waiting]})
    journal.decide("t-1", "call_1", True)
    assert ([post("Refund.").text for _ in range(2)], log) == (["done"] * 2, [("refund", 900)])
