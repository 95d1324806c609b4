"""A model's turn, written out as each wire has it: whole, and as the events of a stream."""

import json
from dataclasses import dataclass, field


@dataclass
class Turn:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a name and arguments, which are a dict, or text that is sent as it is."""
    reasoning: str = ""
    signature: str = ""
    """Opaque state that a client must send back."""
    stop: str = "end"
    """`end`, `ceiling` or `refusal`."""
    usage: tuple | None = (20, 7, 0, 0)
    """Tokens: all input, all output, the cached part, the reasoning part."""
    stream: bool | None = None
    """None answers in the form that was asked for."""
    piece: int = 5
    """How many characters an event holds."""
    cache_writes: int | None = None
    """The part of the input that is written to the cache. None is 1 on Messages, else nothing."""

    def pieces(self, text):
        return [text[start : start + self.piece] for start in range(0, len(text), self.piece)]

    def numbered(self, request):
        for index, (name, arguments) in enumerate(self.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            yield f"call_{request.number}_{index}", name, text


class Chat:
    paths = ("/chat/completions",)

    def error(self, message, code):
        return {"error": {"message": message, "code": code}}

    def whole(self, turn, request):
        message = {"role": "assistant", "content": turn.text or None}
        if turn.reasoning:
            message["reasoning_content"] = turn.reasoning
        if turn.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": text}}
                for id, name, text in turn.numbered(request)
            ]
            if turn.signature:
                signed = {"google": {"thought_signature": turn.signature}}
                message["tool_calls"][0]["extra_content"] = signed
        ends = {"ceiling": "length", "refusal": "content_filter"}
        reason = ends.get(turn.stop, "tool_calls" if turn.calls else "stop")
        body = {"id": "chat", "object": "chat.completion", "created": 0, "model": "test"}
        body["choices"] = [{"index": 0, "message": message, "finish_reason": reason}]
        if turn.usage:
            taken, given, cached, reasoning = turn.usage
            body["usage"] = {
                "prompt_tokens": taken,
                "completion_tokens": given,
                "total_tokens": taken + given,
                "prompt_tokens_details": {
                    "cached_tokens": cached,
                    "cache_write_tokens": turn.cache_writes,
                },
                "completion_tokens_details": {"reasoning_tokens": reasoning},
            }
        return body

    def events(self, turn, request):
        body = self.whole(turn, request)
        (choice,), usage = body.pop("choices"), body.pop("usage", None)
        deltas = [{"role": "assistant"}]
        deltas += [{"reasoning_content": piece} for piece in turn.pieces(turn.reasoning)]
        deltas += [{"content": piece} for piece in turn.pieces(turn.text)]
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            parts = [{**call, "function": {**call["function"], "arguments": ""}}]
            pieces = turn.pieces(call["function"]["arguments"])
            parts += [{"function": {"arguments": piece}} for piece in pieces]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
        choices = [{"delta": delta} for delta in deltas]
        choices.append({"delta": {}, "finish_reason": choice["finish_reason"]})
        chunks = [{"choices": [{"index": 0, **each}]} for each in choices]
        if usage and request.body.get("stream_options", {"include_usage": turn.stream}).get(
            "include_usage"
        ):
            chunks.append({"choices": [], "usage": usage})
        return [*({**body, "object": "chat.completion.chunk", **c} for c in chunks), "[DONE]"]


class Responses:
    paths = ("/responses",)

    def error(self, message, code):
        return {"type": "error", "error": {"message": message, "code": code}}

    def whole(self, turn, request):
        output, number = [], request.number
        if turn.reasoning or turn.signature:
            summary = [{"type": "summary_text", "text": turn.reasoning}] if turn.reasoning else []
            item = {"type": "reasoning", "id": f"rs_{number}", "summary": summary}
            output.append({**item, "encrypted_content": turn.signature or None})
        if turn.text or turn.stop == "refusal":
            part = {"type": "output_text", "text": turn.text, "annotations": []}
            if turn.stop == "refusal":
                part = {"type": "refusal", "refusal": turn.text}
            item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
            output.append({**item, "status": "completed", "content": [part]})
        for id, name, text in turn.numbered(request):
            item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
            output.append({**item, "arguments": text, "status": "completed"})
        body = {"id": f"resp_{number}", "object": "response", "created_at": 0, "model": "test"}
        body |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        body |= {"status": "completed", "error": None, "output": output}
        if turn.stop == "ceiling":
            body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        if turn.usage:
            taken, given, cached, reasoning = turn.usage
            body["usage"] = {
                "input_tokens": taken,
                "output_tokens": given,
                "total_tokens": taken + given,
                "input_tokens_details": {
                    "cached_tokens": cached,
                    "cache_write_tokens": turn.cache_writes or 0,
                },
                "output_tokens_details": {"reasoning_tokens": reasoning},
            }
        return body

    def events(self, turn, request):
        body = self.whole(turn, request)
        begun = {**body, "status": "in_progress", "output": [], "usage": None}
        events = [("created", {"response": begun})]
        for index, item in enumerate(body["output"]):
            at = {"output_index": index}
            blank, kind, text, more = {
                "reasoning": (
                    {"summary": [], "encrypted_content": "partial"},
                    "reasoning_summary_text",
                    turn.reasoning,
                    {"summary_index": 0},
                ),
                "message": (
                    {"content": []},
                    "refusal" if turn.stop == "refusal" else "output_text",
                    turn.text,
                    {"content_index": 0, "logprobs": []},
                ),
                "function_call": (
                    {"arguments": ""},
                    "function_call_arguments",
                    item.get("arguments"),
                    {},
                ),
            }[item["type"]]
            events.append(("output_item.added", {**at, "item": item | blank}))
            for piece in turn.pieces(text):
                events.append(
                    (f"{kind}.delta", {**at, **more, "item_id": item["id"], "delta": piece})
                )
            events.append(("output_item.done", {**at, "item": item}))
        events.append((body["status"], {"response": body}))
        return [
            {"type": f"response.{kind}", "sequence_number": number, **rest}
            for number, (kind, rest) in enumerate(events)
        ]


class Messages:
    paths = (
        "/messages",
        "/invoke",
        "/invoke-with-response-stream",
        ":rawPredict",
        ":streamRawPredict",
    )

    def error(self, message, code):
        return {"type": "error", "error": {"type": code or "api_error", "message": message}}

    def _blocks(self, turn, request):
        """Each block as it starts, and its deltas."""
        if turn.reasoning or turn.signature:
            deltas = [
                {"type": "thinking_delta", "thinking": p} for p in turn.pieces(turn.reasoning)
            ]
            deltas.append({"type": "signature_delta", "signature": turn.signature})
            start = {"type": "thinking", "thinking": "", "signature": ""}
            yield start, deltas, {"thinking": turn.reasoning, "signature": turn.signature}
        if turn.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in turn.pieces(turn.text)]
            yield {"type": "text", "text": ""}, deltas, {"text": turn.text}
        for id, name, text in turn.numbered(request):
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in turn.pieces(text)]
            try:
                arguments = json.loads(text)
            except ValueError:
                arguments = {}
            start = {"type": "tool_use", "id": id, "name": name, "input": {}}
            yield start, deltas, {"input": arguments}

    def whole(self, turn, request):
        ends = {"ceiling": "max_tokens", "refusal": "refusal"}
        body = {"id": f"msg_{request.number}", "type": "message", "role": "assistant"}
        body["model"] = request.body.get("model", "test")
        body["content"] = [start | rest for start, _, rest in self._blocks(turn, request)]
        body["stop_reason"] = ends.get(turn.stop, "tool_use" if turn.calls else "end_turn")
        if turn.usage:
            taken, given, cached, reasoning = turn.usage
            written = 1 if turn.cache_writes is None else turn.cache_writes
            body["usage"] = {
                "input_tokens": taken - cached - written,
                "cache_creation_input_tokens": written,
                "cache_read_input_tokens": cached,
                "output_tokens": given,
                "output_tokens_details": {"thinking_tokens": reasoning},
            }
        return body

    def events(self, turn, request):
        body = self.whole(turn, request)
        begun = {**body, "content": [], "stop_reason": None}
        last = {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}}
        if usage := body.get("usage"):
            begun["usage"] = {**usage, "output_tokens": 1, "output_tokens_details": None}
            last["usage"] = {key: usage[key] for key in usage if key.startswith("output")}
        events = [{"type": "message_start", "message": begun}]
        for index, (start, deltas, _) in enumerate(self._blocks(turn, request)):
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            events.append({"type": "content_block_stop", "index": index})
        return [*events, last, {"type": "message_stop"}]


FORMATS = {"chat": Chat(), "responses": Responses(), "messages": Messages()}
