"""Questions from the model to a person."""

from collections.abc import Awaitable, Callable
from typing import cast

from kotto import Feedback, UsageError, use
from kotto._host import person


class AskUser:
    def __init__(self, answer: Callable[[str], str | Awaitable[str]] | None = None) -> None:
        """Let the model ask questions: at the terminal, or through `answer(question)`."""
        if not (answer is None or callable(answer)):
            raise UsageError(f"`answer` is {answer!r}. Give a function of the question.")
        self._answer = answer or _at_terminal

    @use
    def ask_user(self, question: str) -> str:
        """Ask the user for something that only they can tell you, and wait for the answer."""
        # An async callback's result is awaited by the loop, on the caller's own event loop.
        return cast(str, self._answer(question))


def _at_terminal(question: str) -> str:
    if not person.is_present():
        raise Feedback("There is nobody to ask. Go on with what you know, or say what is missing.")
    # The heading keeps a question from passing for one of kotto's own, or the system's.
    return person.ask(f"The model asks: {question}\n>")
