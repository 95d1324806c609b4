"""Generations that remember nothing: each is a chat that is used once."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Generator, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from kotto._api.chat import Chat

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")


def run(agent: object, /, *inputs: object, using: Iterable[object] = (), exit: bool = True) -> Any:
    """Let the model drive an agent, and return the value that the run ends with.

    Args:
        *inputs: Text, `Image`s, `Document`s, or values sent as JSON.
        using: More tools and agents, a `Config`, and any other enablements.
        exit: Whether the model may end the run. If not, only `Exit` does.
    """
    return Chat().run(agent, *inputs, using=using, exit=exit)


async def arun(
    agent: object, /, *inputs: object, using: Iterable[object] = (), exit: bool = True
) -> Any:
    """Let the model drive an agent, and return the value that the run ends with. Async `run`."""
    return await Chat().arun(agent, *inputs, using=using, exit=exit)


def gen(wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()) -> T:
    """Ask the model for a value of the wanted type, and return it.

    Args:
        wanted: A `@schema` type, a scalar, or a list, union or literal of them.
        *inputs: Text, `Image`s, `Document`s, or values sent as JSON.
        using: Tools, agents, a `Config`, and any other enablements.
    """
    return Chat().gen(wanted, *inputs, using=using)


async def agen(wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()) -> T:
    """Ask the model for a value of the wanted type, and return it. Async `gen`."""
    return await Chat().agen(wanted, *inputs, using=using)


def stream(
    wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()
) -> Generator[T, None, None]:
    """Yield pieces of text for `str`. For any other type, yield each value once it is whole."""
    return Chat().stream(wanted, *inputs, using=using)


def astream(
    wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()
) -> AsyncGenerator[T, None]:
    """Yield pieces of text for `str`, or else whole values, to `async for`. Async `stream`."""
    return Chat().astream(wanted, *inputs, using=using)
