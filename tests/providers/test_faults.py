"""Each kind of fault, on each wire, whole and streamed."""

import itertools
import logging
import socket
import time
import traceback
from dataclasses import replace
from email.utils import formatdate

import pytest

import kotto
from kotto._providers.remote import draft
from kotto._providers.remote.wires import http
from support.asking import KEY, NUMBER, QUESTION, ask, made
from support.servers import Broken, Events, Failure, Raw, Server, Turn, calls, says

CALL = Turn("Adding one now.", [("add", {"n": 1})])

TRANSIENT = {
    "429": (Failure(429), kotto.RateLimitError),
    **{str(status): (Failure(status), kotto.ServerError) for status in (408, 409, 498, 500, 529)},
    "filter-down": (Failure(503, "The content filter is down"), kotto.ServerError),
    "html": (Raw("<h1>Bad gateway</h1>", 502), kotto.ServerError),
    "inside-200": (Failure(200, "Overloaded", "overloaded_error"), kotto.ServerError),
    "429-inside-200": (Failure(200, "Slow down", "rate_limit_error"), kotto.RateLimitError),
    "reset": (Broken("reset"), kotto.TransportError),
    "reset-midway": (Broken("reset", CALL), kotto.TransportError),
    "cut": (Broken("cut", replace(CALL, stream=True), 0.7), kotto.TransportError),
    "cut-body": (Broken("cut", replace(CALL, stream=False)), kotto.MalformedReplyError),
    "empty-turn": (Turn(" ", reasoning="Hm."), kotto.MalformedReplyError),
    "no-body": (Raw(""), kotto.MalformedReplyError),
    "not-json": (Raw("<html>Welcome</html>"), kotto.MalformedReplyError),
    "prose": (Raw("everything is fine"), kotto.MalformedReplyError),
    "other-json": (Raw({"hello": 1}), kotto.MalformedReplyError),
    "a-list": (Raw([]), kotto.MalformedReplyError),
    "deep-json": (Raw("[" * 100_000), kotto.MalformedReplyError),
    "bad-event": (Events(["{oops", "[DONE]"]), kotto.MalformedReplyError),
}
FINAL = {
    "bad-key": (Failure(401), kotto.AuthenticationError),
    "bad-key-400": (Failure(400, "API key not valid."), kotto.AuthenticationError),
    "quota": (Failure(429, "Empty", "insufficient_quota"), kotto.QuotaError),
    "spend": (Failure(429, "Empty", "project_spend_limit_exceeded"), kotto.QuotaError),
    "credit": (Failure(400, "Your credit balance is too low"), kotto.QuotaError),
    "402": (Failure(402), kotto.QuotaError),
    "quota-inside-200": (Failure(200, "Empty", "insufficient_quota"), kotto.QuotaError),
    "quota-told-to-retry": (Failure(402, headers={"x-should-retry": "true"}), kotto.QuotaError),
    "told-not-to-retry": (Failure(500, headers={"x-should-retry": "false"}), kotto.ServerError),
    "400": (Failure(400), kotto.RequestError),
    "404": (Failure(404), kotto.RequestError),
    "400-inside-200": (Failure(200, "No", "invalid_request_error"), kotto.RequestError),
    "overflow-inside-200": (
        Failure(200, "", "context_length_exceeded"),
        kotto.ContextOverflowError,
    ),
    "refusal": (Turn("I will not.", stop="refusal"), kotto.RefusalError),
    "filter": (Failure(400, "Flagged", "content_policy_violation"), kotto.RefusalError),
    "ceiling-in-text": (Turn("Once upon a", stop="ceiling"), kotto.OutputLimitError),
    "ceiling-in-thought": (Turn(reasoning="Hm", stop="ceiling"), kotto.OutputLimitError),
    "ceiling-in-call": (Turn(calls=[("add", '{"n": 1')], stop="ceiling"), kotto.OutputLimitError),
    "ceiling-at-call": (Turn(calls=[("add", "")], stop="ceiling"), kotto.OutputLimitError),
}
OVERFLOWS = [
    "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens",
    "Your input exceeds the context window of this model.",
    "prompt is too long: 210000 tokens > 200000 maximum",
    "input length and `max_tokens` exceed context limit: 190000 + 64000 > 200000",
    "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it",
    "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
    "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).",
    "Please reduce the length of the messages or completion.",
    "This model's maximum prompt length is 500000 but the request contains 600000 tokens.",
    "Invalid request: Your request exceeded model token limit: 262144",
    "the input length exceeds the context length",
]


def asked(server, model, **settings):
    return ask(server, model, **{"max_tokens": 500, **settings})


@pytest.mark.parametrize(("fault", "error"), TRANSIENT.values(), ids=TRANSIENT)
def test_a_passing_fault_is_tried_three_more_times(model, stream, fault, error, pauses):
    with Server(fault, fault, fault, CALL, then=fault) as server:
        assert made(asked(server, model, stream=stream)) == [("add", '{"n": 1}')]
        assert pauses == pytest.approx([0.44, 0.88, 1.75], rel=0.15)
        with pytest.raises(error, match="tried 2 times"):
            asked(server, model, stream=stream, retries=1)
    assert server.count == 6


@pytest.mark.parametrize(("fault", "error"), FINAL.values(), ids=FINAL)
def test_a_lasting_fault_is_not_tried_again(model, stream, fault, error):
    with Server(fault, then=CALL) as server, pytest.raises(error) as caught:
        asked(server, model, stream=stream)
    assert type(caught.value) is error
    assert server.count == 1


@pytest.mark.parametrize("words", OVERFLOWS)
def test_overflow_in_each_servers_words(words):
    shapes = [{"error": {"message": words}}, [{"error": {"message": words}}], {"error": words}]
    shapes += [{"object": "error", "message": words, "code": 400}, {"detail": words}, words]
    with Server(*(Raw(shape, 400) for shape in shapes)) as server:
        for _ in shapes:
            with pytest.raises(kotto.ContextOverflowError) as caught:
                ask(server, "compatible")
            assert words.rstrip(".") in str(caught.value)


def test_whole_calls_before_the_ceiling_are_delivered(model, stream):
    turn = Turn(calls=[("add", {"n": 1}), ("add", '{"n": 2')], stop="ceiling")
    with Server(turn) as server:
        assert made(asked(server, model, stream=stream)) == [("add", '{"n": 1}')]


def test_a_whole_call_in_text_before_the_ceiling_is_delivered(model):
    request = replace(QUESTION, tools=(), grammar=NUMBER)
    text = '{"name": "add", "arguments": {"n": 1}}'
    with Server(Turn(text + " And so", stop="ceiling"), Turn(text[:-1], stop="ceiling")) as server:
        assert asked(server, model, request=request).message.text.startswith(text)
        with pytest.raises(kotto.OutputLimitError, match=r"500 tokens.*`max_tokens`"):
            asked(server, model, request=request)


def test_a_stream_cut_at_any_byte_gives_no_partial_call(model):
    shares = [step / 60 for step in range(1, 60)]
    with Server(*(Broken("cut", CALL, share) for share in shares)) as server:
        for _ in shares:
            try:
                reply = ask(server, model, stream=True, retries=0)
            except kotto.TransportError:
                continue
            assert (reply.message.text, made(reply)) == (CALL.text, [("add", '{"n": 1}')])


def test_a_retry_voids_the_pieces_before_it(model):
    pieces = []
    with Server(Failure(503), Broken("cut", says("x" * 200), 0.6), says("Hi")) as server:
        ask(server, model, emit=pieces.append)
    kinds = [kind for kind, _ in itertools.groupby(piece.kind for piece in pieces)]
    assert kinds == ["restart", "text", "restart", "text"]
    first, second = (piece.text for piece in pieces if piece.kind == "restart")
    assert first.endswith("failed on its side (HTTP 503): scripted failure.")
    assert "broke off" in second


def test_retry_after(model, pauses):
    advice = [{"retry-after": "7"}, {"retry-after-ms": "250"}, {"retry-after": "nan"}]
    advice.append({"retry-after": formatdate(time.time() + 60, usegmt=True)})
    with Server(*(Failure(429, headers=each) for each in advice), CALL) as server:
        ask(server, model, retries=4)
    assert pauses[:2] == [7, 0.25]
    assert 1.5 <= pauses[2] <= 2
    assert 30 < pauses[3] <= 60


def test_a_long_retry_after_is_reported_and_not_waited_for():
    with Server(Failure(429, headers={"retry-after": "3600"})) as server:
        with pytest.raises(kotto.RateLimitError, match="pause of 3600 s"):
            ask(server, "compatible")
        assert server.count == 1


def test_the_server_may_ask_for_a_retry():
    with Server(Failure(400, headers={"x-should-retry": "true"}), CALL) as server:
        assert made(ask(server, "compatible"))


def slowly(pieces, gap):
    for piece in pieces:
        yield piece
        time.sleep(gap)


@pytest.mark.parametrize("stall", [Broken("stall"), Broken("stall", CALL)], ids=["first", "midway"])
def test_a_stall_is_timed_out(model, stream, stall):
    with Server(stall) as server, pytest.raises(kotto.RequestTimeoutError, match="`timeout`"):
        asked(server, model, stream=stream, timeout=0.05, retries=0)


@pytest.mark.parametrize("sign", [b": alive\n\n", b'data: {"type": "ping"}\n\n', b"\n"])
def test_keep_alives_do_not_hide_a_stall(model, sign):
    with Server(Raw(slowly(itertools.repeat(sign), 0.01))) as server:
        with pytest.raises(kotto.RequestTimeoutError):
            ask(server, model, stream=True, timeout=0.5, retries=0)
        assert server.count == 1


def test_a_slow_stream_may_outlast_the_timeout():
    pieces = [b'data: {"choices": [{"delta": {"content": "a"}}]}\n\n'] * 24 + [b"data: [DONE]\n\n"]
    with Server(Raw(slowly(pieces, 0.05))) as server:
        assert ask(server, "compatible", timeout=1, retries=0).message.text == "a" * 24


def test_a_finished_stream_that_stays_open_is_not_waited_for(model):
    with Server(Broken("stall", CALL, share=1)) as server:
        assert made(ask(server, model, stream=True, retries=0))


def test_a_finished_reply_does_not_wait_long_for_its_usage(monkeypatch):
    monkeypatch.setattr(http, "_FOR_USAGE", 0.05)
    last = b'data: {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}\n\n'
    with Server(Raw(slowly(itertools.chain([last], itertools.repeat(b"\n")), 0.01))) as server:
        assert ask(server, "compatible", retries=0).message.text == "Hi"


def test_an_endless_body_is_refused_at_the_limit():
    for start in (b'{"choices": "', b"data: "):
        endless = itertools.chain([start], itertools.repeat(b"x" * 2**16))
        with (
            Server(Raw(endless)) as server,
            pytest.raises(kotto.ReplyTooLargeError, match="16 MiB"),
        ):
            ask(server, "compatible")
        assert server.count == 1


def test_many_small_pieces_count_toward_the_limit(model, monkeypatch):
    for module in (draft, http):
        monkeypatch.setattr(module, "MAX_REPLY", 10_000)
    with Server(says("x" * 11_000, piece=500)) as server, pytest.raises(kotto.ReplyTooLargeError):
        ask(server, model, stream=True)


def test_a_server_that_is_not_there():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with Server() as server, pytest.raises(kotto.TransportError, match=address) as caught:
            ask(server, "ollama", base_url=f"http://me:hunter2@{address}/v1?token=hunter2")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "echo",
    [
        Failure(401, f"Wrong key {KEY}"),
        Failure(500, "x" * 590 + KEY),
        Failure(200, f"\x1b[2J{KEY}"),
        Raw(f"<p>{KEY}</p>"),
        Raw({"key": KEY}),
        Raw("", 307, {"location": f"/elsewhere?{KEY}"}),
        Turn(f"Not with {KEY}", stop="refusal"),
    ],
)
def test_an_echoed_key_reaches_no_error_and_no_log(model, echo, caplog):
    caplog.set_level(logging.DEBUG, "kotto")
    with Server(then=echo) as server, pytest.raises(kotto.ProviderError) as caught:
        ask(server, model)
    assert caught.value.__context__ is None
    shown = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert KEY[:9] not in shown
    assert "\x1b" not in shown


def test_a_redirect_is_not_followed(model):
    with Server(then=CALL) as other, Server() as server:
        server.then = lambda sent: Raw("", 307, {"location": other.origin + sent.path})
        with pytest.raises(kotto.RequestError, match="redirects"):
            ask(server, model)
    assert other.count == 0


def test_a_call_that_cannot_be_forced_is_asked_for():
    refusal = Failure(400, "Thinking mode does not support this tool_choice")
    with Server(refusal, calls("add", n=1)) as server:
        assert made(ask(server, "compatible", replace(QUESTION, must_call=True), retries=0))
    assert [body.get("tool_choice") for body in server.bodies] == ["required", None]


def test_an_unlisted_model_that_does_not_reason():
    refusal = Failure(400, "Encrypted content is not supported with this model.")
    with Server(refusal, CALL) as server:
        assert made(ask(server, "openai:older"))
    assert ["include" in body for body in server.bodies] == [True, False]


@pytest.mark.parametrize("status", [400, 200])
def test_a_bad_sample_from_groq_goes_to_the_loop(status):
    def failed(attempt):
        error = {"code": "tool_use_failed", "message": "Failed", "failed_generation": attempt}
        return Raw({"error": error}, status)

    with Server(failed('{"name": "add", "arguments": {"n": "x"}}'), failed("Just text")) as server:
        assert made(ask(server, "groq")) == [("add", '{"n": "x"}')]
        assert ask(server, "groq").message.text == "Just text"
