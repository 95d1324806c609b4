"""Reasoning state, sealed for the provider that made it.

Signed state is bound to all that came before it: the model, the system prompt, the tools and the
earlier messages. It is stored with a digest of those, and left out once they differ.
"""

import hashlib
import json
from typing import Any, TypeAlias

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message, Sealed
from kotto._providers.remote.target import Target

Opened: TypeAlias = list[tuple[Message, Any]]


class Seals:
    """Opens the state in a request's messages, and seals that of its reply."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._known: Request | None = None
        self._digests: list[str] = []
        """At `n`, the digest of what stands before message `n`."""

    def open(self, request: Request, first: int = 0) -> Opened:
        """Return the messages from `first` on, each with the state to send back, or None."""
        opened = []
        digests = None
        for index, message in enumerate(request.messages[first:], first):
            stored = {}
            if message.sealed and message.sealed.provider == self._target.provider.name:
                stored = _stored(message.sealed)
            if "after" in stored:
                digests = digests or self._digest(request)
                stored = stored if stored["after"] == digests[index] else {}
            opened.append((message, stored.get("state")))
        return opened

    def seal(self, state: Any, bound: bool, request: Request) -> Sealed | None:
        """Return a reply's state to store. `bound` ties it to the request that it answers."""
        if not state:
            return None
        after = {"after": self._digest(request)[-1]} if bound else {}
        return Sealed(
            self._target.provider.name, json.dumps({**after, "state": state}, default=float)
        )

    def _digest(self, request: Request) -> list[str]:
        if not extends(request, self._known):
            tools = [(t.name, t.description, t.parameters) for t in request.tools if not t.deferred]
            self._digests = [_hash(self._target.model, request.system, tools)]
        self._known = request
        for message in request.messages[len(self._digests) - 1 :]:
            calls = [(call.id, call.name, call.arguments) for call in message.calls]
            files = [image.data for image in message.images]
            files += [document.data for document in message.documents]
            said = (message.role, message.text, files, calls, message.call_id, message.failed)
            self._digests.append(_hash(self._digests[-1], said))
        return self._digests


def extends(request: Request, earlier: Request | None) -> bool:
    """Return whether `request` only appends to `earlier`. Shared objects make that quick."""
    if earlier is None:
        return False
    start = (request.system, request.tools, request.messages[: len(earlier.messages)])
    return start == (earlier.system, earlier.tools, earlier.messages)


def _stored(sealed: Sealed) -> dict[str, Any]:
    try:
        return dict(json.loads(sealed.data))
    except (ValueError, TypeError):  # A saved history can be edited, and is of use without this.
        return {}


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
