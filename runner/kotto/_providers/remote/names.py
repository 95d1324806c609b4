"""Tool names, property names and call ids, in the spelling that a provider takes."""

import hashlib
import json
import re
from dataclasses import replace
from functools import lru_cache

from kotto._conversation.exchange import ToolDefinition
from kotto._conversation.messages import Message
from kotto._providers.catalog import Capabilities
from kotto._providers.remote import schemas

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_ANTHROPIC_PROPERTY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?')


@lru_cache(maxsize=4_096)
def tool_name(name: str) -> str:
    """Return the name itself if every provider takes it, or else a stand-in."""
    return name if _NAME.fullmatch(name) else _sanitize(name, "tool")


def call_id(id: str) -> str:
    """Return an id for the wires that check ids, which may have come from another provider."""
    return id if _ID.fullmatch(id) else _sanitize(id, "call")


def _sanitize(text: str, lead: str) -> str:
    """Return a safe name, with a digest that keeps apart texts with the same letters."""
    letters = re.sub(r"[^A-Za-z0-9_-]", "_", text)[:48]
    return f"{lead}_{letters}_{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}"


class SentTools:
    """A request's tools as a provider is told of them, and the way back to their own names."""

    def __init__(
        self, tools: tuple[ToolDefinition, ...] = (), capabilities: Capabilities | None = None
    ) -> None:
        self._tool_names = {tool_name(tool.name): tool.name for tool in tools}
        self.finder = next((tool_name(tool.name) for tool in tools if tool.searches), "")
        self._sent_keys: dict[str, str] = {}
        self.definitions = [self._fit(tool, capabilities or Capabilities()) for tool in tools]
        # As JSON text, since arguments arrive in pieces of text and must keep their numbers.
        self._own_keys = {
            f'"{sent}"': json.dumps(own, ensure_ascii=False)
            for own, sent in self._sent_keys.items()
        }

    def restore_name(self, sent: str) -> str:
        """Return the tool's own name."""
        return self._tool_names.get(sent, sent)

    def restore_keys(self, arguments: str) -> str:
        """Return the JSON text with the properties' own names."""
        for sent, own in self._own_keys.items():
            arguments = arguments.replace(sent, own)
        return arguments

    def split_partial_key(self, arguments: str) -> tuple[str, str]:
        """Return the text that can be restored now, and an end that may become a renamed key."""
        if self._own_keys and (start := arguments.rfind('"')) >= 0:
            ready, end = arguments[:start], arguments[start:]
            closes_key = arguments.endswith(tuple(self._own_keys))
            if not closes_key and any(key.startswith(end) for key in self._own_keys):
                return ready, end
        return arguments, ""

    def rename_keys(self, message: Message) -> Message:
        """Return the message with its calls' properties under the names that were sent."""
        if not (self._sent_keys and message.calls):
            return message

        def rename(found: re.Match[str]) -> str:
            sent = found[2] and self._sent_keys.get(json.loads(found[1]))
            return f'"{sent}"{found[2]}' if sent else found[0]

        calls = [replace(c, arguments=_JSON_STRING.sub(rename, c.arguments)) for c in message.calls]
        return replace(message, calls=tuple(calls))

    def _fit(self, tool: ToolDefinition, capabilities: Capabilities) -> ToolDefinition:
        schema = tool.parameters
        if capabilities.inline_refs:
            schema = schemas.inline_references(schema)
        schema = schemas.fit(schema, capabilities.schemas)
        if capabilities.schemas == "anthropic":
            schema = schemas.rename_properties(schema, self._choose_key)
        return replace(tool, name=tool_name(tool.name), parameters=schema)

    def _choose_key(self, name: str) -> str:
        if _ANTHROPIC_PROPERTY.fullmatch(name):
            return name
        sent = self._sent_keys[name] = _sanitize(name, "key")
        return sent
