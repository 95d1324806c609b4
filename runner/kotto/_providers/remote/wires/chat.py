"""The Chat Completions wire."""

from kotto._conversation.exchange import Request
from kotto._conversation.media import Document, Image
from kotto._conversation.messages import Message
from kotto._providers.remote.names import tool_name
from kotto._providers.remote.sealing import Opened
from kotto._providers.remote.wires.chat_reader import ChatReader
from kotto._providers.remote.wires.content import (
    as_user,
    data_url,
    inline_text_documents,
    is_turn,
    pdf_filename,
)
from kotto._providers.remote.wires.wire import Wire, drop_none
from kotto._render.schema import Json

# Gemini's documented stand-in, for calls that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_NO_REASONING = {"reasoning_content": "", "nonempty_reasoning_content": " "}


class ChatWire(Wire):
    path = "/chat/completions"
    reader = ChatReader

    def tool(self, name: str, description: str, parameters: Json) -> Json:
        function = {"name": name, "description": description or None, "parameters": parameters}
        return {"type": "function", "function": drop_none(function)}

    def settings(self, request: Request, forced: bool, stream: bool) -> Json:
        capabilities, options = self.target.capabilities, self.options
        body = {
            "tool_choice": "required" if forced else None,
            capabilities.ceiling_field: options.ceiling,
            "temperature": options.temperature,
            "seed": options.seed,
            "cache_control": {"type": "ephemeral"} if capabilities.cache_control else None,
            **self._reasoning(),
        }
        if stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if capabilities.grammar and request.grammar:
            schema = {"name": "reply", "schema": request.grammar}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def _reasoning(self) -> Json:
        options = self.options
        if options.off == "disabled":
            return {"thinking": {"type": "disabled"}}
        if options.off == "template":
            return {"chat_template_kwargs": {"enable_thinking": False}}
        level = "none" if options.off == "none" else options.level
        if self.target.capabilities.reasoning_object:
            return {"reasoning": drop_none({"effort": level, "max_tokens": options.budget}) or None}
        return {"reasoning_effort": level}

    def opening(self, system: str) -> list[Json]:
        return [{"role": "system", "content": system}] if system else []

    def turns(self, messages: Opened) -> list[Json]:
        sent: list[Json] = []
        # A tool message holds only text, and nothing may stand between a turn's results.
        shown: list[Json] = []
        for message, state in messages:
            message = inline_text_documents(message)
            if message.role == "tool":
                sent.append(
                    {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
                )
                shown += self._attachments(message)
                continue
            if shown:
                _append_user(sent, "", shown)
                shown = []
            if message.role != "assistant":
                _append_user(sent, as_user(message), self._attachments(message))
            elif is_turn(message):
                sent.append(self._assistant(message, state or {}))
        if shown:
            _append_user(sent, "", shown)
        return sent

    def _attachments(self, message: Message) -> list[Json]:
        parts = [_image_part(image) for image in message.images]
        for pdf in message.documents:
            file = {"filename": pdf_filename(pdf), "file_data": data_url(pdf)}
            as_file = self.target.capabilities.pdf_part == "file"
            parts.append({"type": "file", "file": file} if as_file else _image_part(pdf))
        return parts

    def _assistant(self, message: Message, state: Json) -> Json:
        sent = {"role": "assistant", "content": message.text, **state}
        extras = sent.pop("calls", ())
        needs = self.target.capabilities.calls_need
        if needs in _NO_REASONING and self.options.reasons:
            sent.setdefault("reasoning_content", _NO_REASONING[needs])
        if not message.calls:
            return sent
        calls = sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": tool_name(call.name), "arguments": call.arguments},
            }
            for call in message.calls
        ]
        sent["content"] = message.text or ("" if needs == "content" else None)
        for call, extra in zip(calls, extras, strict=False):
            if extra:
                call["extra_content"] = extra
        if needs == "thought_signature":
            calls[0].setdefault("extra_content", _NO_SIGNATURE)
        return sent


def _image_part(file: Image | Document) -> Json:
    return {"type": "image_url", "image_url": {"url": data_url(file)}}


def _append_user(sent: list[Json], text: str, attachments: list[Json]) -> None:
    """Add to the user's turn. Many chat templates refuse two in a row."""
    content = _parts(text) + attachments if attachments else text
    if not sent or sent[-1]["role"] != "user":
        sent.append({"role": "user", "content": content})
    elif isinstance(before := sent[-1]["content"], str) and not attachments:
        sent[-1]["content"] = f"{before}\n\n{text}"
    else:
        sent[-1]["content"] = _parts(before) + _parts(content)


def _parts(content: str | list[Json]) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content
