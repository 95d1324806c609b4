"""Which call a tool is running for."""

import os
from dataclasses import dataclass

from kotto._engine.scoping import scope
from kotto._errors import UsageError


@dataclass(frozen=True)
class CallInfo:
    """The call that a tool is running for.

    Attributes:
        run_id: The generation that made it, as in its events.
        id: The call's id.
        key: An idempotency key. It is the same if this call is made again, as after a crash, and
            differs for every other call.
    """

    run_id: str
    id: str
    key: str


def current_call() -> CallInfo:
    """Return the call that the running tool was started for."""
    if call := scope.current().call:
        return call
    raise UsageError(
        "`current_call()` works only inside a tool that kotto has called. In a test, call the tool"
        " through `kotto.tools(agent)`."
    )


def new_call_info(run_id: str = "") -> CallInfo:
    """Return a random id and key, for a call that no model of kotto's has made."""
    key = os.urandom(16).hex()
    return CallInfo(run_id, f"call_{key[:8]}", key)
