"""What went wrong with one try, whether another can help, and what to tell the user."""

import json
import re
from dataclasses import dataclass
from typing import Any

from kotto import _errors as errors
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

_QUOTA = re.compile(
    r"insufficient.(quota|balance|credit)|credit.balance|usage.?limit.?(reached|exceeded)"
    r"|spend.limit|billing_(error|hard_limit|not_active)|exceeded_current_quota"
)
_OVERFLOW = re.compile(
    r"context.?(length|window|size)|maximum (prompt|model) length|max_model_len|model token limit"
    r"|(prompt|input|request) (is )?too long|input token count.*exceeds|request_too_large"
    r"|reduce the length of the messages|exceed context limit"
)
_BAD_KEY = re.compile(r"(invalid|incorrect|valid).(x.)?api.key|api.key.(not.valid|invalid|expired)")
_REFUSAL = re.compile(
    r"content.(filter|policy|management)|invalid_prompt|(cyber|bio).?policy|policy.?violation"
)
# An error inside a 200 has no status of its own, but its type or code tells which it would have.
_STATUS_BY_WORD = (
    (re.compile(r"rate.?limit|resource_exhausted"), 429),
    (re.compile(r"authenticat|unauthorized|permission"), 401),
    (re.compile(r"invalid_|image_|not_found|bad.?request"), 400),
)


@dataclass
class Fault(Exception):
    """One failed try. It may hold what a server echoed, so only `error` leaves this package."""

    kind: type[errors.ProviderError]
    detail: str = ""
    status: int | None = None
    retry_after: float | None = None
    should_retry: bool | None = None
    """The server's own advice."""
    body: Any = None

    @property
    def transient(self) -> bool:
        if self.should_retry is None:
            return issubclass(self.kind, _TRANSIENT)
        # No advice makes it worth asking again with a bad key or an empty account.
        curable = issubclass(self.kind, _TRANSIENT) or self.kind is errors.RequestError
        return self.should_retry and curable

    def describe(self, target: Target) -> str:
        detail = printable(" ".join(target.redact(self.detail).split()))
        if len(detail) > _LONGEST_DETAIL:
            detail = detail[:_LONGEST_DETAIL] + " [...]"
        status = f" (HTTP {self.status})" if self.status else ""
        said = f": {detail.rstrip('.')}" if detail else ""
        return f"{target.name} {_WORDS[self.kind][0]}{status}{said}."

    def error(self, target: Target, tries: int) -> errors.ProviderError:
        parts = [self.describe(target)]
        if tries > 1:
            parts.append(f"It was tried {tries} times.")
        if self.retry_after:
            parts.append(f"It asks for a pause of {self.retry_after:.0f} s.")
        parts.append(_WORDS[self.kind][1].format(server=target.server, set_key=_set_key(target)))
        return self.kind(" ".join(parts))


def _set_key(target: Target) -> str:
    name, access = target.provider.name, target.provider.access
    command = f"run `kotto config {name}.key KEY`"
    if access.wire in ("claude-code", "codex"):
        return f"Log in to {name}, or {command}."
    return f"Set a valid one in {access.key_variable or '`api_key`'}, or {command}."


def parse_error(body: Any, status: int | None = None) -> Fault:
    """The fault that an error body tells of. `status` is None for one that came inside a 200."""
    error = body[0] if isinstance(body, list) and body else body
    if isinstance(error, dict) and error.get("error") and not error.get("message"):
        error = error["error"]
    if not isinstance(error, dict):
        error = {"message": error}
    message = error.get("message") or error.get("detail") or error.get("error") or ""
    if not isinstance(message, str):
        message = json.dumps(message, ensure_ascii=False)
    labels = [error[key] for key in ("code", "type", "status") if error.get(key)]
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):
        message += f": {metadata['raw']}"  # A router's own message says only that its route failed.
    words = " ".join(map(str, labels)).lower()
    kind = _kind(status or _implied_status(labels, words), f"{words} {message[:4_000].lower()}")
    return Fault(kind, message or words, status, body=error)


def _implied_status(labels: list[Any], words: str) -> int | None:
    for label in labels:
        if re.fullmatch(r"[45]\d\d", str(label)):
            return int(label)
    return next((status for word, status in _STATUS_BY_WORD if word.search(words)), None)


def _kind(status: int | None, text: str) -> type[errors.ProviderError]:
    if status == 402 or _QUOTA.search(text):
        return errors.QuotaError
    if status == 429:
        return errors.RateLimitError
    if status == 413 or (status != 401 and _OVERFLOW.search(text)):
        return errors.ContextOverflowError
    if status and (status >= 500 or status in (408, 409, 498)):
        return errors.ServerError
    if _REFUSAL.search(text):
        return errors.RefusalError
    if status in (401, 403) or _BAD_KEY.search(text):
        return errors.AuthenticationError
    return errors.RequestError if status else errors.ServerError
