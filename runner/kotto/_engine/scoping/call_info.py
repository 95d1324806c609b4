"""What a running tool can know of its call."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import TypeAlias

from kotto._errors import UsageError

Report: TypeAlias = Callable[[float, float | None, str | None], None]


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
    _report: Report | None = field(default=None, repr=False, compare=False)

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Tell listeners, or the MCP client that made the call, how far the tool is."""
        for number in (done, 0 if total is None else total):
            if not (isinstance(number, Real) and math.isfinite(number)):
                raise UsageError(f"`progress` takes finite numbers, and was given {number!r}.")
        if self._report:
            whole = None if total is None else _plain(total)
            self._report(_plain(done), whole, None if message is None else str(message))


def _plain(number: float) -> float:
    return number if type(number) is int else float(number)


def new_call_info(run_id: str = "", report: Report | None = None) -> CallInfo:
    """Return a random id and key, for a call that no model of kotto's has made."""
    key = os.urandom(16).hex()
    return CallInfo(run_id, f"call_{key[:8]}", key, report)
