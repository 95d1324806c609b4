"""Claude Code, over its stream-json protocol. It passes on the Messages wire's own events."""

import json
import uuid
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from kotto import _errors as errors
from kotto._conversation.exchange import Request
from kotto._manifest.version import __version__
from kotto._providers.remote.faults import Fault, parse_error
from kotto._providers.remote.harnesses.harness import Child, Harness, inherit_environment
from kotto._providers.remote.names import SentTools
from kotto._providers.remote.wires.messages import MessagesReader, turns
from kotto._render.schema import Json

_FLAGS = (
    *("--input-format=stream-json", "--output-format=stream-json", "--verbose"),
    *("--include-partial-messages", "--no-session-persistence", "--max-turns=1"),
    # No tool of its own, no setting, hook, skill or server of the user's, and no call allowed.
    *("--tools=", "--setting-sources=", "--disable-slash-commands", "--strict-mcp-config"),
    "--permission-mode=dontAsk",
    "--mcp-config=" + json.dumps({"mcpServers": {"kotto": {"type": "sdk", "name": "kotto"}}}),
)
_VARIABLES = {
    "CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "1",
    "CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH": "1000000",
    "ENABLE_TOOL_SEARCH": "false",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # Retries and compaction are kotto's.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "DISABLE_COMPACT": "1",
}
_STATUSES = {"authentication_failed": 401, "billing_error": 402, "invalid_request": 400}


class ClaudeCode(Harness):
    package = "claude_agent_sdk"
    program = "_bundled/claude"
    reader = MessagesReader

    def environment(self) -> dict[str, str]:
        url, key = self.target.url, self.target.key
        # An inherited key would move the user from their subscription to metered billing.
        variables = inherit_environment("ANTHROPIC_API_KEY", "CLAUDECODE")
        if url or key:
            variables = inherit_environment(
                "ANTHROPIC_", "CLAUDECODE", "CLAUDE_CODE_USE_", "CLAUDE_CODE_OAUTH"
            )
            variables["ANTHROPIC_API_KEY"] = key or "none"  # So that the login stays at home.
        if url:
            variables["ANTHROPIC_BASE_URL"] = url.rstrip("/").removesuffix("/v1")
        if self.options.ceiling:
            variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(self.options.ceiling)
        return variables | _VARIABLES

    async def arguments(self, request: Request, folder: Path) -> list[str]:
        system = folder / "system"
        system.write_text(request.system, encoding="utf-8", errors="replace", newline="")
        return [
            *_FLAGS,
            f"--model={self.target.model}",
            f"--system-prompt-file={system}",
            "--thinking=disabled" if self.options.off else "--thinking-display=summarized",
            *([f"--effort={self.options.level}"] if self.options.level else []),
        ]

    async def converse(
        self, child: Child, request: Request, tools: SentTools
    ) -> AsyncIterator[Json]:
        start = {"subtype": "initialize", "skills": []}
        child.send({"type": "control_request", "request_id": "start", "request": start})
        await self._until(child, tools, "control_response")
        # Claude Code words the start anew each time, so signed reasoning would no longer fit it.
        *earlier, last = turns([(tools.rename_keys(message), None) for message in request.messages])
        for turn in earlier:
            child.send(_line(turn) | {"shouldQuery": False})
            if turn["role"] == "user":  # It is queued, and the next turn would overtake it.
                await self._until(child, tools, "result")
        child.send(_line(last))
        status = None
        while True:
            message = await self._until(child, tools, "stream_event", "assistant", "result")
            if message["type"] == "result":
                raise _failure(message, status)
            if message["type"] == "assistant":
                status = _STATUSES.get(message.get("error", ""))
                continue
            yield message["event"]
            if message["event"].get("type") == "message_stop":
                return

    async def _until(self, child: Child, tools: SentTools, *kinds: str) -> Json:
        while (message := await child.receive()).get("type") not in kinds:
            if message.get("type") == "control_request":
                answer = self._answer(message["request"], tools)
                answer["request_id"] = message["request_id"]
                child.send({"type": "control_response", "response": answer})
        return message

    def _answer(self, question: Json, tools: SentTools) -> Json:
        """Be the MCP server that lists the tools. All else, a call or a permission, is refused."""
        asked = question.get("message") or {}
        result: Any = {}
        match asked.get("method"):
            case "initialize":
                result["protocolVersion"] = asked["params"]["protocolVersion"]
                result["serverInfo"] = {"name": "kotto", "version": __version__}
                result["capabilities"] = {"tools": {}}
            case "tools/list":
                result["tools"] = [
                    {
                        "name": tool.name,
                        "description": tool.description,
                        "inputSchema": tool.parameters,
                    }
                    for tool in tools.definitions
                ]
            case "notifications/initialized":
                pass
            case _:
                return {"subtype": "error", "error": "Refused."}
        answer = {"jsonrpc": "2.0", "id": asked.get("id"), "result": result}
        return {"subtype": "success", "response": {"mcp_response": answer}}


def _line(turn: Json) -> Json:
    if turn["role"] == "user":
        # Unless it is marked as composed, `@path` in it reads that file and `/name` is a command.
        return {"type": "user", "message": turn, "client_composed": True}
    id = str(uuid.uuid4())
    return {"type": "assistant", "uuid": id, "message": {**turn, "id": id}}


def _failure(result: Json, status: int | None) -> Fault:
    if not result.get("is_error"):
        return Fault(errors.MalformedReplyError, "the turn ended without one")
    said = result.get("result") or " ".join(result.get("errors") or ())
    return parse_error(said, result.get("api_error_status") or status)
