"""What goes back to a provider: reasoning state, notes, and what other providers wrote."""

import json
from dataclasses import replace

import pytest

import kotto
from kotto._conversation.exchange import Request
from kotto._conversation.messages import Call, Message, Sealed
from kotto._engine.concurrency import io_loop
from support.asking import ADD, QUESTION, answered, ask, model_at
from support.servers import Events, Raw, Server, Turn, says

SIGNED = Turn("Adding.", [("add", {"n": 1})], "thought-7", "signature-7")
CHANGES = {
    "system": lambda request: replace(request, system="Be long."),
    "tools": lambda request: replace(request, tools=(replace(ADD, description="Sum."),)),
    "earlier": lambda r: replace(r, messages=(Message("user", "Other."), *r.messages[1:])),
}


def resent(first, turn, second=None, change=lambda request: request, stream=False):
    """The body of the request that follows `turn`."""
    with Server(turn, says("Done.")) as server:
        reply = ask(server, first, stream=stream)
        ask(server, second or first, change(answered(QUESTION, reply)))
    return server.bodies[1]


def chat_deltas(*deltas):
    call = {"index": 0, "id": "a", "function": {"name": "add", "arguments": "{}"}}
    deltas = ({"tool_calls": [call]}, *deltas)
    return Events([*({"choices": [{"delta": delta}]} for delta in deltas), "[DONE]"])


@pytest.mark.parametrize("second", ["openai", "xai", "anthropic", "deepseek", "gemini", "groq"])
@pytest.mark.parametrize("first", ["openai", "anthropic", "deepseek", "gemini"])
def test_state_goes_only_to_the_provider_that_made_it(first, second):
    sent = json.dumps(resent(first, SIGNED, second))
    assert ("signature-7" in sent) == ("thought-7" in sent) == (first == second)
    assert sent.count("call_1_0") == 2


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_signed_state_is_left_out_once_the_start_has_changed(name, change):
    sent = json.dumps(resent(name, SIGNED, change=change))
    assert "-7" not in sent
    assert "Adding." in sent


@pytest.mark.parametrize(("name", "state"), [("deepseek", "thought-7"), ("gemini", "signature-7")])
def test_state_that_is_bound_to_nothing_outlives_a_change(name, state):
    assert state in json.dumps(resent(name, SIGNED, change=CHANGES["system"]))


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini"])
def test_state_outlives_a_new_call_id(name):
    def renamed(request):
        question, turn, result = request.messages
        turn = replace(turn, calls=(replace(turn.calls[0], id="new"),))
        return replace(request, messages=(question, turn, replace(result, call_id="new")))

    sent = json.dumps(resent(name, SIGNED, change=renamed))
    assert "signature-7" in sent
    assert "call_1_0" not in sent


def test_state_outlives_saving_the_history():
    with Server(replace(SIGNED, calls=[]), says("Yes.")) as server:
        config = kotto.Config(model="anthropic", base_url=server.url)
        chat = kotto.Chat(config)
        chat.gen(str, "One.")
        kotto.Chat(config, history=kotto.History.from_json(chat.history.to_json())).gen(str, "Two.")
    assert "signature-7" in json.dumps(server.bodies[1])


def test_a_model_that_is_asked_again_sends_what_a_new_one_would(model):
    with Server(then=SIGNED) as server:
        kept = model_at(server, model)

        def both(request):
            reply = io_loop.submit(kept.complete(request, None)).result(20)
            ask(server, model, request)
            assert server.bodies[-1] == server.bodies[-2]
            return answered(request, reply, Message("assistant"), Message("system", "Mind."))

        longest = both(both(both(QUESTION)))
        for change in (
            *CHANGES.values(),
            lambda request: replace(request, messages=request.messages[:3]),
        ):
            both(longest)
            both(both(change(longest)))


def test_anthropics_blocks_go_back_in_their_order():
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "one"},
        {"type": "text", "text": "First."},
        {"type": "redacted_thinking", "data": "two"},
        {"type": "tool_use", "id": "a", "name": "add", "input": {"n": 1}},
        {"type": "text", "text": "Second."},
        {"type": "thinking", "thinking": "More.", "signature": "three"},
        {"type": "tool_use", "id": "b", "name": "add", "input": {}},
    ]
    sent = resent("anthropic", Raw({"content": blocks, "stop_reason": "tool_use"}))
    assert sent["messages"][1] == {"role": "assistant", "content": blocks}
    assert [block["tool_use_id"] for block in sent["messages"][2]["content"]] == ["a", "b"]


def test_openais_items_go_back_with_their_phase():
    reasoning = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "one"}
    said = {"type": "message", "role": "assistant", "phase": "commentary"}
    output = [
        reasoning,
        {**said, "content": [{"type": "output_text", "text": "Hm."}]},
        {"type": "reasoning", "id": "not-stored", "summary": []},
        {"type": "function_call", "call_id": "a", "name": "add", "arguments": "{}"},
    ]
    sent = resent("openai", Raw({"status": "completed", "output": output}))
    assert sent["input"][2:5] == [reasoning, {**said, "content": "Hm."}, output[3]]


def test_openrouters_details_are_put_together():
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "x"}
    details = [{**text, "text": "a"}, {**text, "text": "b"}, {**text, "signature": "s"}, sealed]
    turn = chat_deltas(*({"reasoning_details": [detail]} for detail in details))
    sent = resent("openrouter", turn)["messages"][2]["reasoning_details"]
    assert sent == [{**text, "text": "ab", "signature": "s"}, sealed]
    changed = resent("openrouter", turn, change=CHANGES["tools"])
    assert "reasoning_details" not in changed["messages"][2]


@pytest.mark.parametrize("inside", [True, False])
def test_geminis_signature_may_arrive_alone(inside):
    signed = {"extra_content": {"google": {"thought_signature": "s"}}}
    turn = chat_deltas({"tool_calls": [signed]} if inside else signed)
    (call,) = resent("gemini", turn)["messages"][2]["tool_calls"]
    assert call["extra_content"] == signed["extra_content"]


def test_foreign_calls_get_what_the_provider_insists_on():
    assert resent("openai", SIGNED, "deepseek")["messages"][2]["reasoning_content"] == ""
    (call,) = resent("openai", SIGNED, "gemini")["messages"][2]["tool_calls"]
    assert call["extra_content"]["google"]["thought_signature"]


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_foreign_id_and_an_unreadable_seal(name):
    turn = Message(
        "assistant", calls=(Call("functions.add:0", "add", "{}"),), sealed=Sealed(name, "?")
    )
    messages = (*QUESTION.messages, turn, Message("tool", "ok", call_id="functions.add:0"))
    with Server(SIGNED) as server:
        ask(server, name, replace(QUESTION, messages=messages))
    assert json.dumps(server.bodies[0]).count("call_functions_add_0") == 2


@pytest.mark.parametrize("name", ["gemini", "anthropic"])
def test_later_system_messages_join_the_users_turn(name):
    messages = (Message("system", "State."), Message("user", "Hi"), Message("system", "Mind."))
    with Server(SIGNED) as server:
        ask(server, name, Request("", messages))
    (turn,) = server.bodies[0]["messages"]
    assert turn["role"] == "user"
    assert all(message.text in json.dumps(turn) for message in messages)


def test_anthropic_gets_no_blank_block():
    messages = (Message("user", " "), Message("assistant", "\n"), Message("user", "Hi"))
    with Server(SIGNED) as server:
        ask(server, "anthropic", Request("", messages))
    (turn,) = server.bodies[0]["messages"]
    assert [block["text"] for block in turn["content"]] == ["(empty)", "Hi"]
