"""Ollama cuts a prompt that is too long. Here, a word is a token."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import kotto
from kotto._conversation.exchange import Request
from kotto._conversation.messages import Call, Message
from support.asking import ADD, ask

WINDOW = 4096


class Ollama(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        assert self.path == "/api/ps"
        models = [{"name": "other:latest", "context_length": 10**6}]
        models += [{"name": "tiny:latest", "context_length": WINDOW}] * self.server.loaded
        self.reply(200, {"models": models})

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.posted.append((self.path, body))
        server.loaded = True
        counts = [len(str(each["content"]).split()) for each in body["messages"]]
        if self.path == "/api/chat":
            if sum(counts) > WINDOW and body["truncate"] is False and not server.is_old:
                return self.reply(400, {"error": "the input length exceeds the context length"})
            return self.reply(200, {"done": True})
        while sum(counts) > WINDOW and len(counts) > 1:
            del counts[0]
        usage = {"prompt_tokens": min(sum(counts), WINDOW), "completion_tokens": server.written}
        self.reply(200, {"choices": [{"message": {"content": "Hi"}}], "usage": usage})

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture(params=[False, True], ids=["cold", "loaded"])
def ollama(request):
    with ThreadingHTTPServer(("127.0.0.1", 0), Ollama) as server:
        server.loaded, server.is_old, server.written, server.posted = request.param, False, 1, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def talk(text):
    return Request(
        "", (Message("user", text), Message("assistant", "Yes."), Message("user", "So?"))
    )


@pytest.mark.parametrize("word", ["1 ", "parcels "])
def test_a_prompt_past_the_window_is_an_error_and_is_not_answered(ollama, word):
    with pytest.raises(kotto.ContextOverflowError, match=r"4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
        ask(ollama, "ollama:tiny", talk(word * 4100), context_window=100_000)
    assert [path for path, _ in ollama.posted] == ["/api/chat"]


def test_a_prompt_that_just_fits_is_answered(ollama):
    assert ask(ollama, "ollama:tiny", talk("parcel " * 4000)).message.text == "Hi"


def test_a_short_prompt_for_a_loaded_model_is_sent_once(ollama):
    ollama.loaded = True
    ask(ollama, "ollama:tiny", talk("Hello."))
    assert [path for path, _ in ollama.posted] == ["/v1/chat/completions"]


def test_a_reply_that_pushed_the_prompt_out_is_an_error(ollama):
    ollama.written = 200
    with pytest.raises(kotto.ContextOverflowError):
        ask(ollama, "ollama:tiny", talk("parcel " * 4000))


def test_an_ollama_that_always_truncates_is_held_to_an_estimate(ollama):
    ollama.is_old = True
    with pytest.raises(kotto.ContextOverflowError):
        ask(ollama, "ollama:tiny", talk("parcel " * 6000))


def test_the_trial_holds_images_calls_and_tools(ollama):
    image = kotto.Image("QUJD")
    messages = (
        Message("user", "Add.", (image,)),
        Message("assistant", calls=(Call("a", "add", '{"n": 1}'),)),
        Message("tool", "ok", call_id="a", name="add"),
    )
    ask(ollama, "ollama:tiny", Request("Be brief.", messages, (ADD,)), reasoning=False)
    (_, trial), (_, real) = ollama.posted
    assert [each["content"] for each in trial["messages"]] == ["Be brief.", "Add.", "", "ok"]
    assert trial["messages"][1]["images"] == [image.data]
    assert trial["messages"][2]["tool_calls"][0]["function"]["arguments"] == {"n": 1}
    assert (trial["tools"], trial["think"]) == (real["tools"], False)
