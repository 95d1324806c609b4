"""A served agent over HTTP, as the SDK's client sees it in each era."""

import asyncio
import json

import httpx2
import mcp_types as types
import pytest
from mcp import Client, MCPError
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount

import kotto
from kotto.testing import Script, call
from kottoc._cli import show
from kottoc._selection import select
from support import studio
from support.mcp_client import results
from support.mcp_http import listening

ORDER = {"paper": "matt", "due": "2030-01-31"}


@pytest.fixture(scope="module")
def served():
    agent = studio.Studio()
    with listening(kotto.mcp.app(agent, hosts=["tools.test"], origins=["https://a.test"])) as url:
        yield agent, url


@pytest.fixture
def agent(served):
    served[0].__init__()
    served[0].orders = 0
    return served[0]


@pytest.fixture(params=["legacy", "auto"])
def talk(request, served):
    """Run `work(client)` in one era, and return its result."""

    def talk(work, url=served[1], **options):
        async def main():
            async with Client(url, mode=request.param, **options) as client:
                assert (client.protocol_version < "2026") == (request.param == "legacy")
                return await work(client)

        return asyncio.run(main())

    return talk


def calling(*calls):
    async def work(client):
        return [await client.call_tool(name, arguments) for name, arguments in calls]

    return work


def answering(action, asked=None):
    async def answer(context, params):
        (asked if asked is not None else []).append(params.message)
        return types.ElicitResult(action=action, content={} if action == "accept" else None)

    return answer


async def definitions(client):
    tools = (await client.list_tools()).tools
    return [each.model_dump(by_alias=True, exclude_none=True) for each in tools]


def shown(name):
    return json.loads(show.text(select(f"{studio.__file__}:{name}"), "mcp"))


def test_definitions_are_what_kottoc_shows(talk):
    tools = talk(definitions)
    assert tools == [each for each in shown("Studio") if each["name"] != "exit"]
    named = {each["name"]: each for each in tools}
    assert "When it must be ready." in json.dumps(named["order"]["inputSchema"])
    assert named["sizes"]["annotations"] == {"readOnlyHint": True, "idempotentHint": True}
    assert named["sizes"]["outputSchema"]["properties"]["result"]["type"] == "array"
    assert named["proof"].keys() == {"name", "inputSchema"}


def test_results(talk, agent):
    calls = [(name, {}) for name in ("sizes", "receipt", "proof", "terms")]
    order, greet, ended, sizes, receipt, proof, terms = talk(
        calling(
            ("order", {"order": ORDER}),
            ("greet", {"name": "Zoë"}),
            ("misbehave", {"how": "exit"}),
            *calls,
        )
    )
    assert order.structured_content == {**ORDER, "copies": 1, "weekday": 3}
    assert json.loads(order.content[0].text) == order.structured_content
    assert greet.content[0].text == "Hello, Zoë."
    assert ended.structured_content == {"result": 7}
    assert sizes.structured_content == {"result": [10, 13]}
    assert receipt.structured_content == {"totalCents": 250}
    assert [kotto.Image(each.data) for each in proof.content] == [agent.proof()]
    assert terms.content[0].resource.text == "No refunds."


def test_a_file_name_that_is_not_utf_8_is_spelled_out(talk):
    assert talk(calling(("files", {})))[0].structured_content == {"result": [r"caf\udce9.png"]}


def test_a_picture_in_the_state_is_read_as_one(talk, agent):
    (logo,) = talk(lambda client: client.read_resource("kotto://state/logo")).contents
    assert (logo.mime_type, logo.blob) == ("image/png", agent.logo.data)


def test_failures_are_errors_that_a_model_can_read(talk, agent):
    cases = [
        ("order", {"order": {**ORDER, "due": "soon"}}, "order.due: "),
        ("order", {"order": {**ORDER, "copies": 10}}, "At most 9 copies."),
        ("exit", {}, "The functions are: order,"),
        ("give_up", {}, "CancelledError"),
        ("dawdle", {}, "may have taken effect"),
        ("misbehave", {"how": "raise"}, "KeyError: 'ink'"),
        ("misbehave", {"how": "quit"}, "SystemExit"),
        ("misbehave", {"how": "pause"}, "tried to pause"),
        ("misbehave", {"how": "lie"}, "It returned: seven"),
        ("misbehave", {"how": "flood"}, "ran, but its result is over"),
    ]
    told = talk(calling(*(case[:2] for case in cases)))
    for result, (*_, wanted) in zip(told, cases, strict=True):
        assert result.is_error and wanted in result.content[0].text


def test_state_is_a_resource_and_plain_methods_take_turns(talk, agent):
    async def work(client):
        await asyncio.gather(*(client.call_tool("order", {"order": ORDER}) for _ in range(8)))
        listed = {each.name: each for each in (await client.list_resources()).resources}
        for uri in (listed["broken"].uri, "kotto://state/shredded"):
            with pytest.raises(MCPError, match=r"no sensor|no such resource"):
                await client.read_resource(uri)
        return listed["orders"], await client.read_resource(listed["orders"].uri)

    orders, read = talk(work)
    assert (orders.description, read.contents[0].text) == ("How many were taken.", "8")


def test_cancelling_a_call_cancels_the_tool(talk, agent):
    async def work(client):
        task = asyncio.create_task(client.call_tool("wait"))
        assert await asyncio.to_thread(agent.waiting.wait, 20)
        task.cancel()
        return await asyncio.to_thread(agent.cancelled.wait, 20)

    assert talk(work)


@pytest.mark.parametrize("action", ["accept", "decline", "cancel"])
def test_the_clients_user_decides(talk, agent, action):
    asked = []
    (result,) = talk(
        calling(("shred", {"page": "3"})), elicitation_callback=answering(action, asked)
    )
    assert asked == ["Allow shred(page=3)?"]
    assert (result.is_error, agent.shredded) == ((False, [3]) if action == "accept" else (True, []))


def test_a_client_that_cannot_ask_is_refused(talk, agent):
    (result,) = talk(calling(("shred", {"page": 3})))
    assert "cannot ask" in result.content[0].text and not agent.shredded


def test_an_answer_counts_only_for_the_call_that_asked_and_only_once(served, agent):
    yes = {"approval": types.ElicitResult(action="accept", content={})}

    async def main():
        async with Client(served[1], elicitation_callback=answering("decline")) as client:
            send = client.session.call_tool
            assert (await send("shred", {"page": 1}, input_responses=yes)).is_error
            question = await send("shred", {"page": 2}, allow_input_required=True)
            answer = {"input_responses": yes, "request_state": question.request_state}
            with pytest.raises(MCPError):
                await send("shred", {"page": 3}, **answer)
            assert not (await send("shred", {"page": 2}, **answer)).is_error
            assert (await send("shred", {"page": 2}, **answer)).is_error

    asyncio.run(main())
    assert agent.shredded == [2]


def test_the_operators_settings_hold(talk):
    agent = studio.Studio()
    config = kotto.Config(tool_errors="hide", approve=lambda *_: kotto.Feedback("Not on Sundays."))
    work = calling(("misbehave", {"how": "raise"}), ("shred", {"page": 1}))
    with listening(kotto.mcp.app(agent, config)) as url:
        hidden, refused = talk(work, url, elicitation_callback=answering("accept"))
    assert hidden.content[0].text == "The call failed."
    assert "Sundays" in refused.content[0].text and not agent.shredded


def test_the_operator_may_edit_a_call_and_a_masked_secret_keeps_its_value(talk):
    vault, edits = studio.Vault(), [{"cents": 5}, {"cents": "many"}]
    config = kotto.Config(approve=lambda _, shown: kotto.Edited(shown | edits.pop(0)))
    work = calling(*[("pay", {"pin": "4711", "cents": 900})] * 2)
    with listening(kotto.mcp.app(vault, config)) as url:
        edited, invalid = talk(work, url, elicitation_callback=answering("accept"))
    assert (edited.is_error, vault.paid) == (False, [("4711", 5)])
    assert invalid.is_error and "not valid" in invalid.content[0].text


def test_typed_prompts_are_tools(talk):
    model = Script(call("result", value="A cat."), 2, call("error", type="blurred", message="?"))
    work = calling(
        ("Caption", {"subject": "a cat"}),
        ("Count", {"input": "Ann and Bo"}),
        ("Caption", {"subject": "fog"}),
        ("Caption", {}),
    )
    with listening(
        kotto.mcp.app(studio.Caption(), studio.Count(), kotto.Config(model=model))
    ) as url:
        assert talk(definitions, url) == shown("Caption") + shown("Count")
        caption, count, blurred, bad = talk(work, url)
    assert (caption.content[0].text, count.structured_content) == ("A cat.", {"result": 2})
    assert "photograph of a cat" in model.requests[0].messages[-1].text
    assert blurred.is_error and blurred.content[0].text == "blurred: ?"
    assert bad.is_error and "subject" in bad.content[0].text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.test"}, 421),
        ({"Origin": "https://other.test"}, 403),
        ({"Host": "tools.test", "Origin": "https://a.test"}, 200),
    ],
)
def test_host_and_origin_are_checked(served, headers, status):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    assert httpx2.post(served[1], json=body, headers=headers).status_code == status


def test_a_mounted_app_behind_a_token_with_kottos_own_client():
    inner = kotto.mcp.app(studio.Studio())

    async def guarded(scope, receive, send):
        known = (b"authorization", b"Bearer dummy-token") in scope["headers"]
        await (inner if known else Response(status_code=401))(scope, receive, send)

    with listening(Starlette(routes=[Mount("/", guarded)])) as url:
        server = kotto.mcp.Server(url=url, headers={"Authorization": "Bearer dummy-token"})
        assert results(server, call("sizes"))[0].text == "[10,13]"
        with pytest.raises(kotto.mcp.ConnectError, match="401") as raised:
            results(kotto.mcp.Server(url=f"{url}?key=dummy-secret"))
    assert "dummy" not in str(raised.value)
    with pytest.raises(kotto.mcp.ConnectError, match="cannot be used"):
        results(server)


def test_kottos_client_outlasts_a_restart():
    app = kotto.mcp.app(studio.Studio())
    with listening(app) as url:
        server = kotto.mcp.Server(url=url).__enter__()
        sizes = next(each for each in kotto.tools(server) if each.name == "sizes")
    for _ in range(2):
        with pytest.raises(kotto.Feedback):
            sizes.call()
    with listening(app, httpx2.URL(url).port):
        assert sizes.call() == [10, 13]
        server.__exit__()


def test_what_cannot_be_served():
    for things, options in [((), {}), ((studio.Order,), {}), ((studio.Studio(),), {"hosts": "*"})]:
        with pytest.raises(kotto.UsageError):
            kotto.mcp.app(*things, **options)
