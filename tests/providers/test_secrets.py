"""No key, password or header reaches an error's text or the locals of its traceback."""

import asyncio
import base64
import traceback

import openai
import pytest

import kotto
from kotto import Config
from kotto._host import preferences
from support.asking import KEY
from support.servers import Broken, Failure, Raw, Server, says
from support.settings import store_settings

PASSWORD, TOKEN, QUERY = "pass/w0rd-1", "gateway-token-2", "query-secret-3"
LOGIN = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
JWT = "eyJkdW1teSJ9.ZHVtbXk.ZHVtbXk"
SECRETS = (JWT, KEY, PASSWORD, "pass%2Fw0rd-1", LOGIN, TOKEN, QUERY)
ECHO = " ".join(SECRETS)


def shown(error):
    """What an error tracker would record. The first frame is the test's own."""
    report = traceback.TracebackException.from_exception(error, capture_locals=True)
    del report.stack[0]
    text = "".join(report.format())
    return [secret for secret in SECRETS if secret in text]


def with_secrets(server, model, **settings):
    url = server.url.replace("//", "//me:pass%2Fw0rd-1@") + f"?key={QUERY}"
    secrets = {"base_url": url, "api_key": KEY, "headers": {"X-Gateway": f"Bearer {TOKEN}"}}
    return Config(**{"model": model, "retries": 1, "timeout": 0.1, **secrets, **settings})


@pytest.mark.parametrize(
    "step",
    [
        Failure(401, ECHO),
        Failure(503, ECHO),
        Raw(ECHO),
        says(ECHO, stop="refusal"),
        Broken("reset"),
    ],
)
def test_a_failed_request(model, step, caplog):
    caplog.set_level("DEBUG")
    with Server(then=step) as server:
        config = with_secrets(server, model, timeout=20)
        with pytest.raises(kotto.ProviderError) as caught:
            kotto.gen(str, "Hi", using=[config])
    assert shown(caught.value) == []
    assert not any(secret in caplog.text for secret in SECRETS)


@pytest.mark.parametrize(
    "settings",
    [
        {"api_key": KEY + "\n…"},
        {"organization": "…"},
        {"base_url": f"ftp://me:{TOKEN}@127.0.0.1"},
        {"model": "nobody"},
        {"extra_body": {"tools": [TOKEN]}},
    ],
)
def test_a_request_that_cannot_be_made(settings):
    store_settings({"groq.key": QUERY})
    with Server() as server:
        config = with_secrets(server, **{"model": "openai", **settings})
        with pytest.raises(kotto.UsageError) as caught:
            kotto.gen(str, "Hi", using=[config])
    assert shown(caught.value) == []


def test_a_settings_file_that_cannot_be_read():
    store_settings({"groq.key": KEY})
    preferences.path().write_text(preferences.path().read_text() + "oops")
    with pytest.raises(kotto.UsageError) as caught:
        kotto.gen(str, "Hi", using=[Config(model="ollama")])
    assert shown(caught.value) == []


def test_a_cancelled_request(model):
    async def give_up(config):
        async with asyncio.timeout(0.1):
            await kotto.agen(str, "Hi", using=[config])

    with Server(Broken("stall")) as server, pytest.raises(TimeoutError) as caught:
        asyncio.run(give_up(with_secrets(server, model, timeout=20)))
    assert shown(caught.value) == []


@pytest.mark.parametrize("kind", [openai.AzureOpenAI, openai.AsyncAzureOpenAI])
def test_a_clients_own_header_and_a_token_that_it_fetched(kind):
    with Server(Failure(401, f"Bad token {JWT} {TOKEN}")) as server:
        client = kind(
            azure_endpoint=server.origin,
            api_version="v",
            azure_ad_token_provider=lambda: JWT,
            default_headers={"X-Gateway": TOKEN},
        )
        with pytest.raises(kotto.AuthenticationError, match="Bad token") as caught:
            kotto.gen(str, "Hi", using=[Config(client=client)])
    assert shown(caught.value) == []
