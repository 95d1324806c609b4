"""Events as users get them."""

from collections.abc import Iterable
from dataclasses import fields, replace

from kotto._loop.events import CallFinished, Event, RunStarted


def without_private_fields(event: Event) -> Event:
    """Return the event so that even `dataclasses.asdict` shows no history, state or setup."""
    holds_some = isinstance(event, RunStarted) or (
        isinstance(event, CallFinished)
        and (event.attributes or event.outcome or event.handoff or event.attached)
    )
    if not holds_some:
        return event
    return replace(event, **{each.name: each.default for each in fields(event) if not each.repr})  # type: ignore[arg-type]


def public_events(events: Iterable[Event]) -> list[Event]:
    """Return the stored events that a listener would have heard."""
    return [without_private_fields(each) for each in events if each._public]
