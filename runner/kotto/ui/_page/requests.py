"""A request as blocks of text, and how it differs from the one before it."""

import json
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto.ui._page.timeline import attachments


class Block(NamedTuple):
    label: str
    text: str


def compare(before: Request | None, request: Request) -> list[dict[str, Any]]:
    """Return the request's blocks, each marked with its change, and those that have gone."""
    old = dict(_prompt(before)) if before else {}
    blocks = []
    for label, text in _prompt(request):
        earlier = old.pop(label, None)
        change = "added" if earlier is None else "same" if earlier == text else "changed"
        blocks.append({"label": label, "text": text, "change": change})
        if earlier is not None and earlier != text:
            blocks[-1] |= {"lines": list(_changes(earlier.split("\n"), text.split("\n")))}  # type: ignore[dict-item]
    blocks += [{"label": label, "text": text, "change": "removed"} for label, text in old.items()]
    messages = (list(map(_message, each.messages if each else ())) for each in (before, request))
    return blocks + [{**block._asdict(), "change": change} for change, block in _changes(*messages)]


def _prompt(request: Request) -> Iterator[Block]:
    if request.system:
        yield Block("system", request.system)
    for tool in request.tools:
        schema = json.dumps(tool.parameters, indent=2, ensure_ascii=False)
        yield Block(f"tool {tool.name}", f"{tool.description}\n{schema}".lstrip("\n"))
    if request.must_call:
        yield Block("tool choice", "Only a call is accepted.")
    if request.grammar:
        yield Block("grammar", json.dumps(request.grammar, ensure_ascii=False))


def _message(message: Message) -> Block:
    label = f"result of {message.name}" if message.role == "tool" else message.role
    calls = [f"{call.name} {call.arguments}" for call in message.calls]
    return Block(label, "\n".join(filter(None, [message.text, *calls, *attachments(message)])))


def _changes(old: Sequence[Any], new: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    # Most requests only append, and matching is slow where many items are alike.
    start = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
    start = min(len(old), len(new)) if start is None else start
    yield from (("same", each) for each in new[:start])
    old, new = old[start:], new[start:]
    for kind, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield from (("removed", each) for each in old[old_from:old_to])
        yield from (("same" if kind == "equal" else "added", each) for each in new[new_from:new_to])
