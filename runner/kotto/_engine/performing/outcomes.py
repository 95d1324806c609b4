"""Between a generation's outcome, which is plain data, and the value or exception that it means."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from kotto import _errors
from kotto._binding.bound import Bound
from kotto._binding.lookup import find_class
from kotto._conversation.encode import escape_surrogates
from kotto._conversation.exact import CannotRebuild, Description, rebuild
from kotto._engine.agents.defaults import decode_again
from kotto._errors import ArgumentError, FailedTurnsError, KottoError, PromptError, ResumeError
from kotto._loop.data import Outcome
from kotto._manifest import nodes
from kotto._manifest.decoder import Invalid
from kotto._secrets import mask
from kotto._signals import Exit, Handoff, Interrupt, Pause

_NOT_STORABLE = ""


class Answer(Exception):
    """A handler's value. It ends the generation with no further check."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Outcomes:
    """Makes outcomes, and keeps the live object behind each."""

    def __init__(self, *, stored: bool) -> None:
        self._stored = stored
        self._live: list[tuple[Outcome, Any]] = []

    def done(self, value: Any, outcome: Outcome) -> Outcome:
        self._live.append((outcome, value))
        return outcome

    def failed(self, error: BaseException, *, final: bool = False) -> Outcome:
        details = (error.kind, error.message) if isinstance(error, PromptError) else (str(error),)
        outcome = Outcome(
            "failed" if isinstance(error, Exception) else "cancelled",
            error=type(error).__name__,
            details=tuple(escape_surrogates(mask(str(each))) for each in details),
            final=final,
        )
        self._live.append((outcome, error))
        return outcome

    def of(self, raised: BaseException, bound: Bound) -> Outcome:
        """Return what an exception from the user's code ends the generation with."""
        goal = bound.prompt_spec.goal
        if isinstance(raised, Interrupt):
            error: object = raised.error
            cause = error if isinstance(error, BaseException) else KottoError(str(error))
            return self.failed(cause, final=True)
        if isinstance(raised, Pause | Handoff):
            places = "a tool or `Config.approve`" if isinstance(raised, Pause) else "a tool"
            misuse = _errors.MisuseError(f"Raise `{type(raised).__name__}` only from {places}.")
            return self.failed(misuse.with_traceback(raised.__traceback__))
        if not isinstance(raised, Answer | Exit):
            return self.failed(raised)
        value = raised.value
        if isinstance(raised, Exit) and goal.ending not in ("exit", "never"):
            try:
                value = bound.conform(value, goal.value)
            except Invalid as faults:
                said = f"`Exit` was raised with a value that is not of the wanted type.\n{faults}"
                return self.failed(ArgumentError(said), final=True)
        # Writing an iterator down would use it up.
        stored = self._stored and not isinstance(value, Iterator | AsyncIterator)
        text = bound.written(value, goal.value) if stored else None
        if text is None or (isinstance(raised, Exit) and goal.value != nodes.ANY):
            return self.done(value, Outcome("done", text))
        # No declared type says how to read this value back, so its classes are stored too.
        described = Description(value)
        exact = json.dumps(described.data) if described.is_storable else _NOT_STORABLE
        is_plain = described.data == Description(json.loads(text)).data
        return self.done(value, Outcome("done", text, exact=None if is_plain else exact))

    def value(self, outcome: Outcome, bound: Bound) -> Any:
        """Return the answer of a generation that is done, decoding a stored one."""
        for made, value in self._live:
            if made is outcome:
                return value
        goal, text = bound.prompt_spec.goal, outcome.value or "null"
        if outcome.source == "text":
            return outcome.value
        if outcome.exact is not None:
            return _rebuilt(outcome.exact)
        try:
            if outcome.source == "code":
                return bound.decoder(goal.value).decode(text)
            tool = bound.tools[bound.prompt_spec.final_tools[0].name]
            return decode_again(tool, text, outcome.decoded).get("value")
        except Invalid as faults:
            if outcome.source == "code":
                # A typed prompt's handler may answer with any value.
                return json.loads(text)
            raise ResumeError(
                "The run is done, but its stored answer does not fit the type that is wanted now."
                f" Start a new run under another id.\n{faults}"
            ) from None

    def error(self, outcome: Outcome) -> BaseException:
        """Return the exception of a generation that failed, making one for a stored failure."""
        for made, error in self._live:
            if made is outcome and isinstance(error, BaseException):
                return error
        return exception_for(outcome)


def _rebuilt(exact: str) -> Any:
    try:
        if exact == _NOT_STORABLE:
            raise CannotRebuild("it held a secret, a private field or an object that has no JSON")
        return rebuild(json.loads(exact), find_class)
    except ValueError as fault:
        raise ResumeError(
            f"The run is done, but its value cannot be made again: {fault}. Keep the value that the"
            " first call returned, or end the run with plain data or a dataclass."
        ) from None


def exception_for(outcome: Outcome) -> KottoError:
    """Return a failure as kotto's own error of that name, or else as a plain `KottoError`."""
    if outcome.error == "PromptError":
        error = PromptError(*outcome.details)
        error.__cause__ = None if outcome.final else FailedTurnsError(error.message)
        return error
    kind = getattr(_errors, outcome.error, None)
    if isinstance(kind, type) and issubclass(kind, KottoError):
        return kind(*outcome.details)
    return KottoError(f"The run ended with {outcome.error_text}")
