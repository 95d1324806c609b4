"""Which recorded generation a resumed one continues. Only what was recorded decides."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from kotto._conversation.earlier import without_spacing
from kotto._conversation.messages import Message
from kotto._loop.data import Opening
from kotto._loop.state import RunState


class Identity(NamedTuple):
    """What a starting generation knows of itself."""

    opening: Opening
    label: str
    fingerprints: Collection[str]
    """The opening's own, and those that earlier releases gave the same inputs."""

    @property
    def twin_key(self) -> tuple[object, ...]:
        """Equal for two generations that no record could tell apart."""
        opening = self.opening
        return self.label, opening.agents, opening.fingerprint, _question(opening)


def find(
    identity: Identity, records: Sequence[RunState], *, any_agent: bool = False
) -> RunState | None:
    """Return the record that a generation continues, among those that nothing has taken.

    Args:
        any_agent: Whether to take a record of other agents even where a concurrent sibling might
            own it. A deploy may have changed the agents.
    """
    now = identity.opening

    def fits(state: RunState) -> bool:
        then = state.opening
        if then.fingerprint not in identity.fingerprints or not _asks_the_same(then, now):
            return False
        if not then.number:  # An earlier release recorded neither label nor agents.
            return state.label in ("", identity.label)
        is_alone = identity.label or not (then.concurrent or now.concurrent)
        return state.label == identity.label and bool(
            then.agents == now.agents or is_alone or any_agent
        )

    def distance(state: RunState) -> tuple[bool, ...]:
        then = state.opening
        return (
            state.label != identity.label,
            then.agents != now.agents if then.number else state.first_agent not in now.agents,
            then.concurrent and then.instructions != now.instructions,
            then.number != now.number,
        )

    return min(filter(fits, records), key=distance, default=None)


def holds_work(state: RunState) -> bool:
    """Return whether a call would be repeated, or a question lost, if this record were left."""
    return bool(state.unsafe_tools or (state.open_calls() and not state.has_twin))


def failure_was_caught(state: RunState, siblings: Sequence[RunState]) -> bool:
    """Return whether the code caught this generation's failure, and a later one made calls.

    The failure must then be replayed, or resuming would never reach those calls.
    """
    at = next(at for at, each in enumerate(siblings) if each is state)
    return any(
        not later.opening.concurrent and (later.acted() or later.open_calls())
        for later in siblings[at + 1 :]
    )


def _question(opening: Opening) -> Message | None:
    """Return the chat's last message, if that is what a generation with no inputs answers."""
    asks = not opening.inputs and opening.history and opening.history[-1].role == "user"
    return opening.history[-1] if asks else None


def _asks_the_same(then: Opening, now: Opening) -> bool:
    """Return whether the chat still holds the recorded question. A blank chat passes too."""
    question = _question(then)
    if question is None or not now.history or question in now.history:
        return True
    # An earlier release spaced the JSON of a value that was given to `chat.user`.
    return not then.number and _unspaced(question) in map(_unspaced, now.history)


def _unspaced(message: Message) -> Message:
    return replace(message, text=without_spacing(message.text))
