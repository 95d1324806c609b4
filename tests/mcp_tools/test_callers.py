"""Who may call a served agent, what each caller sees, and what happens when one leaves."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from functools import partial

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.auth.provider import AccessToken

import kotto
from support.mcp_agents import Club, Notebook
from support.mcp_client import eventually
from support.mcp_http import HELLO, listening
from support.shop import look_up

eras = pytest.mark.parametrize("era", ["legacy", "auto"])
INITIALIZE = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO}


class Verifier:
    """Takes `SUBJECT.ANYTHING`, and `.SECONDS` for a token with no subject that lasts so long."""

    async def verify_token(self, token):
        subject, dot, rest = token.partition(".")
        ends = None if subject or not dot else int(time.time()) + int(rest)
        about = {"subject": subject or None, "expires_at": ends, "scopes": []}
        return AccessToken(token=token, client_id="one-app", **about) if dot else None


@asynccontextmanager
async def connected(url, era, token="ada.1"):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, verify=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=era) as client,
    ):
        yield client


async def add(client, note):
    return (await client.call_tool("add", {"note": note})).structured_content["result"]


def post(url, token, body=INITIALIZE, **headers):
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.post(url, json=body, headers=headers, verify=False)


@eras
def test_the_callers_of_two_tokens_see_nothing_of_each_other(era):
    async def main(url):
        async with connected(url, era) as ada, connected(url, era, "bo.1") as bo:
            assert (ada.protocol_version < "2026") == (era == "legacy")
            assert await add(ada, "Secret.") == ["For ada.", "Secret."]
            assert await add(bo, "Hello.") == ["For bo.", "Hello."]
            (state,) = (await bo.read_resource("kotto://state/notes")).contents
            assert json.loads(state.text) == ["For bo.", "Hello."]
        async with connected(url, era, "ada.2") as ada_again:
            assert await add(ada_again, "More.") == ["For ada.", "Secret.", "More."]

    with listening(kotto.mcp.app(Notebook, verifier=Verifier())) as url:
        asyncio.run(main(url))
        version = {"MCP-Protocol-Version": "2025-06-18" if era == "legacy" else "2026-07-28"}
        for token in ("wrong", None):
            refusal = post(url, token, **version)
            assert refusal.status_code == 401 and "Bearer" in refusal.headers["www-authenticate"]


@pytest.mark.parametrize("served", [Notebook, Notebook()])
def test_a_session_is_only_its_callers(served):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    with listening(kotto.mcp.app(served, verifier=Verifier())) as url:
        session = {"Mcp-Session-Id": post(url, "ada.1").headers["mcp-session-id"]}
        assert [post(url, t, ping, **session).status_code for t in ("bo.1", "ada.2")] == [404, 200]


async def made_later(caller):
    return Notebook(caller)


@pytest.mark.parametrize(
    ("served", "verifier", "second"),
    [
        (lambda who: Notebook(who), Verifier(), ["For bo.", "2"]),
        (made_later, Verifier(), ["For bo.", "2"]),
        (lambda options: [Notebook(options.caller)], Verifier(), ["For bo.", "2"]),
        (partial(Notebook, "all"), Verifier(), ["For all.", "2"]),
        (Notebook("all"), Verifier(), ["For all.", "1", "2"]),
        (Notebook, None, ["For .", "1", "2"]),
    ],
)
def test_factories_make_an_agent_for_each_caller(served, verifier, second):
    async def main(url):
        async with connected(url, "auto") as ada, connected(url, "auto", "bo.1") as bo:
            await add(ada, "1")
            return await add(bo, "2")

    with listening(kotto.mcp.app(served, look_up, verifier=verifier)) as url:
        assert asyncio.run(main(url)) == second


def test_what_is_no_factory():
    for served in (lambda a, b: None, partial(look_up, 1)):
        with pytest.raises(kotto.UsageError):
            kotto.mcp.app(served)


def test_callers_beyond_the_limit_are_refused_and_none_loses_its_agent(monkeypatch):
    made = []

    def agent(caller):
        made.append(caller)
        return 1 / 0 if caller == "eve" else Notebook()

    with listening(kotto.mcp.app(agent, verifier=Verifier(), max_callers=3)) as url:
        tokens = ["eve.1", "ada.1", ".100", ".9000", "bo.1", "ada.1"]
        assert [post(url, each).status_code for each in tokens] == [500, 200, 200, 200, 503, 200]
        monkeypatch.setattr(time, "time", partial(float, time.time() + 1000))
        assert [post(url, each).status_code for each in ("bo.1", "cy.1")] == [200, 503]
    assert made == ["eve", "ada", "one-app", "one-app", "bo"]


def test_an_allowed_page_passes_the_preflight_without_a_token():
    def preflight(origin):
        asked = {"Method": "POST", "Headers": "authorization, mcp-session-id, mcp-param-region"}
        headers = {f"Access-Control-Request-{key}": value for key, value in asked.items()}
        return httpx2.options(url, headers=headers | {"Origin": origin}, verify=False)

    with listening(kotto.mcp.app(Notebook, origins=["https://a.test"], verifier=Verifier())) as url:
        for page in ("https://a.test", "http://localhost:6274"):
            assert preflight(page).headers["access-control-allow-origin"] == page
        for page in ("https://b.test", "http://localhost.b.test"):
            assert preflight(page).status_code == 403
        for token in ("ada.1", "wrong"):
            shown = post(url, token, Origin="https://a.test").headers[
                "access-control-expose-headers"
            ]
            assert "Mcp-Session-Id" in shown and "WWW-Authenticate" in shown


@pytest.fixture(scope="module")
def served():
    with listening(kotto.mcp.app(agent := Notebook(), Club())) as url:
        yield agent, url


@pytest.fixture
def agent(served):
    served[0].__init__()
    yield served[0]
    served[0].may_end.set()


@eras
@pytest.mark.parametrize("slow", ["add_slowly", "add_too_slowly"])
def test_plain_methods_take_turns_after_a_cancel_or_a_timeout(served, agent, era, slow):
    async def main():
        async with connected(served[1], era) as client:
            first = asyncio.create_task(client.call_tool(slow))
            assert await asyncio.to_thread(agent.has_begun.wait, 60)
            first.cancel() if slow == "add_slowly" else await first
            second = asyncio.create_task(add(client, "next"))
            await asyncio.wait([second], timeout=0.2)
            agent.may_end.set()
            return await second

    assert asyncio.run(main()) == ["For .", "slow", "next"]


def test_an_async_tool_finishes_when_its_session_ends(served, agent):
    session = {"Mcp-Session-Id": post(served[1], None).headers["mcp-session-id"]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "add_later"}}
    with httpx2.Client(headers=session, verify=False) as http:
        with http.stream("POST", served[1], json=body):
            assert agent.has_begun.wait(60)
        assert http.delete(served[1]).is_success and http.delete(served[1]).status_code == 404
    agent.may_end.set()
    eventually(lambda: agent.notes == ["For .", "later"])


def test_arguments_keep_their_digits(served):
    sums = ["1.123456789012345678", "1.50", "12345678901234567890123", "1E+30"]
    session = {"Mcp-Session-Id": post(served[1], None).headers["mcp-session-id"]}
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    meta = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    modern = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call"}
    for headers, more in [(session, {}), (modern | {"Mcp-Name": "add_sums"}, {"_meta": meta})]:
        params = {"name": "add_sums", "arguments": {"sums": "SUMS"}, **more}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        body = body.replace('"SUMS"', f"[{', '.join(sums)}]")
        headers["Content-Type"] = "application/json"
        text = httpx2.post(served[1], content=body, headers=headers, verify=False).text
        assert json.loads(text[text.index("{") :])["result"]["structuredContent"]["result"] == sums


@eras
@pytest.mark.parametrize("name", ["count", "count_later"])
def test_progress(served, era, name):
    heard = []

    async def hear(*notice):
        heard.append(notice)

    async def main():
        async with connected(served[1], era) as client:
            assert not (await client.call_tool(name)).is_error
            await client.call_tool(name, progress_callback=hear)
            await client.list_tools()

    asyncio.run(main())
    assert heard == [(1, 2, "Counting."), (2, 2, "Counting.")]


@eras
def test_results_fit_their_schema_whatever_their_serializers(served, era):
    async def main():
        # The SDK's client checks each result against the schema.
        async with connected(served[1], era) as client:
            schemas = {each.name: each.output_schema for each in (await client.list_tools()).tools}
            told = [await client.call_tool(name) for name in ("member", "others", "code")]
            return schemas["member"], [each.structured_content for each in told]

    schema, (member, others, code) = asyncio.run(main())
    assert member == {
        "joined": 2030,
        "name": "Ash",
        "memberNo": 4,
        "level": 1,
        "password": "**********",
        "renewed": [2030],
        "term": {"end": 2030},
    }
    assert others["result"] == [{"WORD": "a"}, {"length": 2.0}, "#7", [2030]]
    assert code == {"result": "#7"}
    assert schema["required"] == list(member) == list(schema["properties"])
    assert schema["properties"]["memberNo"] == {"type": "integer"}
