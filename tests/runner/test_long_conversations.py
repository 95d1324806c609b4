import json

import pytest

import kotto
from kotto import Chat, Config, History, Instruction
from kotto.testing import Script, call, recording
from support.servers import Failure, Server, calls, says
from support.shop import Basket, Doer

WINDOW = 4096


class Strict:
    """A server's script that refuses what does not fit, at three characters a token."""

    def __init__(self, steps, protocol="native"):
        self.left, self.stubs = steps, protocol == "stubs"
        self.refused = self.summaries = 0

    def __call__(self, request):
        body = request.body
        if len(json.dumps([body["messages"], body.get("tools")])) / 3 > WINDOW:
            self.refused += 1
            return Failure(400, "maximum context length exceeded", "context_length_exceeded")
        if "Summarise" in body["messages"][0]["content"]:
            self.summaries += 1
            return says("Work is under way. " * 20)
        asked = [each["id"] for m in body["messages"] for each in m.get("tool_calls", [])]
        assert asked == [m["tool_call_id"] for m in body["messages"] if m["role"] == "tool"]
        self.left -= 1
        name = "act" if self.left else "exit"
        return says(json.dumps({"name": name, "arguments": {}})) if self.stubs else calls(name)


def config(server, **more):
    return Config(model="compatible:test", base_url=server.url, max_steps=500, **more)


@pytest.mark.parametrize(("protocol", "window"), [("native", None), ("stubs", WINDOW)])
def test_500_steps_fit_a_small_window(protocol, window):
    script = Strict(500, protocol)
    with Server(then=script) as server:
        settings = config(server, protocol=protocol, context_window=window)
        chat = Chat(settings, Basket(), Instruction("The rule.", reminder="The reminder."))
        chat.run(Doer(lambda: "a result " * 10), "The task.")
    assert sum(message.name == "act" for message in chat.history) == 499
    assert 5 < script.summaries < 100
    assert script.refused <= 2
    final = json.dumps(server.bodies[-1])
    for text in ("The rule.", "The reminder.", "The task.", "a regular", "Work is under way."):
        assert text in final
    assert History.from_json(chat.history.to_json()) == chat.history


def test_a_result_larger_than_the_window_is_summarised_in_parts():
    script = Strict(3)
    with Server(then=script) as server:
        kotto.run(Doer(lambda: "word " * 8000), using=[config(server)])
    assert (script.left, script.summaries > 4) == (0, True)


def test_a_chat_of_many_generations_keeps_its_latest_question_whole():
    def reply(request):
        if len(json.dumps(request.body)) / 3 > WINDOW:
            return Failure(400, "too long", "context_length_exceeded")
        return says(request.body["messages"][-1]["content"].rpartition("\n")[2][:3])

    with Server(then=reply) as server:
        chat = Chat(config(server))
        answers = [chat.gen(str, f"{n:03} " + "padding " * 400) for n in range(12)]
    assert answers == [f"{n:03}" for n in range(12)]


def test_a_first_request_that_does_not_fit_is_an_error():
    with Server(then=Strict(1)) as server, pytest.raises(kotto.ContextOverflowError):
        kotto.gen(str, "word " * 8000, using=[config(server)])
    assert server.count == 1


def test_a_summarised_run_replays(tmp_path):
    def run():
        with recording(tmp_path / "long.jsonl"):
            chat = Chat(config(server))
            chat.run(Doer(lambda: "a result " * 100))
        return chat.history

    with Server(then=Strict(30)) as server:
        recorded = run()
    assert any(message.kind == "summary" for message in recorded)
    assert run() == recorded


def test_a_summary_never_hides_what_another_generation_added_meanwhile():
    def act():
        if not chat.history:
            chat.user("Meanwhile, the code is 42.")
        return "a result " * 100

    with Server(then=(script := Strict(30))) as server:
        chat = Chat(config(server))
        chat.run(Doer(act))
        assert script.summaries
        server.then = says("Yes.")
        chat.gen(str, "Is it known?")
    assert "the code is 42" in json.dumps(server.bodies[-1])
    assert sum(message.name == "act" for message in chat.history) == 29


def chatting(*summaries):
    """A model that notes each entry, and gives these summaries, the last one again and again."""
    left = list(summaries)

    def reply(request):
        if request.system.startswith("Summarise"):
            return left.pop(0) if len(left) > 1 else left[0]
        return "Noted."

    return Script(*[reply] * 100)


def dictate(chat, entries=6):
    for number in range(entries):
        chat.gen(str, f"Entry {number}: " + "moss " * 600)


def test_a_blank_reply_is_no_summary():
    model = chatting(" \n", "The gist.")
    dictate(Chat(Config(model=model, context_window=WINDOW)))
    assert model.requests[-1].messages[0].text.endswith("The gist.")


def test_a_model_that_never_summarises_fails_or_falls_back():
    with pytest.raises(kotto.MalformedReplyError, match="no text when asked to summarise"):
        dictate(Chat(Config(model=chatting(""), context_window=WINDOW)))
    model = chatting("")
    dictate(Chat(Config(model=model, context_window=WINDOW, fallback=[chatting("The gist.")])))
    assert model.requests[-1].messages[0].text.endswith("The gist.")


def test_max_tokens_limits_answers_and_not_summaries():
    with Server(then=says("Noted.")) as server:
        dictate(Chat(config(server, context_window=WINDOW, max_tokens=20)))
    asked = {("Summarise" in json.dumps(body), body.get("max_tokens")) for body in server.bodies}
    assert asked == {(False, 20), (True, None)}


def test_system_messages_outlast_every_summary():
    chat = Chat(Config(model=(model := chatting("The gist.")), context_window=WINDOW))
    chat.system("Never name a price.")
    dictate(chat, 16)
    assert sum(message.kind == "summary" for message in chat.history) > 1
    for request in (each for each in model.requests if not each.system):
        assert [m.text for m in request.messages if m.role == "system"] == ["Never name a price."]


def test_system_messages_that_would_fill_the_window_leave_oldest_first():
    chat = Chat(Config(model=(model := chatting("The gist.")), context_window=WINDOW))
    for number in range(30):
        chat.system(f"Rule {number}. " + "Be kind. " * 100)
        chat.gen(str, "Go on.")
    sizes = [sum(len(m.text) for m in each.messages) for each in model.requests]
    assert max(sizes) < WINDOW * 4
    assert any(m.text.startswith("Rule 28.") for m in model.requests[-1].messages)


@pytest.mark.parametrize("words", [700, 2000])
def test_a_result_that_fits_is_read_before_it_is_summarised(words):
    pages = iter(range(100))

    def reply(request):
        if not request.tools:
            return "Pages were read."
        turns.append(request)
        return call("act" if len(turns) < 9 else "exit")

    turns, agent = [], Doer(lambda: f"page {next(pages)} " + "word " * words)
    kotto.run(agent, using=[Config(model=Script(*[reply] * 60), context_window=WINDOW)])
    for page, request in enumerate(turns[1:]):
        assert any(f"page {page} " in message.text for message in request.messages)
    assert any(message.kind == "summary" for message in turns[-1].messages)
