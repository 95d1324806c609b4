"""A model that gives the replies it was told to."""

from collections import deque
from inspect import isawaitable
from typing import Any

from kotto._conversation.encode import encode
from kotto._conversation.exchange import Emit, ProtocolName, Reply, Request
from kotto._conversation.messages import Call, Message
from kotto._conversation.usage import Usage
from kotto._errors import ScriptError


def call(name: str, /, **arguments: Any) -> Call:
    """Return a scripted call of a tool, or of `exit`, `result` or `error`."""
    return Call("", name, encode(arguments))


class Script:
    """A model for tests: `configure(model=Script(call("add", n=2), call("exit")))`.

    A reply is text, a `call`, a list of calls made in one turn, an exception to raise, or any
    other value, which is given as the `result`. A function is called with the request to get one.
    Each turn reports one token for every four characters.

    Attributes:
        requests: Each request so far, with its `system`, `messages` and `tools`.
    """

    name = "script"
    protocol: ProtocolName = "native"
    context_window = None
    is_free = True
    halting = (AssertionError,)
    """A failed `assert` in a tool fails the test, instead of being told to the model."""

    def __init__(self, *replies: object) -> None:
        self._replies = deque(replies)
        self.requests: list[Request] = []

    async def complete(self, request: Request, emit: Emit | None) -> Reply:
        """Return the next reply. kotto calls this, as it does on any model."""
        self.requests.append(request)
        if not self._replies:
            raise ScriptError(
                f"The script has no reply for request {len(self.requests)}. Add one; the model"
                f" was last told: {request.messages[-1].text}"
            )
        reply = self._replies.popleft()
        reply = reply(request) if callable(reply) else reply
        message = _message(await reply if isawaitable(reply) else reply)
        asked = len(request.system) + sum(len(each.text) for each in request.messages)
        said = len(message.text) + sum(len(each.arguments) for each in message.calls)
        return Reply(message, Usage(asked // 4 + 1, said // 4 + 1, turns=1))


def _message(reply: object) -> Message:
    if isinstance(reply, BaseException):
        raise reply
    if isinstance(reply, str):
        return Message("assistant", reply)
    calls: list[Any] = reply if isinstance(reply, list) and reply else [reply]
    if not all(isinstance(each, Call) for each in calls):
        calls = [call("result", value=reply)]
    return Message("assistant", calls=tuple(calls))
