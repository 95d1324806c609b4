"""AG-UI: reading a `RunAgentInput`, and writing an answer as its events and messages."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from kotto._conversation.media import Document, Image
from kotto._engine.records.decisions import Returned, Verdict
from kotto.ui import _protocol as protocol
from kotto.ui._answer import Answer, Call, Text
from kotto.ui._protocol import Exchange, Posted, Refusal, Sent, Writer, dumps, need, objects

_APPROVAL = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}
_RESULT = {"type": "object", "properties": {"result": {}}, "required": ["result"]}


def read(body: dict[str, Any]) -> tuple[Posted, "AgUiWriter"]:
    posted = Posted(protocol.thread_id(body.get("threadId"), "`threadId`"))
    messages = objects(body.get("messages"), "messages")
    # A client may put its own context after the user's message.
    said = [at for at, m in enumerate(messages) if m.get("role") in ("user", "assistant", "tool")]
    for at in [at for at in said if messages[at]["role"] == "user"][-1:]:
        posted.message, posted.is_last = _sent(messages[at], f"messages[{at}]"), at == said[-1]
    for at, entry in enumerate(objects(body.get("resume") or [], "resume")):
        id = need(entry.get("interruptId"), str, f"resume[{at}].interruptId")
        posted.decisions[id] = _decision(entry, f"resume[{at}]")
    return posted, AgUiWriter(posted.thread, need(body.get("runId") or "", str, "runId"), messages)


def _sent(message: dict[str, Any], where: str) -> Sent:
    id, content = protocol.message_id(message.get("id"), f"`{where}.id`"), message.get("content")
    if not isinstance(content, list):
        return Sent(id, need(content, str, f"{where}.content"))
    texts, files = list[str](), list[Image | Document]()
    for at, part in enumerate(objects(content, f"{where}.content")):
        place = f"{where}.content[{at}]"
        if part.get("type") == "text":
            texts.append(need(part.get("text"), str, f"{place}.text"))
        elif part.get("type") in ("image", "document"):
            source = need(part.get("source"), dict, f"{place}.source")
            data = need(source.get("value"), str, f"{place}.source.value")
            files.append(protocol.read_file(data, f"{part['type']}/", "", place))
        else:
            raise Refusal(400, f"`{place}` must be of the type text, image or document.")
    return Sent(id, "\n\n".join(texts), tuple(files))


def _decision(entry: dict[str, Any], where: str) -> Verdict:
    if entry.get("status") == "cancelled":
        return False
    if entry.get("status") != "resolved":
        raise Refusal(400, f'`{where}.status` must be "resolved" or "cancelled".')
    payload = need(entry.get("payload"), dict, f"{where}.payload")
    # To ignore them would run a call that the user has not approved.
    if payload.get("editedArgs") is not None:
        raise Refusal(400, f"`{where}` has `editedArgs`. A client can only approve or decline.")
    if "result" in payload and "approved" not in payload:
        return Returned(payload["result"])
    return protocol.verdict(payload, f"{where}.payload")


class AgUiWriter(Writer):
    """`messages` are the client's. They are only ever sent back to it, in a snapshot."""

    def __init__(self, thread: str, run: str = "", messages: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__()
        self._ids = {"threadId": thread, "runId": run or os.urandom(8).hex()}
        self._others = list(messages)
        self._has: dict[str, object] = {}
        """What the client has of this answer: the content or the arguments, by id."""
        self._interrupts: list[dict[str, Any]] = []
        self._text_id = ""
        self._write("RUN_STARTED", **self._ids)

    def catch_up(self, exchanges: Sequence[Exchange], followed: str = "") -> None:
        """Give the whole thread, but for the answer of the run that is streamed next."""
        self._others = []
        for id, input, answer in exchanges:
            self._others.append({"id": id, "role": "user", "content": input.text})
            if answer.run_id != followed:
                self._others += _messages(answer)
                self._interrupts += _interrupts(answer)
        self._write("MESSAGES_SNAPSHOT", messages=self._others)

    def finish_empty(self) -> None:
        self._write("RUN_FINISHED", **self._ids)

    def begin(self, answer: Answer) -> None:
        super().begin(answer)
        given, self._others = self._others, []
        for message in given:
            if not str(message.get("id")).startswith(f"{answer.id}-"):
                self._others.append(message)
                continue
            self._has[message["id"]] = message.get("content")
            calls = message.get("toolCalls")
            for call in calls if isinstance(calls, list) else ():
                if isinstance(call, dict) and isinstance(function := call.get("function"), dict):
                    self._has[f"call {call.get('id')}"] = function.get("arguments")

    def said(self, text: Text) -> None:
        if self._has.get(_turn_id(self.answer, text)) != text.text:
            super().said(text)

    def text_started(self, text: Text) -> None:
        self._text_id = _turn_id(self.answer, text)
        if self._has.get(self._text_id):  # The client would add the text to a part of it.
            self._snapshot(without=text)
        self._write("TEXT_MESSAGE_START", messageId=self._text_id, role="assistant")

    def text_added(self, piece: str) -> None:
        self._write("TEXT_MESSAGE_CONTENT", messageId=self._text_id, delta=piece)

    def text_ended(self) -> None:
        self._write("TEXT_MESSAGE_END", messageId=self._text_id)

    def text_withdrawn(self) -> None:
        self._snapshot()

    def called(self, call: Call) -> None:
        if f"call {call.id}" not in self._has:
            self._write_call(call)

    def returned(self, call: Call) -> None:
        result = _result(call)
        if self._has.get(result["id"]) != call.result:
            fields = {"toolCallId": call.id, "content": call.result, "metadata": result["metadata"]}
            self._write("TOOL_CALL_RESULT", messageId=result["id"], role="tool", **fields)

    def retrying(self) -> None:
        self._write("CUSTOM", name="retry", value={})

    def finish(self) -> None:
        answer = self.answer
        if answer.failure:
            return self._write("RUN_ERROR", **answer.failure._asdict())
        for call in answer.asked:
            if self._has.get(f"call {call.id}") != dumps(call.arguments):
                self._write_call(call)
        outcome: dict[str, Any] = {"type": "success"}
        if interrupts := [*self._interrupts, *_interrupts(answer)]:
            outcome = {"type": "interrupt", "interrupts": interrupts}
        elif answer.status == "cancelled":
            outcome = {"type": "cancelled"}
        self._write(
            "RUN_FINISHED", **self._ids, outcome=outcome, metadata={"status": answer.status}
        )

    def _write_call(self, call: Call) -> None:
        arguments = self._has[f"call {call.id}"] = dumps(call.arguments)
        named = {"toolCallName": call.name, "parentMessageId": _turn_id(self.answer, call)}
        self._write("TOOL_CALL_START", toolCallId=call.id, **named)
        self._write("TOOL_CALL_ARGS", toolCallId=call.id, delta=arguments)
        self._write("TOOL_CALL_END", toolCallId=call.id)

    def _snapshot(self, without: Text | None = None) -> None:
        self._has.clear()
        own = _messages(self.answer, without)
        self._write("MESSAGES_SNAPSHOT", messages=[*self._others, *own])


def _turn_id(answer: Answer, part: Text | Call) -> str:
    return f"{answer.id}-{part.turn}"


def _result(call: Call) -> dict[str, Any]:
    return {
        "id": f"{call.id}-result",
        "role": "tool",
        "toolCallId": call.id,
        "content": call.result,
        "metadata": {"status": call.status},
    }


def _messages(answer: Answer, without: Text | None = None) -> list[dict[str, Any]]:
    messages: dict[object, dict[str, Any]] = {}
    for part in (part for part in answer.parts if part is not without):
        turn = messages.setdefault(part.turn, {"id": _turn_id(answer, part), "role": "assistant"})
        if isinstance(part, Text):
            turn["content"] = part.text
            continue
        function = {"name": part.name, "arguments": dumps(part.arguments)}
        made = {"id": part.id, "type": "function", "function": function}
        turn.setdefault("toolCalls", []).append(made)
        if part.status != "open":
            messages[part.id] = _result(part)
    return list(messages.values())


def _interrupts(answer: Answer) -> Iterator[dict[str, Any]]:
    for call in answer.asked:
        assert call.question
        needs_result = call.question.needs == "result"
        yield {
            "id": answer.question_id(call.question),
            "reason": "input_required" if needs_result else "tool_call",
            "toolCallId": call.id,
            "message": f"{call.name} needs {'an answer' if needs_result else 'approval'}.",
            "responseSchema": _RESULT if needs_result else _APPROVAL,
            "metadata": protocol.describe(call.question),
        }
