"""Typed prompts: a prepared statement for a model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Never, TypeAlias

from typing_extensions import TypeVar

from kotto._api.chat import Chat
from kotto._binding.bound import Bound
from kotto._binding.lookup import part_of
from kotto._engine import runs
from kotto._engine.runtimes import Awaiting, Blocking, Runtime, block
from kotto._errors import ArgumentError, PromptError, UsageError
from kotto._manifest.decoder import Invalid
from kotto._render.brief import Goal
from kotto._render.prompt import task_message

Input = TypeVar("Input")
Output = TypeVar("Output")
Errors = TypeVar("Errors", default=Never)
Handlers: TypeAlias = Mapping[str, Callable[[PromptError], Any]]


class Json(str):
    """An input that is still JSON text, as from a command line or a request."""


class Prompt(Generic[Input, Output, Errors]):
    """Subclass it. The docstring is the template, whose `{{variables}}` name fields of the input.

    Attributes:
        tools: Marked functions that the model may call, besides the class's own marked methods.
        examples: A JSON file of worked examples, relative to the module.
    """

    tools: ClassVar[Sequence[Callable[..., Any]]] = ()
    examples: ClassVar[str | None] = None

    def run(
        self,
        input: Input,
        /,
        *,
        on_error: Handlers | None = None,
        using: Iterable[object] = (),
        chat: Chat | None = None,
    ) -> Output:
        """Validate the input, and return the output or raise a `PromptError`.

        Args:
            on_error: A handler for each kind of error. It returns the value to answer with, raises
                `Feedback` to correct the model and go on, or raises anything else.
            chat: A chat to run in, which then holds the messages.
        """
        output: Output = block(answer(self, input, on_error or {}, using, chat, Blocking()))
        return output

    async def arun(
        self,
        input: Input,
        /,
        *,
        on_error: Handlers | None = None,
        using: Iterable[object] = (),
        chat: Chat | None = None,
    ) -> Output:
        """Validate the input, and return the output or raise a `PromptError`. Async `run`."""
        output: Output = await answer(self, input, on_error or {}, using, chat, Awaiting())
        return output


async def answer(
    prompt: object,
    input: object,
    handlers: Handlers,
    using: Iterable[object],
    chat: Chat | None,
    runtime: Runtime,
) -> Any:
    """Run a typed prompt on a value, or on JSON text given as `Json`."""
    part, name = part_of(prompt), type(prompt).__name__
    linked = (bound := Bound([part], Goal.of(part.agent))).brief.goal.task
    if linked is None:
        raise UsageError(f"`{name}` must name its types: `class {name}(Prompt[Input, Output])`.")
    for kind in handlers.keys() - linked.kinds:
        kinds = ", ".join(map(repr, linked.kinds))
        raise UsageError(f"`{name}` has no error {kind!r}. Its kinds: {kinds}.")
    text = input if isinstance(input, Json) else bound.written(input, linked.input)
    try:
        valid = bound.decoder(linked.input).decode(text)
    except Invalid as faults:
        raise ArgumentError(f"Invalid input for `{name}`.\n{faults}") from None
    # A model's validators ran when it was made, and may not bear repeating.
    if type(valid) is type(input) and hasattr(valid, "__pydantic_validator__"):
        valid = input
    chat = chat or Chat()
    message = task_message(linked.message, bound.written(valid, linked.input))
    spec = chat._spec((message,), prompt=part, handlers=handlers)
    return await runs.answer(spec, chat._scope(using).adding([prompt]), runtime)
