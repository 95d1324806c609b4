"""A request as blocks of text, and how it differs from the one before it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any, NamedTuple

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto.ui._page.timeline import attachments

_CONTEXT, _GAP = 2, ("same", "…")


class Block(NamedTuple):
    label: str
    text: str


def compare(before: Request | None, request: Request) -> list[dict[str, Any]]:
    """Return the request's blocks, each marked with its change, and those that have gone."""
    messages = (list(map(_message, each.messages if each else ())) for each in (before, request))
    return [
        *_compare_named(_prompt(before) if before else (), _prompt(request)),
        *({**block._asdict(), "change": change} for change, block in _changes(*messages)),
        *_compare_named(_constraints(before) if before else (), _constraints(request)),
    ]


def _compare_named(old: Iterable[Block], new: Iterable[Block]) -> Iterator[dict[str, Any]]:
    left = dict(old)
    for label, text in new:
        earlier = left.pop(label, None)
        if earlier is None or earlier == text:
            yield {"label": label, "text": text, "change": "added" if earlier is None else "same"}
        else:
            yield {"label": label, "text": text, "change": "changed", "lines": _diff(earlier, text)}
    yield from ({"label": label, "text": text, "change": "removed"} for label, text in left.items())


def _diff(old: str, new: str) -> list[tuple[str, str]]:
    """Return the changed lines, and a few around each."""
    lines = list(_changes(old.split("\n"), new.split("\n")))
    changed = [at for at, (change, _) in enumerate(lines) if change != "same"]
    near = {at + step for at in changed for step in range(-_CONTEXT, _CONTEXT + 1)}
    parts = groupby(range(len(lines)), near.__contains__)
    return [
        each for shown, part in parts for each in ([lines[at] for at in part] if shown else [_GAP])
    ]


def _prompt(request: Request) -> Iterator[Block]:
    if request.system:
        yield Block("system", request.system)
    for tool in request.tools:
        schema = json.dumps(tool.parameters, indent=2, ensure_ascii=False)
        yield Block(f"tool {tool.name}", f"{tool.description}\n{schema}".lstrip("\n"))


def _constraints(request: Request) -> Iterator[Block]:
    """Yield what limits the reply, which the model does not read."""
    if request.must_call:
        yield Block("tool choice", "Only a call is accepted.")
    if request.grammar:
        yield Block(
            "grammar of the reply", json.dumps(request.grammar, indent=2, ensure_ascii=False)
        )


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
