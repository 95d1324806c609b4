"""Anthropic's Messages wire."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from kotto import _errors as errors
from kotto._conversation.exchange import Request
from kotto._conversation.media import PDF, Document
from kotto._conversation.messages import Call, Message
from kotto._conversation.usage import Usage
from kotto._manifest import exact_json
from kotto._providers.remote.draft import Draft, OpenCall, join_text, token_count
from kotto._providers.remote.faults import Fault
from kotto._providers.remote.names import call_id, tool_name
from kotto._providers.remote.sealing import Opened
from kotto._providers.remote.wires import layout
from kotto._providers.remote.wires.content import as_user
from kotto._providers.remote.wires.wire import Reader, Wire, drop_none
from kotto._render.schema import Json

# Anthropic's SDK refuses to ask for more unstreamed, as an idle connection would be dropped.
_LONGEST_UNSTREAMED = 21_333
_CACHE = {"type": "ephemeral"}
# The first deferred tool adds a preamble to the prompt. With this one it is there at the start.
_PLACEHOLDER = {"name": "kotto_placeholder", "input_schema": {"type": "object"}}


@dataclass
class _Block:
    start: Json
    call: OpenCall | None = None
    pieces: list[str] = field(default_factory=list)
    signature: str = ""

    def place(self) -> Json | None:
        match self.start["type"]:
            case "text":
                return layout.text_place(len(join_text(self.pieces)))
            case "tool_use":
                return layout.CALL_PLACE
            case "thinking":
                thinking = {"thinking": join_text(self.pieces), "signature": self.signature}
                return layout.kept(self.start | thinking)
            case "redacted_thinking":
                return layout.kept(self.start)
        return None


class MessagesReader(Reader):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._blocks: list[_Block] = []
        self._open: dict[Any, _Block] = {}
        self._counts: Json = {}

    @property
    def is_thinking(self) -> bool:
        last = self._blocks[-1] if self._blocks else None
        return bool(last and self._open and last.start["type"].endswith("thinking"))

    def read_whole(self, body: Json) -> None:
        self.draft.identify(body)
        for block in body["content"]:
            self._close(self._begin(block))
        self._usage(body)
        self._finish(body)
        self.draft.stop = self.draft.stop or "end"

    def read_event(self, event: Json) -> None:
        index = event.get("index")
        match event.get("type"):
            case "message_start":
                self.draft.identify(event["message"])
                for block in event["message"].get("content") or ():
                    self._close(self._begin(block))
                self._usage(event["message"])
                self._finish(event["message"])
            case "content_block_start":
                if index in self._open:
                    self._close(self._open[index])
                self._open[index] = self._begin(event["content_block"])
            case "content_block_delta":
                self._extend(self._open[index], event["delta"])
            case "content_block_stop" if index in self._open:
                self._close(self._open.pop(index))
            case "message_delta":
                while self._open:
                    self._close(self._open.popitem()[1])
                self._usage(event)
                self._finish(event.get("delta") or {})
            case "message_stop":
                self.ended = True

    def state(self) -> tuple[Any, bool]:
        return layout.state([place for block in self._blocks if (place := block.place())])

    def _begin(self, start: Json) -> _Block:
        self.draft.begin_part(len(start.get("data") or ""))
        block = _Block(start)
        self._blocks.append(block)
        if start["type"] == "tool_use":
            block.call = self.draft.open_call(start.get("id"), start.get("name"))
        elif start["type"] in ("text", "thinking"):
            self._extend(block, start)
        return block

    def _extend(self, block: _Block, delta: Json) -> None:
        if block.call:
            self.draft.add_arguments(block.call, delta.get("partial_json"))
        elif text := delta.get("text"):
            self.draft.add_text(text)
            block.pieces.append(text)
        elif text := delta.get("thinking"):
            self.draft.add_reasoning(text)
            block.pieces.append(text)
        if signature := delta.get("signature"):
            self.draft.grow(len(signature))
            block.signature += signature

    def _close(self, block: _Block) -> None:
        if block.call and not block.call.pieces:
            self.draft.add_arguments(block.call, block.start.get("input"))

    def _finish(self, ending: Json) -> None:
        draft = self.draft
        match reason := ending.get("stop_reason"):
            case None:
                return
            case "max_tokens":
                draft.stop = "ceiling"
            case "model_context_window_exceeded":
                draft.stop = "window"
            case "refusal":
                draft.stop = "refusal"
                draft.refusal = str((ending.get("stop_details") or {}).get("explanation") or "")
            case "schema_enforcement_failed":
                raise Fault(errors.MalformedReplyError, reason)
            case "pause_turn" if not draft.calls:
                raise Fault(errors.ServerError, "it paused in the middle of its turn")
            case _:
                draft.stop = "end"
                draft.may_be_empty = reason == "end_turn" and not self._blocks
        if self._blocks and not self._blocks[-1].call:
            draft.calls_are_closed()

    def _usage(self, holder: Json) -> None:
        # Each report is a running total, but a gateway may put 0 for what it told before.
        for key, count in drop_none(holder.get("usage") or {}).items():
            self._counts[key] = count or self._counts.get(key, count)
        fresh, cached, written = (
            token_count(self._counts, f"{kind}input_tokens")
            for kind in ("", "cache_read_", "cache_creation_")
        )
        taken = None if fresh is None else fresh + (cached or 0) + (written or 0)
        reasoning = token_count(self._counts, "output_tokens_details", "thinking_tokens")
        given = token_count(self._counts, "output_tokens")
        hour_long = token_count(self._counts, "cache_creation", "ephemeral_1h_input_tokens")
        self.draft.terms.hour_long_writes = hour_long or 0
        if speed := self._counts.get("speed"):
            self.draft.terms.context["speed"] = str(speed)
        self.draft.usage = Usage(taken, given, 1, cached, reasoning, written)


class MessagesWire(Wire):
    path = "/messages"
    version_prefix = "/v1"  # Anthropic's own tools take a base URL without it.
    reader = MessagesReader

    def headers(self) -> dict[str, str]:
        return {"x-api-key": self.target.key, "anthropic-version": "2023-06-01"}

    def tool(self, name: str, description: str, parameters: Json) -> Json:
        return drop_none(
            {"name": name, "description": description or None, "input_schema": parameters}
        )

    def turns(self, messages: Opened) -> list[Json]:
        return turns(messages, self._finder, self._deferred)

    def can_declare(self, message: Message, request: Request) -> bool:
        # Only a search's result can, so any other message needs a made-up search. That turn has no
        # thinking block, which a request with a thinking budget refuses.
        finder = next((tool.name for tool in request.tools if tool.searches), None)
        return message.name == finder or bool(finder and not self.options.budget)

    def listed(self, up_front: list[Json]) -> list[Json]:
        later = [_PLACEHOLDER, *self._deferred.values()] if self._finder else []
        return [*up_front, *({**each, "defer_loading": True} for each in later)]

    def settings(self, request: Request, forced: bool, stream: bool) -> Json:
        options = self.options
        cache = _CACHE if self.target.capabilities.cache_control else None
        # The mark on the system prompt serves other conversations; the one on top, the next turn.
        system = drop_none({"type": "text", "text": request.system, "cache_control": cache})
        return {
            "system": [system] if request.system.strip() else None,
            "tool_choice": {"type": "any"} if forced else None,
            "max_tokens": options.ceiling,
            "temperature": options.temperature,
            "thinking": self._thinking(),
            "output_config": {"effort": options.level} if options.level else None,
            "cache_control": cache,
            "stream": stream or (options.ceiling or 0) > _LONGEST_UNSTREAMED or None,
        }

    def _thinking(self) -> Json | None:
        if self.options.off:
            return None if self.options.off == "omit" else {"type": _off_type(self.options.off)}
        if self.options.budget:
            return {"type": "enabled", "budget_tokens": self.options.budget}
        if self.target.capabilities.reasoning != "self-sized":
            return None
        # Without a summary, nothing but pings arrives while the model thinks.
        return {"type": "adaptive", "display": "summarized"}


def _off_type(off: str) -> str:
    return off if off == "between_tools" else "disabled"


def turns(messages: Opened, finder: str = "", deferred: Container[str] = ()) -> list[Json]:
    sent: list[Json] = []
    brought: list[str] = []
    for message, state in messages:
        names = [name for name in message.tools if name in deferred]
        if message.role == "assistant":
            role, blocks = "assistant", [_block(part) for part in layout.arrange(message, state)]
            if blocks:
                sent, brought = sent + _made_up_search(finder, brought), []
        elif names and message.name == finder:
            role, blocks = (
                "user",
                [_references(call_id(message.call_id), names), *_content(message)],
            )
            names = []
        elif message.role == "tool":
            has_files = message.images or message.documents
            result = {
                "type": "tool_result",
                "tool_use_id": call_id(message.call_id),
                "content": (_content(message) if has_files else message.text) or None,
                "is_error": (message.failed and bool(message.text)) or None,
            }
            role, blocks = "user", [drop_none(result)]
        else:
            role, blocks = "user", _content(message) or [{"type": "text", "text": "(empty)"}]
        brought += names
        if sent and sent[-1]["role"] == role:
            sent[-1]["content"] += blocks
            if message.role == "tool":  # A search's text must follow all of the turn's results.
                sent[-1]["content"].sort(key=lambda block: block["type"] != "tool_result")
        elif blocks:
            sent.append({"role": role, "content": blocks})
    return sent + _made_up_search(finder, brought)


def _references(id: str, names: list[str]) -> Json:
    """Return the result that declares deferred tools. It can hold nothing else."""
    content = [{"type": "tool_reference", "tool_name": tool_name(name)} for name in names]
    return {"type": "tool_result", "tool_use_id": id, "content": content}


def _made_up_search(finder: str, names: list[str]) -> list[Json]:
    if not names:
        return []
    id = call_id(f"found_{names[0]}")
    use = {"type": "tool_use", "id": id, "name": finder, "input": {"query": " ".join(names)}}
    return [
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [_references(id, names)]},
    ]


def _block(part: Json | layout.Text | Call) -> Json:
    if isinstance(part, Call):
        call = {"id": call_id(part.id), "name": tool_name(part.name)}
        return {"type": "tool_use", **call, "input": exact_json.loads(part.arguments)}
    return {"type": "text", "text": part.text} if isinstance(part, layout.Text) else part


def _content(message: Message) -> list[Json]:
    """Return a message's files and text as blocks. A blank block would be refused."""
    sources = [
        {"type": "base64", "media_type": image.media_type, "data": image.data}
        for image in message.images
    ]
    text = [{"type": "text", "text": as_user(message)}] if message.text.strip() else []
    images = [{"type": "image", "source": source} for source in sources]
    return [*images, *map(_document, message.documents), *text]


def _document(document: Document) -> Json:
    if (text := document.text) is None:
        source = {"type": "base64", "media_type": PDF, "data": document.data}
    else:
        source = {"type": "text", "media_type": "text/plain", "data": text}
    return drop_none({"type": "document", "source": source, "title": document.name or None})
