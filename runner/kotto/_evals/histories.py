"""A case's `history`: messages as in `History.to_json`, with each call's arguments as a table."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kotto._conversation.history import History, check_history, read_messages, write_message
from kotto._conversation.messages import Message
from kotto._errors import UsageError


def read_history(data: Sequence[Any]) -> History:
    """Return the history, or raise `ValueError` with the fault and its remedy."""
    try:
        messages = read_messages([_with_arguments_as_text(each) for each in data])
    except ValueError as error:
        raise ValueError(f'{error}. Write each as {{ role = "user", text = "..." }}.') from None
    try:
        return check_history(History(messages))
    except UsageError as error:
        raise ValueError(str(error)) from None


def write_history(messages: Sequence[Message]) -> list[Any]:
    """Return plain data. Reasoning is left out, since only the model that wrote it can use it."""
    data: list[Any] = [write_message(replace(m, reasoning="", sealed=None)) for m in messages]
    for message in (each for each in data if "calls" in each):
        message["calls"] = [c | {"arguments": json.loads(c["arguments"])} for c in message["calls"]]
    return data


def _with_arguments_as_text(message: Any) -> Any:
    if not (isinstance(message, dict) and isinstance(message.get("calls"), list)):
        return message
    calls = [
        call | {"arguments": json.dumps(call.get("arguments", {}), ensure_ascii=False)}
        if isinstance(call, dict) and not isinstance(call.get("arguments"), str)
        else call
        for call in message["calls"]
    ]
    return message | {"calls": calls}
