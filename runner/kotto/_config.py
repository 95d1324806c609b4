"""The settings of a generation."""

import json
import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field, fields
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypedDict, Unpack

from kotto._conversation.exchange import Model, ProtocolName
from kotto._errors import UsageError
from kotto._signals import Feedback

Approve: TypeAlias = Callable[[str, dict[str, Any]], bool | Feedback | Awaitable[bool | Feedback]]

# An SDK client has its own of these.
_CONNECTION = frozenset({"base_url", "api_key", "organization"})
# These belong to one provider, so they never follow a change of provider.
_PER_PROVIDER = _CONNECTION | {"client", "headers", "extra_body", "context_window"}
_LEAST_WHOLE = {
    "retries": 0,
    "concurrency": 1,
    "max_steps": 1,
    "max_tokens": 1,
    "context_window": 1,
    "max_result_chars": 1,
    "max_kept_chars": 0,
}


@dataclass(frozen=True, kw_only=True)
class Config:
    """Immutable settings. Laid over another `Config`, it changes only the fields it was given."""

    if not TYPE_CHECKING:
        # `dataclasses.replace` passes the caller's changes, then every other field in order. So
        # this one, being first, brings the original and marks where the changes end.
        _original: InitVar[Any] = property(lambda self: self)

    model: str | Model | None = None
    """`provider:name`, a bare provider, or a `kotto.testing.Script`. None lets kotto choose."""
    base_url: str | None = field(default=None, repr=False)
    """The server's address. It may hold a password, so the repr leaves it out."""
    api_key: str | None = field(default=None, repr=False)
    organization: str | None = None
    client: Any = field(default=None, repr=False)
    """An `openai` or `anthropic` SDK client, sync or async, that carries the requests."""
    headers: Mapping[str, str] | None = field(default=None, repr=False, hash=False)
    """HTTP headers to add to each request. They replace kotto's own of the same name."""
    extra_body: Mapping[str, Any] | None = field(default=None, repr=False, hash=False)
    """JSON to merge into each request's body. A value of None removes that field."""
    protocol: ProtocolName | None = None
    temperature: float | None = None
    seed: int | None = None
    reasoning: bool | int | str = True
    """On or off, a budget in tokens, or a level in the provider's own words."""
    max_tokens: int | None = None
    """The most tokens in one reply. None leaves it to the provider."""
    context_window: int | None = None
    """In tokens, in place of the catalog's figure."""
    timeout: float = 600.0
    """Seconds that a server may stay silent."""
    retries: int = 3
    concurrency: int = 32
    """How many requests may be under way to one server at once."""
    max_steps: int = 100
    max_result_chars: int = 50_000
    """The most of a tool's result that the model reads at once."""
    max_kept_chars: int = 2_000_000
    """The most of a larger result that is kept for the model to page through."""
    inline_tools: bool = False
    """Run plain functions on the event loop under an async entry point, not in a thread."""
    approve: Approve | None = None
    """Decides on calls that need approval, given the tool's name and validated arguments."""
    fallback: "Sequence[str | Model | Config]" = ()
    """Models or `Config`s to try in turn for a request, once `model` has failed for good."""
    tool_errors: Literal["tell", "hide", "raise"] = "tell"
    """A tool's unexpected exception is logged, and then: the model is told its text, is told only
    that the call failed, or the run ends with it."""

    def __new__(cls, **given: Any) -> Self:
        known = [each.name for each in fields(cls)]
        for name in given.keys() - {*known, "_original"}:
            raise UsageError(f"There is no setting `{name}`. The settings: {', '.join(known)}.")
        self = super().__new__(cls)
        vars(self).update(_given=frozenset(takewhile("_original".__ne__, given)), _held=None)
        return self

    def __post_init__(self, *original: object) -> None:
        if original and isinstance(original[0], Config):
            changes = {name: getattr(self, name) for name in vars(self)["_given"]}
            vars(self).update(vars(original[0].replace(**changes)))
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
        valid = self.tool_errors in ("tell", "hide", "raise")
        _need(valid, "tool_errors", self.tool_errors, '"tell", "hide" or "raise"')
        vars(self).update(fallback=_copy_fallback(self.fallback))
        vars(self).update(headers=_copy_headers(self), extra_body=_copy_extra_body(self))

    def __eq__(self, other: object) -> bool:
        """Return whether the two act alike, so also whether they were given the same fields."""
        if not isinstance(other, Config):
            return NotImplemented
        mine, theirs = (vars(each) | {"_held": each.reasoning_amount} for each in (self, other))
        return mine == theirs

    @property
    def reasoning_amount(self) -> int | str | None:
        """The budget or level stated last. It is held while reasoning is off."""
        held: int | str | None = vars(self)["_held"]
        return held if isinstance(self.reasoning, bool) else self.reasoning

    def replace(self, **changes: "Unpack[Settings]") -> "Config":
        """Return a copy with these fields changed."""
        return overlay(self, Config(**changes))


class Settings(TypedDict, total=False):
    """The fields of `Config`, as the keywords of `configure`."""

    model: str | Model | None
    base_url: str | None
    api_key: str | None
    organization: str | None
    client: Any
    headers: Mapping[str, str] | None
    extra_body: Mapping[str, Any] | None
    protocol: ProtocolName | None
    temperature: float | None
    seed: int | None
    reasoning: bool | int | str
    max_tokens: int | None
    context_window: int | None
    timeout: float
    retries: int
    concurrency: int
    max_steps: int
    max_result_chars: int
    max_kept_chars: int
    inline_tools: bool
    approve: Approve | None
    fallback: Sequence[str | Model | Config]
    tool_errors: Literal["tell", "hide", "raise"]


def overlay(base: Config, top: Config) -> Config:
    """Return `base`, with the fields that `top` was given."""
    kept, changed = vars(base)["_given"], vars(top)["_given"]
    if not changed or top is base:
        return base
    if None not in (base.model, top.model) and _provider(base) != _provider(top):
        kept -= _PER_PROVIDER
    if top.client is not None:
        kept -= _CONNECTION
    values = {name: getattr(base, name) for name in kept}
    merged = Config(**values | {name: getattr(top, name) for name in changed})
    vars(merged)["_held"] = top.reasoning_amount or base.reasoning_amount
    return merged


def with_fallbacks(config: Config) -> list[Config]:
    """Return the settings of each model to try for a request, `config` first."""
    found = [config]
    for each in config.fallback:
        top, base = each if isinstance(each, Config) else Config(model=each), config
        if config.model is None and top.model is not None:
            # Nothing says whose key or address `config` holds, so another model never gets them.
            kept = vars(config)["_given"] - _PER_PROVIDER
            base = Config(**{name: getattr(config, name) for name in kept})
        found += with_fallbacks(overlay(base, top).replace(fallback=top.fallback))
    return found


def _copy_fallback(given: object) -> tuple[object, ...]:
    listed = tuple(given) if isinstance(given, list | tuple) else () if given is None else (given,)
    if not all(isinstance(each, str | Config) or hasattr(each, "complete") for each in listed):
        raise UsageError('The setting `fallback` is not valid. Give a list such as ["openai"].')
    return listed


def _provider(config: Config) -> object:
    return config.model.partition(":")[0] if isinstance(config.model, str) else config.model


def _copy_headers(config: Config) -> dict[str, str] | None:
    """Return a checked copy. No value is shown or held in a local: any may be a secret."""
    if config.headers is None:
        return None
    if not isinstance(config.headers, Mapping) or not all(
        isinstance(name, str) and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)
        for name in config.headers
    ):
        raise UsageError('The setting `headers` is not valid. Give a dict: {"X-Name": "value"}.')
    for name in config.headers:
        if not (isinstance(config.headers[name], str) and _is_one_ascii_line(config.headers[name])):
            raise UsageError(f"In `headers`, give `{name}` one line of ASCII text.")
    return dict(config.headers)


def _is_one_ascii_line(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _copy_extra_body(config: Config) -> dict[str, Any] | None:
    """Return a deep copy, checked to be JSON."""
    if config.extra_body is None:
        return None
    problem = "is not a dict"
    if isinstance(config.extra_body, Mapping):
        try:
            return dict(json.loads(json.dumps(dict(config.extra_body), allow_nan=False)))
        except (TypeError, ValueError, RecursionError) as error:
            problem = f"is not JSON ({error})"
    raise UsageError(f'The setting `extra_body` {problem}. Give one such as {{"top_p": 0.9}}.')


def _is(value: Any, kind: type, least: int) -> bool:
    return type(value) in (int, kind) and least <= value < math.inf


def _need(valid: bool, name: str, value: object, wanted: str) -> None:
    if not valid:
        raise UsageError(f"The setting `{name}` is {value!r}. Give {wanted}.")
