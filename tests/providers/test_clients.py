"""`Config(client=...)`. Each client has dummy credentials and a loopback URL, so it seeks none."""

import asyncio
import base64
import gc
import json
import struct
import threading
import weakref
import zlib

import anthropic
import httpx2
import openai
import pytest

import kotto
from kotto import Config
from kotto._engine.concurrency import io_loop
from kotto._providers.choice import choose
from support.asking import KEY, NUMBER, QUESTION, eventually, made
from support.servers import Broken, Failure, Raw, Server, Turn, calls, says
from support.wire_formats import FORMATS

CLAUDE_ON_BEDROCK = "anthropic:us.anthropic.claude-sonnet-4-6"
# The SDK, the client's class, its arguments, and the model.
CLIENTS = {
    "openai": (openai, "OpenAI", {"api_key": KEY}, "openai"),
    "openai-chat": (openai, "OpenAI", {"api_key": KEY}, "compatible:test"),
    "anthropic": (anthropic, "Anthropic", {"api_key": KEY}, "anthropic"),
    "azure": (openai, "AzureOpenAI", {"api_key": KEY, "api_version": "v"}, "openai:mine"),
    "azure-chat": (openai, "AzureOpenAI", {"api_key": KEY, "api_version": "v"}, "compatible:mine"),
    "bedrock": (
        anthropic,
        "AnthropicBedrock",
        {"aws_access_key": "AKIADUMMY", "aws_secret_key": "dummy", "aws_region": "us-east-1"},
        CLAUDE_ON_BEDROCK,
    ),
    "vertex": (
        anthropic,
        "AnthropicVertex",
        {"access_token": KEY, "project_id": "p", "region": "r"},
        "anthropic:claude-haiku-4-5@20251001",
    ),
}
# The path that each must post to, and the start of a header that only the client can have made.
SEEN = {
    "openai": ("/responses", "authorization", f"Bearer {KEY}"),
    "openai-chat": ("/chat/completions", "authorization", f"Bearer {KEY}"),
    "anthropic": ("/v1/messages", "authorization", f"Bearer {KEY}"),
    "azure": ("/openai/responses?api-version=v", "api-key", KEY),
    "azure-chat": ("/openai/deployments/mine/chat/completions?api-version=v", "api-key", KEY),
    "bedrock": (
        "/model/us.anthropic.claude-sonnet-4-6/invoke",
        "authorization",
        "AWS4-HMAC-SHA256 Credential=AKIADUMMY/",
    ),
    "vertex": (
        "/projects/p/locations/r/publishers/anthropic/models/claude-haiku-4-5@20251001:",
        "authorization",
        f"Bearer {KEY}",
    ),
}


@pytest.fixture(params=["", "Async"], ids=["sync", "async"])
def prefix(request):
    return request.param


def configured(server, name, prefix="", client_arguments=(), **settings):
    sdk, kind, arguments, model = CLIENTS[name]
    address = {"azure_endpoint" if "azure" in name else "base_url": server.origin}
    client = getattr(sdk, prefix + kind)(**{**arguments, **address, **dict(client_arguments)})
    return Config(**{"client": client, "model": model, **settings})


def begin(config, emit=None):
    return io_loop.submit(choose(config).complete(QUESTION, emit))


def aws_frame(payload, **headers):
    """One message of AWS's event stream encoding."""
    head = b"".join(
        struct.pack("B", len(name) + 1)
        + f":{name.replace('_', '-')}".encode()
        + struct.pack("!BH", 7, len(value))
        + value.encode()
        for name, value in headers.items()
    )
    data = json.dumps(payload).encode()
    lengths = struct.pack("!II", 16 + len(head) + len(data), len(head))
    message = lengths + struct.pack("!I", zlib.crc32(lengths)) + head + data
    return message + struct.pack("!I", zlib.crc32(message))


def aws_stream(*frames):
    return Raw(iter(frames), headers={"content-type": "application/vnd.amazon.eventstream"})


def as_served(turn):
    """The turn, in Bedrock's binary form where that is what was asked for."""

    def step(request):
        if not request.path.endswith("invoke-with-response-stream"):
            return turn
        events = FORMATS["messages"].events(turn, request)
        chunks = ({"bytes": base64.b64encode(json.dumps(e).encode()).decode()} for e in events)
        return aws_stream(*(aws_frame(c, message_type="event", event_type="chunk") for c in chunks))

    return step


@pytest.mark.parametrize("max_tokens", [None, 9_000])  # Messages streams under a high ceiling.
@pytest.mark.parametrize("name", CLIENTS)
def test_a_run_with_a_tool(name, prefix, max_tokens):
    added = []
    tool = kotto.Tool("add", "Add a number.", NUMBER, lambda n: added.append(n) or "added")
    steps = [as_served(calls("add", n=4)), Failure(503), as_served(calls("result", value=4))]
    with Server(*steps) as server, kotto.track() as spent:
        extras = {"headers": {"X-Team": "red"}, "extra_body": {"top_p": 0.5}}
        config = configured(server, name, prefix, max_tokens=max_tokens, **extras)
        assert kotto.gen(int, "Add four.", using=[config, tool]) == 4
    assert (added, spent.total.input_tokens) == ([4], 40)
    path, header, start = SEEN[name]
    assert len(server.requests) == 3
    for sent in server.requests:
        assert sent.path.startswith(path)
        assert sent.headers[header].startswith(start)
        assert (sent.headers["x-team"], sent.body["top_p"]) == ("red", 0.5)
    assert "added" in json.dumps(server.bodies[-1])


@pytest.mark.parametrize("name", CLIENTS)
def test_pieces_arrive(name, prefix):
    pieces = []
    with Server(as_served(Turn("Größe, then more.", [("add", {"n": 1})], "Hm."))) as server:
        begin(configured(server, name, prefix), pieces.append).result(20)
    assert "".join(piece.text for piece in pieces) == 'Hm.Größe, then more.add{"n": 1}'
    assert len(pieces) > 5


@pytest.mark.parametrize("name", ["openai", "openai-chat", "anthropic"])
def test_the_body_is_the_same_as_without_a_client(name):
    with Server(then=says("Hi")) as server:
        config = configured(server, name)
        begin(config).result(20)
        begin(Config(model=config.model, base_url=server.url)).result(20)
    assert server.bodies[0] == server.bodies[1]


FAULTS = {
    "key": (Failure(401, f"Not {KEY}"), kotto.AuthenticationError, 1),
    "echo": (Failure(200, f"Not {KEY}", "invalid_request_error"), kotto.RequestError, 1),
    "rate": (Failure(429), kotto.RateLimitError, 2),
    "overflow": (Failure(400, "prompt is too long"), kotto.ContextOverflowError, 1),
    "redirect": (Raw("", 307, {"location": "/elsewhere"}), kotto.RequestError, 1),
    "reset": (Broken("reset"), kotto.TransportError, 2),
    "reset-midway": (Broken("reset", says("Hello there")), kotto.TransportError, 2),
    "not-json": (Raw("<html>"), kotto.MalformedReplyError, 2),
}


@pytest.mark.parametrize(("fault", "error", "tries"), FAULTS.values(), ids=FAULTS)
@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_faults_and_retries_are_kottos(name, prefix, fault, error, tries):
    with Server(then=fault) as server, pytest.raises(error) as caught:
        begin(configured(server, name, prefix, retries=1)).result(20)
    assert (type(caught.value), server.count) == (error, tries)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("stall", [Broken("stall"), Broken("stall", says("Hello there"))])
def test_a_stall_is_timed_out_and_its_connection_closed(prefix, stall):
    with Server(stall) as server:
        with pytest.raises(kotto.RequestTimeoutError):
            begin(configured(server, "openai", prefix, retries=0, timeout=0.2)).result(20)
        assert eventually(lambda: not server.connections)


def test_an_error_inside_bedrocks_stream(prefix):
    kinds = {"message_type": "exception", "exception_type": "throttlingException"}
    busy = aws_stream(aws_frame({"message": "Too many tokens."}, **kinds))
    with Server(busy) as server, pytest.raises(kotto.RateLimitError, match="Too many tokens"):
        begin(configured(server, "bedrock", prefix, retries=0)).result(20)


def test_a_token_provider_that_fails(prefix):
    def no_token():
        raise RuntimeError("the login has expired, so there is no token")

    arguments = {"api_key": None, "azure_ad_token_provider": no_token}
    with Server() as server, pytest.raises(kotto.AuthenticationError, match="login has expired"):
        begin(configured(server, "azure", prefix, arguments)).result(20)
    assert server.count == 0


def test_a_sync_client_is_not_limited_to_a_few_threads():
    all_here = threading.Barrier(40)

    def when_all_are_here(_):
        all_here.wait(20)
        return says("Hi")

    with Server(then=when_all_are_here) as server:
        config = configured(server, "openai", concurrency=40, retries=0)
        futures = [begin(config) for _ in range(40)]
        assert {future.result(30).message.text for future in futures} == {"Hi"}


def test_an_async_client_stays_usable_on_the_programs_own_loop():
    async def take_turns(config):
        for _ in range(3):
            async with asyncio.timeout(20):
                own = await config.client.responses.create(model="m", input="Hi")
                assert own.output_text == await kotto.agen(str, "Hi", using=[config]) == "Hi"
        await config.client.close()

    with Server(then=says("Hi")) as server:
        config = configured(server, "openai", "Async", {"max_retries": 0}, retries=0)
        asyncio.run(take_turns(config))
        with pytest.raises(kotto.UsageError, match="closed"):
            begin(config).result(20)


def test_a_client_keeps_its_connection_and_may_get_a_new_key(prefix):
    async def ask_with_two_keys(config):
        for key in (KEY, KEY, "another-key"):
            config.client.api_key = key
            await kotto.agen(str, "Hi", using=[config])

    with Server(then=says("Hi")) as server:
        asyncio.run(ask_with_two_keys(configured(server, "openai", prefix)))
    assert server.accepted == 1
    assert server.requests[-1].headers["authorization"] == "Bearer another-key"


def test_an_async_client_serves_sync_callers_and_one_event_loop_after_another():
    with Server(then=says("Hi")) as server:
        using = [configured(server, "openai", "Async", retries=1)]
        for _ in range(2):
            assert kotto.gen(str, "Hi", using=using) == "Hi"
            assert asyncio.run(kotto.agen(str, "Hi", using=using)) == "Hi"
            assert asyncio.run(kotto.agen(str, "Hi", using=using)) == "Hi"


def test_an_async_client_runs_on_its_callers_loop_and_is_cancelled_there():
    loops = []

    async def token():
        loops.append(asyncio.get_running_loop())
        return KEY

    async def give_up(server):
        arguments = {"api_key": None, "azure_ad_token_provider": token}
        config = configured(server, "azure", "Async", arguments)
        task = asyncio.create_task(kotto.agen(str, "Hi", using=[config]))
        assert await asyncio.to_thread(eventually, lambda: server.count)
        task.cancel()
        assert await asyncio.to_thread(eventually, lambda: not server.connections)
        assert set(loops) == {asyncio.get_running_loop()}

    with Server(Broken("stall", says("Hello"))) as server:
        asyncio.run(give_up(server))


def test_a_clients_own_transport_and_hooks_are_used(prefix):
    seen = []

    async def note_async(request):
        seen.append(request.url.path)

    def answer(_):
        body = {"choices": [{"message": {"content": "Hi"}}]}
        return httpx2.Response(200, json=body)

    note = note_async if prefix else lambda request: seen.append(request.url.path)
    kind = getattr(httpx2, prefix + "Client")
    http = kind(transport=httpx2.MockTransport(answer), event_hooks={"request": [note]})
    with Server() as server:
        reply = begin(configured(server, "openai-chat", prefix, {"http_client": http})).result(20)
    assert (reply.message.text, seen, server.count) == ("Hi", ["/chat/completions"], 0)


@pytest.mark.parametrize("name", ["azure", "bedrock"])
def test_a_dropped_client_is_not_kept_alive(name, prefix):
    with Server(as_served(calls("add", n=1))) as server:
        config = configured(server, name, prefix)
        assert made(begin(config).result(20))
        client = weakref.ref(config.client)
        del config
        assert eventually(lambda: (gc.collect(), client())[1] is None)


def test_without_a_model_a_client_gets_its_makers(monkeypatch):
    with Server() as server:
        config = configured(server, "anthropic", model=None)
    assert choose(config).name == "anthropic:claude-sonnet-5-6"
    monkeypatch.setenv("KOTTO_MODEL", "anthropic:claude-opus-5-6")
    assert choose(config).name == "anthropic:claude-opus-5-6"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": "anthropic"}, "openai client cannot carry"),
        ({"model": "local"}, "cannot carry"),
        ({"model": "codex"}, "cannot carry"),
        ({"model": "my-deployment"}, "Write `openai:my-deployment`"),
        ({"api_key": "k"}, "on the client"),
        ({"client": openai.OpenAI}, "the class OpenAI"),
        ({"client": "openai"}, "a str"),
    ],
)
def test_what_does_not_go_with_a_client(settings, words):
    with Server() as server, pytest.raises(kotto.UsageError, match=words):
        choose(configured(server, "openai", **settings))
