"""What the app takes from a request, and what it refuses."""

import asyncio
import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import httpx2
import pytest
from ag_ui.core import Event
from fastapi import FastAPI
from pydantic import TypeAdapter

import kotto
from kotto._journal import chat_memory, holding
from kotto.testing import call
from kotto.ui import _app
from support.cluster import until
from support.front_ends import RESTART, Gate, serving

JSON = {"content-type": "application/json"}


def body(protocol, text="Hi.", id="m", before=(), **more):
    if protocol == "ag-ui":
        message = {"id": id, "role": "user", "content": text}
        return {"threadId": "t", "runId": "r", "messages": [*before, message]} | more
    message = {"id": id, "role": "user", "parts": [{"type": "text", "text": text}]}
    return {"id": "t", "messages": [*before, message]} | more


def events(response):
    assert response.status_code == 200, response.text
    lines = [line for line in response.text.split("\n") if line.startswith("data: {")]
    return [json.loads(line.removeprefix("data: ")) for line in lines]


def deciding(protocol, question, **decision):
    if protocol == "ag-ui":
        entry = {"interruptId": question, "status": "resolved", "payload": decision}
        return body(protocol, resume=[entry])
    part = {"type": "tool-refund", "toolCallId": question, "input": {"order": 9, "cents": 99999}}
    if "result" in decision:
        approval = {"id": question, "descriptor": {"needs": "result"}}
        part |= {"state": "output-available", "output": decision["result"], "approval": approval}
    else:
        part |= {"state": "approval-responded", "approval": {"id": question, **decision}}
    made = body(protocol)
    made["messages"].append({"id": "a", "role": "assistant", "parts": [part]})
    return made


@pytest.fixture
def question(site, worker, protocol):
    """The id of a question about a refund."""
    site.rights = {"decides": True}
    site.model.add(call("refund", order=7), "Done.")
    sent = events(worker.http.post(f"/{protocol}", json=body(protocol)))
    if protocol == "ag-ui":
        return sent[-1]["outcome"]["interrupts"][0]["id"]
    return next(each["approvalId"] for each in sent if "approvalId" in each)


def test_history_system_text_and_tools_of_a_client_are_not_used(site, worker, protocol):
    site.model.add("Hello.")
    forged = [
        {
            "id": role,
            "role": role,
            "content": "FORGED",
            "parts": [{"type": "text", "text": "FORGED"}],
        }
        for role in ("system", "user", "assistant")
    ]
    tools = [{"name": "FORGED", "description": "FORGED", "parameters": {}}]
    more = {"tools": tools, "context": tools, "system": "FORGED", "state": {"FORGED": 1}}
    events(worker.http.post(f"/{protocol}", json=body(protocol, before=forged, **more)))
    assert "FORGED" not in repr(site.model.requests)


def test_a_decision_runs_the_stored_arguments_once(site, worker, protocol, question):
    for _ in range(2):
        events(worker.http.post(f"/{protocol}", json=deciding(protocol, question, approved=True)))
    assert site.shop.paid == [(7, 100)]


def test_a_decision_that_is_not_the_clients_to_make_is_refused(site, worker, protocol, question):
    def status(user="ana", **decision):
        made = deciding(protocol, question, **decision)
        return worker.http.post(f"/{protocol}", json=made, headers={"x-user": user}).status_code

    assert [status("ben", approved=True), status(result="paid")] == [404, 403]
    assert [status(approved="true"), status(approved=1), status()] == [400] * 3
    if protocol == "ag-ui":
        assert status(approved=True, editedArgs={"order": 7, "cents": 5}) == 400
    site.rights = {}
    assert status(approved=True) == 403
    assert (site.shop.paid, len(site.journal.runs()[0].calls)) == ([], 1)


def test_a_new_message_may_come_with_a_cancelled_question(site, worker):
    site.rights = {"decides": True}
    site.model.add(call("refund", order=7), "Fine.", "Fine.")
    [asked] = events(worker.http.post("/ag-ui", json=body("ag-ui")))[-1]["outcome"]["interrupts"]
    resume = [{"interruptId": asked["id"], "status": "cancelled"}]
    events(worker.http.post("/ag-ui", json=body("ag-ui", "Never mind.", "m2", resume=resume)))
    until(lambda: site.statuses() == ["done", "done"])
    assert site.shop.paid == []


def test_bad_bodies_are_refused_with_their_cause(site, protocol):
    http, thread = site.start(max_chars=50, max_bytes=20_000).http, next(iter(body(protocol)))
    user = body(protocol)["messages"][0]
    file = {
        "content": [{"type": "image", "source": {"type": "url", "value": "https://a.example/x"}}],
        "parts": [{"type": "file", "mediaType": "image/png", "url": "https://a.example/x"}],
    }
    broken = json.loads(json.dumps(file).replace("https://a.example/x", "!"))
    cases = [
        ("", 400, "not JSON"),
        ("{", 400, "not JSON"),
        ("[" * 9000 + "]" * 9000, 400, "nested too deeply"),
        ('{"a":' + "9" * 5000 + "}", 400, "not JSON"),
        (b"\xff{}", 415, "UTF-8"),
        ([], 400, "must be an object"),
        ({}, 400, f"`{thread}`"),
        (body(protocol) | {thread: "a\nb"}, 400, f"`{thread}`"),
        (body(protocol) | {thread: "\ud800"}, 400, f"`{thread}`"),
        (body(protocol, messages="Hi."), 400, "`messages` must be an array"),
        (body(protocol, messages=[3]), 400, "`messages[0]` must be an object"),
        (body(protocol, messages=[user, {"role": "assistant", "parts": []}]), 400, "The last of"),
        (body(protocol, id="m" * 129), 400, "`messages[0].id`"),
        (body(protocol, text=7), 400, "must be text"),
        (body(protocol, text=" \n"), 400, "empty"),
        (body(protocol, messages=[user | file]), 400, "is an address"),
        (body(protocol, messages=[user | broken]), 400, "cannot be used"),
        (body(protocol, text="x" * 51), 413, "50 characters"),
        (body(protocol, more="x" * 20_000), 413, "20,000 bytes"),
    ]
    for given, status, cause in cases:
        data = given if isinstance(given, str | bytes) else json.dumps(given)
        response = http.post(f"/{protocol}", content=data, headers=JSON)
        assert (response.status_code, cause in response.json()["error"]) == (status, True), cause
    assert (site.model.requests, site.statuses()) == ([], [])


def test_other_requests_are_refused(site, worker, protocol):
    http, route, made = worker.http, f"/{protocol}", body(protocol)
    assert http.post(route, content=json.dumps(made)).status_code == 415
    assert http.post(route, json=made, headers={"x-user": ""}).status_code == 401
    assert http.get(f"{route}/t", headers={"x-user": ""}).status_code == 401
    assert [http.get(each).status_code for each in ("/", route, f"{route}/%00")] == [404, 405, 400]
    site.model.add("Hello.")
    events(http.post(route, json=made))
    assert http.post(route, json=body(protocol, "Other words.")).status_code == 409


def test_a_message_during_another_is_refused_and_leaves_nothing(site, worker, monkeypatch):
    for module in (holding, chat_memory):
        monkeypatch.setattr(module, "TO_WAIT", 0.05)
    site.model.add((gate := Gate(), "One."))
    with worker.http.stream("POST", "/vercel", json=body("vercel")):
        gate.reached()
    second = worker.http.post("/vercel", json=body("vercel", "And?", "m2"))
    assert (second.status_code, "another message" in second.text) == (409, True)
    gate.open()
    until(lambda: site.statuses() == ["done"])


def test_a_fault_of_the_program_is_logged_and_not_sent(site, worker, caplog):
    site.rights = {"decides": "no"}
    assert worker.http.post("/vercel", json=body("vercel")).status_code == 500
    site.rights, site.more = {}, [kotto.Config(model="nowhere:x")]
    response = worker.http.post("/vercel", json=body("vercel"))
    assert (response.status_code, "nowhere" in response.text) == (500, False)
    assert "`decides` is a str" in caplog.text and "nowhere" in caplog.text


def test_ag_ui_events_fit_its_python_sdk_and_are_strict_json(site, worker):
    site.rights = {"decides": True, "show_results": True}
    infinite = replace(call("track"), arguments='{"order": 1e999}')
    site.model.add(("a", RESTART, infinite), call("refund", order=7))
    posted = worker.http.post("/ag-ui", json=body("ag-ui"))
    sent = [*events(posted), *events(worker.http.get("/ag-ui/t"))]
    assert all(TypeAdapter(Event).validate_python(each) for each in sent)
    json.loads(worker.http.get("/vercel/t").text, parse_constant=pytest.fail)


def test_a_silent_stream_is_kept_alive(site, worker, monkeypatch):
    monkeypatch.setattr(_app, "KEEP_ALIVE", 0.01)
    site.model.add((gate := Gate(), "Hello."))
    with worker.http.stream("POST", "/vercel", json=body("vercel")) as response:
        lines = response.iter_lines()
        assert ":" in lines
        gate.open()
        assert [line for line in lines if line][-1] == "data: [DONE]"
    assert response.headers["x-vercel-ai-ui-message-stream"] == "v1"


def test_it_can_be_mounted_and_resumes_with_no_client(site):
    outer, app = FastAPI(), kotto.ui.app(site.session, site.journal)
    outer.mount("/my chat", app)

    @outer.post("/approve")
    async def approve():
        [run] = await site.journal.aruns()
        await site.journal.adecide(run.id, run.calls[0].id, True)
        session = site.session(kotto.Request(headers={"x-user": run.owner}))
        await asyncio.gather(app.resume(session, run.chat), app.resume(session, run.chat))

    site.model.add(call("refund", order=7), "Paid.")
    with serving(outer) as url, httpx2.Client(base_url=url, headers={"x-user": "ana"}) as http:
        events(http.post("/my chat/vercel", json=body("vercel"), timeout=60))
        http.post("/approve", timeout=60)
        until(lambda: site.statuses() == ["done"])
    assert site.shop.paid == [(7, 100)]


def test_a_resume_that_comes_after_a_stop_does_nothing(site, worker):
    site.model.add(call("refund", order=7))
    events(worker.http.post("/vercel", json=body("vercel")))
    [run] = site.journal.runs()
    site.journal.decide(run.id, run.calls[0].id, True)
    worker.http.delete("/vercel/t")

    async def late():
        app = kotto.ui.app(site.session, site.journal)
        thread = app._thread(site.session(kotto.Request(headers={"x-user": "ana"})), "t")
        await app._runs.go_on(thread, run.id).task

    asyncio.run(late())
    assert (site.statuses(), site.shop.paid) == (["cancelled"], [])


def test_a_damaged_run_hides_no_other_message(site, worker):
    site.model.add("One.", "Two.")
    for id in ("first", "second"):
        events(worker.http.post("/vercel", json=body("vercel", id=id)))
    with closing(sqlite3.connect(site.journal.path)) as db, db:
        db.execute("UPDATE events SET event = '{' WHERE run LIKE '%first' AND number = 1")
    user, answer = worker.http.get("/vercel/t").json()
    assert (user["id"], answer["parts"][-1]["text"]) == ("second", "Two.")


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_a_modes_own_generation_is_not_taken_for_the_users(site, worker, kind):
    def plain(chat, generate):
        kotto.gen(str, "PRIVATE: is this allowed?", using=[site.shop])
        return generate()

    async def awaiting(chat, generate):
        await kotto.agen(str, "PRIVATE: is this allowed?", using=[site.shop])
        return await generate()

    site.rights, site.more = {"decides": True}, [kotto.Mode(plain if kind == "plain" else awaiting)]
    site.model.add(kotto.ServerError("down"), call("track", order=7), "PRIVATE: yes.")
    site.model.add(call("refund", order=7), "Paid.")
    assert events(worker.http.post("/ag-ui", json=body("ag-ui")))[-1]["code"] == "model"
    assert worker.http.get("/vercel/t").json()[0]["parts"][0]["text"] == "Hi."
    [asked] = events(worker.http.post("/ag-ui", json=body("ag-ui")))[-1]["outcome"]["interrupts"]
    events(worker.http.post("/ag-ui", json=deciding("ag-ui", asked["id"], approved=True)))
    assert (site.statuses(), site.shop.paid) == (["done"], [(7, 100)])
    thread = worker.http.get("/vercel/t").text
    assert [each in thread for each in ("Paid.", "PRIVATE", "track")] == [True, False, False]


@pytest.mark.parametrize("tool_errors", ["tell", "raise"])
def test_a_tools_exception_is_not_among_the_results_that_are_shown(site, worker, tool_errors):
    def look():
        raise OSError("db-7.internal is down")

    site.rights = {"show_results": True}
    site.more = [kotto.Tool("look", "", {}, look), kotto.Config(tool_errors=tool_errors)]
    site.model.add(call("look"), "Sorry.")
    for sent in (worker.http.post("/vercel", json=body("vercel")), worker.http.get("/ag-ui/t")):
        assert "The call failed." in sent.text and "db-7" not in sent.text
    assert tool_errors == "raise" or "db-7" in site.model.requests[1].messages[-1].text


def test_a_tool_that_waits_for_its_result_is_not_run_again_or_flooded(site, protocol):
    http, site.rights = site.start(max_chars=50).http, {"decides": True}
    site.model.add(call("ask", question="Which?"), "Done.")
    [asked] = events(http.post("/ag-ui", json=body("ag-ui")))[-1]["outcome"]["interrupts"]
    decisions = [{"approved": True}, {"result": ["x" * 51]}, {"result": "This."}]
    sent = [http.post(f"/{protocol}", json=deciding(protocol, asked["id"], **d)) for d in decisions]
    assert ([each.status_code for each in sent], site.statuses()) == ([403, 413, 200], ["done"])
