"""Replies kept on disk, so that no request is paid for twice."""

import asyncio
import hashlib
import json
import os
import time
from collections import Counter
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from kotto import _errors
from kotto._config import Config
from kotto._conversation.exchange import Emit, Model, Reply, Request
from kotto._conversation.history import read_messages, write_message
from kotto._conversation.messages import Message
from kotto._conversation.usage import read_usage, write_usage
from kotto._errors import ContextOverflowError, OutputLimitError, RefusalError
from kotto._host import atomic
from kotto._loop.steps import Send

ANSWERS = (ContextOverflowError, OutputLimitError, RefusalError)
"""The errors that are the model's own answer to a request, and no fault of the provider."""
_SETTINGS = ("base_url", "extra_body", "temperature", "seed", "reasoning", "max_tokens")


class ReplyCache:
    """A file for each reply, named by a hash. A file that cannot be read counts as missing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if not folder.is_dir():
            self._write(".gitignore", b"*\n")
        if not os.access(folder, os.W_OK):
            raise self._unwritable("Permission denied")

    def get(self, key: str) -> tuple[Reply | Exception, float] | None:
        """Return a kept answer, with the seconds that it took."""
        try:
            kept = json.loads((self._folder / f"{key}.json").read_bytes())
            seconds = float(kept["seconds"])
            if "error" in kept:
                return getattr(_errors, kept["error"])(kept["message"]), seconds
            (message,) = read_messages([kept["message"]])
            return Reply(message, read_usage(kept["usage"])), seconds
        except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            return None

    def put(self, key: str, answer: Reply | Exception, seconds: float) -> None:
        kept: dict[str, Any] = {"seconds": seconds}
        if isinstance(answer, Reply):
            kept |= {"message": write_message(answer.message), "usage": write_usage(answer.usage)}
        else:
            kept |= {"error": type(answer).__name__, "message": str(answer)}
        self._write(f"{key}.json", json.dumps(kept).encode())

    def _write(self, name: str, data: bytes) -> None:
        try:
            atomic.write(self._folder / name, data, private=True)
        except OSError as error:
            raise self._unwritable(error.strerror) from None

    def _unwritable(self, reason: str | None) -> Exception:
        return _errors.MisuseError(
            f"Cannot keep replies in {self._folder}: {reason}. Make it a writable folder."
        )


class TrialReplies:
    """The cache as one trial uses it."""

    def __init__(self, cache: ReplyCache, case: str, repeat: int) -> None:
        self.reused = 0
        self.saved_seconds = 0.0
        self._cache, self._trial = cache, (case, repeat)
        self._asked: Counter[str] = Counter()

    async def complete(
        self, model: Model, config: Config, send: Send, request: Request, emit: Emit | None
    ) -> Reply:
        """Return the kept reply to a request, or else ask the model and keep its reply."""
        settings = [getattr(config, name) for name in _SETTINGS]
        asked = _hash([self._trial, model.name, getattr(model, "server", ""), settings, request])
        # A program that asks the same thing twice wants two samples.
        self._asked[asked] += 1
        key = _hash([asked, self._asked[asked]])
        if kept := await asyncio.to_thread(self._cache.get, key):
            answer = kept[0]
            self.reused += 1
            self.saved_seconds += kept[1]
        else:
            began = time.perf_counter()
            try:
                answer = await send(request, emit)
            except ANSWERS as error:
                answer = error
            await asyncio.to_thread(self._cache.put, key, answer, time.perf_counter() - began)
        if isinstance(answer, Exception):
            raise answer
        return answer


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=_compared).encode()).hexdigest()[:40]


def _compared(value: Any) -> dict[str, object]:
    """Return what tells one part of a request from another. The loop may make up a call's id."""
    if isinstance(value, Message):
        value = replace(value, call_id="", calls=tuple(replace(c, id="") for c in value.calls))
    # A minor field counts only when it is set, so that adding one voids no paid reply.
    parts = ((each, getattr(value, each.name)) for each in fields(value) if each.compare)
    return {each.name: part for each, part in parts if each.repr or part != each.default}
