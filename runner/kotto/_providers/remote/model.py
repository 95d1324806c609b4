"""A model behind a server or a harness: queueing, retries and the log."""

import asyncio
import random
from functools import cached_property
from importlib import import_module
from itertools import count
from typing import Protocol

from kotto._config import Config
from kotto._conversation.exchange import Delta, Emit, ProtocolName, Reply, Request
from kotto._conversation.media import PDF
from kotto._conversation.usage import Usage
from kotto._errors import UsageError
from kotto._host.log import LOG
from kotto._providers.prices import Pricing
from kotto._providers.remote import pool
from kotto._providers.remote.draft import Draft
from kotto._providers.remote.faults import Fault
from kotto._providers.remote.secrets import HiddenLocals
from kotto._providers.remote.target import Options, Target, resolve_options

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 8.0
LONGEST_RETRY_AFTER = 120.0

_LINKS = {
    "chat": ("wires.chat", "ChatWire"),
    "ollama": ("wires.ollama", "OllamaWire"),
    "responses": ("wires.responses", "ResponsesWire"),
    "messages": ("wires.messages", "MessagesWire"),
    "claude-code": ("harnesses.claude_code", "ClaudeCode"),
    "codex": ("harnesses.codex", "Codex"),
}


class Link(Protocol):
    """A wire or a harness."""

    def __init__(self, target: Target, options: Options, timeout: float) -> None: ...

    async def ask(self, request: Request, draft: Draft) -> None:
        """Make one try at filling the draft, or raise a `Fault`."""


def find_sdk(client: object) -> str:
    """Return "openai" or "anthropic", whichever made the client. Neither is imported for this."""
    packages = {kind.__module__.partition(".")[0] for kind in type(client).__mro__}
    for sdk in ("openai", "anthropic"):
        if sdk in packages and hasattr(client, "post"):
            return sdk
    given = (
        f"the class {client.__name__}" if isinstance(client, type) else f"a {type(client).__name__}"
    )
    raise UsageError(
        f"The setting `client` is {given}. Give a client of the `openai` or `anthropic` SDK, such"
        " as `openai.AzureOpenAI(...)`."
    )


async def pause(seconds: float) -> None:
    await asyncio.sleep(seconds)


class RemoteModel:
    """The `Model` for every provider but the embedded one."""

    def __init__(self, target: Target, config: Config) -> None:
        self._target = target
        self._config = config
        self._options = resolve_options(target, config)
        self.server = target.server
        self.name = target.name
        self.protocol: ProtocolName = target.capabilities.protocol
        self.context_window = config.context_window or target.capabilities.context_window

    @cached_property
    def _link(self) -> Link:
        target = self._target
        wire: str = target.provider.access.wire
        is_ollama = target.provider.name == "ollama" or self.server.endswith(":11434")
        module, name = _LINKS[
            "ollama" if is_ollama and wire == "chat" and not target.client else wire
        ]
        kind: type[Link] = getattr(import_module(f"{__package__}.{module}"), name)
        return kind(self._target, self._options, self._config.timeout)

    async def complete(self, request: Request, emit: Emit | None) -> Reply:
        with HiddenLocals():
            self._check_attachments(request)
            return await self._complete_with_retries(request, emit)

    def _check_attachments(self, request: Request) -> None:
        capabilities = self._target.capabilities
        if not capabilities.images and any(each.images for each in request.messages):
            raise UsageError(f"{self.name} takes no images. `kotto models` shows which models do.")
        for message in () if capabilities.pdfs else request.messages:
            for document in message.documents:
                if document.media_type == PDF:
                    raise UsageError(
                        f"{self.name} takes no PDF documents. Send the text of"
                        f" {document.name or 'the file'}, or choose another model:"
                        " `kotto models` shows which take them."
                    )

    async def _complete_with_retries(self, request: Request, emit: Emit | None) -> Reply:
        # The slot is kept through pauses, so that a busy server is not sent the next request.
        async with pool.limiters[self.server].slot(self._config.concurrency):
            for tries in count(1):
                if request.permit:
                    request.permit()
                LOG.debug("Asking %s (%d messages).", self.name, len(request.messages))
                draft = Draft(emit)
                try:
                    await self._link.ask(request, draft)
                    draft.usage = self._priced(draft)
                    return draft.reply(request, self._options.ceiling)
                except Fault as caught:
                    fault = caught
                if request.charge and draft.usage.input_tokens and draft.usage.output_tokens:
                    request.charge(self._priced(draft))
                # Outside the handler, so that nothing a server wrote is chained to the error.
                seconds = self._pause_after(fault, tries)
                if seconds is None:
                    break
                description = fault.describe(self._target)
                LOG.info("%s Trying again in %.1f s.", description, seconds)
                if emit:
                    emit(Delta("restart", description))
                await pause(seconds)
        raise fault.error(self._target, tries)

    def _priced(self, draft: Draft) -> Usage:
        return Pricing(self.name, self.server).apply(draft.usage, draft.terms)

    def _pause_after(self, fault: Fault, tries: int) -> float | None:
        if not fault.transient or tries > self._config.retries:
            return None
        if fault.retry_after is not None:
            return fault.retry_after if fault.retry_after <= LONGEST_RETRY_AFTER else None
        full = min(FIRST_PAUSE * 2.0 ** min(tries - 1, 16), LONGEST_PAUSE)
        return full * _jitter.uniform(0.75, 1)


_jitter = random.SystemRandom()  # The user's seeded `random` must not move with the network.
