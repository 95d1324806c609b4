"""Values from the user's code as text for the model: a tool's result, and the agent's state."""

import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator

from kotto._conversation.encode import FirstItems, encode_result
from kotto._conversation.messages import Message
from kotto._engine.performing.context import RunContext
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._loop.events import StateRead
from kotto._loop.steps import ReadState


async def read_state(run: RunContext, step: ReadState) -> StateRead:
    """Return the lines that have changed. A property that fails is told of as a tool would be."""
    agent = run.agent
    lines: list[str] = []
    attached: dict[int, Message] = {}
    for name, read in agent.bound.state:
        try:
            value = await drain(await agent.run_code(read), agent.run_code)
            text, images, documents = encode_result(value, agent.scope.config.max_result_chars)
            line = f"{name} = {run.cut(text)}"
            if images or documents:
                files = Message("user", f"{name}:", images, kind="state", documents=documents)
                attached[len(lines)], line = files, f"{line}  # {_fingerprint(files)}"
            lines.append(line)
        except Exception as error:
            if run.ends_run(error):
                raise
            lines.append(f"{name} = <{run.report(error, f'The property `{name}`')}>")
            if agent.scope.config.tool_errors == "raise":
                raise
    shown = step.shown if len(step.shown) == len(lines) else ("",) * len(lines)
    changed = tuple("" if new == old else new for new, old in zip(lines, shown, strict=True))
    return StateRead(changed, tuple(files for at, files in attached.items() if changed[at]))


def _fingerprint(message: Message) -> str:
    """Return what makes a line change when its files do."""
    data = [*(each.data for each in message.images), *(each.data for each in message.documents)]
    return hashlib.sha256(" ".join(data).encode()).hexdigest()[:8]


async def drain(
    value: object, run_code: UserCodeRunner, most: int | None = None, most_chars: int = 0
) -> object:
    """Return an iterator's first items as a list, as `take` does, and any other value as it is.

    A generator's body is user code, and so runs where a tool does.
    """
    most = most or run_code.scope.config.max_result_chars
    if isinstance(value, Iterator):
        return await run_code(take, value, most, most_chars)
    if isinstance(value, AsyncIterator):
        return await run_code(_take_async, value, most, most_chars)
    return value


def take(source: Iterator[object], most: int, most_chars: int) -> list[object]:
    """Return the first `most` items, and further ones while all may fit in `most_chars`."""
    items, size = [], 0
    for item in source:
        items.append(item)
        if (size := size + _rough_size(item)) > most_chars and len(items) >= most:
            return FirstItems(items)
    return items


async def _take_async(source: AsyncIterator[object], most: int, most_chars: int) -> list[object]:
    items: list[object] = []
    size = 0
    async for item in source:
        items.append(item)
        if (size := size + _rough_size(item)) > most_chars and len(items) >= most:
            items = FirstItems(items)
            break
    if isinstance(source, AsyncGenerator):
        await source.aclose()
    return items


def _rough_size(item: object) -> int:
    """Return about the least that an item takes as JSON, without running any of its code."""
    if isinstance(item, str | bytes):
        return len(item) + 2
    fields = item if type(item) is dict else getattr(item, "__dict__", None)
    parts = (*fields, *fields.values()) if type(fields) is dict else item
    if not isinstance(parts, list | tuple):
        return 2
    return 2 + sum(len(each) + 2 if isinstance(each, str | bytes) else 2 for each in parts)
