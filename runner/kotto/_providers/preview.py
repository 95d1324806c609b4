"""The first request to a named model, for `kottoc show --model`. It needs no key and no weights."""

from dataclasses import replace

from kotto._config import Config
from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto._loop.adapted import make_writer
from kotto._providers.choice import select
from kotto._providers.habits import find_habits
from kotto._providers.remote.names import SentTools
from kotto._render.brief import PromptSpec


def write_request(prompt_spec: PromptSpec, model: str) -> Request:
    """Return what the loop would send, with the tools as that model's provider is told of them."""
    config = Config(model=model)
    choice = select(config, {})
    capabilities = choice.provider.find_capabilities(choice.model)
    habits = find_habits(f"{choice.provider.name}:{choice.model}", config)
    writer = make_writer(prompt_spec, habits, as_stubs=capabilities.protocol == "stubs")
    request = writer.write([Message("user")])
    return replace(request, tools=tuple(SentTools(request.tools, capabilities).definitions))
