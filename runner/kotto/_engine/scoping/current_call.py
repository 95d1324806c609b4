"""Which call a tool is running for."""

from kotto._engine.scoping import scope
from kotto._engine.scoping.call_info import CallInfo
from kotto._errors import UsageError


def current_call() -> CallInfo:
    """Return the call that the running tool was started for."""
    if call := scope.current().call:
        return call
    raise UsageError(
        "`current_call()` works only inside a tool that kotto has called. In a test, call the tool"
        " through `kotto.tools(agent)`."
    )
