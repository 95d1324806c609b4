"""Typed prompts: a prepared statement for a model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Generic, Never, TypeAlias

from typing_extensions import TypeVar

from kotto._api.chat import Chat
from kotto._api.private import refuse_private
from kotto._binding.bound import Bound
from kotto._binding.lookup import Part, part_of
from kotto._conversation import earlier
from kotto._conversation.encode import Attachments, Encoder
from kotto._conversation.media import Document, Image
from kotto._engine.concurrency.runtimes import Awaiting, Blocking, Runtime, block
from kotto._engine.running import runs
from kotto._errors import ArgumentError, PromptError, UsageError
from kotto._loop.tree import canonical
from kotto._manifest.declarations import Task
from kotto._manifest.decoder import Invalid
from kotto._render.brief import Goal
from kotto._render.prompt import task_message

Input = TypeVar("Input")
Output = TypeVar("Output")
Errors = TypeVar("Errors", default=Never)
Handlers: TypeAlias = Mapping[str, Callable[[PromptError], Any]]

_LARGE_INPUT = 20_000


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
    (part, bound, linked), name = bind(prompt), type(prompt).__name__
    for kind in handlers.keys() - linked.kinds:
        kinds = ", ".join(map(repr, linked.kinds))
        raise UsageError(f"`{name}` has no error {kind!r}. Its kinds: {kinds}.")
    # A large body would hold up every other request on a server's event loop.
    is_large = isinstance(input, Json) and len(input) > _LARGE_INPUT
    text, inputs, spaced = await runtime.call(
        partial(read_input, input, linked, bound, name), inline=not is_large
    )
    chat = chat or Chat()
    spec = chat._spec(inputs, prompt=part, typed_input=text, spaced_input=spaced, handlers=handlers)
    return await runs.answer(spec, chat._scope(using).adding([prompt]), runtime)


def bind(prompt: object) -> tuple[Part, Bound, Task]:
    """Return a typed prompt's declarations, those bound to it, and its linked task."""
    part, name = part_of(prompt), type(prompt).__name__
    bound = Bound([part], Goal.of(part.agent))
    if (task := bound.prompt_spec.goal.task) is None:
        raise UsageError(f"`{name}` must name its types: `class {name}(Prompt[Input, Output])`.")
    return part, bound, task


def read_input(
    input: object, task: Task, bound: Bound, name: str
) -> tuple[str, tuple[object, ...], Callable[[], str]]:
    """Validate a typed prompt's input, or raise `ArgumentError`.

    Returns:
        The input as JSON; the filled template and its files; and a function that gives the filled
        template as earlier releases wrote it.
    """
    files: list[Image | Document] = []

    def check(each: object) -> None:
        refuse_private(each, bound.prompt_spec.types)
        files.extend([each] if isinstance(each, Image | Document) else ())

    write = Encoder(check=check).text
    text = input if isinstance(input, Json) else bound.written(input, task.input, write)
    try:
        valid = bound.decoder(task.input).decode(text)
    except Invalid as faults:
        raise ArgumentError(f"Invalid input for `{name}`.\n{faults}") from None
    # A model's validators ran when it was made, and may not bear repeating.
    if type(valid) is type(input) and hasattr(valid, "__pydantic_validator__"):
        valid = input
    write = Encoder(attached := Attachments(), known_files=files).text
    fill = partial(task_message, task.message, bound.written(valid, task.input, write))
    inputs = fill(spaced=earlier.REPLAYING.get()), *attached.images, *attached.documents
    return canonical(text), inputs, partial(fill, spaced=True)
