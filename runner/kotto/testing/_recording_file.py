"""A recording as JSON Lines: a header, then a line for each request and its reply.

A request is kept as its outline, which has no key, address or header in it. A line holds only
what its request adds to the one before: `same` says how many lines of that one it starts with.
"""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from itertools import takewhile
from operator import eq, index
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kotto._conversation.exchange import ProtocolName, Reply
from kotto._conversation.history import write_message
from kotto._conversation.messages import Message
from kotto._conversation.usage import Usage
from kotto._errors import ReplayError, UsageError
from kotto._host import atomic

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = 2
"""Format 1 has the same layout. Its requests were written by earlier rules."""


@dataclass(frozen=True)
class Entry:
    model: str
    protocol: ProtocolName
    context_window: int | None
    request: list[str]
    reply: Reply | None
    """None where the request overflowed the window."""
    caller: int = 0
    """Which task or thread asked."""


def prepare(file: Path) -> None:
    """Fail now, and not after the model has been paid, if the file cannot be written."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot record to {file}: {error.strerror}. Choose another path."
        ) from None
    if file.is_dir() or not os.access(file.parent, os.W_OK):
        raise UsageError(f"Cannot record to {file}. Choose a file in a folder that can be written.")


def write(file: Path, entries: list[Entry]) -> None:
    lines: list[dict[str, Any]] = [{"kotto": "recording", "format": FORMAT}]
    before: list[str] = []
    for entry in entries:
        same = sum(takewhile(bool, map(eq, before, entry.request)))
        line: dict[str, Any] = {"model": entry.model, "protocol": entry.protocol}
        line |= {
            "context_window": entry.context_window,
            "same": same,
            "request": entry.request[same:],
        }
        line |= {"caller": entry.caller} if entry.caller else {}
        if entry.reply:
            line["reply"] = write_message(replace(entry.reply.message, sealed=None))
            line["usage"] = {k: v for k, v in asdict(entry.reply.usage).items() if v is not None}
        lines.append(line)
        before = entry.request
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    atomic.write(file, text.encode(errors="backslashreplace"))


def read(file: Path) -> tuple[int, list[Entry]]:
    """Return a recording's format and its entries."""
    try:
        lines = [
            (n, line) for n, line in enumerate(file.read_bytes().splitlines(), 1) if line.strip()
        ]
    except OSError as error:
        raise ReplayError(f"Cannot read {file}: {error.strerror}. Record it first.") from None
    entries: list[Entry] = []
    number = 1
    try:
        if (found := index(json.loads(lines[0][1])["format"])) not in (1, FORMAT):
            raise ReplayError(
                f"{file} has format {found!r}, not {FORMAT}. Upgrade kotto to read it."
            )
        for number, line in lines[1:]:  # noqa: B007
            entries.append(_entry(json.loads(line), entries[-1].request if entries else []))
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ReplayError(
            f"{file}:{number} is not a line of a UTF-8 recording. Restore it, or record again."
        ) from None
    return found, entries


@dataclass(frozen=True)
class _Line:
    model: str
    protocol: ProtocolName
    context_window: int | None
    same: int
    request: list[str]
    reply: Message | None = None
    usage: Usage = field(default_factory=Usage)
    caller: int = 0


@cache
def _adapter() -> "TypeAdapter[_Line]":
    from pydantic import TypeAdapter

    return TypeAdapter(_Line)


def _entry(stored: object, before: list[str]) -> Entry:
    line = _adapter().validate_python(stored)
    reply = Reply(line.reply, line.usage) if line.reply else None
    request = before[: line.same] + line.request
    return Entry(line.model, line.protocol, line.context_window, request, reply, line.caller)
