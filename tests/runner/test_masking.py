"""Credentials in an exception's text reach no model, record or log, and the reason does."""

import json
import logging
from typing import Annotated

import attrs
import pytest
from pydantic import AfterValidator

import kotto
from kotto._api.web import received
from kotto._conversation.encode import encode
from kotto._secrets import mask
from kotto.testing import Script, call

LEAK = "cannot reach postgresql://app:hunter-two@db/shop"


@pytest.mark.parametrize(
    "text",
    [
        "no route to postgresql://app:{}@db:5432/shop",
        "redis://:{}@cache and amqp://me@example.com:{}@queue/",
        "https://{}@example.com/shop.git",
        "401 for url 'https://example.com/rates?base=NOK&api_key={}&day=3'",
        "GET /blob?sv=2024&sig={} and /a?key={} and /b?X-Amz-Signature={}",
        "host=db user=app password={} dbname=shop",
        "Server=db;Uid=app;Pwd={};",
        "{{'Authorization': '{}', 'x-api-key': '{}', 'Accept': 'text/html'}}",
        'refused {{"client_secret": "{}"}}',
        "Command '['curl', '-u', 'app:{}', '--password', '{}']' failed",
        "Authorization: Basic {} was refused",
    ],
)
def test_a_credential_is_masked_and_the_rest_is_kept(text):
    assert mask(text.format(*["correcthorsebattery"] * 3)) == text.format(*["[key]"] * 3)


def test_an_unescaped_password_is_masked_whole():
    assert mask("at mysql://app:p@s/s#1@db/shop") == "at mysql://app:[key]@db/shop"


@pytest.mark.parametrize(
    "text",
    [
        "invalid token: expired. The password is required. KeyError: 'token'",
        "unknown fields ['password', 'email']",
        "https://example.com:8443/users/a@example.com?code=NO&page=2",
        "ssh://git@example.com/shop.git http://[::1]:80/a@b",
        "max_tokens=100000 is too many for Ada Lovelace in /tmp: disabled",
    ],
)
def test_other_text_is_kept(text, monkeypatch):
    settings = {"MAX_TOKENS": "100000", "GIT_AUTHOR_NAME": "Ada Lovelace", "AUTH": "disabled"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert mask(text) == text


def test_secrets_of_the_environment_are_masked_however_they_are_quoted(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "a b/c\\d+e")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:open%20sesame@db/shop")
    said = "a b/c\\d+e, 'a b/c\\\\d+e', a+b%2Fc%5Cd%2Be, open sesame"
    assert mask(said) == "[key], '[key]', [key], [key]"


def refuse(value):
    raise ValueError(LEAK)


@kotto.use
def fail(how: str) -> object:
    """Fail."""
    if how == "return":
        return [ConnectionError(LEAK)]
    if how == "feedback":
        raise kotto.Feedback(f"{LEAK}. Call again with token=abcd1234.")
    try:
        raise OSError(LEAK)
    except OSError as error:
        raise ConnectionError(LEAK) from error


@kotto.use
def validate(value: Annotated[int, AfterValidator(refuse)]) -> None:
    """Validate."""


def test_the_model_and_the_log_get_the_reason_only(caplog):
    calls = [call("fail", how=how) for how in ("raise", "return", "feedback")]
    model = Script([*calls, call("validate", value=1)], "Done.")
    with caplog.at_level(logging.DEBUG, "kotto"):
        kotto.gen(str, "Go.", using=[fail, validate, kotto.Config(model=model)])
    told = [each.text for each in model.requests[-1].messages if each.role == "tool"]
    assert ["postgresql://app:[key]@db/shop" in each for each in told] == [True] * 4
    assert "token=abcd1234" in told[2]
    assert "Traceback" in caplog.text
    assert "hunter-two" not in caplog.text
    assert not any(record.exc_info for record in caplog.records)


def test_a_journal_holds_no_credential_and_the_caller_gets_the_exception(tmp_path):
    config = kotto.Config(model=Script(call("fail", how="raise")), tool_errors="raise")
    journal = kotto.Journal(tmp_path / "runs.db")
    with pytest.raises(ConnectionError, match="hunter-two"):
        kotto.gen(str, "Go.", using=[fail, config, journal.run("one")])
    stored = b"".join(each.read_bytes() for each in tmp_path.glob("runs.db*") if each.is_file())
    assert b"app:[key]@db" in stored
    assert b"hunter-two" not in stored


def test_a_recording_that_holds_a_credential_still_replays(tmp_path):
    file = tmp_path / "old.jsonl"
    with kotto.testing.recording(file):
        kotto.gen(str, using=[fail, kotto.Config(model=Script(call("fail", how="raise"), "Done."))])
    assert "[key]" in file.read_text()
    file.write_text(file.read_text().replace("[key]", "hunter-two"))
    with kotto.testing.recording(file, mode="replay"):
        assert kotto.gen(str, using=[fail]) == "Done."


def test_a_model_does_not_see_a_key_in_a_requests_query():
    request = received("GET", "/", {"api_key": "hunter-two", "town": "Oslo"}, {}, "")
    kotto.gen(str, request, using=[kotto.Config(model=(model := Script("Done.")))])
    assert json.loads(model.requests[0].messages[0].text)["query"] == {
        "api_key": "[key]",
        "town": "Oslo",
    }
    assert request.query["api_key"] == "hunter-two"


def test_a_private_attribute_of_an_attrs_class_is_not_sent():
    @attrs.define
    class Account:
        _id: int
        _token: str = "hunter-two"

    assert encode(Account(7)) == '{"_id": 7}'
