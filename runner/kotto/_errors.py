"""Every failure that kotto raises. Each message says what to do next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kotto._secrets import mask

if TYPE_CHECKING:
    from kotto._conversation.history import History


class KottoError(Exception):
    """The base of kotto's failures."""

    history: History | None = None
    """The conversation so far, where the error ended a generation."""


class UsageError(KottoError):
    """kotto was given something that it cannot use: a setting, an argument or an unmarked type."""


class ManifestError(KottoError):
    """The source does not compile, or a frozen manifest is missing, unreadable or stale."""


class ArgumentError(KottoError):
    """A tool's arguments, or a typed prompt's input, do not fit their types."""


class ApprovalError(KottoError):
    """A call that needs approval did not get it."""


class StepLimitError(KottoError):
    """The model was still working after `max_steps` turns."""


class FailedTurnsError(KottoError):
    """Too many turns in a row brought no usable call or answer."""


class StreamError(KottoError):
    """A stream was retried or repaired, and contradicts the pieces that it had already given."""


class PromptError(KottoError):
    """A typed prompt ended in one of its kinds of error."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class ActorClosedError(KottoError):
    """The actor stopped before it took this message."""


class HaltError(KottoError):
    """The base of errors that reach the caller even from inside a tool."""


class MisuseError(UsageError, HaltError):
    """A mistake in the program that no model can mend."""


class ResumeError(HaltError):
    """A run cannot go on: it was started with other inputs, or today's code does not fit it."""


class JournalError(HaltError):
    """A journal cannot be opened, read or written."""


class RunBusyError(JournalError):
    """Another process or task holds this run."""


class BudgetError(HaltError):
    """A budget of tokens or dollars is spent."""


class ReplayError(HaltError):
    """A recording is unreadable, or has no reply for this request."""


class ScriptError(HaltError):
    """A script has run out of replies."""


class ProviderError(KottoError):
    """The base of failures to get a reply from a model."""


class AuthenticationError(ProviderError, HaltError):
    """The key is missing or was refused."""


class QuotaError(ProviderError, HaltError):
    """The account has no credit left."""


class RateLimitError(ProviderError):
    """The provider kept asking for fewer requests."""


class ServerError(ProviderError):
    """The provider kept failing on its side."""


class TransportError(ProviderError):
    """The server could not be reached, or the connection kept breaking."""


class RequestTimeoutError(TransportError):
    """The server kept stalling."""


class RequestError(ProviderError):
    """The provider refused the request as it was written."""


class ContextOverflowError(RequestError):
    """The request does not fit the model's context window."""


class MalformedReplyError(ProviderError):
    """Replies kept arriving empty or unreadable."""


class ReplyTooLargeError(ProviderError):
    """A reply ran past the size limit."""


class OutputLimitError(ProviderError):
    """A reply reached the output ceiling with nothing usable in it."""


class RefusalError(ProviderError):
    """The model, or the provider's filter, declined to answer."""


def describe_error(error: BaseException) -> str:
    """Return an exception's class and message, as a traceback would end, without credentials."""
    if isinstance(error, BaseExceptionGroup):
        # Its own message only counts the errors.
        return "; ".join(dict.fromkeys(map(describe_error, error.exceptions)))
    return f"{type(error).__name__}: {mask(str(error))}".removesuffix(": ")
