"""What went wrong with one try, whether another can help, and what to tell the user."""

import re
from dataclasses import dataclass
from typing import Any

from kotto import _errors as errors
from kotto._manifest import exact_json
from kotto._providers.remote.target import Target
from kotto._render.terminal import printable

_LONGEST_DETAIL = 600

_TRANSIENT = (
    errors.RateLimitError,
    errors.ServerError,
    errors.TransportError,
    errors.MalformedReplyError,
)
_WORDS: dict[type[errors.ProviderError], tuple[str, str]] = {
    errors.AuthenticationError: ("refused the key", "{set_key}"),
    errors.QuotaError: (
        "says that the account is out of credit",
        "Add credit or raise its limit, or choose another model.",
    ),
    errors.RateLimitError: (
        "asks for fewer requests",
        "Wait, lower `concurrency`, or raise `retries`.",
    ),
    errors.ServerError: ("failed on its side", "Try again later, or raise `retries`."),
    errors.TransportError: (
        "could not be reached, or broke off",
        "Check that {server} is running and within reach.",
    ),
    errors.RequestTimeoutError: ("stalled", "Raise `timeout` if it needs longer."),
    errors.RequestError: (
        "refused the request",
        "Check the model's name, the base URL and the settings; `kotto models` lists the catalog.",
    ),
    errors.ContextOverflowError: (
        "has no room for the request in its context window",
        "Send less, lower `max_tokens`, or choose a model with a larger window.",
    ),
    errors.MalformedReplyError: (
        "sent an empty or unreadable reply",
        "Check that the base URL is that of the API, or try again.",
    ),
    errors.ReplyTooLargeError: ("sent too large a reply", "Ask for less, or set `max_tokens`."),
    errors.OutputLimitError: (
        "reached the output ceiling with nothing usable",
        "Raise `max_tokens`, ask for less, or lower `reasoning`.",
    ),
    errors.RefusalError: ("declined to answer", "Reword the request, or choose another model."),
}

# Patterns, which are compiled only once something has failed.
_QUOTA = (
    r"insufficient.(quota|balance|credit)|credit.balance|usage.?limit.?(reached|exceeded)"
    r"|spend.limit|billing_(error|hard_limit|not_active)|exceeded_current_quota"
    r"|reached your (specified|monthly)[\w ]* (usage|spending) limit|spending.(cap|limit)"
)
_OVERFLOW = (
    r"context.?(length|window|size)|maximum (prompt|model) length|max_model_len|model token limit"
    r"|(prompt|input|request) (is )?too long|input token count.*exceeds|request_too_large"
    r"|reduce the length of the messages|exceed context limit"
)
_BAD_KEY = r"(invalid|incorrect|valid).(x.)?api.key|api.key.(not.valid|invalid|expired)"
_REFUSAL = (
    r"content.(filter|policy|management)|invalid_prompt|(cyber|bio).?policy|policy.?violation"
    r"|requires moderation|(input|prompt|content) (was|has been) flagged|violates usage guidelines"
)
_REGION = (
    r"unsupported_country|(country|region|territory|location) (is )?not supported"
    r"|not available in your (country|region)"
)
_RATE_LIMIT = r"rate.?limit|resource_exhausted|throttl|too.?many.?requests"
# Google's `retryDelay`, a field such as `retry_after_seconds`, or a sentence of the message.
_DELAY = (
    r"""(?:retry_?delay|retry_after(?:_seconds)?)[\\"':{\s]+(?:seconds[\\"':\s]+)?(\d+(?:\.\d+)?)"""
)
_DELAY_IN_WORDS = r"(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?[a-z]+ ?)+)"
_DURATION = r"(\d+(?:\.\d+)?) ?(ms|milli|s|m|h)"
_UNITS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3_600}
# An error inside a 200 has no status of its own, but its type or code tells which it would have.
_STATUS_BY_WORD = (
    (_RATE_LIMIT, 429),
    (r"authenticat|unauthorized|permission", 401),
    (r"invalid_|image_|not_found|bad.?request|validationexception", 400),
)


@dataclass(repr=False, eq=False)
class Fault(Exception):
    """One failed try. It may hold what a server echoed, so only `error` leaves this package."""

    kind: type[errors.ProviderError]
    detail: str = ""
    status: int | None = None
    retry_after: float | None = None
    should_retry: bool | None = None
    """The server's own advice."""
    body: Any = None
    headline: str = ""
    remedy: str = ""
    """Each in place of the usual words for its kind."""

    def __str__(self) -> str:
        return self.kind.__name__  # An SDK may log an exception that passes through it.

    @property
    def transient(self) -> bool:
        if self.should_retry is None:
            return issubclass(self.kind, _TRANSIENT)
        # No advice makes it worth asking again with a bad key or an empty account.
        curable = issubclass(self.kind, _TRANSIENT) or self.kind is errors.RequestError
        return self.should_retry and curable

    def describe(self, target: Target) -> str:
        """Return one line that tells what happened, with no secret in it."""
        detail = printable(" ".join(target.secrets.redact(self.detail).split()))
        if len(detail) > _LONGEST_DETAIL:
            detail = detail[:_LONGEST_DETAIL] + " [...]"
        status = f" (HTTP {self.status})" if self.status else ""
        said = f": {detail.rstrip('.')}" if detail else ""
        return f"{target.name} {self.headline or _WORDS[self.kind][0]}{status}{said}."

    def error(self, target: Target, tries: int) -> errors.ProviderError:
        """Return the public error, with a remedy."""
        parts = [self.describe(target)]
        if tries > 1:
            parts.append(f"It was tried {tries} times.")
        if self.retry_after:
            parts.append(f"It asks for a pause of {self.retry_after:.0f} s.")
        usual = _WORDS[self.kind][1].format(server=target.server, set_key=_set_key(target))
        parts.append(self.remedy or usual)
        return self.kind(" ".join(parts))


def _set_key(target: Target) -> str:
    name, access = target.provider.name, target.provider.access
    command = f"run `kotto config {name}.key KEY`"
    if target.client is not None:
        return "Check the client's credentials."
    if access.is_harness:
        return f"Log in to {name}, or {command}."
    return f"Set a valid one in {access.key_variable or '`api_key`'}, or {command}."


def parse_error(body: Any, status: int | None = None) -> Fault:
    """Return the fault that an error body tells of. `status` is None for one inside a 200."""
    error = body[0] if isinstance(body, list) and body else body
    if isinstance(error, dict) and error.get("error") and not error.get("message"):
        error = error["error"]
    if not isinstance(error, dict):
        error = {"message": error}
    message = error.get("message") or error.get("detail") or error.get("error") or ""
    if not isinstance(message, str):
        message = exact_json.dumps(message)
    labels = [error[key] for key in ("code", "type", "status") if error.get(key)]
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):
        message += f": {metadata['raw']}"  # A router's own message says only that its route failed.
    words = " ".join(map(str, labels)).lower()
    text = f"{words} {message[:4_000].lower()}"
    # Groq answers 413 to a request that is larger than a minute's allowance.
    limited = status == 413 and re.search(_RATE_LIMIT, words)
    kind = _classify(429 if limited else status or _implied_status(labels, words), text)
    fault = Fault(kind, message or words, status, body=error)
    if kind is errors.RateLimitError and "request too large" in text:
        fault.should_retry = False
        fault.remedy = "Send less, lower `max_tokens`, or ask the provider for a higher limit."
    elif kind is errors.RequestError and re.search(_REGION, text):
        fault.remedy = "Choose a provider that serves your region."
    elif fault.transient:
        fault.retry_after = _find_delay(exact_json.dumps(body)[:20_000].lower())
    return fault


def _find_delay(body: str) -> float | None:
    """Return the seconds that an error's body asks to wait. A router nests its provider's body."""
    delays = [float(found[1]) for found in [re.search(_DELAY, body)] if found]
    if (said := re.search(_DELAY_IN_WORDS, body)) and (parts := re.findall(_DURATION, said[1])):
        delays.append(sum(float(number) * _UNITS[unit] for number, unit in parts))
    # Gemini rounds its field down, and gives the exact time in the message.
    return max(delays, default=None)


def _implied_status(labels: list[Any], words: str) -> int | None:
    for label in labels:
        if re.fullmatch(r"[45]\d\d", str(label)):
            return int(label)
    return next((status for word, status in _STATUS_BY_WORD if re.search(word, words)), None)


def _classify(status: int | None, text: str) -> type[errors.ProviderError]:
    if status == 402 or re.search(_QUOTA, text):
        return errors.QuotaError
    if status == 429:
        return errors.RateLimitError
    if status == 413 or (status != 401 and re.search(_OVERFLOW, text)):
        return errors.ContextOverflowError
    if status and (status >= 500 or status in (408, 409, 498)):
        return errors.ServerError
    if re.search(_REFUSAL, text):
        return errors.RefusalError
    if re.search(_REGION, text):
        return errors.RequestError
    if status in (401, 403) or re.search(_BAD_KEY, text):
        return errors.AuthenticationError
    return errors.RequestError if status else errors.ServerError
