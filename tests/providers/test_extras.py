"""`Config(headers=, extra_body=)`."""

import math

import pytest

import kotto
from kotto import Config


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
