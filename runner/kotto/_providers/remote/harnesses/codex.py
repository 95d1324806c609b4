"""Codex, over its app server's JSON-RPC. It passes on the Responses wire's own items."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from kotto import _errors as errors
from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto._manifest.version import __version__
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.harnesses.harness import RESTART, Child, Harness, inherit_environment
from kotto._providers.remote.names import SentTools
from kotto._providers.remote.wires.content import as_user
from kotto._providers.remote.wires.responses import items
from kotto._providers.remote.wires.responses_reader import ResponsesReader
from kotto._providers.remote.wires.wire import drop_none
from kotto._render.schema import Json

_FEATURES_OFF = """
    shell_tool unified_exec shell_snapshot view_image image_generation sleep_tool goals hooks apps
    browser_use computer_use multi_agent multi_agent_v2 code_mode code_mode_only memories plugins
    remote_plugin plugin_discovery_prefetch tool_suggest skill_search skill_mcp_dependency_install
    request_permissions_tool api_key_model_discovery unbounded_connection_retries
"""
_SETTINGS = {
    **{f"features.{name}": False for name in _FEATURES_OFF.split()},
    "web_search": "disabled",
    "tools.experimental_request_user_input.enabled": False,
    "skills.include_instructions": False,
    "skills.bundled.enabled": False,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "include_collaboration_mode_instructions": False,
    "developer_instructions": "",
    "project_doc_max_bytes": 0,
    "notify": [],
    "analytics.enabled": False,
    "check_for_update_on_startup": False,
}
# Codex's own catalog gives some models more tools, whatever the features say, and hides the
# caller's tools inside a script runner.
_PLAIN_MODEL: Json = {
    "tool_mode": None,
    "multi_agent_version": None,
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "truncation_policy": {"mode": "tokens", "limit": 10_000_000},
}
_DELTAS = {
    "item/agentMessage/delta": "output_text.delta",
    "item/reasoning/summaryTextDelta": "reasoning_summary_text.delta",
}
_STATUSES = {"unauthorized": 401, "badRequest": 400, "modelNotFound": 404, "rateLimitExceeded": 429}

_BEFORE_REFUSING = 1.0

_known_models: list[Json] = []


class Codex(Harness):
    package = "codex_cli_bin"
    program = "bin/codex"
    reader = ResponsesReader

    def environment(self) -> dict[str, str]:
        variables = inherit_environment("OPENAI_API_KEY", "CODEX_API_KEY")
        return variables | ({"KOTTO_CODEX_KEY": self.target.key} if self.target.key else {})

    async def arguments(self, request: Request, folder: Path) -> list[str]:
        catalog = folder / "models.json"
        catalog.write_text(json.dumps({"models": [await self._model(folder)]}), encoding="utf-8")
        settings = {**_SETTINGS, **self._server(), "model_catalog_json": str(catalog)}
        flags = [f"--config={k}={json.dumps(v, ensure_ascii=False)}" for k, v in settings.items()]
        return [*flags, "app-server", "--listen", "stdio://"]

    async def _model(self, folder: Path) -> Json:
        if not _known_models:
            async with self.started(["debug", "models", "--bundled"], folder) as child:
                _known_models[:] = (await child.receive())["models"]
        name = self.target.model
        nearest = next((each for each in _known_models if each["slug"] == name), _known_models[0])
        return {**nearest, **_PLAIN_MODEL, "slug": name}

    def _server(self) -> Json:
        """Return the settings for a URL or a key. With neither, Codex follows its own login."""
        if not (self.target.url or self.target.key):
            return {}
        table = {
            "name": "kotto",
            "base_url": self.target.url or "https://api.openai.com/v1",
            "env_key": "KOTTO_CODEX_KEY" if self.target.key else None,
            "request_max_retries": 0,
            "stream_max_retries": 0,
        }
        settings = {
            f"model_providers.kotto.{key}": value for key, value in drop_none(table).items()
        }
        return {"model_provider": "kotto", **settings}

    async def converse(
        self, child: Child, request: Request, tools: SentTools
    ) -> AsyncIterator[Json]:
        thread = {"threadId": await self._open_thread(child, request, tools)}
        history = [
            item for message, state in self.seals.open(request) for item in _items(message, state)
        ]
        await _call(child, "thread/inject_items", {**thread, "items": history})
        effort = "none" if self.options.off else self.options.level
        child.send(
            {"id": 0, "method": "turn/start", "params": {**thread, "input": [], "effort": effort}}
        )
        async for event in _reply(child):
            yield event

    async def _open_thread(self, child: Child, request: Request, tools: SentTools) -> str:
        client = {"name": "kotto", "version": __version__}
        await _call(
            child, "initialize", {"clientInfo": client, "capabilities": {"experimentalApi": True}}
        )
        child.send({"method": "initialized"})
        servers = (await _call(child, "config/read", {}))["config"].get("mcp_servers") or ()
        definitions = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "inputSchema": tool.parameters,
            }
            for tool in tools.definitions
        ]
        thread = {
            "model": self.target.model,
            "baseInstructions": request.system,
            "dynamicTools": definitions,
            "config": {"mcp_servers": {name: {"enabled": False} for name in servers}},
            "environments": [],
            "sandbox": "read-only",
            "approvalPolicy": "never",
            "ephemeral": True,
            "experimentalRawEvents": True,
        }
        return str((await _call(child, "thread/start", thread))["thread"]["id"])


def _items(message: Message, state: Any) -> list[Json]:
    """Return a message's items. Codex loses those in the system role, and wants lists of parts."""
    if message.role == "system":
        message = Message("user", as_user(message), message.images, documents=message.documents)
    kind = "output_text" if message.role == "assistant" else "input_text"
    return [
        {**item, "content": [{"type": kind, "text": item["content"]}]}
        if isinstance(item.get("content"), str)
        else item
        for item in items(message, state)
    ]


async def _receive(child: Child) -> Json:
    message = await child.receive()
    if "method" in message and "id" in message:
        # Whatever it asks is refused: an approval, or a tool's result. Not at once, or it would
        # begin another request; but it does not tell of a broken stream until it has its answer.
        refusal = {"id": message["id"], "error": {"code": -32601, "message": "Refused."}}
        asyncio.get_running_loop().call_later(_BEFORE_REFUSING, child.send, refusal)
    if "error" in message:
        raise parse_error({**message["error"], "type": "invalid_request"})
    return message


async def _call(child: Child, method: str, params: Json) -> Any:
    child.send({"id": method, "method": method, "params": params})
    while (message := await _receive(child)).get("id") != method:
        pass
    return message["result"]


async def _reply(child: Child) -> AsyncIterator[Json]:
    begun = False  # Until then, raw items echo the history.
    has_items = False
    while True:
        message = await _receive(child)
        params = message.get("params") or {}
        match message.get("method"):
            case "turn/started":
                begun = True
            case "item/started" if params["item"].get("type") == "agentMessage":
                item = {key: params["item"].get(key) for key in ("id", "phase")}
                yield {"type": "output_item.added", "item": {"type": "message", **item}}
            case method if method in _DELTAS:
                yield {
                    "type": _DELTAS[method],
                    "item_id": params["itemId"],
                    "delta": params["delta"],
                }
            case "rawResponseItem/completed" if begun:
                params["item"].pop("internal_chat_message_metadata_passthrough", None)
                if params["item"].get("role", "assistant") == "assistant":
                    has_items = True
                    yield {"type": "output_item.done", "item": params["item"]}
            case "rawResponse/completed":
                yield {
                    "type": "completed",
                    "response": {"usage": _usage(params.get("usage") or {})},
                }
                return
            case "error" if "max_output_tokens" in params["error"]["message"]:
                yield {"type": "incomplete", "response": {}}
                return
            # With a finished item, Codex would go on from it, and answer a call itself.
            case "error" if params.get("willRetry") and not has_items:
                yield RESTART
            case "error":
                raise _failure(params["error"])
            case "turn/completed":
                raise Fault(errors.MalformedReplyError, "the turn ended without one")


def _usage(counts: Json) -> Json:
    return {
        "input_tokens": counts.get("inputTokens"),
        "output_tokens": counts.get("outputTokens"),
        "input_tokens_details": {
            "cached_tokens": counts.get("cachedInputTokens"),
            "cache_write_tokens": counts.get("cacheWriteInputTokens"),
        },
        "output_tokens_details": {"reasoning_tokens": counts.get("reasoningOutputTokens")},
    }


def _failure(error: Json) -> Fault:
    with suppress(ValueError):  # The body of a 400 is passed on as it came.
        return parse_error(json.loads(error["message"]), 400)
    info = str(error.get("codexErrorInfo"))
    said = " ".join(filter(None, [error["message"], error.get("additionalDetails")]))
    if said.startswith("stream disconnected"):
        return Fault(errors.TransportError, said)
    found = re.search(r"(?:httpStatusCode': |status:? )([45]\d\d)", f"{info} {said}")
    return parse_error(
        {"code": info, "message": said}, int(found[1]) if found else _STATUSES.get(info)
    )
