"""What a reply holds beside its deltas and its status: faults, delays, reasoning, usage, digits."""

import itertools
import json
import time
from dataclasses import replace

import pytest

import kotto
from kotto._conversation.messages import Message
from kotto._providers.remote.wires import http
from support.asking import NUMBER, QUESTION, answered, ask, made
from support.servers import Events, Failure, Raw, Server, Turn, calls, says, sse
from support.wire_formats import FORMATS

TURN = Turn("Adding one now.", [("add", {"n": 12345})], "Let me think.", "signed")


def chat(*chunks):
    return Events(
        [*({"choices": [{"delta": c}]} if "choices" not in c else c for c in chunks), "[DONE]"]
    )


def events(turn, request):
    return json.loads(json.dumps(FORMATS[request.wire].events(turn, request)))


def streamed(pieces, kind):
    return "".join(piece.text for piece in pieces if piece.kind == kind)


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "45s"}
DELAYS = [
    ({"details": [{"@type": "QuotaFailure"}, RETRY_INFO]}, 45),
    ({"details": [{"retryDelay": {"seconds": 7, "nanos": 0}}]}, 7),
    ({"details": [RETRY_INFO], "message": "Please retry in 45.8s."}, 45.8),
    ({"metadata": {"raw": json.dumps({"error": {"details": [RETRY_INFO]}})}}, 45),
    ({"metadata": {"retry_after_seconds": 12}}, 12),
    ({"message": "Please try again in 1m3.5s. Need more?"}, 63.5),
    ({"message": "Please try again in 250ms."}, 0.25),
    ({"message": "Please retry after 6 seconds."}, 6),
]


@pytest.mark.parametrize(("error", "seconds"), DELAYS)
def test_a_delay_in_the_body_is_kept_to(model, error, seconds, pauses):
    body = {"error": {"code": 429, "message": "Busy.", **error}}
    steps = [Raw(body, 429), Raw([body], 429), Events([body]), Raw(body, 429, {"retry-after": "2"})]
    with Server(*steps, says("Hi")) as server:
        ask(server, model, retries=4)
    assert pauses == [seconds, seconds, seconds, 2]


def test_a_long_delay_in_the_body_is_reported(model):
    with Server(Failure(429, "Please try again in 2h5m.")) as server:
        with pytest.raises(kotto.RateLimitError, match="pause of 7500 s"):
            ask(server, model)
        assert server.count == 1


TOO_LARGE = "Request too large on tokens per minute (TPM): Limit 8000, Requested 9000"
CAP = "You have reached your specified API usage limits. You will regain access on 2027-01-01."
FAULTS = [
    (Failure(413, TOO_LARGE, "rate_limit_exceeded"), kotto.RateLimitError, "lower `max_tokens`"),
    (Failure(429, TOO_LARGE, "rate_limit_exceeded"), kotto.RateLimitError, "higher limit"),
    (Failure(413, "Too big"), kotto.ContextOverflowError, ""),
    (Failure(402, "This request requires more credits"), kotto.QuotaError, ""),
    (Failure(400, CAP), kotto.QuotaError, ""),
    (Failure(429, "Your project has exceeded its monthly spending cap."), kotto.QuotaError, ""),
    (
        Failure(403, 'It requires moderation. Your input was flagged for "x"'),
        kotto.RefusalError,
        "",
    ),
    (Failure(200, "Your input was flagged", "403"), kotto.RefusalError, ""),
    (Failure(403, "No", "unsupported_country_region_territory"), kotto.RequestError, "region"),
    (Failure(400, "User location is not supported."), kotto.RequestError, "your region"),
    (Failure(403, "Forbidden"), kotto.AuthenticationError, ""),
]


@pytest.mark.parametrize(("fault", "error", "words"), FAULTS)
def test_the_body_decides_the_class_of_a_fault(model, fault, error, words):
    with Server(fault) as server, pytest.raises(kotto.ProviderError) as caught:
        ask(server, model)
    assert (type(caught.value), server.count) == (error, 1)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        (
            {"x_groq": {"error": "over_capacity"}, "choices": [{"finish_reason": "stop"}]},
            kotto.ServerError,
        ),
        ({"choices": [{"error": {"code": 429, "message": "Busy"}}]}, kotto.RateLimitError),
        ({"choices": [{"finish_reason": "network_error"}]}, kotto.ServerError),
        ({"choices": [{"finish_reason": "SAFETY"}]}, kotto.RefusalError),
        (
            {"choices": [{"finish_reason": "model_context_window_exceeded"}]},
            kotto.ContextOverflowError,
        ),
    ],
)
def test_an_early_stop_on_chat_is_no_answer(ending, error, stream):
    whole = {**ending, "choices": [{**ending["choices"][0], "message": {"content": "Half"}}]}
    step = chat({"content": "Half"}, ending) if stream else Raw(whole)
    with Server(step) as server, pytest.raises(error):
        ask(server, "groq", retries=0)


def test_a_completed_event_may_hold_an_incomplete_response():
    def step(request):
        *start, last = events(says("Half", stop="ceiling"), request)
        return Events([*start, {**last, "type": "response.completed"}])

    with Server(step) as server, pytest.raises(kotto.OutputLimitError):
        ask(server, "openai")


def test_an_empty_turn_after_results_is_corrected_and_not_repeated(model, stream):
    tool = kotto.Tool("add", "", NUMBER, lambda n: None)
    with Server(calls("add", n=1), Turn(stream=stream), calls("result", value=1)) as server:
        config = kotto.Config(model=model, base_url=server.url, retries=0)
        assert kotto.gen(int, "Add.", using=[config, tool]) == 1
    assert len(json.dumps(server.bodies[2])) > len(json.dumps(server.bodies[1]))


def test_claude_may_end_any_turn_with_nothing(stream):
    with Server(Turn(stream=stream), says("Hi")) as server:
        config = kotto.Config(model="anthropic", base_url=server.url, retries=0)
        assert kotto.gen(str, "Hi", using=[config]) == "Hi"


def thinking_silently(pings):
    def step(request):
        def pieces():
            first, opening, *rest = events(replace(TURN, reasoning=""), request)
            yield sse(first) + sse(opening)
            for _ in pings:
                time.sleep(0.02)
                yield sse({"type": "ping"})
            yield b"".join(map(sse, rest))

        return Raw(pieces())

    return step


@pytest.mark.parametrize("name", ["anthropic", "openai"])
def test_a_silent_thought_is_no_stall_until_its_own_limit(name, monkeypatch):
    with Server(thinking_silently(range(35)), thinking_silently(itertools.count())) as server:
        assert made(ask(server, name, timeout=0.5, retries=0))
        monkeypatch.setattr(http, "_LONGEST_SILENT_THOUGHT", 0.05)
        with pytest.raises(kotto.RequestTimeoutError):
            ask(server, name, timeout=0.1, retries=0)


def said(phase, text):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": text, "role": "assistant", "phase": phase, "content": content}


def responses(*items):
    sent = []
    for index, item in enumerate(items):
        at = {"output_index": index}
        sent.append({"type": "response.output_item.added", **at, "item": {**item, "content": []}})
        for part in item.get("content", ()):
            sent += [{"type": "response.output_text.delta", **at, "delta": c} for c in part["text"]]
        sent.append({"type": "response.output_item.done", **at, "item": item})
    return Events([*sent, {"type": "response.completed", "response": {"output": list(items)}}])


CALL = {"type": "function_call", "call_id": "a", "name": "add", "arguments": "{}"}


@pytest.mark.parametrize(
    ("items", "text", "reasoning"),
    [
        ([said("commentary", "Hm."), said("final_answer", "Oslo")], "Oslo", "Hm."),
        ([said("commentary", "A."), said("commentary", "B."), said(None, "Oslo")], "Oslo", "A.B."),
        ([said("commentary", "Adding."), CALL], "Adding.", ""),
        ([said("commentary", "Oslo")], "Oslo", ""),
    ],
)
def test_commentary_is_no_part_of_an_answer_and_goes_back(items, text, reasoning, stream):
    pieces = []
    with Server(responses(*items) if stream else Raw({"output": items}), says("Hi")) as server:
        reply = ask(server, "openai", emit=pieces.append)
        ask(server, "openai", answered(QUESTION, reply, Message("user", "More.")))
    assert (reply.message.text, reply.message.reasoning) == (text, reasoning)
    assert (streamed(pieces, "text"), streamed(pieces, "reasoning")) == (text, reasoning)
    resent = [i for i in server.bodies[1]["input"] if i.get("role") == "assistant"]
    assert [(i.get("phase"), i["content"]) for i in resent] == [
        (item["phase"], item["id"]) for item in items if item is not CALL
    ]


def without_deltas(dropped):
    """A stream that loses some deltas of each part, and ends in an event that holds everything."""

    def part_of(event):
        if "choices" not in event:
            return event["type"] if event["type"].endswith("delta") else None
        delta = event["choices"][0]["delta"] if event["choices"] else {}
        return None if "id" in delta.get("tool_calls", [{}])[0] else next(iter(delta), None)

    def step(request):
        sent = []
        all_events = [each for each in events(TURN, request) if each != "[DONE]"]
        for part, group in itertools.groupby(all_events, part_of):
            group = list(group)
            if part:
                del group[dropped]
            sent += group
        if request.wire == "chat":
            (whole,) = FORMATS["chat"].whole(TURN, request)["choices"]
            sent[-2]["choices"][0]["message"] = whole["message"]
        return Events(sent)

    return step


@pytest.mark.parametrize("dropped", [slice(None), slice(1, None), slice(1, 2), slice(0)], ids=str)
@pytest.mark.parametrize("name", ["deepseek", "openai"])
def test_the_last_event_completes_and_corrects_the_deltas(name, dropped):
    pieces = []
    with Server(without_deltas(dropped), says("Hi")) as server:
        reply = ask(server, name, emit=pieces.append, retries=0)
        ask(server, name, answered(QUESTION, reply))
    assert (reply.message.text, reply.message.reasoning) == (TURN.text, TURN.reasoning)
    assert made(reply) == [("add", '{"n": 12345}')]
    assert all(text in json.dumps(server.bodies[1]) for text in (TURN.reasoning, '"signed"'))
    if dropped != slice(1, 2):
        assert streamed(pieces, "text") == TURN.text
        assert streamed(pieces, "arguments") == '{"n": 12345}'


@pytest.mark.parametrize("omitted", [0, 1], ids=["all-items", "without-the-first"])
def test_the_completed_response_adds_to_items_that_were_done(omitted):
    turn = replace(TURN, calls=[("add", {"n": 1}), ("add", {"n": 2})])

    def step(request):
        sent = [each for each in events(turn, request) if not each["type"].endswith("delta")]
        for event in sent:
            if "item" in event:
                event["item"] |= {"content": [], "arguments": ""}
                event["item"]["encrypted_content"] = "signed" if omitted else None
        del sent[-1]["response"]["output"][:omitted]
        return Events(sent)

    with Server(step, says("Hi")) as server:
        reply = ask(server, "openai", retries=0)
        ask(server, "openai", answered(QUESTION, reply))
    assert (reply.message.text, made(reply)) == (
        TURN.text,
        [("add", '{"n": 1}'), ("add", '{"n": 2}')],
    )
    assert '"signed"' in json.dumps(server.bodies[1])


@pytest.mark.parametrize("place", ["message_start", "content_block_start"])
def test_claudes_content_may_come_whole_in_a_start_event(place):
    block = {"type": "tool_use", "id": "a", "name": "add", "input": {"n": 1}}
    start = {"type": place, "message": {"content": [block]}, "index": 0, "content_block": block}
    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}
    with Server(Events([start, end])) as server:
        assert made(ask(server, "anthropic", retries=0)) == [("add", '{"n": 1}')]


def test_a_character_that_is_cut_between_two_deltas_is_whole(model):
    cut = "a\ud83d\ude00b"
    turn = Turn(cut, [("add", f'{{"n": "{cut}"}}')], cut, "signed", piece=1)

    def step(request):
        sent = FORMATS[request.wire].events(turn, request)
        return Events([each if isinstance(each, str) else json.dumps(each) for each in sent])

    pieces = []
    with Server(step, says("Hi")) as server:
        reply = ask(server, model, emit=pieces.append)
        ask(server, model, answered(QUESTION, reply))
    assert (reply.message.text, reply.message.reasoning) == ("a😀b", "a😀b")
    assert made(reply) == [("add", '{"n": "a😀b"}')]
    assert "".join(piece.text for piece in pieces) == 'a😀ba😀badd{"n": "a😀b"}'
    assert json.dumps(server.bodies[1], ensure_ascii=False).count("a😀b") == 3


@pytest.mark.parametrize("number", ["0.12345678901234567890123", "1.50", "1e999", "1E2", "9" * 30])
def test_a_number_keeps_its_digits_both_ways(model, stream, number):
    def step(request):
        if stream:
            return Turn(calls=[("add", f'{{"n": {number}}}')], stream=True)
        # The arguments as an object, which is Messages' own form and a habit of some servers.
        body = json.dumps(FORMATS[request.wire].whole(calls("add", n=777), request))
        return Raw(body.replace(r'"{\"n\": 777}"', '{"n": 777}').replace("777", number))

    with Server(step, says("Hi")) as server:
        reply = ask(server, model)
        ask(server, model, answered(QUESTION, reply))
    assert made(reply) == [("add", f'{{"n": {number}}}')]
    assert f"{number}}}".encode() in server.requests[1].data


DETAIL = {"reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]}


@pytest.mark.parametrize(
    "part",
    [
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]},
        {"content": [{"type": "thinking", "thinking": "Hm."}]},
        {"reasoning_details": [{"type": "reasoning.summary", "summary": "Hm."}]},
        DETAIL,
        {**DETAIL, "reasoning": "Hm."},
    ],
)
def test_chat_reasoning_is_read_once_wherever_it_is(part, stream):
    content = [*part.get("content", ()), {"type": "text", "text": "Bern"}]
    whole = Raw({"choices": [{"message": {**part, "content": content}}]})
    with Server(chat(part, {"content": "Bern"}) if stream else whole) as server:
        message = ask(server, "compatible").message
    assert (message.text, message.reasoning) == ("Bern", "Hm.")


COUNTS = {"prompt_tokens": 9, "completion_tokens": 2}


@pytest.mark.parametrize(
    ("reports", "cached", "written"),
    [
        ([{"usage": {**COUNTS, "num_cached_tokens": 4}}], 4, None),
        ([{"usage": {**COUNTS, "prompt_tokens_details": {"cache_write_tokens": 3}}}], None, 3),
        ([{"usage": {**COUNTS, "cache_creation_input_tokens": 3, "cached_tokens": 0}}], 0, 3),
        ([{"usage": {**COUNTS, "cached_tokens": 4}}, {"usage": {"completion_tokens": 2}}], 4, None),
        ([{"usage": {"cost": 0.10}, "x_groq": {"usage": COUNTS}}], None, None),
    ],
)
def test_chat_usage_is_not_dropped(reports, cached, written):
    with Server(chat({"content": "Hi"}, *({"choices": [], **r} for r in reports))) as server:
        usage = ask(server, "compatible").usage
    assert (usage.input_tokens, usage.output_tokens) == (9, 2)
    assert (usage.cached_input_tokens, usage.cache_write_tokens) == (cached, written)


def test_cache_writes_are_a_part_of_the_input(model, stream):
    with Server(says("Hi", usage=(50, 9, 30, 0), cache_writes=15, stream=stream)) as server:
        usage = ask(server, model).usage
    assert (usage.input_tokens, usage.cached_input_tokens, usage.cache_write_tokens) == (50, 30, 15)


def test_a_later_zero_does_not_erase_claudes_input_count():
    def step(request):
        sent = events(says("Hi"), request)
        sent[-2]["usage"]["input_tokens"] = 0
        return Events(sent)

    with Server(step) as server:
        assert ask(server, "anthropic").usage.input_tokens == 20
