"""Events as JSON data, whole, with their private fields."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError

from kotto._loop.events import Event, Reply, ReplyDiscarded


def write_event(event: Event) -> dict[str, Any]:
    """Return an event as plain data for `json.dumps`."""
    kind: Any = type(event)
    try:
        return {"type": event.type, **_adapter(kind).dump_python(event, exclude_defaults=True)}
    except PydanticSerializationError as error:
        # pydantic wraps even a Ctrl-C that lands in a serialiser.
        raise error.__cause__ if isinstance(error.__cause__, KeyboardInterrupt) else error from None


def read_event(data: Any) -> Event:
    """Return the event that `write_event` wrote. Anything else raises `ValueError`."""
    kind: Any = _kinds().get(str(data.get("type"))) if isinstance(data, dict) else None
    if kind is None:
        raise ValueError("it holds an unknown kind of event")
    if kind is Reply and data.get("repeated"):
        kind = ReplyDiscarded  # Earlier releases asked a model again when it repeated a call.
    event: Event = _adapter(kind).validate_python(data)
    return event


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _kinds() -> dict[str, type[Event]]:
    def below(base: type[Event]) -> Iterator[type[Event]]:
        for kind in base.__subclasses__():
            yield kind
            yield from below(kind)

    return {
        kind.type: kind for kind in below(Event) if "type" in vars(kind) and not kind._transient
    }
