"""A chosen model, and what a `Config` comes to for it.

A setting that the model cannot take is logged and left out, so one `Config` suits every provider.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from kotto._config import Config
from kotto._host.log import LOG
from kotto._providers.catalog import Allowed, Capabilities, Provider
from kotto._providers.remote.secrets import Secrets

_LEAST_BUDGET = 1_024
_ROOM_FOR_RESULT = 4_096
# The Messages wire needs a ceiling, even for a model whose maximum is unknown.
_ASSUMED_CEILING = 16_384


@dataclass(frozen=True)
class Target:
    """A model, and how to reach it."""

    provider: Provider
    model: str
    """Empty where the server has just one model, and the user did not name it."""
    capabilities: Capabilities
    url: str = field(repr=False)
    key: str = field(repr=False)
    organization: str
    secrets: Secrets = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    """The user's own, by their names in small letters."""
    extra_body: dict[str, Any] = field(repr=False)
    client: Any = field(repr=False)
    """The SDK client that carries the requests, or None."""

    @property
    def name(self) -> str:
        return f"{self.provider.name}:{self.model}" if self.model else self.provider.name

    @property
    def server(self) -> str:
        """The URL's scheme, host and port, which hold no secret; for a harness, its name."""
        scheme, _, rest = self.url.partition("://")
        host = re.split("[/?#]", rest)[0].rpartition("@")[2]
        return f"{scheme}://{host}" if self.url else self.provider.name


@dataclass(frozen=True)
class Options:
    """What each request states. None is left unsaid."""

    reasons: bool
    off: str | None
    """How to say "do not reason": one of `Capabilities.reasoning_off`."""
    level: str | None
    budget: int | None
    ceiling: int | None
    temperature: float | None
    seed: int | None
    force_calls: bool


def resolve_options(target: Target, config: Config) -> Options:
    """Return the settings that this model takes, and warn of the others."""
    capabilities = target.capabilities
    off = _off_switch(target) if config.reasoning is False else None
    amount = (
        None if config.reasoning is False else _reasoning_amount(target, config.reasoning_amount)
    )
    ceiling = _ceiling(target, config.max_tokens)
    budget = None
    if isinstance(amount, int):
        budget, ceiling = _fit_budget(target, config, amount, ceiling)
    if ceiling is None and target.provider.access.wire == "messages":
        ceiling = _verified_maximum(capabilities) or _ASSUMED_CEILING + (budget or 0)
    reasons = not off and capabilities.reasoning != "none"

    temperature, seed = config.temperature, config.seed
    if temperature is not None and not _allows(capabilities.temperature, reasons):
        when = " while it reasons" if capabilities.temperature else ""
        LOG.warning("%s takes no temperature%s, so none is sent.", target.name, when)
        temperature = None
    if seed is not None and not (capabilities.seed and target.provider.access.wire == "chat"):
        LOG.warning("%s takes no seed, so none is sent.", target.name)
        seed = None
    if target.provider.access.is_harness and (target.headers or target.extra_body):
        LOG.warning("%s takes no `headers` or `extra_body`, so none are sent.", target.name)
    level = amount if isinstance(amount, str) else None
    force_calls = _allows(capabilities.force_calls, reasons)
    return Options(reasons, off, level, budget, ceiling, temperature, seed, force_calls)


def _allows(allowed: Allowed, reasons: bool) -> bool:
    return not reasons if allowed == "without-reasoning" else bool(allowed)


def _off_switch(target: Target) -> str | None:
    if target.capabilities.reasoning == "none":
        return None
    if target.capabilities.reasoning_off == "never":
        LOG.warning("The catalog knows no way to turn reasoning off for %s.", target.name)
        return None
    return target.capabilities.reasoning_off


def _reasoning_amount(target: Target, stated: int | str | None) -> int | str | None:
    capabilities = target.capabilities
    if isinstance(stated, str) and capabilities.reasoning in ("level", "self-sized"):
        if capabilities.levels and stated not in capabilities.levels:
            listed = ", ".join(capabilities.levels)
            LOG.warning("%s lists the levels %s; %r is sent anyway.", target.name, listed, stated)
        return stated
    if isinstance(stated, int) and (
        capabilities.reasoning == "budget" or capabilities.reasoning_object
    ):
        return stated
    if stated is not None:
        kind = "level" if isinstance(stated, str) else "budget"
        LOG.warning("%s takes no reasoning %s, so %r is not sent.", target.name, kind, stated)
    return capabilities.reasoning_default or (
        _ROOM_FOR_RESULT if capabilities.reasoning == "budget" else None
    )


def _verified_maximum(capabilities: Capabilities) -> int | None:
    return capabilities.max_output if capabilities.max_output_verified else None


def _ceiling(target: Target, stated: int | None) -> int | None:
    most = _verified_maximum(target.capabilities)
    if stated and target.provider.access.wire == "codex":
        LOG.warning("%s takes no output ceiling, so none is sent.", target.name)
        return None
    if stated and most and stated > most:
        LOG.warning("%s writes at most %d tokens, so that is the ceiling.", target.name, most)
        return most
    # Unasked, a ceiling does harm: providers hold it against the window, a rate limit or credit.
    return stated or (most if target.capabilities.send_max_output else None)


def _fit_budget(
    target: Target, config: Config, budget: int, ceiling: int | None
) -> tuple[int, int | None]:
    """Return a budget and a ceiling above it. Reasoning counts against the ceiling."""
    if ceiling and budget != config.reasoning_amount:
        budget = min(budget, ceiling // 2)  # A default gives way to what the user stated.
    if most := _verified_maximum(target.capabilities):
        budget = min(budget, most - _ROOM_FOR_RESULT)
    budget = max(budget, _LEAST_BUDGET)
    if ceiling and ceiling <= budget:
        ceiling = budget + _ROOM_FOR_RESULT
        LOG.warning("The ceiling is raised to %d, to clear a budget of %d.", ceiling, budget)
    return budget, ceiling
