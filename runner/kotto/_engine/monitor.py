"""The points at which a trace or a debugger follows a generation."""

from kotto._conversation.exchange import Delta, Request
from kotto._conversation.messages import Call, Message
from kotto._conversation.usage import Usage
from kotto._errors import ApprovalError
from kotto._render.brief import Brief


class Monitor:
    """Does nothing. Its methods run on the generation's own thread or event loop."""

    streams = False
    """Whether to ask for replies in pieces."""

    def started(self, brief: Brief, model: str) -> None: ...

    def asking(self, request: Request) -> None: ...

    def arriving(self, delta: Delta) -> None: ...

    def replied(self, message: Message, usage: Usage) -> None: ...

    def calling(self, call: Call) -> str | None:
        """May give other arguments, raise `Feedback` in place of the call, or raise to stop."""
        return None

    def refused(self, error: ApprovalError) -> None: ...

    def told(self, message: Message) -> None:
        """A call's result, a correction, changed state or a summary was added."""
