"""Which model is chosen, where its key goes, and the user's catalog."""

import pytest

import kotto
from kotto import Config
from kotto._host import preferences
from kotto._providers import catalog
from kotto._providers.choice import choose, provider_names, select
from support.process import command
from support.servers import Server, says
from support.settings import store_settings


@pytest.fixture(autouse=True)
def setenv(monkeypatch):
    monkeypatch.delenv("KOTTO_MODEL")
    return monkeypatch.setenv


@pytest.fixture
def server():
    with Server(then=says("Hi")) as server:
        yield server


def chosen(**given):
    return select(Config(**given), preferences.load()).provider.name


def sent(server, **given):
    kotto.gen(str, "Hi", using=[Config(**given)])
    return server.requests[-1]


def write_catalog(text):
    catalog.user_path().parent.mkdir(parents=True, exist_ok=True)
    catalog.user_path().write_bytes(text if isinstance(text, bytes) else text.encode())


def test_the_order_of_choice(setenv):
    setenv("OPENAI_API_KEY", "  ")
    store_settings({"codex.key": "k", "compatible.key": "k"})
    assert chosen() == "local"
    setenv("GROQ_API_KEY", "k")
    assert chosen() == "groq"
    store_settings({"anthropic.key": "k"})
    assert chosen() == "anthropic"
    store_settings({"anthropic.key": "k", "model": "ollama"})
    assert chosen() == "ollama"
    setenv("KOTTO_MODEL", "kimi")
    assert chosen() == "moonshot"
    assert chosen(model="grok") == "xai"


def test_a_frozen_program_takes_the_embedded_model_only_by_name(setenv, project):
    setenv("KOTTO_FROZEN", "1")
    with pytest.raises(kotto.AuthenticationError, match="no key is set"):
        kotto.gen(str, "Hi")
    listed = command("kotto", "models", cwd=project)
    assert listed.returncode == 0
    assert listed.stdout.endswith("`local` runs only if it is named.\n")
    assert chosen(model="local") == "local"
    setenv("KOTTO_MODEL", "local")
    assert chosen() == "local"


def test_names_and_windows():
    model = choose(Config(model="openai", api_key="k"))
    assert (model.name, model.context_window) == ("openai:gpt-6.1-terra", 1_050_000)
    assert choose(Config(model=model)) is model
    assert choose(Config(model="openai:ft:a:b", api_key="k")).context_window is None
    assert choose(Config(model="vllm", context_window=99)).context_window == 99
    assert {"claude-code", "local", "grok"} < set(provider_names())


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({"model": "openai"}, kotto.AuthenticationError, "OPENAI_API_KEY.*kotto config openai.key"),
        ({"model": "gpt-6-luna"}, kotto.UsageError, "Write `openai:gpt-6-luna`"),
        ({"model": ""}, kotto.UsageError, "The providers: openai, anthropic"),
        ({"model": "compatible:a"}, kotto.UsageError, "not set.*--base-url"),
        ({"model": "vllm", "base_url": "localhost:8000"}, kotto.UsageError, "not an HTTP address"),
        ({"model": "vllm", "base_url": "http://a:port"}, kotto.UsageError, "not an HTTP address"),
        ({"model": "local", "base_url": "http://a"}, kotto.UsageError, "compatible:NAME"),
        ({"api_key": "secret"}, kotto.UsageError, "whose"),
        ({"model": "groq", "api_key": "secret\nx"}, kotto.UsageError, "line break"),
        ({"model": "groq", "api_key": "secret…"}, kotto.UsageError, "outside ASCII"),
    ],
)
def test_what_cannot_be_chosen(given, error, words):
    with pytest.raises(error, match=words) as caught:
        choose(Config(**given))
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("name", [None, "compatible:a", "ollama", "groq"])
def test_a_key_never_goes_to_another_providers_url(server, setenv, name):
    for variable in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY"):
        setenv(variable, "secret")
    assert "secret" not in str(sent(server, model=name, base_url=server.url))


def test_a_stored_model_does_not_lend_its_key_to_a_url(server):
    store_settings({"model": "openai", "openai.key": "secret"})
    with pytest.raises(kotto.UsageError, match="Name the model too"):
        sent(server, base_url=server.url)
    assert (
        sent(server, model="openai", base_url=server.url).headers["authorization"]
        == "Bearer secret"
    )


def test_a_compatible_key_stays_with_its_stored_url(server):
    store_settings({"compatible.key": "secret", "compatible.base_url": server.url})
    assert sent(server, model="compatible").headers["authorization"] == "Bearer secret"
    with Server(says("Hi")) as other:
        assert "authorization" not in sent(other, model="compatible", base_url=other.url).headers


def test_stored_and_exported_settings(server, setenv):
    stored = {"key": "stored", "base_url": server.url, "organization": "org-1"}
    store_settings(
        {f"{p}.{name}": text for p in ("openai", "grok") for name, text in stored.items()}
    )
    assert sent(server).headers["openai-organization"] == "org-1"
    assert sent(server, model="xai").headers["authorization"] == "Bearer stored"
    setenv("OPENAI_API_KEY", "exported\n")
    assert sent(server).headers["authorization"] == "Bearer exported"


def test_the_forms_of_a_base_url(server):
    for name, tail, path in [
        ("anthropic", "", "/v1/messages"),
        ("anthropic", "/v1/", "/v1/messages"),
        ("vllm", "/v1/chat/completions", "/v1/chat/completions"),
        ("compatible", "/a/?version=2", "/a/chat/completions?version=2"),
    ]:
        assert sent(server, model=name, base_url=server.origin + tail).path == path
    with_login = server.url.replace("//", "//me:pw@")
    assert (
        sent(server, model="ollama", base_url=with_login).headers["authorization"]
        == "Basic bWU6cHc="
    )


def test_the_users_catalog_extends_and_overrides(server, setenv):
    text = f"""\ufeff
        [openai.models."gpt-6-luna"]
        max_output_verified = true
        [openai.models."my-tune"]
        like = "gpt-6-luna"
        context_window = 5000
        [acme]
        base_url = "{server.url}"
        key_variable = "ACME_KEY"
        default = "große"
        [acme.models."große"]
        max_output = 77
    """
    write_catalog(text.replace("\n", "\r\n"))
    tuned = {"model": "openai:my-tune", "base_url": server.url}
    assert choose(Config(**tuned)).context_window == 5_000
    assert sent(server, **tuned).body["max_output_tokens"] == 128_000
    setenv("ACME_KEY", "k")
    assert sent(server).body.items() >= {"model": "große", "max_tokens": 77}.items()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[openai", "Cannot read"),
        ("a = 1".encode("utf-16"), "not UTF-8"),
        ("openai = 1", "not a table"),
        ("[Acme]", "small letters"),
        ("[openai]\nwindow = 1", "`window` is not a key.*context_window"),
        ("[openai.models.gpt-6.1]\nimages = true", "in quotes"),
        ('[openai.models.a]\ncontext_window = "1M"', "'1M'. Give a valid integer"),
        ("[openai.models.a]\nmax_output = 0", "from 1 up"),
        ('[openai.models.a]\nreasoning = "yes"', "'budget', 'self-sized'"),
        ('[openai.models.a]\nlike = "b"', "no earlier model"),
    ],
)
def test_a_wrong_catalog_names_its_place(text, words):
    write_catalog(text)
    with pytest.raises(kotto.UsageError, match=words) as caught:
        choose(Config(model="ollama"))
    assert "models.toml" in str(caught.value)


def test_the_built_in_catalog_passes_the_same_checks():
    write_catalog(catalog.Path(catalog.__file__).with_suffix(".toml").read_bytes())
    for provider in catalog.load().values():
        assert provider.access.default in provider.models or not provider.models


def test_the_models_command(tmp_path):
    done = command("kotto", "models", cwd=tmp_path, env={"GROQ_API_KEY": "secret"})
    assert done.returncode == 0
    assert done.stdout.endswith("Now: groq:openai/gpt-oss-120b, because GROQ_API_KEY is set.\n")
    assert all(name in done.stdout for each in catalog.load().values() for name in each.models)
    assert "secret" not in done.stdout
    done = command("kotto", "models", cwd=tmp_path, env={"KOTTO_MODEL": "openai"})
    assert "because KOTTO_MODEL names it.\nIt is not ready. There is no key" in done.stdout


def test_choosing_imports_no_http_library(tmp_path):
    program = (
        "import sys, kotto; from kotto._providers.choice import choose;"
        "choose(kotto.Config(model='anthropic', api_key='k'));"
        "print({'httpx2', 'openai', 'anthropic'} & set(sys.modules))"
    )
    assert command("python", "-c", program, cwd=tmp_path).stdout == "set()\n"
