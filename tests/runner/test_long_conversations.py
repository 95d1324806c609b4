import json

import pytest

import kotto
from kotto import Chat, Config, History, Instruction
from kotto.testing import recording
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
