"""The names of OpenTelemetry's GenAI conventions, and kotto's data under them.

They are written out here because the conventions still change, and their Python constants lag.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from kotto._config import Config
from kotto._conversation.exchange import Reply, Request
from kotto._conversation.messages import Message
from kotto._conversation.usage import Usage
from kotto._engine.agents.active import ActiveAgent
from kotto._loop.events import ToolCall
from kotto._manifest import exact_json
from kotto._render.outline import outline

Attributes: TypeAlias = dict[str, Any]

OPERATION = "gen_ai.operation.name"
TOKEN_USAGE = ("gen_ai.client.token.usage", "The input or output tokens of a request.")
DURATIONS = {
    "invoke_agent": ("gen_ai.invoke_agent.duration", "How long a generation took."),
    "chat": ("gen_ai.client.operation.duration", "How long a request took, retries included."),
    "execute_tool": ("gen_ai.execute_tool.duration", "How long a tool ran."),
}
_PROVIDERS = {"gemini": "gcp.gemini", "xai": "x_ai", "moonshot": "moonshot_ai"}
_CLOUDS = {
    ".azure.com": "azure.ai.openai",
    ".amazonaws.com": "aws.bedrock",
    ".api.aws": "aws.bedrock",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
}


def wants_content() -> bool:
    """Return whether the operator has asked for messages, arguments and results in spans."""
    choice = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return choice.strip().upper() in ("SPAN_ONLY", "SPAN_AND_EVENT", "TRUE")


def agent_labels(name: str) -> Attributes:
    return _known({"gen_ai.agent.name": name or None})


def model_labels(name: str, server: str = "") -> Attributes:
    provider, _, model = name.partition(":")
    host = urlsplit(server).hostname or ""
    clouds = (cloud for ending, cloud in _CLOUDS.items() if host.endswith(ending))
    return _known(
        {
            "gen_ai.provider.name": next(clouds, _PROVIDERS.get(provider, provider)),
            "gen_ai.request.model": model or provider,
            "server.address": host or None,
            "server.port": _port(server) if host else None,
        }
    )


def _port(server: str) -> int:
    parts = urlsplit(server)
    return parts.port or (443 if parts.scheme == "https" else 80)


def tool_labels(name: str) -> Attributes:
    return {"gen_ai.tool.name": name, "gen_ai.tool.type": "function"}


def identity(run_id: str, agent: ActiveAgent) -> Attributes:
    """Return what every span says: its run, and a hash of what the source puts into requests."""
    prompt_spec = agent.bound.prompt_spec
    written = tuple(text for text in prompt_spec.instructions if text not in agent.computed_texts)
    text = outline(replace(prompt_spec, instructions=written))
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
    names = {"kotto.run.id": run_id, "kotto.prompt.hash": digest, "gen_ai.prompt.version": digest}
    return names | _known({"gen_ai.prompt.name": agent.name or None})


def settings(config: Config) -> Attributes:
    names = ("max_tokens", "temperature", "seed")
    return _known({f"gen_ai.request.{name}": getattr(config, name) for name in names})


def call_id(call: ToolCall) -> Attributes:
    return {"gen_ai.tool.call.id": call.id}


def error(error_type: str) -> Attributes:
    return {"error.type": error_type} if error_type else {}


def usage(spent: Usage) -> Attributes:
    cost = spent.cost
    return _known(
        {
            "gen_ai.usage.input_tokens": spent.input_tokens,
            "gen_ai.usage.output_tokens": spent.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": spent.cached_input_tokens,
            "gen_ai.usage.cache_creation.input_tokens": spent.cache_write_tokens,
            "gen_ai.usage.reasoning.output_tokens": spent.reasoning_tokens,
            "kotto.usage.cost": None if cost is None else float(cost),
        }
    )


def run_usage(spent: Usage) -> Attributes:
    """Return a generation's totals. Under the requests' names, a backend would sum them twice."""
    return {f"kotto.run.{name.partition('.')[2]}": value for name, value in usage(spent).items()}


def response(reply: Reply) -> Attributes:
    return _known(
        {
            "gen_ai.response.id": reply.id or None,
            "gen_ai.response.model": reply.model or None,
            "gen_ai.response.finish_reasons": [_finish_reason(reply.message, reply.truncated)],
        }
    )


def _finish_reason(message: Message, truncated: bool = False) -> str:
    return "length" if truncated else "tool_call" if message.calls else "stop"


def token_counts(spent: Usage) -> list[tuple[int, Attributes]]:
    counts = {"input": spent.input_tokens, "output": spent.output_tokens}
    return [(n, {"gen_ai.token.type": kind}) for kind, n in counts.items() if n is not None]


def request_content(request: Request) -> Attributes:
    tools = [
        {
            "type": "function",
            "name": t.name,
            "description": t.description,
            "parameters": t.parameters,
        }
        for t in request.tools
    ]
    content = {
        "gen_ai.system_instructions": _text("text", request.system),
        "gen_ai.input.messages": [_message(each) for each in request.messages],
        "gen_ai.tool.definitions": tools,
    }
    return {name: exact_json.dumps(value) for name, value in content.items() if value}


def reply_content(message: Message) -> Attributes:
    reason = {"finish_reason": _finish_reason(message)}
    return {"gen_ai.output.messages": exact_json.dumps([_message(message) | reason])}


def arguments_content(call: ToolCall) -> Attributes:
    return {"gen_ai.tool.call.arguments": json.dumps(call.arguments)}


def result_content(result: str) -> Attributes:
    return {"gen_ai.tool.call.result": result}


def _message(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        parts = [{"type": "tool_call_response", "id": message.call_id, "response": message.text}]
    else:
        parts = _text("reasoning", message.reasoning) + _text("text", message.text)
    # A file's bytes would swamp the span, so only its type is told.
    for modality, files in (("image", message.images), ("document", message.documents)):
        parts += [{"type": "blob", "modality": modality, "mime_type": f.media_type} for f in files]
    for call in message.calls:
        arguments = call.arguments
        with suppress(ValueError, RecursionError):
            arguments = exact_json.loads(arguments)
        parts.append(
            {"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}
        )
    return {"role": message.role, "parts": parts}


def _text(kind: str, text: str) -> list[dict[str, Any]]:
    return [{"type": kind, "content": text}] if text else []


def _known(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}
