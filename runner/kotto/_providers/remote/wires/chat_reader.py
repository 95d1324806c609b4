"""Reading a reply of the Chat Completions wire, in all the forms that servers give it."""

from decimal import Decimal
from typing import Any

from kotto import _errors as errors
from kotto._conversation.usage import Usage
from kotto._manifest import exact_json
from kotto._providers.remote.draft import Draft, OpenCall, token_count
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.wires.wire import Reader, drop_none
from kotto._render.schema import Json

_GROWING = ("text", "summary")
_FILTERED = (
    *("content_filter", "refusal", "safety", "recitation", "blocklist", "prohibited_content"),
    *("spii", "sensitive", "guardrail"),
)
# Where servers report each count, the usual place first.
_REASONING = ("completion_tokens_details.reasoning_tokens", "reasoning_tokens")
_CACHE_READS = (
    *("prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens", "cached_tokens"),
    *("num_cached_tokens", "cache_read_input_tokens"),
)
_CACHE_WRITES = (
    *("prompt_tokens_details.cache_write_tokens", "prompt_tokens_details.cache_creation_tokens"),
    "cache_creation_input_tokens",
)


class ChatReader(Reader):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._by_index: dict[Any, OpenCall] = {}
        self._extras: dict[OpenCall | None, Any] = {}
        self._reasoning_content: list[str] = []
        self._details: list[Json] = []
        self._reasoning_field: int | None = None
        self._report: Json = {}

    def read_whole(self, body: Json) -> None:
        _raise_early_stop(body)
        self.draft.identify(body)
        choice = body["choices"][0]
        self._content(choice["message"])
        for each in choice["message"].get("tool_calls") or ():
            self._extend(self.draft.open_call(each.get("id"), None), each)
        self._usage(body)
        self._finish(choice.get("finish_reason") or "stop")

    def read_event(self, event: Json) -> None:
        _raise_early_stop(event)
        if not self.draft.id or event.get("usage"):
            self.draft.identify(event)
        self._usage(event)
        for choice in (event.get("choices") or ())[:1]:
            whole = choice.get("message")
            delta = choice.get("delta") or (not self.draft.size and whole) or {}
            if len(delta) > ("tool_calls" in delta):
                self._content(delta)
            for each in delta.get("tool_calls") or ():
                self._extend(self._call_for(each), each)
            if reason := choice.get("finish_reason"):
                if whole and whole is not delta:
                    self._settle(whole)
                self._finish(reason)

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
        """Take the bad call out of Groq's error, so that the loop can tell the model of it."""
        if not isinstance(fault.body, dict) or fault.body.get("code") != "tool_use_failed":
            return False
        attempt = str(fault.body.get("failed_generation") or "")
        try:
            written = exact_json.loads(attempt)
            name, arguments = str(written["name"]), written["arguments"]
        except (ValueError, LookupError, TypeError):
            self.draft.add_text(attempt)
        else:
            self.draft.add_arguments(self.draft.open_call("", name), arguments)
        self.draft.stop = "end"
        return True

    def _content(self, part: Json) -> None:
        draft = self.draft
        # Some servers give the same reasoning in two fields, so only the first one seen is read.
        for field, text in enumerate(_reasoning_texts(part)):
            if text and self._reasoning_field in (None, field):
                self._reasoning_field = field
                draft.add_reasoning(text)
        if part.get("reasoning_content"):
            self._reasoning_content.append(part["reasoning_content"])
        for detail in part.get("reasoning_details") or ():
            self._detail(detail)
        draft.add_text(_text_of(part.get("content")))
        if refusal := part.get("refusal"):
            draft.grow(len(refusal))
            draft.refusal += refusal
        if part.get("extra_content"):
            self._extras[None] = part["extra_content"]

    def _settle(self, message: Json) -> None:
        """Take what the deltas left out from a last chunk that repeats the whole message."""
        draft = self.draft
        if text := _text_of(message.get("content")):
            draft.settle_text(text)
        if reasoning := next(filter(None, _reasoning_texts(message)), None):
            draft.settle_reasoning(reasoning)
        if message.get("reasoning_content"):
            self._reasoning_content = [message["reasoning_content"]]
        self._details = message.get("reasoning_details") or self._details
        for at, each in enumerate(message.get("tool_calls") or ()):
            function = each.get("function") or {}
            call = (
                draft.calls[at] if at < len(draft.calls) else draft.open_call(each.get("id"), None)
            )
            self._extend(call, {**each, "function": {"name": function.get("name")}})
            draft.settle_arguments(call, function.get("arguments"))

    def _detail(self, detail: Json) -> None:
        """Add a piece of a reasoning block. A stream sends many, which must go back as one."""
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
        """Return the call that a delta belongs to. Indexes and ids may be missing or repeated."""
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

    def _finish(self, reason: str) -> None:
        match reason.lower():
            case "length" | "max_tokens":
                self.draft.stop = "ceiling"
            case "model_length" | "model_context_window_exceeded":
                self.draft.stop = "window"
            case "error" | "abort" | "insufficient_system_resource" | "network_error":
                raise parse_error(f"the reply ended in {reason}")
            case other if "malformed_function_call" in other:
                raise Fault(errors.MalformedReplyError, reason)
            case other:
                self.draft.stop = "refusal" if other.startswith(_FILTERED) else "end"

    def _usage(self, body: Json) -> None:
        first = (body.get("choices") or [{}])[0]
        if not (body.get("usage") or "x_groq" in body or "usage" in first):
            return
        holders = (first, body.get("x_groq") or {}, body)
        if not (reports := [each["usage"] for each in holders if each.get("usage")]):
            return
        for each in reports:  # Each is a running total, but may leave out what an earlier one had.
            self._report |= drop_none(each)
        report = self._report
        taken, given = (
            token_count(report, "prompt_tokens"),
            token_count(report, "completion_tokens"),
        )
        reasoning = _first_count(report, _REASONING)
        # Gemini and xAI count reasoning in the total, but not in the completion.
        total = token_count(report, "total_tokens") or 0
        if taken is not None and given is not None and total > taken + given:
            given, reasoning = total - taken, reasoning or total - taken - given
        cached, written = _first_count(report, _CACHE_READS), _first_count(report, _CACHE_WRITES)
        # OpenRouter tells what it billed, which is only its fee if the user brought a key.
        billed = report.get("cost") if report.get("is_byok") is False else None
        cost = Decimal(str(billed)) if type(billed) in (int, float, Decimal) else None
        cost = cost if cost is not None and cost.is_finite() and cost >= 0 else None
        self.draft.usage = Usage(taken, given, 1, cached, reasoning, written, cost=cost)


def _first_count(report: Json, paths: tuple[str, ...]) -> int | None:
    """Return the first count above 0. A gateway may leave 0 in the usual place."""
    counts = [token_count(report, *p.split(".")) for p in paths if p.partition(".")[0] in report]
    return next(filter(None, counts), 0 if 0 in counts else None)


def _raise_early_stop(body: Json) -> None:
    """Raise the fault that Groq and routers put beside the content, under a status of 200."""
    for holder in (body.get("x_groq") or {}, *(body.get("choices") or ())[:1]):
        if holder.get("error"):
            raise parse_error(holder["error"])


def _text_of(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return "".join(piece.get("text") or "" for piece in content)


def _reasoning_texts(part: Json) -> tuple[Any, ...]:
    """Return the reasoning from each of the places where servers put it."""
    content, details = part.get("content"), part.get("reasoning_details") or ()
    pieces = content if isinstance(content, list) else ()
    return (
        part.get("reasoning_content") or part.get("reasoning"),
        "".join(_text_of(piece.get("thinking")) or "" for piece in pieces),
        "".join(each.get("text") or each.get("summary") or "" for each in details),
    )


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
