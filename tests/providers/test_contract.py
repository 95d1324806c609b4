"""What every provider does, over real HTTP, with each request held to its maker's SDK types."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest

import kotto
from kotto import Config, Image, Tool, Usage
from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto._providers import catalog
from support.asking import KEY, NUMBER, QUESTION, answered, ask, made, misfits, sdk_type
from support.servers import Failure, Server, Turn, calls, says

# What each provider documents beyond the types of the SDK whose wire it speaks.
EXTENSIONS = {
    "openai": (),
    "anthropic": ("temperature",),  # Only older models take it, and the SDK has dropped it.
    "deepseek": ("thinking", "reasoning_content"),
    "gemini": ("extra_content",),
    "groq": (),
    "xai": (),
    "moonshot": ("thinking", "reasoning_content"),
    "baseten": ("reasoning_content",),
    "openrouter": ("reasoning", "reasoning_content", "cache_control"),
    "ollama": (),
    "llamacpp": ("reasoning_content", "chat_template_kwargs"),
    "vllm": ("reasoning_content", "chat_template_kwargs"),
    "compatible": ("reasoning_content",),
}
SIGNERS = ("openai", "anthropic", "xai", "gemini")
PIXEL = Image.from_bytes(b"not really a picture")


@pytest.fixture(params=EXTENSIONS)
def provider(request):
    return request.param


@pytest.fixture
def server(provider):
    with Server() as server:
        yield server
    assert server.requests
    for sent in server.requests:
        assert sent.wire == catalog.load()[provider].access.wire
        # A server with one model of its own needs no name.
        body = (
            {"model": "any", **sent.body}
            if not catalog.load()[provider].access.default
            else sent.body
        )
        assert misfits(body, sdk_type(sent.wire), EXTENSIONS[provider]) == []


def thinking(provider, turn):
    if provider in SIGNERS:
        return replace(turn, signature="state-7", reasoning="" if provider == "gemini" else "Hm.")
    return replace(turn, reasoning="state-7" if "reasoning_content" in EXTENSIONS[provider] else "")


def test_every_provider_with_a_wire_is_covered():
    wires = ("chat", "responses", "messages")
    assert [p.name for p in catalog.load().values() if p.access.wire in wires] == list(EXTENSIONS)


def test_the_type_check_finds_faults():
    body = {
        "model": "m",
        "messages": [{"role": "tool", "content": "", "tool_id": "a"}],
        "seed": "1",
    }
    assert len(misfits(body, sdk_type("chat"))) >= 3


def test_text_and_usage(provider, server, stream):
    server.then = says("Grüße, 世界 \u2028!", usage=(50, 9, 30, 4))
    reply = ask(server, provider, stream=stream)
    assert reply.message.text == "Grüße, 世界 \u2028!"
    assert reply.usage == Usage(50, 9, 1, cached_input_tokens=30, reasoning_tokens=4)
    headers = server.requests[0].headers
    assert headers.get("x-api-key", headers.get("authorization")) in (KEY, f"Bearer {KEY}")


def test_usage_that_is_not_reported_is_not_zero(provider, server, stream):
    server.then = says("Hi", usage=None)
    assert ask(server, provider, stream=stream).usage == Usage(None, None, 1, None, None)


def test_calls_and_reasoning_go_back(provider, server, stream):
    turn = thinking(provider, Turn("Adding.", [("add", {"n": 1}), ("add", {"n": 2})]))
    server.steps += [turn, says("Done.")]
    reply = ask(server, provider, replace(QUESTION, must_call=True), stream=stream)
    assert made(reply) == [("add", '{"n": 1}'), ("add", '{"n": 2}')]
    assert reply.message.reasoning == turn.reasoning

    ask(server, provider, answered(QUESTION, reply, Message("system", "Mind the sign.")))
    sent = json.dumps(server.bodies[1])
    assert sent.count("call_1_0") == sent.count("call_1_1") == 2
    assert "Mind the sign." in sent
    assert ("state-7" in sent) == bool(turn.reasoning or turn.signature)


def test_the_pieces_add_up_to_the_reply(provider, server):
    server.then = Turn("Adding up.", [("add", {"n": 1}), ("add", {"n": 22})], "Let me think.")
    pieces = []
    ask(server, provider, emit=pieces.append)
    joined = "".join(f"|{p.text}" if p.kind == "call" else p.text for p in pieces)
    assert joined == 'Let me think.Adding up.|add{"n": 1}|add{"n": 22}'
    assert len(pieces) > 8


def test_images(provider, server):
    server.then = calls("add", n=1)
    model = f"{provider}:unlisted"
    request = replace(QUESTION, messages=(Message("user", "Look.", (PIXEL,)),))
    request = answered(request, ask(server, model, request))
    result = replace(request.messages[-1], images=(PIXEL,))
    ask(server, model, replace(request, messages=(*request.messages[:-1], result)))
    assert [json.dumps(body).count(PIXEL.data) for body in server.bodies] == [1, 2]


@pytest.mark.parametrize("reasoning", [True, False, "high", 2_000])
def test_every_listed_model_under_every_setting(provider, server, reasoning):
    server.then = says("Hi")
    request = Request("", (Message("user", "Hi"),), grammar=NUMBER)
    for name in [*catalog.load()[provider].models, "unlisted"]:
        settings = {"temperature": 0.5, "seed": 3, "max_tokens": 9_000, "reasoning": reasoning}
        assert ask(server, f"{provider}:{name}", request, **settings).message.text == "Hi"
        assert server.bodies[-1]["model"] == name


def test_a_whole_generation_only_appends_and_outlives_a_fault(provider, server):
    added = []
    first = thinking(provider, calls("add", n=4))
    server.steps += [first, Failure(503), calls("add", n=5), calls("result", value=9)]
    config = Config(model=provider, base_url=server.url, api_key=KEY, protocol="native")
    tool = Tool("add", "Add a number.", NUMBER, lambda n: added.append(n))
    assert kotto.gen(int, "Add four and five.", using=[config, tool]) == 9
    assert added == [4, 5]
    histories = [body.get("messages") or body["input"] for body in server.bodies]
    for earlier, later in pairwise(histories):
        assert later[: len(earlier)] == earlier
