"""What the page reads of a journal, as JSON data. Each method waits for the store."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import Any, get_args

from kotto._conversation.exchange import Request
from kotto._engine.records.decisions import describe_terms
from kotto._engine.records.record import DAMAGE
from kotto._engine.records.run_info import RunInfo, RunStatus
from kotto._errors import JournalError, UsageError
from kotto._journal import listing, rows
from kotto._journal.journal import Journal
from kotto._journal.rows import RunRow
from kotto._loop import events as ev
from kotto._loop.codec import read_event
from kotto.ui._page import requests
from kotto.ui._page.timeline import Timeline, describe_usage, input_text

_MOST_LISTED = 10_000
_AT_ONCE = 250
_TITLE = 200


class Browser:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # Each takes a time besides the id, so that a run which has changed is read again.
        self._titles: dict[tuple[str, float], str] = {}
        self._timeline: Callable[[str, datetime], Timeline] = lru_cache(4)(
            lambda id, _: Timeline(journal._log(id))
        )
        self._requests: Callable[[str, datetime], list[Request | None]] = lru_cache(2)(
            lambda id, _: journal._requests(id)
        )

    def runs(self, query: dict[str, str]) -> dict[str, Any]:
        """Return the newest runs that pass the filters, and whether there are more."""
        status, words = query.get("status") or None, query.get("search", "").casefold().split()
        if status not in (None, *get_args(RunStatus)):
            raise UsageError(f"There is no status {status!r}.")
        limit, age = min(_number(query, "limit") or 100, _MOST_LISTED), _number(query, "age")
        store = self._journal._store
        filters: dict[str, Any] = {"status": status, "owner": query.get("owner") or None}
        filters |= {"since": time.time() - age if age else None}
        filters |= {"limit": None if words else limit + 1}
        every = rows.list_runs(store, **filters)[::-1] if store.exists() else []
        texts = (
            (run, f"{run.id} {run.agent} {run.chat} {title}") for run, title in self._titled(every)
        )
        fitting = (run for run, text in texts if all(word in text.casefold() for word in words))
        found = list(islice(fitting, limit + 1))
        infos = listing.describe_runs(store, found[:limit]) if found else []
        listed = [
            _summary(info) | {"title": self._titles[run.id, run.started]}
            for run, info in zip(found, infos, strict=False)
        ]
        return {"runs": listed, "more": len(found) > limit}

    def run(self, query: dict[str, str]) -> dict[str, Any]:
        """Return a run with its timeline, or nothing if it is still the `known` version."""
        info = self._info(query)
        version = f"{info.id} {info.status} {info.updated.timestamp()}"
        if version == query.get("known"):
            return {}
        timeline = self._timeline(info.id, info.updated)
        calls = [
            {
                "id": call.id,
                "name": call.name,
                "needs": call.needs,
                "terms": describe_terms(call),
                # As text, since JavaScript would round a large number.
                "arguments": json.dumps(call.arguments, indent=2, ensure_ascii=False),
            }
            for call in info.calls
        ]
        whole = {"rows": timeline.listed(), "seconds": timeline.seconds, "error": timeline.error}
        return _summary(info) | whole | {"version": version, "calls": calls}

    def row(self, query: dict[str, str]) -> dict[str, Any]:
        """Return the whole texts of a timeline's row."""
        info = self._info(query)
        if row := self._timeline(info.id, info.updated).rows.get(query.get("key", "")):
            return {"details": list(row.details.items())}
        raise UsageError("The run has no such step.")

    def request(self, query: dict[str, str]) -> dict[str, Any]:
        """Return what the model read in a turn: all of it with `whole`, or else what is new."""
        info, at = self._info(query), _number(query, "turn") - 1
        turns = self._timeline(info.id, info.updated).turns
        read = self._requests(info.id, info.updated)
        if not 0 <= at < min(len(turns), len(read)):
            raise UsageError("The run has no such turn.")
        if (request := read[at]) is None:
            raise UsageError("An earlier release of kotto made this turn, and kept no prompt.")
        earlier = next((n for n in range(at - 1, -1, -1) if turns[n] == turns[at]), None)
        if earlier is not None:
            before, since = read[earlier], f"turn {earlier + 1}"
        else:
            before, since = self._last_request_before(info) if at == 0 else None, "the last message"
        blocks = requests.compare(before, request)
        left_out = "removed" if query.get("whole") else "same"
        return {
            "since": since if before else None,
            "same": sum(block["change"] == "same" for block in blocks),
            "blocks": [block for block in blocks if block["change"] != left_out],
        }

    def _last_request_before(self, info: RunInfo) -> Request | None:
        """Return the last request of the chat's run before this one."""
        if not info.chat:
            return None
        chat = {"owner": info.owner or "", "chat": info.chat}
        runs = self._journal._runs(**chat, before=info.started.timestamp() + 1e-5, limit=2)
        for run in [run for run in runs if run.id != info.id][-1:]:
            with suppress(JournalError, UsageError):
                turns = self._timeline(run.id, run.updated).turns
                pairs = zip(turns, self._requests(run.id, run.updated), strict=False)
                return next((each for id, each in list(pairs)[::-1] if id == turns[0]), None)
        return None

    def _info(self, query: dict[str, str]) -> RunInfo:
        return self._journal._info_of(query.get("id", ""))

    def _titled(self, runs: list[RunRow]) -> Iterator[tuple[RunRow, str]]:
        """Yield runs with the start of their inputs, reading no further than is asked for."""
        for at in range(0, len(runs), _AT_ONCE):
            part = runs[at : at + _AT_ONCE]
            if new := [run for run in part if (run.id, run.started) not in self._titles]:
                first = dict[str, str](
                    rows.read_first_events(self._journal._store, [run.id for run in new])
                )
                self._titles |= {
                    (run.id, run.started): _title(first.get(run.id, "")) for run in new
                }
            yield from ((run, self._titles[run.id, run.started]) for run in part)


def _title(first_event: str) -> str:
    with suppress(*DAMAGE):  # One damaged run hides no other.
        data = json.loads(first_event)
        # Its tools are most of the event, and slow to decode.
        if isinstance(event := read_event(data | {"setup": None}), ev.RunStarted) and event.opening:
            return input_text(event.opening.callers_inputs)[:_TITLE]
    return ""


def _summary(run: RunInfo) -> dict[str, Any]:
    names = ("id", "agent", "status", "owner", "chat")
    more = {"started": run.started.timestamp(), "usage": describe_usage(run.usage)}
    return {name: getattr(run, name) for name in names} | more | {"waiting": len(run.calls)}


def _number(query: dict[str, str], name: str) -> int:
    text = query.get(name) or "0"
    if not (text.isdecimal() and len(text) < 12):
        raise UsageError(f"`{name}` must be a whole number.")
    return int(text)
