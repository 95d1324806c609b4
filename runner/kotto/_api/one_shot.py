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
        *inputs: Text, `Image`s, or values sent as JSON.
        using: Tools, agents, instructions, thoughts, modes, observers or a `Config`.
        exit: Whether the model may end the run. If not, only `Exit` does.
    """
    return Chat().run(agent, *inputs, using=using, exit=exit)


async def arun(
    agent: object, /, *inputs: object, using: Iterable[object] = (), exit: bool = True
) -> Any:
    return await Chat().arun(agent, *inputs, using=using, exit=exit)


def gen(wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()) -> T:
    """Generate a value: a `@schema` type, a scalar, or a list, union or literal of them."""
    return Chat().gen(wanted, *inputs, using=using)


async def agen(wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()) -> T:
    return await Chat().agen(wanted, *inputs, using=using)


def stream(
    wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()
) -> Generator[T, None, None]:
    """Pieces of text for `str`; for any other type, each value as soon as it is whole."""
    return Chat().stream(wanted, *inputs, using=using)


def astream(
    wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()
) -> AsyncGenerator[T, None]:
    return Chat().astream(wanted, *inputs, using=using)
