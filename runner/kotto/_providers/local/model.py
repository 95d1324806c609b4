"""The embedded model behind the provider interface."""

from collections.abc import Sequence
from importlib.util import find_spec
from itertools import groupby

from kotto._config import Config
from kotto._conversation.exchange import Delta, Emit, Model, ProtocolName, Reply, Request
from kotto._conversation.messages import Message
from kotto._conversation.usage import Usage
from kotto._errors import ContextOverflowError, OutputLimitError, RequestError, UsageError
from kotto._extras import needs
from kotto._providers import catalog
from kotto._providers.habits import find_habits
from kotto._providers.local import engine
from kotto._providers.local.store import Weights, locate
from kotto._providers.local.worker import Job
from kotto._providers.remote.wires.content import inline_text_documents

CEILING = 2048
"""Unless `max_tokens` is set. A small model that repeats itself would fill its whole window."""


def open_model(name: str | None, config: Config) -> Model:
    """Return the model of this Hugging Face name or folder. Nothing is loaded until it is asked."""
    if not all(map(find_spec, ("mistralrs", "huggingface_hub"))):
        raise UsageError(
            f"{needs('The embedded model', 'local')}. Or choose another model, as by setting its"
            " key: `kotto models` lists them."
        )
    if config.protocol == "native":
        raise UsageError('The embedded model has no native tool calls. Use the protocol "stubs".')
    name = name or catalog.load()["local"].access.default
    return LocalModel(f"local:{name}", locate(name), config)


class LocalModel:
    protocol: ProtocolName = "stubs"

    def __init__(self, name: str, weights: Weights, config: Config) -> None:
        self.name = name
        self._weights = weights
        self._config = config

    @property
    def context_window(self) -> int | None:
        return self._config.context_window or self._weights.context_window()

    async def complete(self, request: Request, emit: Emit | None) -> Reply:
        messages = [inline_text_documents(message) for message in request.messages]
        if any(message.images or message.documents for message in messages):
            raise RequestError(
                f"{self.name} reads only text. Leave the image or PDF out, or choose another model."
            )
        explains = "explain_results" in find_habits(self.name, self._config)
        ceiling = self._config.max_tokens or CEILING
        job = Job(
            messages=_turns(request.system, messages),
            grammar=request.grammar,
            temperature=self._config.temperature or 0,
            max_tokens=ceiling,
            thinking=bool(self._config.reasoning) and not explains,
        )
        pieces: dict[str, list[str]] = {"text": [], "reasoning": []}

        def heard(delta: Delta) -> None:
            pieces[delta.kind].append(delta.text)
            if emit:
                emit(delta)

        end = await engine.of(self._weights).answer(
            job, heard, streamed=emit is not None, permit=request.permit
        )
        if end["cut"] and end["output_tokens"] < ceiling:
            raise ContextOverflowError(
                f"The reply of {self.name} ran into the end of its context window. Send less, or"
                " choose a model with a larger window."
            )
        if end["cut"]:
            raise OutputLimitError(
                f"{self.name} had not finished its reply after {ceiling:,} tokens. Raise"
                " `max_tokens`, or ask for less."
            )
        text, reasoning = map("".join, pieces.values())
        usage = Usage(end["input_tokens"], end["output_tokens"], 1, end["cached_tokens"])
        return Reply(Message("assistant", text, reasoning=reasoning), usage)


def _turns(system: str, messages: Sequence[Message]) -> list[dict[str, str]]:
    """Return turns that alternate. Chat templates refuse others, or models never saw them."""
    turns = [{"role": "system", "content": system}] if system else []
    for own, run in groupby(messages, lambda message: message.role == "assistant"):
        text = "\n\n".join(message.text for message in run)
        turns.append({"role": "assistant" if own else "user", "content": text})
    return turns
