"""From a `Config`, the environment and the user's settings to a model."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from kotto._config import Config
from kotto._conversation.exchange import Model
from kotto._errors import AuthenticationError, UsageError
from kotto._host import preferences
from kotto._host.policy import POLICY
from kotto._providers import catalog
from kotto._providers.catalog import Provider
from kotto._providers.remote.model import RemoteModel, find_sdk
from kotto._providers.remote.pool import CALLER_LOOP as CALLER_LOOP
from kotto._providers.remote.pool import forget as forget
from kotto._providers.remote.pool import release as release
from kotto._providers.remote.secrets import HiddenLocals, Secrets
from kotto._providers.remote.target import Target

# The wires that each SDK's client speaks. An SDK has the name of its maker in the catalog.
_SDK_WIRES = {"openai": ("responses", "chat"), "anthropic": ("messages",)}
_KEY_HEADERS = {"authorization", "x-api-key", "api-key"}


@dataclass(frozen=True)
class Choice:
    """A provider and a model's name, with the reason why they were chosen."""

    provider: Provider
    model: str
    reason: str
    named: bool = True
    """Whether the provider was named for this run, so that a `base_url` is meant for it."""


def choose(config: Config) -> Model:
    """Return the model that `config` stands for. Nothing is sent or loaded until it is asked."""
    with HiddenLocals():
        return _open_model(config)


def _open_model(config: Config) -> Model:
    if config.model is not None and not isinstance(config.model, str):
        return config.model
    settings = preferences.load()
    choice = select(config, settings)
    if choice.provider.access.wire != "embedded":
        return RemoteModel(resolve_target(choice, config, settings), config)
    if config.base_url:
        raise UsageError(
            f"A base URL is set, but the model is `local` ({choice.reason}), which has no server."
            " Name the server's model: `compatible:NAME`."
        )
    from kotto._providers.local.model import open_model

    return open_model(choice.model, config)


def provider_names() -> list[str]:
    return [name for provider in catalog.load().values() for name in provider.names]


def select(config: Config, settings: dict[str, str]) -> Choice:
    """Return the provider and model that the first rule which applies gives."""
    providers = catalog.load()
    if config.client is not None:
        return _select_for_client(config, settings, providers)
    if isinstance(config.model, str):
        return _parse(config.model, providers, "the model was given")
    if text := _variable("KOTTO_MODEL"):
        return _parse(text, providers, "KOTTO_MODEL names it")
    if text := settings.get("model", ""):
        return _parse(text, providers, f"`model` in {preferences.path()} names it", named=False)
    if config.base_url:
        return _parse("compatible", providers, "a base URL was given")
    if config.api_key:
        raise UsageError("`api_key` is set, but not whose it is. Set `model` too, such as openai.")
    for name, provider in providers.items():
        if provider.access.key_variable and (source := key_source(provider, settings)):
            return _parse(name, providers, f"{source} is set")
    if POLICY.is_frozen:
        raise AuthenticationError(
            "No model is named and no key is set. Set a provider's key, such as OPENAI_API_KEY, or"
            " name a model in KOTTO_MODEL. Under KOTTO_FROZEN, `local` runs only if it is named."
        )
    return _parse("local", providers, "no model is named and no key is set")


def _select_for_client(
    config: Config, settings: dict[str, str], providers: dict[str, Provider]
) -> Choice:
    sdk = find_sdk(config.client)
    if config.base_url or config.api_key or config.organization:
        raise UsageError(
            "`client` has its own address, key and organization. Set them on the client, and leave"
            " out `base_url`, `api_key` and `organization`."
        )
    if not isinstance(config.model, str):
        # A default that names another provider was not meant for this client's server.
        text = _variable("KOTTO_MODEL") or settings.get("model", "")
        return _parse(text if text.startswith(f"{sdk}:") else sdk, providers, "a client was given")
    choice = _parse(config.model, providers, "the model was given", likely=sdk)
    if choice.provider.access.wire not in _SDK_WIRES[sdk]:
        raise UsageError(
            f"An {sdk} client cannot carry requests for `{config.model}`."
            f" Name a model as `{sdk}:NAME`, or set `client=None`."
        )
    return choice


def key_source(provider: Provider, settings: dict[str, str]) -> str | None:
    """Return the name of the variable or setting that holds the provider's key."""
    if _variable(provider.access.key_variable):
        return provider.access.key_variable
    return _setting_name(provider, "key", settings)


def _setting_name(provider: Provider, setting: str, settings: dict[str, str]) -> str | None:
    return next((f"{n}.{setting}" for n in provider.names if settings.get(f"{n}.{setting}")), None)


def resolve_target(choice: Choice, config: Config, settings: dict[str, str]) -> Target:
    """Return the chosen model with its address and credentials, or raise if one is unusable."""
    provider = choice.provider
    headers = {name.lower(): value.strip() for name, value in (config.headers or {}).items()}
    if config.client is None:
        url, key, organization = _resolve_access(choice, config, settings)
    else:
        url, key, organization = str(config.client.base_url), "", ""
    if provider.access.key_variable and url == provider.access.base_url:
        has_key = key or config.client is not None or headers.keys() & _KEY_HEADERS
        if not has_key:
            raise AuthenticationError(
                f"There is no key for {provider.name}. Set {provider.access.key_variable},"
                f" or run `kotto config {provider.name}.key KEY`."
            )
    secrets = Secrets(key, url)
    secrets.add_values(headers)
    capabilities = provider.find_capabilities(choice.model)
    extras = (headers, dict(config.extra_body or {}), config.client)
    return Target(provider, choice.model, capabilities, url, key, organization, secrets, *extras)


def _resolve_access(choice: Choice, config: Config, settings: dict[str, str]) -> tuple[str, ...]:
    """Return the URL, the key and the organization."""
    provider = choice.provider
    name, access = provider.name, provider.access

    def stored(variable: str, setting: str) -> str:
        return _variable(variable) or settings.get(
            _setting_name(provider, setting, settings) or "", ""
        )

    own_url = stored(access.base_url_variable, "base_url") or access.base_url
    url = (config.base_url or own_url).strip()
    key = (config.api_key or "").strip() or stored(access.key_variable, "key")
    if key and not config.api_key and url.rstrip("/") != own_url.rstrip("/"):
        if name == "compatible" and own_url:
            key = ""  # Stored for one server; this provider stands for any number of them.
        elif not choice.named:
            raise UsageError(
                f"A base URL is set without a model, and the {name} key is not sent there unasked."
                f" Name the model too: `{name}` to send the key, or `compatible:NAME`."
            )
    if url or not access.is_harness:
        _check_url(url, name)
    organization = config.organization or stored(access.organization_variable, "organization")
    for what, value in (("key", key), ("organization", organization)):
        if not re.fullmatch("[ -~]*", value):
            raise UsageError(
                f"The {what} for {name} has a line break or a character outside ASCII in it."
                " Copy it again."
            )
    return url, key, organization


def _parse(
    text: str, providers: dict[str, Provider], reason: str, named: bool = True, likely: str = ""
) -> Choice:
    name, _, model = (part.strip() for part in text.partition(":"))
    wanted = name.lower()
    for provider in providers.values():
        if wanted == provider.name or wanted in provider.access.aliases:
            return Choice(provider, model or provider.access.default, reason, named)
    owners = [f"{each.name}:{text}" for each in providers.values() if text in each.models]
    owners = [f"{likely}:{text}"] if likely else owners
    remedy = f"Write `{owners[0]}`" if owners else "Write the model as `provider:name`"
    raise UsageError(
        f"There is no provider {name!r} ({reason}). {remedy}."
        f" The providers: {', '.join(providers)}."
    )


def _check_url(url: str, provider: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise UsageError(
            f"The base URL for {provider} is {'not an HTTP address' if url else 'not set'}. Give"
            " one such as http://localhost:8000/v1 with --base-url, `base_url` or"
            f" `kotto config {provider}.base_url URL`."
        )


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
