"""A run's log as the rows of a timeline: generations, their turns, and the calls of each turn."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kotto._conversation.messages import Message
from kotto._conversation.usage import Usage, spell_dollars
from kotto._journal.logs import Logged
from kotto._loop import events as ev
from kotto._loop.data import Outcome
from kotto._manifest import exact_json

_PREVIEW = 160
_VERDICTS = {"run": "approved", "edit": "edited", "refuse": "declined", "return": "answered"}


@dataclass
class Row:
    key: str
    kind: str
    title: str
    start: float
    """In seconds of the run's own clock, which stands still while the run waits."""
    end: float | None = None
    status: str = ""
    preview: str = ""
    usage: Usage | None = None
    """With that of the rows below it."""
    details: dict[str, str] = field(default_factory=dict)
    """Whole texts, by their headings."""
    parent: "Row | None" = field(default=None, repr=False)
    children: list["Row"] = field(default_factory=list)


class Timeline:
    def __init__(self, log: Sequence[Logged]) -> None:
        self.seconds = 0.0
        self.rows: dict[str, Row] = {}
        self.turns: list[str] = []
        """For each reply in the log, the id of its generation."""
        self.error = ""
        self._top: list[Row] = []
        self._last: dict[str, float] = {}
        """The time of each generation's latest event, which is when its next request began."""
        before, is_idle = log[0].time if log else 0.0, False
        for event, time, *_ in log:
            at_top = event.parent_id is None
            resumes = at_top and isinstance(event, ev.RunStarted) and not event.opening
            self.seconds += 0 if is_idle or resumes else max(time - before, 0)
            before = time
            if at_top and isinstance(event, ev.RunStarted | ev.RunFinished):
                is_idle = isinstance(event, ev.RunFinished) and event.outcome != "done"
            self._take(event)
            self._last[event.run_id] = self.seconds

    def listed(self) -> list[dict[str, Any]]:
        """Return the rows from top to bottom, without their whole texts."""
        return [
            {
                "key": row.key,
                "kind": row.kind,
                "depth": depth,
                "title": row.title[:_PREVIEW],
                "preview": row.preview[:_PREVIEW],
                "status": row.status,
                "start": round(row.start, 4),
                "seconds": None if row.end is None else round(row.end - row.start, 4),
                "usage": row.usage and describe_usage(row.usage),
            }
            for depth, row in _walk(self._top, 0)
        ]

    def _take(self, event: ev.Event) -> None:
        now, generation = self.seconds, self.rows.get(f"generation {event.run_id}")
        if generation is None:
            return self._start(event) if isinstance(event, ev.RunStarted) else None
        match event:
            case ev.RunStarted():
                generation.end, generation.status = None, ""
                generation.details.pop("Error", None)
                self.error = self.error if event.parent_id else ""
            case ev.Reply():
                self._add_turn(generation, event)
            case ev.Retry(error, model):
                self._add_note(generation, "Retry", error, {"Asked next": model})
            case ev.Corrected(text):
                self._add_note(generation, "Sent back", text)
            case ev.SummaryPlanned():
                self._add_note(generation, "Summary", "The history no longer fits.", status="")
            case ev.RequestFailed(outcome) | ev.Ended(outcome):
                self._note_outcome(generation, outcome)
            case ev.RunFinished(outcome):
                generation.end, generation.status = now, outcome
                if outcome == "failed" and "Error" in generation.details:
                    self._add_note(generation, "Error", generation.details["Error"])
                    self.error = self.error if event.parent_id else generation.details["Error"]
                else:
                    generation.details.pop("Error", None)
            case ev.CallStarted(call) if row := self.rows.get(f"call {call.id}"):
                row.start, row.end, row.status = now, None, "running"
            case ev.CallPaused(id) | ev.CallBlocked(id) if row := self.rows.get(f"call {id}"):
                row.status = "paused"
            case ev.CallDecided(id, decision) if row := self.rows.get(f"call {id}"):
                row.status = _VERDICTS[decision.verdict]
                row.details["Decision"] = f"{row.status}\n{indented(decision.text)}".strip()
            case ev.CallFinished(call) if row := self.rows.get(f"call {call.id}"):
                row.start = row.start if row.status == "running" else now
                row.end = row.start + event.seconds if event.seconds and not row.children else now
                row.status = event.status or ("failed" if event.failed else "done")
                row.details["Result"] = indented(event.result)
                result = f"handed to {event.handoff.agent}" if event.handoff else event.result
                row.preview = f"→ {result[:_PREVIEW]}"
                if event.outcome:
                    self._note_outcome(generation, event.outcome)

    def _start(self, event: ev.RunStarted) -> None:
        opening = event.opening
        title = " · ".join(filter(None, [event.agent or "Generation", event.label]))
        row = Row(f"generation {event.run_id}", "generation", title, self.seconds, usage=Usage())
        row.preview = input_text(opening.inputs if opening else ())
        row.details = {"Input": row.preview, "Model": event.model}
        row.parent = self.rows.get(f"call {opening.place}") if opening else None
        (row.parent.children if row.parent else self._top).append(row)
        self.rows[row.key] = row

    def _add_turn(self, generation: Row, reply: ev.Reply) -> None:
        message, began = reply.message, self._last[reply.run_id]
        self.turns.append(reply.run_id)
        number = len(self.turns)
        row = Row(f"turn {number}", "turn", f"Turn {number}", began, self.seconds, "done")
        row.preview = message.text or ", ".join(f"calls {call.name}" for call in message.calls)
        made = "\n".join(f"{call.name} {call.arguments}" for call in message.calls)
        texts = {"Reasoning": message.reasoning, "Text": message.text, "Calls": made}
        row.details = {name: text for name, text in texts.items() if text}
        row.details["Model"], row.usage = reply.model, reply.usage
        above: Row | None = generation
        while above:
            above.usage, above = (above.usage or Usage()) + reply.usage, above.parent
        added = [row]
        for call in message.calls:
            made_row = Row(
                f"call {call.id}", "call", _spelled(call.name, call.arguments), self.seconds
            )
            made_row.details["Arguments"] = indented(call.arguments)
            made_row.parent = generation
            added.append(made_row)
        generation.children += added
        self.rows.update((each.key, each) for each in added)

    def _add_note(
        self,
        generation: Row,
        title: str,
        text: str,
        more: dict[str, str] | None = None,
        status: str = "failed",
    ) -> None:
        began = self._last[generation.key.partition(" ")[2]]
        row = Row(f"note {len(self.rows)}", "note", title, began, self.seconds, status, text)
        row.details = {title: text, **(more or {})}
        generation.children.append(row)
        self.rows[row.key] = row

    def _note_outcome(self, generation: Row, outcome: Outcome) -> None:
        if outcome.kind == "failed":
            generation.details["Error"] = outcome.error_text
        elif outcome.value is not None:
            generation.details["Answer"] = indented(outcome.value)


def _walk(rows: Sequence[Row], depth: int) -> Iterator[tuple[int, Row]]:
    for row in rows:
        yield depth, row
        yield from _walk(row.children, depth + 1)


def _spelled(name: str, arguments: str) -> str:
    with suppress(ValueError, RecursionError, AttributeError):
        pairs = exact_json.loads(arguments or "{}").items()
        return f"{name}({', '.join(f'{key}={exact_json.dumps(each)}' for key, each in pairs)})"
    return f"{name}({arguments})"


def indented(text: str) -> str:
    """Return an object or an array over several lines, unless that would change a number."""
    with suppress(ValueError, RecursionError, TypeError):
        if isinstance(value := exact_json.loads(text), dict | list):
            return json.dumps(value, indent=2, ensure_ascii=False)
    return text


def input_text(messages: Sequence[Message]) -> str:
    return "\n".join(line for each in messages for line in (each.text, *attachments(each)) if line)


def attachments(message: Message) -> list[str]:
    """Return a line for each picture and document."""
    pictures = [f"[picture: {each.media_type}]" for each in message.images]
    return [*pictures, *(f"[document: {d.name or d.media_type}]" for d in message.documents)]


def describe_usage(usage: Usage) -> dict[str, Any]:
    cost = usage.cost
    return {
        "turns": usage.turns,
        "input": usage.input_tokens,
        "output": usage.output_tokens,
        "cached": usage.cached_input_tokens,
        "cost": None if cost is None else spell_dollars(cost),
    }
