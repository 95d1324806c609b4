"""Vercel's AI stream: reading what `useChat` posts, and writing an answer as its chunks."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from kotto._conversation.media import Document, Image
from kotto._engine.records.decisions import Returned
from kotto.ui import _protocol as protocol
from kotto.ui._answer import Answer, Call, Text
from kotto.ui._protocol import Exchange, Posted, Sent, Writer, need, objects

_STATES = {
    "open": "input-available",
    "done": "output-available",
    "failed": "output-error",
    "declined": "output-denied",
}
_BROKEN_OFF = " […]"
"""Ends a text that is void. The protocol has no way to take text back."""


def read(body: dict[str, Any]) -> tuple[Posted, "VercelWriter"]:
    posted = Posted(protocol.thread_id(body.get("id"), "`id`"))
    # The SDK's guide to stored chats has the client send only `message`.
    alone = "messages" not in body and "message" in body
    messages = objects([body["message"]] if alone else body.get("messages"), "messages")
    said = [at for at, each in enumerate(messages) if each.get("role") in ("user", "assistant")]
    for at in [at for at in said if messages[at]["role"] == "user"][-1:]:
        posted.message, posted.is_last = _sent(messages[at], f"messages[{at}]"), at == said[-1]
    answers = {}
    for at in (at for at in said if messages[at]["role"] == "assistant"):
        parts = objects(messages[at].get("parts"), f"messages[{at}].parts")
        answers[str(messages[at].get("id"))] = parts
        for number, part in enumerate(parts):
            _read_decision(part, posted, f"messages[{at}].parts[{number}].approval")
    return posted, VercelWriter(answers)


def _sent(message: dict[str, Any], where: str) -> Sent:
    id = protocol.message_id(message.get("id"), f"`{where}.id`")
    texts, files = list[str](), list[Image | Document]()
    for at, part in enumerate(objects(message.get("parts"), f"{where}.parts")):
        place = f"{where}.parts[{at}]"
        if part.get("type") == "text":
            texts.append(need(part.get("text"), str, f"{place}.text"))
        elif part.get("type") == "file":
            url = need(part.get("url"), str, f"{place}.url")
            kind, name = (str(part.get(key) or "") for key in ("mediaType", "filename"))
            files.append(protocol.read_file(url, kind, name, place))
    return Sent(id, "\n\n".join(texts), tuple(files))


def _read_decision(part: dict[str, Any], posted: Posted, where: str) -> None:
    approval = part.get("approval")
    if part.get("state") == "approval-responded":
        id = need(need(approval, dict, where).get("id"), str, f"{where}.id")
        posted.decisions[id] = protocol.verdict(need(approval, dict, where), where)
    elif part.get("state") == "output-available" and isinstance(approval, dict):
        # `addToolOutput` leaves the question on the part.
        descriptor = approval.get("descriptor")
        asked = isinstance(descriptor, dict) and descriptor.get("needs") == "result"
        if asked and "approved" not in approval:
            id = need(approval.get("id"), str, f"{where}.id")
            posted.decisions[id] = Returned(part.get("output"))


class VercelWriter(Writer):
    """`answers` holds the parts of the client's messages. It goes on with one that it has."""

    headers: ClassVar[dict[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}

    def __init__(self, answers: dict[str, list[dict[str, Any]]] | None = None) -> None:
        super().__init__()
        self._answers = answers or {}
        self._texts: list[object] = []
        self._inputs: dict[str, object] = {}
        self._step: int | None = None
        self._text_id = ""
        """Set while a text is open. It is closed late, so that it can still be marked as void."""

    def begin(self, answer: Answer) -> None:
        super().begin(answer)
        for part in self._answers.get(answer.id, ()):
            if part.get("type") == "text":
                self._texts.append(part.get("text"))
            elif "toolCallId" in part:
                self._inputs[str(part["toolCallId"])] = part.get("input")
        self._write("start", messageId=answer.id, messageMetadata=_metadata(answer))

    def said(self, text: Text) -> None:
        if text.text in self._texts:
            self._texts.remove(text.text)
        else:
            super().said(text)

    def text_started(self, text: Text) -> None:
        self._enter_step(text.turn)
        self._text_id = str(text.turn)
        self._write("text-start", id=self._text_id)

    def text_added(self, piece: str) -> None:
        self._write("text-delta", id=self._text_id, delta=piece)

    def text_withdrawn(self) -> None:
        if self._text_id:
            self.text_added(_BROKEN_OFF)
        self._close_text(providerMetadata={"kotto": {"withdrawn": True}})

    def called(self, call: Call) -> None:
        if call.id not in self._inputs:
            self._enter_step(call.turn)
            self._write_input(call)

    def returned(self, call: Call) -> None:
        self._write(f"tool-{_STATES[call.status]}", toolCallId=call.id, **_output(call))

    def retrying(self) -> None:
        self._write("data-retry", data={}, transient=True)

    def finish(self) -> None:
        answer = self.answer
        self._close_text()
        for call in answer.asked:
            assert call.question
            if self._inputs.get(call.id) != _input(call):
                self._write_input(call)
            self._write(
                "tool-approval-request",
                approvalId=answer.question_id(call.question),
                toolCallId=call.id,
                approvalDescriptor=protocol.describe(call.question),
            )
        if self._step is not None:
            self._write("finish-step")
        if answer.status == "cancelled":
            self._write("abort")
        reason = {"done": "stop", "paused": "tool-calls", "failed": "error"}.get(answer.status)
        # The client reads nothing after an error.
        self._write("finish", finishReason=reason or "other", messageMetadata=_metadata(answer))
        if answer.failure:
            self._write("error", errorText=answer.failure.message)
        self._lines.append("data: [DONE]\n\n")

    def _write_input(self, call: Call) -> None:
        self._inputs[call.id] = given = _input(call)
        fields = {"toolName": call.name, "input": given, "providerExecuted": True}
        self._write("tool-input-available", toolCallId=call.id, **fields)

    def _enter_step(self, turn: int) -> None:
        self._close_text()
        if turn != self._step:
            if self._step is not None:
                self._write("finish-step")
            self._step = turn
            self._write("start-step")

    def _close_text(self, **fields: object) -> None:
        if self._text_id:
            self._write("text-end", id=self._text_id, **fields)
            self._text_id = ""


def messages(exchanges: Sequence[Exchange]) -> list[dict[str, Any]]:
    """Return a thread as the `messages` that `useChat` starts from."""
    made: list[dict[str, Any]] = []
    for id, input, answer in exchanges:
        made.append({"id": id, "role": "user", "parts": [{"type": "text", "text": input.text}]})
        parts, metadata = list(_parts(answer)), _metadata(answer)
        made.append({"id": answer.id, "role": "assistant", "metadata": metadata, "parts": parts})
    return made


def _metadata(answer: Answer) -> dict[str, Any]:
    error = answer.failure._asdict() if answer.failure else None
    return {"run": answer.run_id, "status": answer.status, "error": error}


def _parts(answer: Answer) -> Iterator[dict[str, Any]]:
    step = None
    for part in answer.parts:
        if part.turn != step:
            step = part.turn
            yield {"type": "step-start"}
        if isinstance(part, Text):
            yield {"type": "text", "text": part.text, "state": "done"}
            continue
        made = {"type": f"tool-{part.name}", "toolCallId": part.id, "state": _STATES[part.status]}
        more = {"input": _input(part), "providerExecuted": True, **_output(part)}
        if part.question:
            asked = answer.question_id(part.question)
            more["approval"] = {"id": asked, "descriptor": protocol.describe(part.question)}
            made["state"] = "approval-requested"
        elif part.status == "declined":
            more["approval"] = {"id": part.id, "approved": False, "reason": part.result}
        yield made | more


def _integer(digits: str) -> int | str:
    """JavaScript would round a large one, and its user approve of another number than runs."""
    return int(digits) if len(digits) < 18 and abs(int(digits)) < 2**53 else digits


def _input(call: Call) -> object:
    return json.loads(protocol.dumps(call.arguments), parse_int=_integer)


def _output(call: Call) -> dict[str, Any]:
    if call.status == "done":
        with suppress(ValueError, RecursionError):
            return {"output": json.loads(call.result, parse_int=_integer)}
        return {"output": call.result}
    return {"errorText": call.result} if call.status == "failed" else {}
