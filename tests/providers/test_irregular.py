"""Replies that are right in substance but not in form."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kotto
from kotto import Usage
from kotto._conversation.exchange import ToolDefinition
from kotto._conversation.messages import Message
from support.asking import NUMBER, QUESTION, WIRES, answered, ask, made
from support.servers import Events, Raw, Server, Turn, calls, sse
from support.wire_formats import FORMATS

TURN = Turn("Größe.", [("add", {"n": 1}), ("add", {"n": 2})], "Hm.", "signed")
BOTH = [("add", '{"n": 1}'), ("add", '{"n": 2}')]


def part(arguments=None, name=None, **rest):
    return {"function": {"name": name, "arguments": arguments}, **rest}


def chat(*deltas, last=("[DONE]",)):
    return Events([*({"choices": [{"delta": delta}]} for delta in deltas), *last])


def edited(edit, turn=TURN):
    """The wire's own events for a turn, each changed in place or, on False, left out."""

    def step(request):
        events = json.loads(json.dumps(FORMATS[request.wire].events(turn, request)))
        return Events([e for e in events if isinstance(e, str) or edit(e) is not False])

    return step


CALL_DELTAS = {
    "no-index": [part('{"n": 1}', "add", id="a"), part('{"n"', "add", id="b"), part(": 2}")],
    "no-index-or-id": [part('{"n": 1}', "add"), part('{"n": 2}', "add")],
    "one-index": [
        part('{"n": 1}', "add", id="a", index=0),
        part('{"n": 2}', "add", id="b", index=0),
    ],
    "one-id": [part('{"n": 1}', "add", id="a", index=0), part('{"n": 2}', "add", id="a", index=1)],
    "one-id-and-index": [part(text, "add", id="a", index=0) for _, text in BOTH],
    "name-repeated": [
        *(part(text, "add", id="a", index=0) for text in ('{"n":', " 1}")),
        part('{"n": 2}', "add", index=1),
    ],
    "name-in-pieces": [
        *(part("", "a", id="a", index=0), part("", "dd", index=0), part('{"n": 1}', index=0)),
        part('{"n": 2}', "add", id="b", index=1),
    ],
    "new-id-each-delta": [
        *(part('{"n"', "add", id="a", index=0), part(": 1}", id="x", index=0)),
        part('{"n": 2}', "add", id="b", index=1),
    ],
    "side-by-side": [
        *(part('{"n"', "add", id="a", index=0), part('{"n"', "add", id="b", index=1)),
        *(part(": 1}", index=0), part(": 2}", index=1)),
    ],
    "side-by-side-by-id": [
        *(part('{"n"', "add", id="a"), part('{"n"', "add", id="b")),
        *(part(": 1}", id="a"), part(": 2}", id="b")),
    ],
    "objects": [part({"n": 1}, "add", id="a", index=5), part({"n": 2}, "add", id="b", index=9)],
}


@pytest.mark.parametrize("deltas", CALL_DELTAS.values(), ids=CALL_DELTAS)
def test_chat_call_deltas(deltas):
    pieces = []
    with Server(chat(*({"tool_calls": [delta]} for delta in deltas))) as server:
        assert made(ask(server, "compatible", emit=pieces.append)) == BOTH
    assert "".join(piece.text for piece in pieces) == 'add{"n": 1}add{"n": 2}'


def test_a_repeated_name_does_not_split_nested_arguments():
    deltas = [{"tool_calls": [part(text, "add", index=0)]} for text in ('{"n":', '{"m": 1}', "}")]
    with Server(chat(*deltas)) as server:
        assert made(ask(server, "compatible")) == [("add", '{"n":{"m": 1}}')]


def test_chat_chunks_with_nothing_in_them():
    blanks = [{}, {"choices": []}, {"choices": None}, {"choices": [{"delta": None}]}, ""]
    last = {"choices": [{"delta": {"content": "Hi", "tool_calls": None}, "finish_reason": "stop"}]}
    with Server(Events([*blanks, last])) as server:
        assert ask(server, "compatible", stream=True).message.text == "Hi"


@pytest.mark.parametrize(
    ("report", "usage"),
    [
        ({"x_groq": {"usage": {"prompt_tokens": 5, "completion_tokens": 0}}}, Usage(5, 0, 1)),
        (
            {"usage": {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 17}},
            Usage(5, 12, 1, reasoning_tokens=10),
        ),
        ({"usage": {"prompt_tokens": 5, "prompt_cache_hit_tokens": 4}}, Usage(5, None, 1, 4)),
        ({"usage": {"prompt_tokens": "many", "completion_tokens": -1}}, Usage(turns=1)),
    ],
)
def test_chat_usage_in_each_servers_form(report, usage):
    with Server(chat({"content": "Hi"}, last=[report, report, "[DONE]"])) as server:
        assert ask(server, "compatible", stream=True).usage == usage


EDITS = {
    "responses-without-deltas": ("openai", lambda e: not e["type"].endswith("delta")),
    "responses-without-added": ("openai", lambda e: not e["type"].endswith("added")),
    "responses-without-done": ("openai", lambda e: not e["type"].endswith("done")),
    "responses-only-the-end": ("openai", lambda e: e["type"].endswith("completed")),
    "responses-with-an-empty-end": ("openai", lambda e: e.get("response", {}).update(output=[])),
    "responses-without-positions": ("openai", lambda e: e.pop("output_index", None)),
    "responses-without-ids": ("openai", lambda e: e.pop("item_id", None)),
    "messages-with-one-index": ("anthropic", lambda e: e.update(index=0)),
    "messages-without-stops": ("anthropic", lambda e: not e["type"].endswith("stop")),
}


@pytest.mark.parametrize(("name", "edit"), EDITS.values(), ids=EDITS)
def test_events_that_are_left_out(name, edit):
    with Server(edited(edit), TURN) as server:
        reply = ask(server, name, stream=True, retries=0)
        ask(server, name, answered(QUESTION, reply))
    assert (reply.message.text, reply.message.reasoning, made(reply)) == ("Größe.", "Hm.", BOTH)
    assert '"signed"' in json.dumps(server.bodies[1])


def test_a_server_may_answer_in_the_other_form(model, stream):
    pieces = []
    with Server(replace(TURN, stream=not stream)) as server:
        reply = ask(server, model, emit=pieces.append if stream else None, max_tokens=500)
    assert bool(server.bodies[0].get("stream")) == stream
    assert made(reply) == BOTH
    assert "".join(p.text for p in pieces if p.kind == "text") == ("Größe." if stream else "")


def test_events_split_at_every_byte_with_crlf_and_comments(model):
    def step(request):
        events = FORMATS[request.wire].events(replace(TURN, piece=50), request)
        data = b": hello\n\n" + b"".join(map(sse, events)).replace(b"data: {", b"data:{\ndata: ")
        return Raw(bytes([byte]) for byte in data.replace(b"\n", b"\r\n").rstrip())

    with Server(step) as server:
        reply = ask(server, model, stream=True, retries=0)
    assert (reply.message.text, made(reply)) == ("Größe.", BOTH)


@pytest.mark.parametrize("arguments", [json.dumps('{"n": 3}'), {"n": 3}])
def test_arguments_encoded_once_too_often(model, stream, arguments):
    added = []
    tool = kotto.Tool("add", "", NUMBER, lambda n: added.append(n))
    with Server(Turn(calls=[("add", arguments)], stream=stream), Turn("Done.")) as server:
        kotto.gen(str, "Add.", using=[kotto.Config(model=model, base_url=server.url), tool])
    assert added == [3]


@pytest.mark.parametrize("reason", ["schema_enforcement_failed", "pause_turn"])
def test_an_unfinished_turn_from_anthropic_is_asked_for_again(reason):
    turn = TURN if reason == "schema_enforcement_failed" else Turn("Half")
    step = edited(lambda e: e.get("delta", {}).update(stop_reason=reason), turn)
    with Server(step, calls("add", n=7)) as server:
        assert made(ask(server, "anthropic")) == [("add", '{"n": 7}')]


def test_a_reply_that_fills_the_window():
    reason = "model_context_window_exceeded"
    step = edited(lambda e: e.get("delta", {}).update(stop_reason=reason), Turn("Half"))
    with Server(step) as server, pytest.raises(kotto.ContextOverflowError):
        ask(server, "anthropic")


def test_a_response_that_used_up_the_ceiling_is_cut_whatever_its_status():
    with Server(Turn("Once", usage=(9, 3, 0, 0))) as server, pytest.raises(kotto.OutputLimitError):
        ask(server, "openai", max_tokens=3)


def test_a_failed_response():
    failed = {"status": "failed", "error": {"code": "server_error", "message": "Oops"}}
    with Server(Events([{"type": "response.failed", "response": failed}]), Raw(failed)) as server:
        with pytest.raises(kotto.ServerError, match="Oops"):
            ask(server, "openai", retries=1)
        assert server.count == 2


def test_a_name_that_providers_refuse_is_respelled_both_ways(model):
    request = replace(QUESTION, tools=(ToolDefinition("_größe", "", NUMBER),))

    def call_it(sent):
        (tool,) = sent.body["tools"]
        return calls(tool.get("function", tool)["name"], n=1)

    with Server(then=call_it) as server:
        reply = ask(server, model, request)
        ask(server, model, answered(request, reply))
    assert made(reply) == [("_größe", '{"n": 1}')]
    assert json.dumps(server.bodies[1], ensure_ascii=False).isascii()


def test_half_a_surrogate_pair_is_not_sent(model):
    with Server(TURN) as server:
        ask(server, model, replace(QUESTION, messages=(Message("user", "a\ud83db"),)))
    assert "a?b" in json.dumps(server.bodies[0])


def spots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from spots(item)


@pytest.mark.parametrize("wire", WIRES)
def test_any_one_wrong_value_ends_in_a_sound_reply_or_a_typed_error(wire, stream):
    def spoiled(place, junk):
        def step(request):
            form, turn = FORMATS[wire], replace(TURN, piece=50)
            sent = form.events(turn, request) if stream else form.whole(turn, request)
            sent = json.loads(json.dumps(sent))
            holder, key = (places := list(spots(sent)))[place % len(places)]
            holder[key] = junk
            return Events(sent) if stream else Raw(sent)

        return step

    @settings(max_examples=60)
    @given(st.integers(0, 999), st.sampled_from([None, -7, True, "", "x", [], [1], {}, {"a": 1}]))
    def check(place, junk):
        server.then = spoiled(place, junk)
        try:
            message = ask(server, WIRES[wire], stream=stream, retries=0).message
        except kotto.ProviderError:
            return
        texts = [message.text, *(text for call in message.calls for text in vars(call).values())]
        assert all(type(text) is str for text in texts)

    with Server() as server:
        check()
