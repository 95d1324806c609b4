"""A person at a terminal."""

import os
from contextlib import contextmanager

import pytest


@contextmanager
def typing(text):
    """A real terminal to use as standard input, at which `text` has been typed."""
    if not hasattr(os, "openpty"):
        pytest.skip("needs a pseudo-terminal")
    keys, terminal = os.openpty()
    with open(keys, "wb", buffering=0) as keyboard, open(terminal, encoding="utf-8") as stdin:
        keyboard.write(text.encode())
        yield stdin
