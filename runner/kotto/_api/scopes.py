"""Blocks that change what the generations inside them see."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Unpack

from kotto._api.blocks import with_block
from kotto._api.chat import Chat
from kotto._config import Config, Settings
from kotto._engine.scoping import scope
from kotto._engine.scoping.memory import View


@with_block
def configure(**fields: Unpack[Settings]) -> Iterator[Config]:
    """Change some of `Config`'s fields for a block."""
    with enable(Config(**fields)):
        yield current_config()


def current_config() -> Config:
    """Return the settings that are in force here."""
    return scope.current().config


@with_block
def enable(*using: object) -> Iterator[None]:
    """Enable, for a block, whatever `using` takes: tools, agents, a `Config`, and so on."""
    with scope.entered(scope.current().adding(using)):
        yield


@with_block
def forget(*chats: Chat) -> Iterator[None]:
    """Roll these chats back when the block ends; with none named, every chat."""
    with _viewed(chats, blank=False):
        yield


@with_block
def fresh(*chats: Chat) -> Iterator[None]:
    """Blank these chats until the block ends; with none named, every chat."""
    with _viewed(chats, blank=True):
        yield


@contextmanager
def _viewed(chats: tuple[Chat, ...], *, blank: bool) -> Iterator[None]:
    around = scope.current()
    view = View(tuple(chat._memory for chat in chats), blank)
    with scope.entered(replace(around, views=(*around.views, view))):
        yield
