"""Server-sent events."""

from kotto._providers.remote import draft

_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b"error:", b":")


def is_stream(start: bytes) -> bool:
    """Return whether a body that begins so is a stream of events."""
    return bool(start) and any(field.startswith(start[: len(field)]) for field in _FIELDS)


class EventParser:
    """Splits bytes into events, wherever the chunks end."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the data of each event that this chunk completes."""
        events = []
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += rest
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line[5:] + b"\n"
            elif line.startswith(b"error:"):  # Older llama.cpp servers
                self._data += b'{"error":' + line[6:] + b"}"
            elif not line.strip():
                events.append(bytes(self._data.strip()))
                self._data.clear()
        if len(self._line) + len(self._data) > draft.MAX_REPLY:
            raise draft.too_large()
        return events
