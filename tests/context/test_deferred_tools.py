"""Found tools on the wires that can declare them in the middle of a conversation."""

import json
from itertools import pairwise

import pytest

import kotto
from kotto import Chat, Config, Searchable
from support.asking import KEY, misfits, sdk_type
from support.sales import Shipping, fillers
from support.servers import Events, Failure, Raw, Server, Turn, calls, says

TO = {"street": "Mill Lane 4", "city": "Hull"}
TOOLS = [*fillers(20), kotto.Tool("dump", "Dump it all.", {}, lambda: list(range(30_000)))]


def chat_with(server, model, *using):
    config = Config(model=model, base_url=server.url, api_key=KEY)
    return Chat(Searchable(Shipping(), TOOLS, top=2), config, *using)


def assert_fit_and_only_append(server, key):
    for sent in server.requests:
        assert misfits(sent.body, sdk_type(sent.wire)) == []
    for before, after in pairwise(server.bodies):
        assert after[key][: len(before[key])] == before[key]
        assert after["tools"][: len(before["tools"])] == before["tools"]
        assert all(each.get("defer_loading") for each in after["tools"][len(before["tools"]) :])
        assert after.get("prompt_cache_key") == before.get("prompt_cache_key")


def test_claude_gets_references_and_keeps_its_signed_thinking():
    search = Turn(
        calls=[("find_tools", {"query": "courier"}), ("dump", {})], reasoning="Hm.", signature="s1"
    )
    steps = search, calls("book_courier", to=TO), says("Booked."), says("Polished.")
    with Server(*steps) as server:
        chat = chat_with(server, "anthropic")
        chat.gen(str, "Dump it")
        chat.gen(str, "Polish w7")
    assert_fit_and_only_append(server, "messages")
    first, second, *_, last = server.bodies
    assert [each["name"] for each in first["tools"] if "defer_loading" not in each] == [
        "find_tools",
        "dump",
    ]
    found, dumped, note = second["messages"][2]["content"]
    assert found["content"] == [{"type": "tool_reference", "tool_name": "book_courier"}]
    assert (dumped["type"], note["type"]) == ("tool_result", "text")
    assert last["messages"][1]["content"][0]["signature"] == "s1"
    for deferred in ("read_result", "filler_7"):
        assert f'"tool_name": "{deferred}"' in json.dumps(last["messages"])


def test_with_a_thinking_budget_no_search_is_made_up():
    with Server(says("Hello."), says("Polished.")) as server:
        chat = chat_with(server, "anthropic:claude-haiku-4-5")
        chat.gen(str, "Hello")
        chat.gen(str, "Polish w7")
    last = server.bodies[-1]
    assert "tool_use" not in json.dumps(last["messages"])
    assert "defer_loading" not in next(t for t in last["tools"] if t["name"] == "filler_7")


@pytest.mark.parametrize("streamed", [False, True])
def test_openai_searches_with_its_own_items(streamed):
    item = {"type": "tool_search_call", "id": "ts", "call_id": "c1", "execution": "client"}
    done = {**item, "status": "completed", "arguments": {"query": "courier"}}
    response = {"id": "r", "status": "completed", "output": [done]}
    events = [
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"arguments": {}}},
        {"type": "response.output_item.done", "output_index": 0, "item": done},
        {"type": "response.completed", "response": response},
    ]
    search = Events(events) if streamed else Raw(response)
    with Server(search, calls("book_courier", to=TO), says("Booked."), says("Ok.")) as server:
        chat = chat_with(server, "openai", *[kotto.Listener([].append)] * streamed)
        assert chat.gen(str, "Hello") == "Booked."
        chat.gen(str, "Polish w7")
    assert_fit_and_only_append(server, "input")
    last = server.bodies[-1]
    assert [each["type"] for each in last["tools"]] == ["tool_search"]
    items = {each["type"]: each for each in last["input"]}
    assert items["tool_search_call"]["arguments"] == {"query": "courier"}
    assert items["tool_search_output"]["call_id"] == "c1"
    assert [each["name"] for each in items["tool_search_output"]["tools"]] == ["book_courier"]
    assert items["function_call"]["namespace"] == "book_courier"
    assert items["additional_tools"]["tools"][0]["name"] == "filler_7"


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        ("anthropic", "tools.1.defer_loading: Extra inputs are not permitted"),
        ("openai", "Tool 'tool_search' is not supported"),
        ("openai:gpt-5.2", None),
        ("compatible:test", None),
    ],
)
def test_elsewhere_found_tools_are_declared_up_front(model, refusal):
    steps = [*[Failure(400, refusal)] * bool(refusal), calls("find_tools", query="courier")]
    with Server(*steps, says("Done.")) as server:
        chat_with(server, model).gen(str, "Hello")
    last = json.dumps(server.bodies[-1])
    assert "book_courier" in json.dumps(server.bodies[-1]["tools"])
    assert not any(word in last for word in ("defer_loading", "tool_reference", "tool_search"))
