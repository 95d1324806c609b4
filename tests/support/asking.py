"""Asking a model directly, as the loop does, and checking requests against the makers' types."""

import time
import typing
from functools import cache

from kotto._config import Config
from kotto._conversation.exchange import Request, ToolDefinition
from kotto._conversation.messages import Message
from kotto._engine.concurrency import io_loop
from kotto._providers.choice import choose

KEY = "sk-test-0123456789abcdef"
WIRES = {"chat": "compatible:test", "responses": "openai", "messages": "anthropic"}
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
ADD = ToolDefinition("add", "Add a number.", NUMBER)
QUESTION = Request("Be brief.", (Message("user", "Add one."),), (ADD,))


def model_at(server, model, **settings):
    return choose(Config(**{"model": model, "base_url": server.url, "api_key": KEY, **settings}))


def ask(server, model, request=QUESTION, *, stream=False, emit=None, **settings):
    """One reply. With `stream`, the pieces are thrown away; `emit` gets them."""
    emit = emit or ([].append if stream else None)
    return io_loop.submit(model_at(server, model, **settings).complete(request, emit)).result(60)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()


def made(reply):
    return [(call.name, call.arguments) for call in reply.message.calls]


def answered(request, reply, *more):
    """The next request: the reply, a result for each of its calls, and any further messages."""
    results = [Message("tool", "ok", call_id=c.id, name=c.name) for c in reply.message.calls]
    messages = (*request.messages, reply.message, *results, *more)
    return Request(request.system, messages, request.tools)


def sdk_type(wire):
    if wire == "messages":
        from anthropic.types.message_create_params import MessageCreateParams

        return MessageCreateParams
    if wire == "responses":
        from openai.types.responses.response_create_params import ResponseCreateParams

        return ResponseCreateParams
    from openai.types.chat.completion_create_params import CompletionCreateParams

    return CompletionCreateParams


def misfits(value, kind, extensions=(), path="$"):
    """Where a value departs from an SDK's type. Unlike pydantic, this minds unknown keys."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, type(int | str)):
        options = [misfits(value, option, extensions, path) for option in arguments]
        return min(options, key=len)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return misfits(value, arguments[0], extensions, path)
    if hasattr(kind, "__required_keys__") and isinstance(value, dict):
        keys = _keys(kind)
        required = [key for key, each in keys.items() if typing.get_origin(each) is typing.Required]
        found = [f"{path} lacks {key}" for key in required if key not in value]
        for key, item in value.items():
            if key in keys:
                found += misfits(item, keys[key], extensions, f"{path}.{key}")
            elif key not in extensions:
                found.append(f"{path} has the unknown key {key}")
        return found
    if origin not in (None, dict, typing.Literal) and isinstance(value, list):
        return [
            fault
            for each in value
            for fault in misfits(each, arguments[0], extensions, f"{path}[]")
        ]
    if origin is typing.Literal:
        fits = value in arguments
    else:
        plain = kind in (str, int, float, bool, type(None)) and type(value) is kind
        fits = plain or kind is object or (origin is dict and isinstance(value, dict))
    return [] if fits else [f"{path} is not {kind}"]


@cache
def _keys(kind):
    return typing.get_type_hints(kind, include_extras=True)
