"""Generations on each wire against a real llama.cpp server. It is run only when named:

llama-server -m MODEL.gguf --host 127.0.0.1 --port 8080 -c 4096 --jinja
PYTEST_LLAMA_URL=http://127.0.0.1:8080/v1 pytest tests/providers/check_llama_cpp.py
"""

import os

import pytest

import kotto
from kotto import Config, Tool
from kotto._conversation.messages import Call

MODELS = ["llamacpp", "openai:small", "anthropic:small"]


def config(model, **settings):
    url = os.environ["PYTEST_LLAMA_URL"]
    return Config(
        **{"model": model, "base_url": url, "temperature": 0, "max_tokens": 80, **settings}
    )


@pytest.mark.parametrize("model", MODELS)
def test_a_chat_of_two_turns_one_whole_and_one_streamed(model):
    chat = kotto.Chat(config(model))
    with kotto.track() as spent:
        assert "Paris" in chat.gen(str, "What is the capital of France? Answer in one sentence.")
        pieces = list(chat.stream(str, "And the capital of Italy? Answer in one sentence."))
    assert len(pieces) > 1
    assert "Rome" in "".join(pieces)
    assert spent.total.input_tokens > spent.total.output_tokens > 0


def test_a_typed_answer_under_the_grammar():
    assert type(kotto.gen(int, "How many legs has a dog?", using=[config("llamacpp")])) is int


@pytest.mark.parametrize("model", MODELS)
def test_tools_and_a_history_of_calls_are_taken(model):
    asked = (
        kotto.Message("user", "Look up the weather."),
        kotto.Message("assistant", calls=(Call("a", "weather", "{}"),)),
        kotto.Message("tool", "It is sunny.", call_id="a", name="weather"),
        kotto.Message("assistant", "It is sunny."),
    )
    tool = Tool("weather", "Today's weather.", {"type": "object"}, lambda: "It is sunny.")
    chat = kotto.Chat(config(model, protocol="native"), tool, history=kotto.History(asked))
    assert "sunny" in chat.gen(str, "How is the weather? Answer in one sentence.")


@pytest.mark.parametrize("stream", [kotto.gen, kotto.stream])
@pytest.mark.parametrize("model", MODELS)
def test_the_ceiling_and_the_window(model, stream):
    with pytest.raises(kotto.OutputLimitError):
        list(stream(str, "Write a long story.", using=[config(model, max_tokens=3)]))
    with pytest.raises(kotto.ContextOverflowError):
        list(stream(str, "word " * 9_000, using=[config(model)]))
