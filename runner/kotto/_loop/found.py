"""The tools that a conversation has gained, read from its messages.

So they outlast a pause, a summary and a change of model, and a chat passes them on.
"""

from collections.abc import Callable, Sequence

from kotto._conversation.messages import Message
from kotto._loop import window

MOST = 64
"""Providers take as few as 128 tools. Beyond this many, the half that was used longest ago goes."""


def tools_in(
    history: Sequence[Message], is_searchable: Callable[[str], bool], reader: str, most: int
) -> dict[str, bool]:
    """Return the gained tools in order, each with whether it is deferred.

    A deferred tool is declared by the message that brought it, and not at the request's start. That
    takes a message which is still sent, and which came after the model's first turn.
    """
    brought_by: dict[str, Message | None] = {}
    used: dict[str, None] = {}
    for message in history:
        if not (message.tools or message.calls):
            continue
        for name in (*message.tools, *(call.name for call in message.calls)):
            if message.kept:
                brought_by.setdefault(reader, message if name == reader else None)
            elif is_searchable(name):
                brought_by.setdefault(name, message if message.tools else None)
                used[name] = used.pop(name, None)
        for name in list(used)[: -(most // 2)] if len(used) > most else ():
            del used[name], brought_by[name]
    sent = window.sent(history)
    first_turn = next((at for at, each in enumerate(sent) if each.role == "assistant"), len(sent))
    later = {id(each) for each in sent[first_turn:] if each.tools}
    return {name: id(message) in later for name, message in brought_by.items()}


def question_in(history: Sequence[Message]) -> str:
    """Return what the user said last."""
    said = (each for each in reversed(history) if each.role == "user" and each.kind == "said")
    return next((each.text for each in said if each.text), "")
