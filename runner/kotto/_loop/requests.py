"""Wording a prompt and a history as the next request, under either protocol."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import is_
from typing import NamedTuple, TypeAlias

from kotto._conversation.exchange import Request, ToolDefinition
from kotto._conversation.messages import Call, Message, evolve
from kotto._manifest import placeholders
from kotto._manifest.declarations import RESERVED_NAMES
from kotto._render import prompt, wording
from kotto._render.brief import PromptSpec
from kotto._render.grammar import grammar
from kotto._render.outline import outline

Omit: TypeAlias = Callable[[Message], bool]


class Style(NamedTuple):
    """All that the wording of messages depends on. Journals store it."""

    as_stubs: bool
    calls_in_text: bool
    result: str | None = None
    """The template of a result, if the agent has one."""
    error: str | None = None
    after_value: str = ""
    """For a model with habits, the line that follows a tool's value."""
    after_none: str = ""
    deferred: str = "{}"
    """A JSON object of the deferred tools' names. Under stubs, each has its declaration."""
    # kotto's own phrases. They are stored too, so that a later release can still give the request.
    summary: str = wording.summary("{{text}}")
    returned: str = wording.returned("{{name}}", "{{text}}")
    failed: str = wording.failed("{{name}}", "{{text}}")
    declined: str = wording.failed("{{name}}", "{{text}}", "declined")
    waiting: str = wording.failed("{{name}}", "{{text}}", "waiting")
    unknown: str = wording.failed("{{name}}", "{{text}}", "unknown")
    more_tools: str = wording.MORE_TOOLS


class RequestWriter:
    def __init__(self, prompt_spec: PromptSpec, *, as_stubs: bool) -> None:
        self._prompt_spec = prompt_spec
        self.as_stubs = as_stubs
        self.calls_in_text = as_stubs and bool(prompt.shown_tools(prompt_spec, as_stubs=True))
        template = prompt_spec.template
        self.style = Style(as_stubs, self.calls_in_text, template.result, template.error)
        definitions = [] if as_stubs else prompt.tool_definitions(prompt_spec)
        later, finder = prompt_spec.deferred, prompt_spec.finder
        if later:
            declared = prompt.deferred_stubs(prompt_spec) if as_stubs else dict.fromkeys(later, "")
            self.style = self.style._replace(deferred=json.dumps(declared))
            definitions.sort(key=lambda each: each[0] in later)
        self._messages = MessageWriter(self.style)
        self._start = Request(
            prompt.system_prompt(prompt_spec, as_stubs=as_stubs),
            (),
            tuple(
                ToolDefinition(*each, deferred=each[0] in later, searches=each[0] == finder)
                for each in definitions
            ),
            must_call=not as_stubs and prompt_spec.goal.ending != "text",
            grammar=grammar(prompt_spec) if self.calls_in_text else None,
        )
        self.fixed_size = len(self._start.system) + len(json.dumps(definitions))
        self.fixed_size += len(self.style.deferred) if later else 0

    def write(self, messages: Sequence[Message], omit: Omit | None = None) -> Request:
        """Return the request for these messages, less those that `omit` is true of."""

        def lines() -> list[str]:
            return [*outline(self._prompt_spec).splitlines(), "[messages]", *transcript(messages)]

        return replace(self._start, messages=self._messages.write(messages, omit), outline=lines)


class MessageWriter:
    """Words each message once, so that a request only appends to the one before it."""

    def __init__(self, style: Style) -> None:
        self._style = style
        self._seen: Sequence[Message] = ()
        self._worded: list[Message] = []
        self._undeclared: dict[str, str] = {}

    def write(self, messages: Sequence[Message], omit: Omit | None = None) -> tuple[Message, ...]:
        if len(self._seen) > len(messages) or not all(map(is_, self._seen, messages)):
            self._seen, self._worded = (), []
        if not self._seen and self._style.deferred != "{}":
            self._undeclared = json.loads(self._style.deferred)
        for message in messages[len(self._seen) :]:
            if message.tools:
                self._add_with_tools(message)
            elif not (omit and omit(message)):
                self._worded += self._word(message)
        self._seen = messages
        return tuple(self._worded)

    def _add_with_tools(self, message: Message) -> None:
        """Word a message that brings tools. A note has no text, and joins the message before it."""
        new = {
            name: self._undeclared.pop(name) for name in message.tools if name in self._undeclared
        }
        if message.role == "tool":
            self._worded += self._word(evolve(message, tools=(), kept=""))
        if new:
            last = self._worded[-1]
            stubs = [self._style.more_tools, *new.values()] if self._style.as_stubs else []
            text = "\n\n".join(filter(None, [last.text, *stubs]))
            self._worded[-1] = evolve(last, text=text, tools=(*last.tools, *new))

    def _word(self, message: Message) -> list[Message]:
        if message.kind == "summary":
            return [evolve(message, text=_fill(self._style.summary, message))]
        if message.role == "tool":
            if not self._style.as_stubs:
                return [evolve(message, text=self._result(message))]
            final = message.name in RESERVED_NAMES and not message.failed
            return [] if final else [evolve(message, role="user", text=self._result(message))]
        if message.calls and self._style.as_stubs:
            texts = [
                self._call(call, "" if at else message.text)
                for at, call in enumerate(message.calls)
            ]
            return [evolve(message, text="\n".join(texts), calls=())]
        return [message]

    def _result(self, message: Message) -> str:
        template = self._style.error if message.failed else self._style.result
        if template is not None:
            return _fill(template, message)
        if message.failed:
            return _fill(getattr(self._style, message.status or "failed"), message)
        if not self._style.as_stubs:
            return message.text
        told = _fill(self._style.returned, message)
        note = self._style.after_value if holds_a_value(message) else self._style.after_none
        return f"{told}\n{note}" if note and message.kind != "wording" else told

    def _call(self, call: Call, reasoning: str) -> str:
        if call.name == "result" and not self._style.calls_in_text:
            # Where plain text is wanted, an earlier answer must not look like a form to follow.
            value = json.loads(call.arguments).get("value")
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        head = {**({"reasoning": reasoning} if reasoning else {}), "name": call.name}
        return f'{json.dumps(head, ensure_ascii=False)[:-1]}, "arguments": {call.arguments}}}'


def _fill(template: str, message: Message) -> str:
    return placeholders.fill(template, lambda v: message.name if v == "name" else message.text)


def holds_a_value(message: Message) -> bool:
    returned = message.role == "tool" and message.kind == "said" and not message.failed
    return returned and message.text != wording.NO_VALUE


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
