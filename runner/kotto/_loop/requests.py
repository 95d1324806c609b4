"""Wording a prompt and a history as the next request, under either protocol."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from kotto._conversation.exchange import Request, ToolDefinition
from kotto._conversation.messages import Call, Message
from kotto._manifest import placeholders
from kotto._manifest.declarations import RESERVED_NAMES
from kotto._render import prompt, wording
from kotto._render.brief import PromptSpec
from kotto._render.grammar import grammar
from kotto._render.outline import outline

Omit: TypeAlias = Callable[[Message], bool]


class RequestWriter:
    """Words each message once, so that a request only appends to the one before it."""

    def __init__(self, prompt_spec: PromptSpec, *, as_stubs: bool) -> None:
        self._prompt_spec = prompt_spec
        self.as_stubs = as_stubs
        self._seen: Sequence[Message] = ()
        self._worded: list[Message] = []
        self.calls_in_text = as_stubs and bool(prompt.shown_tools(prompt_spec, as_stubs=True))
        definitions = [] if as_stubs else prompt.tool_definitions(prompt_spec)
        self._start = Request(
            prompt.system_prompt(prompt_spec, as_stubs=as_stubs),
            (),
            tuple(ToolDefinition(*definition) for definition in definitions),
            must_call=not as_stubs and prompt_spec.goal.ending != "text",
            grammar=grammar(prompt_spec) if self.calls_in_text else None,
        )
        self.fixed_size = len(self._start.system) + len(json.dumps(definitions))

    def write(self, messages: Sequence[Message], omit: Omit | None = None) -> Request:
        """Return the request for these messages, less those that `omit` is true of."""
        if self._seen and self._seen[0] is not messages[0]:
            self._forget()
        for message in messages[len(self._seen) :]:
            self._worded += [] if omit and omit(message) else self._word(message)
        self._seen = messages

        def lines() -> list[str]:
            return [*outline(self._prompt_spec).splitlines(), "[messages]", *transcript(messages)]

        return replace(self._start, messages=tuple(self._worded), outline=lines)

    def _forget(self) -> None:
        self._seen, self._worded = (), []

    def _word(self, message: Message) -> list[Message]:
        if message.kind == "summary":
            return [replace(message, text=wording.summary(message.text))]
        if message.role == "tool":
            if not self.as_stubs:
                return [replace(message, text=self._result(message))]
            final = message.name in RESERVED_NAMES and not message.failed
            return [] if final else [replace(message, role="user", text=self._result(message))]
        if message.calls and self.as_stubs:
            texts = [
                self._call(call, "" if at else message.text)
                for at, call in enumerate(message.calls)
            ]
            return [replace(message, text="\n".join(texts), calls=())]
        return [message]

    def _result(self, message: Message) -> str:
        template = (
            self._prompt_spec.template.error
            if message.failed
            else self._prompt_spec.template.result
        )
        if template is not None:
            return placeholders.fill(
                template, lambda v: message.name if v == "name" else message.text
            )
        if message.failed:
            return wording.failed(message.name, message.text, message.status)
        if self.as_stubs:
            return wording.returned(message.name, message.text)
        return message.text

    def _call(self, call: Call, reasoning: str) -> str:
        if call.name == "result" and not self.calls_in_text:
            # Where plain text is wanted, an earlier answer must not look like a form to follow.
            value = json.loads(call.arguments).get("value")
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        head = {**({"reasoning": reasoning} if reasoning else {}), "name": call.name}
        return f'{json.dumps(head, ensure_ascii=False)[:-1]}, "arguments": {call.arguments}}}'


def summary_request(text: str) -> Request:
    """Return the request for a summary of this text."""
    lines = ["[to summarise]", *text.splitlines()]
    return Request(wording.SUMMARISE, (Message("user", text),), outline=lambda: lines)


def transcript(messages: Sequence[Message]) -> Iterator[str]:
    """Give messages as lines of text, without kotto's own wording."""
    for message in messages:
        who: str = message.role
        if message.role == "tool":
            who = f"{message.name} {'failed' if message.failed else 'returned'}"
        if message.kind == "wording":
            yield from [who] if message.role == "tool" else []
            continue
        yield from (f"{who}: {line}" for line in message.text.splitlines())
        for image in message.images:
            yield f"{who}: image {hashlib.sha256(image.data.encode()).hexdigest()[:16]}"
        for document in message.documents:
            digest = hashlib.sha256(document.data.encode()).hexdigest()[:16]
            yield f"{who}: document {digest} {document.name}".rstrip()
        yield from (f"call: {call.name} {call.arguments}" for call in message.calls)
