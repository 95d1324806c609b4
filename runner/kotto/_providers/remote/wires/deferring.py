"""Tools that a message declares, so that the request's start, and with it the cache, stays."""

import re
from collections.abc import Callable
from dataclasses import replace

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message

_REFUSAL = re.compile(r"defer_loading|tool_reference|tool_search|additional_tools|namespace")


def placed(request: Request, can_declare: Callable[[Message], bool]) -> Request:
    """Return the request with only those tools deferred whose message can declare them."""
    if not any(tool.deferred for tool in request.tools):
        return request
    later = {
        name for each in request.messages if each.tools and can_declare(each) for name in each.tools
    }
    tools = (
        t if t.deferred == (t.name in later) else replace(t, deferred=False) for t in request.tools
    )
    return replace(request, tools=tuple(tools))


def is_refused(message: str) -> bool:
    """Return whether a server's error is about deferred tools, as a gateway's may be."""
    return bool(_REFUSAL.search(message[:4_000]))
