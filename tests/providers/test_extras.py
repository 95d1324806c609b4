"""`Config(headers=, extra_body=)`."""

import math

import pytest

import kotto
from kotto import Config
from kotto._providers.choice import choose
from support.asking import ask
from support.servers import Server, says


@pytest.mark.parametrize(
    "fields",
    [
        {"headers": ["x-token: s3cret"]},
        {"headers": {"x token": "s3cret"}},
        {"headers": {"x-token": "s3cret\r\nx-other: 1"}},
        {"headers": {"x-token": "s3cret…"}},
        {"headers": {"x-token": 1}},
        {"extra_body": "s3cret"},
        {"extra_body": {"token": b"s3cret"}},
        {"extra_body": {"top_p": math.nan}},
    ],
)
def test_a_bad_extra_is_named_and_its_value_is_not_shown(fields):
    with pytest.raises(kotto.UsageError, match=next(iter(fields))) as caught:
        Config(**fields)
    assert "s3cret" not in str(caught.value)


def test_extras_are_copied_and_leave_a_config_hashable():
    headers, body = {"x-team": "a"}, {"metadata": {"team": "a"}}
    config = Config(headers=headers, extra_body=body)
    headers["x-team"] = body["metadata"]["team"] = "b"
    assert {config} == {Config(headers={"x-team": "a"}, extra_body={"metadata": {"team": "a"}})}


def test_extras_and_a_client_do_not_follow_a_change_of_provider():
    config = Config(model="openai", client=object(), headers={"a": "b"}, extra_body={"c": 1})
    assert config.replace(model="openai:other").headers == {"a": "b"}
    assert config.replace(model="groq") == Config(model="groq")


def test_a_client_replaces_the_address_and_key_beneath_it():
    config = Config(base_url="http://127.0.0.1:1", api_key="k").replace(client=object())
    assert (config.base_url, config.api_key) == (None, None)


def test_the_repr_holds_no_secret():
    config = Config(
        base_url="http://user:s3cret@127.0.0.1:1",
        client="s3cret",
        headers={"x-token": "s3cret"},
        extra_body={"token": "s3cret"},
    )
    assert "s3cret" not in repr(config)


def test_headers_are_added_replaced_and_removed(model):
    headers = {"X-Team": " red ", "Authorization": "Token mine", "User-Agent": ""}
    with Server(says("Hi")) as server:
        ask(server, model, headers=headers)
    sent = server.requests[0].headers
    assert (sent["x-team"], sent["authorization"]) == ("red", "Token mine")
    assert "user-agent" not in sent


def test_a_header_can_stand_for_the_key():
    assert choose(Config(model="openai", headers={"Authorization": "Bearer k"}))


def test_extra_body_is_added(model, stream):
    with Server(says("Hi")) as server:
        ask(server, model, stream=stream, extra_body={"top_p": 0.9, "model": "other"})
    assert server.requests[0].data.count(b'"model"') == 1
    assert server.bodies[0].items() >= {"top_p": 0.9, "model": "other"}.items()


@pytest.mark.parametrize(
    ("name", "extra", "expected"),
    [
        ("openai", {"reasoning": {"summary": "auto"}}, {"effort": "low", "summary": "auto"}),
        ("anthropic", {"thinking": {"display": None}}, {"type": "adaptive"}),
        ("anthropic", {"thinking": {"type": "disabled"}}, {"type": "disabled"}),
        ("openai", {"store": None}, "absent"),
    ],
)
def test_extra_body_merges_with_kottos_fields(name, extra, expected):
    with Server(says("Hi")) as server:
        ask(server, name, reasoning="low", extra_body=extra)
    assert server.bodies[0].get(next(iter(extra)), "absent") == expected


@pytest.mark.parametrize(
    "settings", [{"extra_body": {"tools": []}}, {"headers": {"Content-Length": "1"}}]
)
def test_what_kotto_must_write_itself_is_refused(model, settings):
    with Server() as server, pytest.raises(kotto.UsageError, match="Take it out"):
        ask(server, model, **settings)


def test_a_harness_warns_that_it_takes_no_extras(caplog):
    choose(Config(model="codex", headers={"x-team": "red"}))
    assert "takes no `headers`" in caplog.text
