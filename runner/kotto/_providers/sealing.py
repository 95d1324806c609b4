"""Reasoning state, sealed for the provider that made it.

Signed state is bound to all that came before it: the model, the system prompt, the tools and the
earlier messages. It is stored with a digest of those, and left out once they differ.
"""

import hashlib
import json
from typing import Any

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message, Sealed
from kotto._providers.target import Target


class Seals:
    """Opens the state in a request's messages, and seals that of its reply."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._start: object = None
        self._messages: list[Message] = []
        self._digests: list[str] = []
        """At `n`, the digest of what stands before message `n`."""

    def open(self, request: Request) -> list[Any]:
        """For each message, the state to send back with it, or None."""
        states: list[Any] = [None] * len(request.messages)
        digests = None
        for index, message in enumerate(request.messages):
            if message.sealed and message.sealed.provider == self._target.provider.name:
                stored = _stored(message.sealed)
                if "after" in stored:
                    digests = digests or self._digest(request)
                    if stored["after"] != digests[index]:
                        continue
                states[index] = stored.get("state")
        return states

    def seal(self, state: Any, bound: bool, request: Request) -> Sealed | None:
        if not state:
            return None
        after = {"after": self._digest(request)[-1]} if bound else {}
        return Sealed(self._target.provider.name, json.dumps({**after, "state": state}))

    def _digest(self, request: Request) -> list[str]:
        if self._start != (request.system, request.tools):
            self._start = (request.system, request.tools)
            tools = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
            self._messages, self._digests = [], [_hash(self._target.model, request.system, tools)]
        same = 0
        for known, message in zip(self._messages, request.messages, strict=False):
            if known is not message:
                break
            same += 1
        del self._messages[same:], self._digests[same + 1 :]
        for message in request.messages[same:]:
            calls = [(call.id, call.name, call.arguments) for call in message.calls]
            images = [image.data for image in message.images]
            said = (message.role, message.text, images, calls, message.call_id, message.failed)
            self._messages.append(message)
            self._digests.append(_hash(self._digests[-1], said))
        return self._digests


def _stored(sealed: Sealed) -> dict[str, Any]:
    try:
        return dict(json.loads(sealed.data))
    except (ValueError, TypeError):  # A saved history can be edited, and is of use without this.
        return {}


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
