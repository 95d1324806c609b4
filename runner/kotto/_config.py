"""The settings of a generation."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeAlias

from kotto._conversation.exchange import Model, ProtocolName
from kotto._errors import UsageError

Approve: TypeAlias = Callable[[str, dict[str, Any]], bool | Awaitable[bool]]

# These belong to one provider, so they never follow a change of provider.
_PER_PROVIDER = frozenset({"base_url", "api_key", "organization", "context_window"})
_LEAST_WHOLE = {
    "retries": 0,
    "concurrency": 1,
    "max_steps": 1,
    "max_tokens": 1,
    "context_window": 1,
    "max_result_chars": 1,
}


@dataclass(frozen=True, kw_only=True)
class Config:
    """Immutable settings. Laid over another `Config`, it changes only the fields it was given."""

    model: str | Model | None = None
    """`provider:name`, a bare provider, or a `kotto.testing.Script`. None lets kotto choose."""
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    organization: str | None = None
    protocol: ProtocolName | None = None
    temperature: float | None = None
    seed: int | None = None
    reasoning: bool | int | str = True
    """On or off, a budget in tokens, or a level in the provider's own words."""
    max_tokens: int | None = None
    """The output ceiling of one reply. None means the model's own maximum."""
    context_window: int | None = None
    """In tokens, in place of the catalog's figure."""
    timeout: float = 600.0
    """Seconds that a server may stay silent."""
    retries: int = 3
    concurrency: int = 32
    """How many requests may be under way to one server at once."""
    max_steps: int = 100
    max_result_chars: int = 50_000
    """Where a tool's result is cut."""
    inline_tools: bool = False
    """Run plain functions on the event loop under an async entry point, not in a thread."""
    approve: Approve | None = None
    """Decides on calls that need approval, given the tool's name and arguments."""

    def __new__(cls, **given: Any) -> Self:
        known = [each.name for each in fields(cls)]
        for name in given.keys() - known:
            raise UsageError(f"There is no setting `{name}`. The settings: {', '.join(known)}.")
        self = super().__new__(cls)
        vars(self).update(_given=frozenset(given), _held=None)
        return self

    def __post_init__(self) -> None:
        for name, least in _LEAST_WHOLE.items():
            value = getattr(self, name)
            unset = value is None and getattr(Config, name) is None
            _need(unset or _is(value, int, least), name, value, f"a whole number from {least} up")
        timeout, heat, amount = self.timeout, self.temperature, self.reasoning
        _need(_is(timeout, float, 0) and timeout > 0, "timeout", timeout, "seconds, above 0")
        _need(heat is None or _is(heat, float, 0), "temperature", heat, "a number from 0 up")
        _need(self.seed is None or type(self.seed) is int, "seed", self.seed, "a whole number")
        valid = isinstance(amount, bool | str) or _is(amount, int, 1)
        _need(valid, "reasoning", amount, "True, False, a level or a number of tokens")
        valid = self.protocol in (None, "stubs", "native")
        _need(valid, "protocol", self.protocol, '"stubs" or "native"')
        valid = isinstance(self.model, str | None) or hasattr(self.model, "complete")
        _need(valid, "model", self.model, 'text such as "openai" or "local:NAME"')
        valid = self.approve is None or callable(self.approve)
        _need(valid, "approve", self.approve, "a function of a tool's name and arguments")

    @property
    def reasoning_amount(self) -> int | str | None:
        """The budget or level stated last. It is held while reasoning is off."""
        held: int | str | None = vars(self)["_held"]
        return held if isinstance(self.reasoning, bool) else self.reasoning

    def replace(self, **changes: Any) -> "Config":
        """A copy with these fields changed."""
        return overlay(self, Config(**changes))


def overlay(base: Config, top: Config) -> Config:
    """`base`, with the fields that `top` was given."""
    kept, changed = vars(base)["_given"], vars(top)["_given"]
    if not changed or top is base:
        return base
    if None not in (base.model, top.model) and _provider(base) != _provider(top):
        kept -= _PER_PROVIDER
    values = {name: getattr(base, name) for name in kept}
    merged = Config(**values | {name: getattr(top, name) for name in changed})
    vars(merged)["_held"] = top.reasoning_amount or base.reasoning_amount
    return merged


def _provider(config: Config) -> object:
    return config.model.partition(":")[0] if isinstance(config.model, str) else config.model


def _is(value: Any, kind: type, least: int) -> bool:
    return type(value) in (int, kind) and least <= value < math.inf


def _need(valid: bool, name: str, value: object, wanted: str) -> None:
    if not valid:
        raise UsageError(f"The setting `{name}` is {value!r}. Give {wanted}.")
