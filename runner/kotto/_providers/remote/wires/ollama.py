"""Chat Completions on Ollama, which drops the start of a prompt that is too long without a word.

That API can neither set nor report the window. So Ollama's own API is asked for it, and is given a
prompt that may not fit first, with truncation off. It caches the prompt, so that costs one token.
"""

import asyncio
import json
from contextlib import suppress
from typing import Any

from kotto import _errors as errors
from kotto._conversation.exchange import Request
from kotto._loop.window import PROSE
from kotto._providers.remote.draft import Draft
from kotto._providers.remote.faults import Fault
from kotto._providers.remote.wires.chat import ChatWire
from kotto._providers.remote.wires.connections import DirectSender, read_body
from kotto._render.schema import Json

# What a chat template may add to a prompt, in tokens.
_TEMPLATE = 512


class OllamaWire(ChatWire):
    async def ask(self, request: Request, draft: Draft) -> None:
        # Ollama's hosted models are never loaded here, and report an overflow themselves.
        window = None if self.target.model.endswith(("-cloud", ":cloud")) else await self._window()
        if window is not None:
            window = await self._require_room(request, window)
        await super().ask(request, draft)
        if window and draft.usage.total_tokens >= window:  # It made room as it wrote.
            raise _overflow(window)

    async def _window(self) -> int | None:
        """Return the model's window, 0 if it is not loaded, or None if the server does not say."""
        names = (self.target.model.lower(), f"{self.target.model.lower()}:latest")
        with suppress(Fault, OSError, ValueError, LookupError, TypeError):
            loaded = (await self._call("GET", "/api/ps"))["models"]
            ours = (each for each in loaded if str(each["name"]).lower() in names)
            return next((int(each["context_length"]) for each in ours), 0)
        return None

    async def _require_room(self, request: Request, window: int) -> int:
        """Raise if the prompt does not fit. Return the window, which is known once it is loaded."""
        turns = [*self.opening(request.system), *self.turns(self._seals.open(request))]
        tools = [self.tool(each.name, each.description, each.parameters) for each in request.tools]
        trial: Json = {"model": self.target.model, "messages": list(map(_native, turns))}
        trial |= {"tools": tools, "truncate": False, "stream": False, "options": {"num_predict": 1}}
        if self.options.off:
            trial["think"] = False
        body = json.dumps(trial, ensure_ascii=False).encode(errors="replace")
        has_images = any(each["images"] for each in trial["messages"])
        if len(body) + _TEMPLATE < window and not has_images:  # A token takes at least a byte.
            return window
        # The guess serves where the trial fails, or where an Ollama before 0.12.6 ignores it.
        tokens = len(request.system) + sum(len(each["content"]) for each in trial["messages"])
        try:
            await self._call("POST", "/api/chat", body)
            tokens //= 2 * PROSE
        except (Fault, OSError, ValueError) as error:  # The request itself will report any other.
            if isinstance(error, Fault) and error.kind is errors.ContextOverflowError:
                raise _overflow(window or await self._window()) from None
            tokens //= PROSE
        window = window or await self._window() or 0
        if 0 < window < tokens:
            raise _overflow(window)
        return window

    async def _call(self, method: str, path: str, body: bytes | None = None) -> Any:
        sender = self._sender
        assert isinstance(sender, DirectSender)
        root = sender.url.path.removesuffix(self.path).removesuffix("/v1")
        url = sender.url.copy_with(path=root + path)
        async with asyncio.timeout(self._timeout), sender.request(method, url, body) as chunks:
            return json.loads(await read_body(chunks))


def _native(turn: Json) -> Json:
    """Return a message of Chat Completions as Ollama's own API takes it."""
    content = turn["content"] or ""
    parts: list[Json] = content if isinstance(content, list) else [{"text": content}]
    calls = [each["function"] for each in turn.get("tool_calls", ())]
    return {
        "role": turn["role"],
        "content": "".join(part.get("text", "") for part in parts),
        "images": [p["image_url"]["url"].partition(",")[2] for p in parts if "image_url" in p],
        "tool_calls": [{"function": c | {"arguments": json.loads(c["arguments"])}} for c in calls],
    }


def _overflow(window: int | None) -> Fault:
    return Fault(
        errors.ContextOverflowError,
        f"Ollama runs it with {window:,} tokens" if window else "",
        remedy="Send less, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH.",
    )
