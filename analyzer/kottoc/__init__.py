"""The compiler: marked Python declarations into a manifest, without running any of them."""

import os as _os

from kottoc._diagnostics import CompileError

__all__ = ["CompileError", "render"]


def render(target: str | _os.PathLike[str]) -> str:
    """Return all that `FILE` or `FILE:NAME` puts into requests, as text. Nothing is written.

    kotto's own wording is left out, so the text changes only when the source does.

    Raises:
        CompileError: The source does not compile, or has no such name.
    """
    from kottoc._selection import join_named, select

    return join_named(select(target).reviewed)
