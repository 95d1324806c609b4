"""Reading a reply of the Responses wire."""

from dataclasses import dataclass, field
from typing import Any

from kotto import _errors as errors
from kotto._conversation.usage import Usage
from kotto._manifest import exact_json
from kotto._providers.remote.draft import Draft, OpenCall, join_text, token_count
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.wires import layout
from kotto._providers.remote.wires.wire import Reader, drop_none
from kotto._render.schema import Json

_UNFINISHED = ("incomplete", "failed", "cancelled")


@dataclass(eq=False)
class _Item:
    latest: Json
    call: OpenCall | None = None
    pieces: list[str] = field(default_factory=list)
    """Its text or its reasoning."""
    done: bool = False

    @property
    def text(self) -> str:
        return join_text(self.pieces)

    @property
    def is_commentary(self) -> bool:
        """Whether it is a remark on the way to an answer, as opposed to the answer."""
        return self.latest["type"] == "message" and self.latest.get("phase") == "commentary"

    def place(self, answered: bool) -> Json | None:
        if self.call:
            return layout.CALL_PLACE
        if self.is_commentary and answered:
            said = {"role": "assistant", "phase": "commentary", "content": self.text}
            return layout.kept({"type": "message", **said})
        if self.latest["type"] == "message":
            return layout.text_place(len(self.text), drop_none({"phase": self.latest.get("phase")}))
        # Only the finished item is sure to hold all of the encrypted content.
        if (
            self.latest["type"] == "reasoning"
            and self.done
            and self.latest.get("encrypted_content")
        ):
            return layout.kept(drop_none(self.latest))
        return None


class ResponsesReader(Reader):
    """Commentary is the reply's text unless an answer follows, which makes it reasoning."""

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._items: list[_Item] = []
        self._known: dict[Any, _Item] = {}
        """By position, and by id: servers leave out either."""
        self._commentary: list[str] = []
        """Held back from listeners until it is known what follows."""

    @property
    def is_thinking(self) -> bool:
        return any(i.latest["type"] == "reasoning" and not i.done for i in self._items[-1:])

    def read_whole(self, body: Json) -> None:
        if body.get("error") or body.get("status") in ("failed", "cancelled"):
            raise parse_error(body.get("error") or f"the response was {body['status']}")
        if body.get("status") in ("queued", "in_progress"):
            return
        self.draft.identify(body)
        for index, item in enumerate(map(self._as_call, body["output"] or ())):
            self._complete(self._find(index, item) or self._begin(index, item), item)
        self._settle()
        self._usage(body.get("usage"))
        self._finish(body)

    def read_event(self, event: Json) -> None:
        kind, index = event.get("type", "").removeprefix("response."), event.get("output_index")
        match kind:
            case "output_item.added":
                self._begin(index, self._as_call(event["item"]))
            case "output_item.done":
                done = self._as_call(event["item"])
                self._complete(self._find(index, done) or self._begin(index, done), done)
            case "function_call_arguments.delta":
                if call := self._item_for(event, "function_call").call:
                    self.draft.add_arguments(call, event["delta"])
            case "function_call_arguments.done":
                if (item := self._item_for(event, "function_call")).call and not item.done:
                    self.draft.settle_arguments(item.call, event.get("arguments"))
            case "output_text.delta":
                self._extend(self._item_for(event, "message"), event["delta"])
            case "output_text.done":
                self._catch_up(self._item_for(event, "message"), event.get("text") or "")
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._extend(self._item_for(event, "reasoning"), event["delta"])
            case "refusal.delta":
                self.draft.grow(len(event["delta"]))
                self.draft.refusal += event["delta"]
            case "completed" | "incomplete" | "failed":
                self.ended = True
                told = event["response"].get("status")
                status = told if told in _UNFINISHED else kind
                self.read_whole({"output": (), **event["response"], "status": status})

    def state(self) -> tuple[Any, bool]:
        answered = self._is_answered()
        return layout.state([place for item in self._items if (place := item.place(answered))])

    def _as_call(self, item: Json) -> Json:
        """Return a search for tools as the call to `find_tools` that it stands for."""
        if item["type"] != "tool_search_call" or item.get("execution") == "server":
            return item
        given = item.get("arguments")
        arguments = given if isinstance(given, str) else exact_json.dumps(given)
        call = {"type": "function_call", "name": self.draft.tools.finder, "arguments": arguments}
        return item | call | {"call_id": item.get("call_id") or item.get("id")}

    def _find(self, index: int | None, item: Json) -> _Item | None:
        at = self._items[index] if index is not None and index < len(self._items) else None
        by_id = self._known.get(item.get("id"))
        by_position = self._known.get(index)
        if by_id and by_position and by_position.latest.get("id") == item.get("id"):
            by_id = by_position  # Some servers give every item the same id.
        for found in (by_id, by_position, at):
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
            self.draft.add_text(self._take_commentary())
            item.call = self.draft.open_call(start.get("call_id"), start.get("name"))
        self._items.append(item)
        self._known |= {key: item for key in (index, start.get("id")) if key is not None}
        return item

    def _extend(self, item: _Item, text: str) -> None:
        if not text:
            return
        item.pieces.append(text)
        if item.is_commentary:
            self.draft.grow(len(text))
            self._commentary.append(text)
        elif item.latest["type"] == "message":
            self.draft.add_reasoning(self._take_commentary())
            self.draft.add_text(text)
        else:
            self.draft.add_reasoning(text)

    def _take_commentary(self) -> str:
        text, self._commentary = join_text(self._commentary), []
        return text

    def _catch_up(self, item: _Item, text: str) -> bool:
        """Add the end of the text that the deltas left out. Return whether they were its start."""
        if continues := text.startswith(had := item.text):
            self._extend(item, text[len(had) :])
        return continues

    def _complete(self, item: _Item, final: Json) -> None:
        """Take the finished item. It corrects its deltas, but can only add to an earlier copy."""
        again, item.done = item.done, True
        self.draft.grow(len(final.get("encrypted_content") or ""))
        if again:
            item.latest = final | {key: value for key, value in item.latest.items() if value}
        else:
            item.latest = {"phase": item.latest.get("phase"), **drop_none(final)}
        if call := item.call:
            call.id = str(item.latest.get("call_id") or call.id)
            call.name = str(item.latest.get("name") or call.name)
            arguments = final.get("arguments")
            if not again or str(arguments).startswith(join_text(call.pieces)):
                self.draft.settle_arguments(call, arguments)
            call.may_hide_cut |= final.get("status") == "incomplete"
        elif final["type"] in ("message", "reasoning"):
            parts = final.get("summary") or final.get("content") or ()
            text = "".join(part.get("text") or "" for part in parts)
            # A summary does not replace the full reasoning that was streamed.
            corrects = text and (final["type"] == "message" or len(text) > len(item.text))
            if not self._catch_up(item, text) and corrects and not again:
                self.draft.grow(len(text))
                item.pieces = [text]
            refusal = "".join(part.get("refusal") or "" for part in parts)
            self.draft.refusal = refusal or self.draft.refusal

    def _is_answered(self) -> bool:
        messages = (item for item in self._items if item.latest["type"] == "message")
        return any(item.text.strip() for item in messages if not item.is_commentary)

    def _settle(self) -> None:
        answered = self._is_answered()
        text: list[str] = []
        reasoning: list[str] = []
        for item in self._items:
            is_text = item.latest["type"] == "message" and not (answered and item.is_commentary)
            (text if is_text else reasoning).append(item.text)
        self.draft.settle_reasoning(join_text(reasoning))
        self.draft.settle_text(join_text(text))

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
            token_count(report, "input_tokens_details", "cache_write_tokens"),
        )
