import asyncio
import sys
import threading

import httpx2
import pytest

import kotto
from kotto import Config, Response
from kotto.testing import Script, call
from kotto.toolbox import AskUser
from support.keyboard import typing
from web.web_agents import Desk, Score


def app_of(*replies, factory=Desk, using=(), **options):
    script = Script(*replies)
    return kotto.handler(factory, using=[Config(model=script), using], **options), script


def client_of(app):
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://shop.test")


def post(app, path="/", **options):
    return asyncio.run(client_of(app).post(path, **options))


def sent(script):
    return "\n".join(each.text for request in script.requests for each in request.messages)


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        ("<b>é</b>", "text/plain; charset=utf-8", "<b>é</b>"),
        ({"a": [1, "é"]}, "application/json", '{"a": [1, "é"]}'),
        (None, "application/json", "null"),
    ],
)
def test_the_value_becomes_the_response(value, kind, text):
    answer = post(app_of(call("exit", value=value))[0])
    assert (answer.status_code, answer.headers["content-type"], answer.text) == (200, kind, text)
    assert answer.headers["x-content-type-options"] == "nosniff"


def test_a_response_is_sent_as_it_is_but_for_its_framing():
    headers = {"Content-Type": "text/html", "X-Id": "7", "Content-Length": "1"}
    headers |= {"Transfer-Encoding": "chunked"}
    reply = call("respond", response={"body": "é!", "status": 201, "headers": headers})
    answer = post(app_of(reply)[0])
    assert (answer.status_code, answer.text) == (201, "é!")
    assert dict(answer.headers) == {
        "content-type": "text/html; charset=utf-8",
        "x-content-type-options": "nosniff",
        "x-id": "7",
        "content-length": "3",
    }


@pytest.mark.parametrize(
    "bad",
    [
        {"headers": {"x-a": "1\r\nset-cookie: id=1"}},
        {"headers": {"x-a": "1\n"}},
        {"headers": {"x-a: 1\r\nset-cookie": "id=1"}},
        {"headers": {"": "1"}},
        {"headers": {"x-a": "\u010a"}},
        {"status": 101},
        {"status": 600},
    ],
)
def test_a_bad_response_goes_back_to_the_model(bad):
    app, script = app_of(call("respond", response=bad), call("respond", response={"body": "ok"}))
    assert post(app).text == "ok"
    assert "Invalid arguments" in sent(script)


def test_a_header_added_later_is_checked_too():
    response = Response()
    response.headers["x-a"] = "1\r\nx-b: 2"
    assert post(app_of(factory=lambda request: response)[0]).status_code == 500


@pytest.mark.parametrize("status", [204, 304])
def test_some_statuses_have_no_body(status):
    answer = post(app_of(factory=lambda request: Response("text", status))[0])
    assert (answer.content, answer.headers.get("content-length")) == (b"", None)


def test_the_model_sees_the_request_and_only_the_factory_sees_credentials():
    seen = []
    app, script = app_of(call("exit"), factory=lambda r: seen.append(r) or Desk(r))
    secrets = dict.fromkeys(["Authorization", "Cookie", "X-Api-Key", "Referer"], "hush")
    post(app, "/caf%C3%A9?a=1&a=2&b=%C3%A9&c", content="\ufeffHé", headers=secrets)
    (request,) = seen
    assert (request.method, request.path, request.body) == ("POST", "/café", "Hé")
    assert request.query == {"a": "1,2", "b": "é", "c": ""}
    assert [request.header(name) for name in [*secrets, "Other"]] == ["hush"] * 4 + [None]
    assert '"body":"Hé"' in sent(script)
    assert "user-agent" in sent(script)
    assert "hush" not in sent(script) + repr(request)


def test_a_request_as_a_parameter():
    request = {"method": "PUT", "path": "/a", "query": {}, "headers": {"x": "1"}, "body": "b"}
    assert post(app_of(call("echo", request=request))[0]).json() == request


def test_a_body_that_is_not_utf_8_is_refused():
    answer = post(app_of(call("repeat"))[0], content=b"caf\xe9")
    assert answer.status_code == 415
    assert "UTF-8" in answer.text


def test_the_body_limit_holds_with_and_without_a_length():
    async def endless():
        while True:
            yield b"x"

    app, script = app_of(call("repeat"), max_bytes=5)
    assert post(app, content="x" * 6).status_code == 413
    assert post(app, content=endless()).status_code == 413
    assert not script.requests
    assert post(app, content="x" * 5).text == "x" * 5


def test_requests_run_side_by_side_each_with_its_own_agent():
    together = threading.Barrier(8, timeout=20)

    def blocking(request):
        together.wait()
        return Desk(request)

    app, script = app_of(*[call("repeat")] * 8, factory=blocking)

    async def main():
        return await asyncio.gather(*(client_of(app).post("/", content=n) for n in "01234567"))

    assert [answer.text for answer in asyncio.run(main())] == list("01234567")
    assert len({len(request.messages) for request in script.requests}) == 1


def test_it_keeps_its_scope_and_takes_none_from_a_request():
    seen, script = [], Script(call("exit"), call("exit"))

    async def careless(request):
        seen.append(kotto.current_config().temperature)
        if request.path == "/first":
            blocks.append(kotto.enable(kotto.Instruction("Leaked."), Config(temperature=1)))
            blocks[0].__enter__()
        return Desk(request)

    with kotto.configure(model=script, temperature=0.5), kotto.enable(kotto.Instruction("Kept.")):
        app, blocks = kotto.handler(careless), []

    async def main():
        await client_of(app).post("/first")
        with kotto.enable(kotto.Instruction("Leaked."), Config(model=Script(), temperature=2)):
            await client_of(app).post("/second")
        blocks.clear()

    asyncio.run(main())
    assert seen == [0.5, 0.5]
    assert "Kept." in script.requests[1].system
    assert "Leaked." not in script.requests[1].system


def test_a_factory_may_add_to_one_request():
    app, script = app_of(call("exit"), factory=lambda r: [Desk(r), kotto.Instruction("For Ada.")])
    post(app)
    assert "For Ada." in script.requests[0].system


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (kotto.AuthenticationError, 502),
        (kotto.StepLimitError, 502),
        (kotto.RateLimitError, 503),
        (kotto.RequestTimeoutError, 504),
        (KeyError, 500),
        (SystemExit, 500),
        (asyncio.CancelledError, 500),
    ],
)
def test_a_failure_is_logged_and_tells_the_client_nothing(error, status, caplog):
    def failing(request):
        raise error("an inner detail")

    answer = post(app_of(factory=failing)[0], "/a%0Ab?token=" + "hush")
    assert answer.status_code == status
    assert answer.json() == {"error": answer.reason_phrase}
    assert f"POST '/a\\nb' failed with {status}" in caplog.text
    assert error.__name__ in caplog.text
    assert "hush" not in caplog.text


def test_mistakes_in_use(caplog):
    with pytest.raises(kotto.UsageError, match="lambda request: Desk"):
        kotto.handler(Desk(kotto.Request()))
    assert post(kotto.handler(lambda request: None)).status_code == 500
    assert "The factory returned None" in caplog.text


def test_nobody_is_asked_at_the_servers_terminal(monkeypatch, capsys, caplog):
    replies = call("refund"), call("ask_user", question="May I?"), call("exit", value="no")
    app, script = app_of(*replies, using=AskUser())
    with typing("y\ny\n") as terminal:
        monkeypatch.setattr(sys, "stdin", terminal)
        assert post(app).text == "no"
    assert capsys.readouterr().err == ""
    assert "nobody to ask" in sent(script)
    assert "`refund` needs approval" in caplog.text


def test_a_callback_approves():
    app, _ = app_of(call("refund"), using=Config(approve=lambda name, arguments: True))
    assert post(app).text == "refunded"


@pytest.mark.parametrize(
    ("body", "reply", "status", "text"),
    [
        ('{"team": "Bears"}', 21, 200, "21"),
        ('{"team": 1}', 21, 400, "team"),
        ("not JSON", 21, 400, "JSON"),
        ('{"team": "x"}', call("error", type="no game", message="inner"), 422, "no game"),
        ('{"team": "x"}', call("error", type="unknown", message="inner"), 502, "Bad Gateway"),
    ],
)
def test_a_typed_prompt_takes_the_body_as_its_input(body, reply, status, text):
    answer = post(app_of(reply, factory=lambda request: Score())[0], content=body)
    assert answer.status_code == status
    assert text in answer.text
    assert "inner" not in answer.text
