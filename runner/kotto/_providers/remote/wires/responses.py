"""OpenAI's Responses wire. Nothing is stored on the server: a request holds the whole history."""

import hashlib
from dataclasses import dataclass
from typing import Any

from kotto import _errors as errors
from kotto._conversation.exchange import Request
from kotto._conversation.messages import Call, Message
from kotto._conversation.usage import Usage
from kotto._providers.remote.draft import Draft, OpenCall, token_count
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.names import call_id, tool_name
from kotto._providers.remote.sealing import Opened
from kotto._providers.remote.wires import layout
from kotto._providers.remote.wires.wire import Reader, Wire, data_url, drop_none
from kotto._render.schema import Json


@dataclass
class _Item:
    latest: Json
    call: OpenCall | None = None
    length: int = 0
    """How much of its text, reasoning or refusal has been passed on."""
    done: bool = False

    def place(self) -> Json | None:
        if self.call:
            return layout.CALL_PLACE
        if self.latest["type"] == "message":
            return layout.text_place(self.length, drop_none({"phase": self.latest.get("phase")}))
        # Only the finished item is sure to hold all of the encrypted content.
        if (
            self.latest["type"] == "reasoning"
            and self.done
            and self.latest.get("encrypted_content")
        ):
            return layout.kept(drop_none(self.latest))
        return None


class ResponsesReader(Reader):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._items: list[_Item] = []
        self._known: dict[Any, _Item] = {}
        """By position, and by id: servers leave out either."""

    def read_whole(self, body: Json) -> None:
        if body.get("error") or body.get("status") in ("failed", "cancelled"):
            raise parse_error(body.get("error") or f"the response was {body['status']}")
        if body.get("status") in ("queued", "in_progress"):
            return
        for index, item in enumerate(body["output"] or ()):
            self._complete(self._find(index, item) or self._begin(index, item), item)
        self._usage(body.get("usage"))
        self._finish(body)

    def read_event(self, event: Json) -> None:
        kind, index = event.get("type", "").removeprefix("response."), event.get("output_index")
        match kind:
            case "output_item.added":
                self._begin(index, event["item"])
            case "output_item.done":
                item = event["item"]
                self._complete(self._find(index, item) or self._begin(index, item), item)
            case "function_call_arguments.delta":
                if call := self._item_for(event, "function_call").call:
                    self.draft.add_arguments(call, event["delta"])
            case "output_text.delta":
                self._extend(self._item_for(event, "message"), event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._extend(self._item_for(event, "reasoning"), event["delta"])
            case "refusal.delta":
                self.draft.grow(len(event["delta"]))
                self.draft.refusal += event["delta"]
            case "completed" | "incomplete" | "failed":
                self.ended = True
                self.read_whole({"output": (), **event["response"], "status": kind})

    def state(self) -> tuple[Any, bool]:
        return layout.state([place for item in self._items if (place := item.place())])

    def _find(self, index: int | None, item: Json) -> _Item | None:
        at = self._items[index] if index is not None and index < len(self._items) else None
        for found in (self._known.get(index), self._known.get(item.get("id")), at):
            if found and found.latest["type"] == item["type"]:
                return found
        unfinished = (each for each in self._items if not each.done)
        return next((each for each in unfinished if each.latest["type"] == item["type"]), None)

    def _item_for(self, event: Json, kind: str) -> _Item:
        index, item = event.get("output_index"), {"type": kind, "id": event.get("item_id")}
        return self._find(index, item) or self._begin(index, item)

    def _begin(self, index: int | None, start: Json) -> _Item:
        self.draft.begin_part()
        item = _Item(start)
        if start["type"] == "function_call":
            item.call = self.draft.open_call(start.get("call_id"), start.get("name"))
        self._items.append(item)
        self._known |= {key: item for key in (index, start.get("id")) if key is not None}
        return item

    def _extend(self, item: _Item, text: str) -> None:
        item.length += len(text)
        if item.latest["type"] == "message":
            self.draft.add_text(text)
        else:
            self.draft.add_reasoning(text)

    def _complete(self, item: _Item, final: Json) -> None:
        """Take from the finished item whatever the deltas left out."""
        if item.done:
            return
        self.draft.grow(len(final.get("encrypted_content") or ""))
        item.latest, item.done = final, True
        if call := item.call:
            call.id, call.name = (
                str(final.get("call_id") or call.id),
                str(final.get("name") or call.name),
            )
            self.draft.settle_arguments(call, final.get("arguments"))
            call.may_hide_cut |= final.get("status") == "incomplete"
        elif final["type"] in ("message", "reasoning"):
            parts = final.get("summary") or final.get("content") or ()
            self._extend(item, "".join(part.get("text") or "" for part in parts)[item.length :])
            refusal = "".join(part.get("refusal") or "" for part in parts)
            self.draft.refusal = refusal or self.draft.refusal

    def _finish(self, body: Json) -> None:
        reason = (body.get("incomplete_details") or {}).get("reason")
        if body.get("status") != "incomplete":
            self.draft.stop = "end"
        elif reason == "content_filter":
            self.draft.stop = "refusal"
        elif reason in (None, "max_output_tokens", "max_tokens"):
            self.draft.stop = "ceiling"
        else:
            raise Fault(errors.ServerError, f"it left the reply incomplete: {reason}")

    def _usage(self, report: Any) -> None:
        self.draft.usage = Usage(
            token_count(report, "input_tokens"),
            token_count(report, "output_tokens"),
            1,
            token_count(report, "input_tokens_details", "cached_tokens"),
            token_count(report, "output_tokens_details", "reasoning_tokens"),
        )


class ResponsesWire(Wire):
    path = "/responses"
    history_key = b"input"
    reader = ResponsesReader

    async def ask(self, request: Request, draft: Draft) -> None:
        await super().ask(request, draft)
        # llama.cpp calls a response completed even when the ceiling ended it.
        ceiling = self.options.ceiling
        if draft.stop == "end" and ceiling and draft.usage.output_tokens == ceiling:
            draft.stop = "ceiling"

    def tool(self, name: str, description: str, parameters: Json) -> Json:
        # Strict mode would make every parameter required.
        function = {"name": name, "description": description or None, "parameters": parameters}
        return {"type": "function", **drop_none(function), "strict": False}

    def opening(self, system: str) -> list[Json]:
        # In `instructions`, the system prompt would not be cached.
        return items(Message("system", system)) if system else []

    def turns(self, messages: Opened) -> list[Json]:
        return [item for message, state in messages for item in items(message, state)]

    def settings(self, request: Request, forced: bool, stream: bool) -> Json:
        options = self.options
        level = "none" if options.off == "none" else options.level
        start = ascii([request.system, *(tool.name for tool in request.tools)])
        return {
            "tool_choice": "required" if forced else None,
            "max_output_tokens": options.ceiling,
            "temperature": options.temperature,
            "reasoning": {"effort": level} if level else None,
            "include": ["reasoning.encrypted_content"] if options.reasons else None,
            "store": False,
            "prompt_cache_key": hashlib.sha256(start.encode()).hexdigest()[:32],
            "stream": stream or None,
        }


def items(message: Message, state: Any = None) -> list[Json]:
    if message.role == "assistant":
        return [_output(part) for part in layout.arrange(message, state)]
    content: str | list[Json] = message.text
    if message.images:
        content = [{"type": "input_text", "text": message.text}] if message.text else []
        for image in message.images:
            content.append({"type": "input_image", "image_url": data_url(image), "detail": "auto"})
    if message.role == "tool":
        id = call_id(message.call_id)
        return [{"type": "function_call_output", "call_id": id, "output": content}]
    return [{"type": "message", "role": message.role, "content": content}]


def _output(part: Json | layout.Text | Call) -> Json:
    if isinstance(part, Call):
        call = {"call_id": call_id(part.id), "name": tool_name(part.name)}
        return {"type": "function_call", **call, "arguments": part.arguments}
    if isinstance(part, layout.Text):
        return {"type": "message", "role": "assistant", "content": part.text, **part.marks}
    return part
