"""What a `Config` comes to on each wire."""

import logging
from dataclasses import replace

import pytest

import kotto
from kotto import Config, Image
from kotto._conversation.messages import Message
from kotto._providers.choice import choose
from support.asking import NUMBER, QUESTION, ask
from support.servers import Server, says

HAIKU, OLD_HAIKU = "anthropic:claude-haiku-5-5", "anthropic:claude-haiku-4-5"
DISABLED = {"type": "disabled"}
ADAPTIVE = {"type": "adaptive", "display": "summarized"}
OFF = {"reasoning": False}


def budget(tokens):
    return {"type": "enabled", "budget_tokens": tokens}


# A model, its settings, what the request holds (None: not that key), and words of the warning.
CASES = [
    ("openai", {}, {"reasoning": None, "max_output_tokens": None, "store": False}, ""),
    ("openai", {}, {"tool_choice": "required"}, ""),
    ("openai:gpt-6-luna", {}, {"max_output_tokens": None}, ""),
    ("openai:gpt-6-luna", {"max_tokens": 999_999}, {"max_output_tokens": 999_999}, ""),
    ("openai", {"max_tokens": 999_999}, {"max_output_tokens": 128_000}, "at most 128000"),
    ("openai", {"reasoning": "max"}, {"reasoning": {"effort": "max"}}, ""),
    ("openai", {"reasoning": "ultra"}, {"reasoning": {"effort": "ultra"}}, "sent anyway"),
    ("openai", {"reasoning": 5_000}, {"reasoning": None}, "no reasoning budget"),
    ("openai", {"temperature": 0}, {"temperature": None}, "while it reasons"),
    ("openai", {**OFF, "temperature": 0}, {"temperature": 0, "reasoning": {"effort": "none"}}, ""),
    ("openai:gpt-6.2-sol", OFF, {"reasoning": None}, "turn reasoning off"),
    ("openai", {"seed": 1}, {"seed": None}, "no seed"),
    ("anthropic", {}, {"thinking": ADAPTIVE, "tool_choice": None}, ""),
    ("anthropic", {}, {"cache_control": {"type": "ephemeral"}, "max_tokens": 128_000}, ""),
    ("anthropic", {"reasoning": "low"}, {"output_config": {"effort": "low"}}, ""),
    ("anthropic", OFF, {"tool_choice": None}, "turn reasoning off"),
    ("anthropic:claude-sonnet-5-5", OFF, {"thinking": {"type": "between_tools"}}, ""),
    ("anthropic:claude-opus-5-5", {"temperature": 0}, {"temperature": None}, "no temperature"),
    ("openai:gpt-5.5-2026-04-23", {"temperature": 0}, {"temperature": None}, "while it reasons"),
    ("openai:gpt-4.1", {"temperature": 0}, {"temperature": 0, "include": None}, ""),
    (HAIKU, {}, {"tool_choice": None}, ""),
    (HAIKU, OFF, {"thinking": DISABLED, "tool_choice": {"type": "any"}}, ""),
    (OLD_HAIKU, {}, {"thinking": budget(8_192), "max_tokens": 64_000}, ""),
    (OLD_HAIKU, OFF, {"thinking": None}, ""),
    (OLD_HAIKU, {"reasoning": "high"}, {"thinking": budget(8_192)}, "no reasoning level"),
    (OLD_HAIKU, {"reasoning": 10}, {"thinking": budget(1_024)}, ""),
    (OLD_HAIKU, {"reasoning": 90_000}, {"thinking": budget(59_904), "max_tokens": 64_000}, ""),
    (OLD_HAIKU, {"max_tokens": 4_000}, {"thinking": budget(2_000), "max_tokens": 4_000}, ""),
    (OLD_HAIKU, {"reasoning": 5_000, "max_tokens": 4_000}, {"max_tokens": 9_096}, "raised"),
    ("anthropic:claude-opus-9", {}, {"thinking": None, "max_tokens": 16_384}, ""),
    ("deepseek", {}, {"max_tokens": None, "tool_choice": None, "thinking": None}, ""),
    ("deepseek", OFF, {"thinking": DISABLED, "tool_choice": "required"}, ""),
    ("deepseek", {"reasoning": "max", "seed": 0}, {"reasoning_effort": "max", "seed": 0}, ""),
    ("gemini", {"temperature": 1}, {"temperature": None}, "no temperature"),
    ("groq", {"max_tokens": 900}, {"max_completion_tokens": 900, "max_tokens": None}, ""),
    ("kimi:kimi-k2.6", {"reasoning": "high"}, {"reasoning_effort": None}, "no reasoning level"),
    ("grok:grok-4.3", OFF, {"reasoning": {"effort": "none"}, "include": None}, ""),
    ("openrouter", {"reasoning": "low"}, {"reasoning": {"effort": "low"}}, ""),
    ("openrouter", {"reasoning": 3_000}, {"reasoning": {"max_tokens": 3_000}}, ""),
    ("openrouter:anthropic/claude-sonnet-5.5", {}, {"cache_control": {"type": "ephemeral"}}, ""),
    ("ollama:a:7b", OFF, {"model": "a:7b", "reasoning_effort": "none", "tool_choice": None}, ""),
    ("llamacpp", OFF, {"chat_template_kwargs": {"enable_thinking": False}, "model": None}, ""),
    ("compatible:gpt-6-luna", {"temperature": 1}, {"temperature": 1, "max_tokens": None}, ""),
]


@pytest.mark.parametrize(("name", "settings", "expected", "warning"), CASES)
def test_what_a_request_states(name, settings, expected, warning, caplog):
    with Server(says("Hi")) as server:
        ask(server, name, replace(QUESTION, must_call=True), **settings)
    assert {key: server.bodies[0].get(key) for key in expected} == expected
    assert warning in caplog.text if warning else not caplog.text


def test_an_amount_is_held_while_reasoning_is_off():
    with Server(then=says("Hi")) as server:
        off = Config(model="deepseek", base_url=server.url, reasoning="max").replace(**OFF)
        for config in (off, off.replace(reasoning=True)):
            kotto.gen(str, "Hi", using=[config])
    assert [body.get("reasoning_effort") for body in server.bodies] == [None, "max"]


@pytest.mark.parametrize("name", ["ollama", "llamacpp", "vllm", "compatible", "deepseek"])
def test_a_grammar_goes_to_the_servers_that_enforce_one(name):
    local = name in ("ollama", "llamacpp", "vllm")
    with Server(says("{}")) as server:
        ask(server, name, replace(QUESTION, tools=(), grammar=NUMBER))
        assert choose(Config(model=name, base_url=server.url)).protocol == (
            "stubs" if local else "native"
        )
    format = {"type": "json_schema", "json_schema": {"name": "reply", "schema": NUMBER}}
    assert server.bodies[0].get("response_format") == (format if local else None)


def test_a_model_without_images_is_not_sent_any():
    request = replace(QUESTION, messages=(Message("user", images=(Image("AAAA"),)),))
    with Server() as server, pytest.raises(kotto.UsageError, match="takes no images"):
        ask(server, "groq", request)
    assert server.count == 0


def test_the_log_names_the_model_of_each_request(caplog):
    caplog.set_level(logging.DEBUG, "kotto")
    with Server(says("Hi")) as server:
        ask(server, "openai:gpt-6-luna")
    (record,) = caplog.records
    assert (record.name, record.levelname) == ("kotto", "DEBUG")
    assert "openai:gpt-6-luna" in record.message
