"""Servers that fail, depart from the specification, or are old."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import kotto
from kotto.mcp import ConnectError
from kotto.testing import Script, call
from support.mcp_client import results, tool
from support.mcp_http import GREETING, PAID

UNKNOWN = {
    "gateway": lambda request: request.answer(504, "<h1>Time-out</h1>", "text/html"),
    "unavailable": lambda request: request.answer(503),
    "crash": lambda request: request.error(-32603, "Session ended.", 500),
    "reset": lambda request: None,
    "accepted": lambda request: request.answer(202),
    "page": lambda request: request.answer(200, "<html>", "text/html"),
    "half": lambda request: request.answer(200, '{"jsonrpc": '),
    "empty stream": lambda request: request.events(),
    "relayed": lambda request: request.error(-32001, "Request timed out"),
}
REFUSED = {
    "401": lambda request: request.answer(401),
    "429": lambda request: request.answer(429),
    "Too large": lambda request: request.error(-32602, "Too large.", 400),
    "No funds": lambda request: request.error(-32000, "No funds."),
    '"limit": 5': lambda request: request.error(-32602, "Invalid.", data={"limit": 5}),
}


def offered(server):
    return [each.name for each in kotto.tools(server)]


@pytest.mark.parametrize("fault", UNKNOWN)
def test_a_call_whose_answer_is_lost_needs_approval_to_run_again(web, fault):
    web.answers["tools/call"] = UNKNOWN[fault]
    first, again = results(web.connect(), call("pay"), call("pay"), approve=lambda *_: False)
    assert "may have taken effect" in first.text and again.failed
    assert (web.methods.count("tools/call"), web.methods.count("initialize")) == (1, 1)


@pytest.mark.parametrize("said", REFUSED)
def test_a_refusal_is_a_plain_failure(web, said):
    web.answers["tools/call"] = REFUSED[said]
    told = results(web.connect(), call("pay"), call("pay"), approve=lambda *_: False)
    assert all(said in each.text and "taken effect" not in each.text for each in told)
    assert (web.methods.count("tools/call"), web.methods.count("initialize")) == (2, 1)


def test_a_kept_run_pauses_for_the_outcome_unless_the_tool_is_vouched_for(web, tmp_path):
    web.answers["tools/call"] = UNKNOWN["gateway"]
    journal = kotto.Journal(tmp_path / "runs.db")
    with pytest.raises(kotto.Paused) as paused:
        results([web.connect(), journal.run("a")], call("pay"))
    assert paused.value.calls[0].needs == "outcome"
    assert results([web.connect(read_only=["pay"]), journal.run("b")], call("pay"))[0].failed


def test_a_server_that_has_gone_was_not_called(web):
    with web.connect() as server:
        (pay,) = kotto.tools(server)
        web.stop()
        with pytest.raises(kotto.Feedback, match="not made"):
            pay.call()


@pytest.mark.parametrize("fault", ["reset", "session"])
def test_one_broken_call_spares_the_others(web, fault):
    has_begun, may_end = threading.Event(), threading.Event()

    def answer(request):
        if request.params["arguments"]:
            has_begun.set()
            may_end.wait(60)
        if request.params["arguments"] or fault == "session":
            request.result(PAID)

    web.answers["tools/call"] = answer
    with web.connect() as server, ThreadPoolExecutor() as pool:
        (pay,) = kotto.tools(server)
        slow = pool.submit(pay.call, {"slow": True})
        assert has_begun.wait(60)
        if fault == "session":
            web.session = "forgotten"
            assert pay.call() == "Paid."
        else:
            with pytest.raises(Exception, match="may have taken effect"):
                pay.call()
        may_end.set()
        assert slow.result() == "Paid."


@pytest.mark.parametrize("status", [404, 400])
def test_a_lost_session_is_made_again(web, status):
    with web.connect() as server:
        (pay,) = kotto.tools(server)
        web.session, web.unknown_session = "forgotten", status
        assert pay.call() == "Paid." and web.methods.count("initialize") == 2


def test_a_large_event_is_delivered(web):
    rows = {"content": [{"type": "text", "text": "row " * 600_000}]}
    web.answers["tools/call"] = lambda request: request.events(request.reply(result=rows))
    assert len(kotto.tools(web.connect())[0].call()) == 2_400_000


def test_odd_tools_cost_no_other(web, caplog):
    deep = {}
    for _ in range(90):
        deep = {"properties": {"a": deep}}
    usable = [
        tool("empty", inputSchema={}),
        {"name": "bare", "description": None},
        tool("union", inputSchema={"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}),
        tool("php", inputSchema={"type": "object", "properties": [], "required": None}),
        tool("rows", outputSchema={"type": "array"}, annotations={"readOnlyHint": "maybe"}),
        tool("pay"),
    ]
    odd = [tool("text", inputSchema={"type": "string"}), {"title": "?"}, 7]
    web.answers["tools/list"] = {"tools": [*odd, *usable, tool("deep", inputSchema=deep)]}
    with web.connect() as server:
        assert offered(server)[:6] == [each["name"] for each in usable]
        assert results(server, call("php"))[0].text == '"Paid."' and "`text`" in caplog.text


@pytest.mark.parametrize(
    ("cursor", "second"),
    [
        ("", {"tools": [tool("b")]}),
        (0, {"tools": [tool("b")], "nextCursor": None}),
        ("same", {"tools": [tool("b")], "nextCursor": "same"}),
        ("", {"tools": [tool("a")], "nextCursor": ""}),
        ("", None),
    ],
)
def test_odd_cursors(web, cursor, second):
    def page(request):
        if "cursor" not in request.params:
            return request.result({"tools": [tool("a")], "nextCursor": cursor})
        assert request.params == {"cursor": cursor}
        request.result(second) if second else request.error(-32602, "Bad cursor.")

    web.answers["tools/list"] = page
    assert offered(web.connect()) == sorted({"a", second["tools"][0]["name"] if second else "a"})


def test_missing_capabilities(web):
    web.answers["initialize"] = {"protocolVersion": "2024-11-05", "serverInfo": {"name": "old"}}
    assert offered(web.connect()) == ["pay"]
    web.answers["tools/list"] = lambda request: request.error(-32603, "No tools here.")
    with web.connect(resources=True) as server:
        assert offered(server) == ["list_resources", "read_resource"]
        assert results(server, call("list_resources"))[0].text == "[]"
    web.answers["initialize"] = GREETING
    with pytest.raises(ConnectError, match="No tools here"):
        offered(web.connect())


def test_odd_results_are_delivered(web):
    text = PAID["content"][0]
    cases = [
        ({"structuredContent": [1, 2]}, [1, 2]),
        ({"content": None, "isError": None}, None),
        ({"content": [{**text, "annotations": {"priority": 9}}]}, "Paid."),
        ({"content": [{"type": "video"}, text]}, ["<video, which cannot be shown>", "Paid."]),
    ]
    with web.connect() as server:
        for web.answers["tools/call"], wanted in cases:
            assert kotto.tools(server)[0].call() == wanted


def test_an_error_keeps_all_its_parts(web):
    log = {"type": "resource", "resource": {"uri": "log://1", "text": "Disk full."}}
    web.answers["tools/call"] = {
        "content": [{"type": "text", "text": "Failed."}, log],
        "structuredContent": {"line": 41},
        "isError": True,
    }
    (told,) = results(web.connect(), call("pay"))
    assert told.failed and all(part in told.text for part in ("Failed.", "Disk full.", "41"))


def test_arguments_that_json_cannot_carry_are_not_sent(peer):
    with peer.server() as server:
        echo = kotto.tools(server)[0]
        for arguments in ('{"n": 1e999}', r'{"word": "\ud83d"}'):
            with pytest.raises((kotto.Feedback, kotto.ArgumentError)):
                echo.call(arguments)
        assert echo.call() and (peer.called(), len(peer.noted("pids"))) == (["echo"], 1)


@pytest.mark.parametrize(("how", "starts"), [("exit", 3), ("silence", 2)])
def test_a_program_that_cannot_take_the_probe_is_not_asked_twice(peer, monkeypatch, how, starts):
    monkeypatch.setattr("kotto.mcp._connection._PROBE", 0.2)
    server = peer.server(env={"ON_PROBE": how})
    assert not any(results(server, call("echo"))[0].failed for _ in range(2))
    assert len(peer.noted("pids")) == starts
    assert [each["method"] for each in peer.noted("messages")].count("server/discover") == 1


def test_an_older_server_on_http_gets_no_method_that_it_does_not_know(web):
    results(web.connect(), call("pay"))
    assert "server/discover" not in web.methods


def test_resources(web):
    notes = {"uri": "file:///notes", "name": "notes"}
    web.answers |= {
        "tools/list": {"tools": [tool("read_resource")]},
        "resources/list": {"resources": [notes | {"size": 2}]},
        "resources/templates/list": {"resourceTemplates": [{"uriTemplate": "d:{n}", "name": "d"}]},
        "resources/read": lambda request: (
            request.result({"contents": [{"uri": notes["uri"], "text": "Hi"}]})
            if request.params["uri"] == notes["uri"]
            else request.error(-32002, "Resource not found")
        ),
    }
    assert offered(web.connect()) == ["read_resource"]
    listed, read, missing, own = results(
        web.connect(resources=True, prefix="wiki"),
        call("wiki_list_resources"),
        *(call("wiki_kotto_read_resource", uri=uri) for uri in (notes["uri"], "file:///none")),
        call("wiki_read_resource"),
    )
    assert json.loads(listed.text) == [notes, {"uriTemplate": "d:{n}", "name": "d"}]
    assert json.loads(read.text) == {"uri": notes["uri"], "text": "Hi"}
    assert missing.failed and "not found" in missing.text and own.text == '"Paid."'


def test_a_servers_progress_is_an_event(web):
    heard = []

    def answer(request):
        step = {"progressToken": request.params["_meta"]["progressToken"], "progress": 1}
        notice = {"method": "notifications/progress", "params": step | {"total": 2, "message": "a"}}
        request.events(json.dumps({"jsonrpc": "2.0", **notice}), request.reply(result=PAID))

    def listen(event):
        if isinstance(event, kotto.events.CallProgress):
            heard.append((event.done, event.total, event.message, threading.current_thread().name))

    web.answers["tools/call"] = answer
    config = kotto.Config(model=Script(call("pay"), "Done."))
    kotto.gen(str, "?", using=[web.connect(), config, kotto.Listener(listen)])
    assert heard == [(1, 2, "a", threading.current_thread().name)]
