"""The Chat Completions wire."""

import json
from typing import Any

from kotto import _errors as errors
from kotto._conversation.exchange import Request
from kotto._conversation.messages import Image, Message
from kotto._conversation.usage import Usage
from kotto._providers.remote.draft import Draft, OpenCall, token_count
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.names import tool_name
from kotto._providers.remote.sealing import Opened
from kotto._providers.remote.wires.wire import Reader, Wire, as_user, data_url, drop_none, is_turn
from kotto._render.schema import Json

# Gemini's documented stand-in, for calls that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_GROWING = ("text", "summary")


class ChatReader(Reader):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._by_index: dict[Any, OpenCall] = {}
        self._extras: dict[OpenCall | None, Any] = {}
        self._reasoning_content: list[str] = []
        self._details: list[Json] = []

    def read_whole(self, body: Json) -> None:
        choice = body["choices"][0]
        self._content(choice["message"])
        for each in choice["message"].get("tool_calls") or ():
            self._extend(self.draft.open_call(each.get("id"), None), each)
        self._usage(body)
        self._finish(choice, choice.get("finish_reason") or "stop")

    def read_event(self, event: Json) -> None:
        self._usage(event)
        for choice in (event.get("choices") or ())[:1]:
            delta = choice.get("delta") or (not self.draft.size and choice.get("message")) or {}
            self._content(delta)
            for each in delta.get("tool_calls") or ():
                self._extend(self._call_for(each), each)
            if reason := choice.get("finish_reason"):
                self._finish(choice, reason)

    def read_done(self) -> None:
        self.ended = True
        self.draft.stop = self.draft.stop or "end"

    def state(self) -> tuple[Any, bool]:
        extras = [self._extras.get(call) for call in self.draft.calls]
        if extras and not extras[0]:
            extras[0] = self._extras.get(None)
        state = {
            "reasoning_content": "".join(self._reasoning_content) or None,
            "reasoning_details": self._details or None,
            "extra_content": None if extras else self._extras.get(None),
            "calls": extras if any(extras) else None,
        }
        return drop_none(state), bool(self._details)

    def recover(self, fault: Fault) -> bool:
        """Groq answers a bad call with an error. The loop can tell the model what was wrong."""
        if not isinstance(fault.body, dict) or fault.body.get("code") != "tool_use_failed":
            return False
        attempt = str(fault.body.get("failed_generation") or "")
        try:
            written = json.loads(attempt)
            name, arguments = str(written["name"]), written["arguments"]
        except (ValueError, LookupError, TypeError):
            self.draft.add_text(attempt)
        else:
            self.draft.add_arguments(self.draft.open_call("", name), arguments)
        self.draft.stop = "end"
        return True

    def _content(self, part: Json) -> None:
        draft = self.draft
        draft.add_reasoning(part.get("reasoning_content") or part.get("reasoning"))
        if part.get("reasoning_content"):
            self._reasoning_content.append(part["reasoning_content"])
        for detail in part.get("reasoning_details") or ():
            self._detail(detail)
        content = part.get("content")
        for piece in content if isinstance(content, list) else [{"text": content}]:
            draft.add_text(piece.get("text"))
        if refusal := part.get("refusal"):
            draft.grow(len(refusal))
            draft.refusal += refusal
        if part.get("extra_content"):
            self._extras[None] = part["extra_content"]

    def _detail(self, detail: Json) -> None:
        """A stream sends one block in many pieces, and it must go back as one."""
        self.draft.grow(sum(len(value) for value in detail.values() if isinstance(value, str)))
        last = self._details[-1] if self._details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not last or not same or "data" in detail or last.get("signature"):
            self._details.append(dict(detail))
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in _GROWING else value

    def _call_for(self, delta: Json) -> OpenCall:
        """The call that a delta belongs to. Indexes and ids may each be missing or repeated."""
        index, id, calls = delta.get("index"), delta.get("id"), self.draft.calls
        function = delta.get("function") or {}
        call = self._by_index.get(index)
        if id and (call.id != id if call else index is None):
            call = next((each for each in reversed(calls) if each.id == id), call)
        if call is None and calls and not (id or function.get("name")):
            call = calls[-1] if not function.get("arguments") or index is None else None
        if call is None or _begins_another(call, id, function):
            call = self.draft.open_call(id, None)
        call.id = call.id or str(id or "")
        self._by_index[index] = call
        return call

    def _extend(self, call: OpenCall, delta: Json) -> None:
        function = delta.get("function") or {}
        if (name := function.get("name")) and name != call.name:
            self.draft.grow(len(name))
            call.name = name if name.startswith(call.name) else call.name + name
        self.draft.add_arguments(call, function.get("arguments"))
        if delta.get("extra_content"):
            self._extras[call] = delta["extra_content"]

    def _finish(self, choice: Json, reason: str) -> None:
        match reason.lower():
            case "length" | "max_tokens":
                self.draft.stop = "ceiling"
            case "model_length":
                self.draft.stop = "window"
            case "error" | "abort" | "insufficient_system_resource":
                raise parse_error(choice.get("error") or f"the reply ended in {reason}")
            case other if "malformed_function_call" in other:
                raise Fault(errors.MalformedReplyError, reason)
            case other:
                self.draft.stop = "refusal" if other.startswith("content_filter") else "end"

    def _usage(self, body: Json) -> None:
        first = (body.get("choices") or [{}])[0]
        report = body.get("usage") or (body.get("x_groq") or first).get("usage")
        if not report:
            return
        taken, given = (
            token_count(report, "prompt_tokens"),
            token_count(report, "completion_tokens"),
        )
        reasoning = token_count(report, "completion_tokens_details", "reasoning_tokens")
        # Gemini and xAI count reasoning in the total, but not in the completion.
        total = token_count(report, "total_tokens") or 0
        if taken is not None and given is not None and total > taken + given:
            given, reasoning = total - taken, reasoning or total - taken - given
        cached = token_count(report, "prompt_tokens_details", "cached_tokens")
        for name in ("prompt_cache_hit_tokens", "cached_tokens"):
            cached = token_count(report, name) if cached is None else cached
        self.draft.usage = Usage(taken, given, 1, cached, reasoning)


def _begins_another(call: OpenCall, id: Any, function: Json) -> bool:
    name = function.get("name")
    if not name or not call.name:
        return False
    if id and call.id and id != call.id:
        return True
    if not call.pieces:
        return False
    if name != call.name:
        return True
    return str(function.get("arguments") or "").lstrip().startswith("{") and call.is_complete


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
        shown: list[Image] = []
        for message, state in messages:
            if message.role == "tool":
                sent.append(
                    {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
                )
                shown += message.images
                continue
            if shown:
                _append_user(sent, "", shown)
                shown = []
            if message.role != "assistant":
                _append_user(sent, as_user(message), list(message.images))
            elif is_turn(message):
                sent.append(self._assistant(message, state or {}))
        if shown:
            _append_user(sent, "", shown)
        return sent

    def _assistant(self, message: Message, state: Json) -> Json:
        sent = {"role": "assistant", "content": message.text, **state}
        extras = sent.pop("calls", ())
        needs = self.target.capabilities.calls_need
        if needs == "reasoning_content" and self.options.reasons:
            sent.setdefault("reasoning_content", "")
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
        sent["content"] = message.text or None
        for call, extra in zip(calls, extras, strict=False):
            if extra:
                call["extra_content"] = extra
        if needs == "thought_signature":
            calls[0].setdefault("extra_content", _NO_SIGNATURE)
        return sent


def _append_user(sent: list[Json], text: str, images: list[Image]) -> None:
    """Add to the user's turn. Many chat templates refuse two in a row."""
    content: str | list[Json] = text
    if images:
        pictures = [{"type": "image_url", "image_url": {"url": data_url(each)}} for each in images]
        content = _parts(text) + pictures
    if not sent or sent[-1]["role"] != "user":
        sent.append({"role": "user", "content": content})
    elif isinstance(before := sent[-1]["content"], str) and not images:
        sent[-1]["content"] = f"{before}\n\n{text}"
    else:
        sent[-1]["content"] = _parts(before) + _parts(content)


def _parts(content: str | list[Json]) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content
