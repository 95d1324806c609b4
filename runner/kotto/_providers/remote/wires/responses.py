"""OpenAI's Responses wire. Nothing is stored on the server: a request holds the whole history."""

import hashlib
from typing import Any

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Call, Message
from kotto._manifest import exact_json
from kotto._providers.remote.draft import Draft
from kotto._providers.remote.names import call_id, tool_name
from kotto._providers.remote.sealing import Opened
from kotto._providers.remote.wires import layout
from kotto._providers.remote.wires.content import (
    data_url,
    inline_text_documents,
    pdf_filename,
)
from kotto._providers.remote.wires.responses_reader import ResponsesReader
from kotto._providers.remote.wires.wire import Wire, drop_none
from kotto._render.schema import Json

_BY_US = {"execution": "client", "status": "completed"}


class ResponsesWire(Wire):
    path = "/responses"
    history_key = "input"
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
        if not (self._finder or self._deferred):
            return [item for message, state in messages for item in items(message, state)]
        return [item for message, state in messages for item in self._with_tools(message, state)]

    def can_declare(self, message: Message, request: Request) -> bool:
        return True

    def listed(self, up_front: list[Json]) -> list[Json]:
        return [_search_tool(each) if each["name"] == self._finder else each for each in up_front]

    def _with_tools(self, message: Message, state: Any) -> list[Json]:
        """Return a message's items, with its searches and the tools that it brings."""
        tools = self._declared_by(message)
        if message.role == "tool" and message.name == self._finder:
            output = {"type": "tool_search_output", "call_id": call_id(message.call_id), **_BY_US}
            loaded = [{**each, "defer_loading": True} for each in tools]
            return [{**output, "tools": loaded}, *items(Message("system", message.text))]
        added = [{"type": "additional_tools", "role": "developer", "tools": tools}] if tools else []
        return [*map(self._addressed, items(message, state)), *added]

    def _addressed(self, item: Json) -> Json:
        """Return a call as the server made it: a search, or one in a deferred tool's namespace."""
        if item["type"] != "function_call":
            return item
        if item["name"] == self._finder:
            search = {"type": "tool_search_call", "call_id": item["call_id"], **_BY_US}
            return {**search, "arguments": exact_json.loads(item["arguments"])}
        is_deferred = self._tools.restore_name(item["name"]) in self._deferred
        return {**item, "namespace": item["name"]} if is_deferred else item

    def settings(self, request: Request, forced: bool, stream: bool) -> Json:
        options = self.options
        level = "none" if options.off == "none" else options.level
        start = ascii([request.system, *(tool.name for tool in request.tools if not tool.deferred)])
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


def _search_tool(function: Json) -> Json:
    told = {key: function[key] for key in ("description", "parameters")}
    return {"type": "tool_search", "execution": "client", **told}


def items(message: Message, state: Any = None) -> list[Json]:
    """Return the input items that stand for a message."""
    if message.role == "assistant":
        return [_output(part) for part in layout.arrange(message, state)]
    message = inline_text_documents(message)
    content: str | list[Json] = message.text
    if message.images or message.documents:
        content = [{"type": "input_text", "text": message.text}] if message.text else []
        for image in message.images:
            content.append({"type": "input_image", "image_url": data_url(image), "detail": "auto"})
        for pdf in message.documents:
            file = {"filename": pdf_filename(pdf), "file_data": data_url(pdf)}
            content.append({"type": "input_file", **file})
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
